"""A user's estimator, compiled and run on each sample of a chunk."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmle.models.sources import Samples
from fastmle.study.fingerprints import fingerprint


class Rival:
    """Numba freezes the globals that a function reads, so it is compiled again whenever they have changed."""

    def __init__(self, label: str, function: Callable[..., Any]) -> None:
        self._label, self._function, self._version = (
            label,
            getattr(function, "py_func", function),
            fingerprint(function),
        )

    def __call__(self, samples: Samples) -> np.ndarray:
        """(replicates, 1), or (replicates, 3) with an interval. The function may alter its copy of the sample."""
        shaped = samples.values.reshape(-1, *samples.model.sample_shape(samples.n)).copy()
        flags = np.zeros(shaped.shape, bool) if samples.censored is None else samples.censored.reshape(shaped.shape) > 0
        loop, width = _compiled(
            self._label, self._function, self._version, shaped.ndim - 1, samples.censored is not None
        )
        out = np.empty((len(shaped), width))
        loop(shaped, flags, out)
        return out


@functools.lru_cache(64)
def _compiled(
    label: str, function: Callable[..., Any], version: str, dimensions: int, censored: bool
) -> tuple[Any, int]:
    import numba
    from numba import types

    if not inspect.isfunction(function):
        function = _wrapped(function)
    takes_flags = sum(each.default is each.empty for each in inspect.signature(function).parameters.values()) == 2
    if censored and not takes_flags:
        raise ValueError(f"the data are censored, so the estimator {label!r} must take (x, censored)")
    # Bounds are checked, so that a slip in an index is an error and not a wrong number.
    inner = numba.njit(error_model="numpy", boundscheck=True)(function)
    arrays = [types.Array(each, dimensions, "C") for each in (types.float64, types.boolean)]
    defaults = [types.Omitted(each) for each in function.__defaults__ or ()]
    try:
        inner.compile((*arrays[: 1 + takes_flags], *defaults))
    except (numba.NumbaError, TypeError) as error:
        raise TypeError(
            f"Numba cannot compile the estimator {label!r}; use NumPy and math alone in it.\n{error}"
        ) from None
    result = inner.nopython_signatures[0].return_type
    parts = list(result) if isinstance(result, types.BaseTuple) and len(result) == 3 else [result]
    if not all(isinstance(each, types.Integer | types.Float | types.Boolean) for each in parts):
        raise TypeError(f"the estimator {label!r} must return a number or (estimate, low, high), not {result}")
    call = inner if takes_flags else numba.njit(lambda x, flags: inner(x))
    store = numba.njit(_store_interval if len(parts) == 3 else _store_estimate)

    @numba.njit(nogil=True)
    def loop(samples: np.ndarray, flags: np.ndarray, out: np.ndarray) -> None:
        for row in range(len(samples)):
            store(out[row], call(samples[row], flags[row]))

    return loop, len(parts)


def _store_estimate(out: np.ndarray, value: float) -> None:
    out[0] = value


def _store_interval(out: np.ndarray, values: tuple[float, float, float]) -> None:
    out[0], out[1], out[2] = values


def _wrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    """Numba compiles calls of functions such as np.median, but not the functions themselves."""
    return lambda x: function(x)
