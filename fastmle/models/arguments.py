"""Checks on the plain arguments that many calls share."""

import numbers
import os
import secrets
import statistics
from collections.abc import Collection
from typing import Any

import numpy as np

from fastmle.codegen.formula import suggestion

MAX_N = 10**8
MAX_WORKERS = 1024


def is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 0 and value.dtype.kind in "iuf"
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def count(name: str, value: Any, least: int = 1, most: float = 2**53) -> int:
    """An integer, which may come as an integral float."""
    if not is_number(value) or value != value or (abs(value) != np.inf and value != int(value)):
        raise (ValueError if is_number(value) else TypeError)(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value!r}")
    if value > most:
        raise ValueError(f"{name} may be at most {most:,}, not {value!r}")
    return int(value)


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}; {suggestion(value, choices)}")
    return value


def probability(name: str, value: Any) -> float:
    if not is_number(value) or not 0 < value < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, such as 0.95, not {value!r}")
    return float(value)


def normal_critical(confidence_level: float) -> float:
    return -statistics.NormalDist().inv_cdf((1 - confidence_level) / 2)


def workers(value: Any) -> int:
    if value is not None:
        return count("workers", value, most=MAX_WORKERS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def seed(rng: Any) -> int:
    """A seed below 2^53, which survives R and JSON. A Generator is advanced."""
    if rng is None:
        return secrets.randbits(53)
    if is_number(rng):
        value = count("rng", rng, 0, np.inf if rng != np.inf else 2**53)
        if value < 2**53:
            return value
        rng = value
    if not isinstance(rng, int | np.random.Generator | np.random.SeedSequence | np.random.BitGenerator) or rng is True:
        raise TypeError(f"rng must be an integer, a NumPy Generator or None, not {rng!r}")
    return int(np.random.default_rng(rng).integers(2**53))


def real_array(name: str, value: Any) -> np.ndarray:
    """Without a copy where the value is already a real array. A masked or missing entry becomes NaN."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    if isinstance(value, np.ma.MaskedArray):
        return real_array(name, value.data) + np.where(np.ma.getmaskarray(value), np.nan, 0.0)
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O" and not any(isinstance(each, str | bytes) for each in array.flat):
            array = np.where([type(each).__name__ == "NAType" for each in array.flat], np.nan, array.ravel())
            array = array.astype(float).reshape(np.shape(value))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a rectangular array of real numbers ({error}); pad ragged samples with NaN"
        ) from None
    if array.dtype.kind not in "biuf":
        kind = {"c": "complex numbers", "M": "dates", "m": "durations"}.get(array.dtype.kind, "text")
        raise TypeError(f"{name} must be real numbers, not {kind}; convert them first")
    return array
