"""Stable hashes of plain data, for stream keys and for telling studies apart."""

import hashlib
import json
from typing import Any

import numpy as np


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.shape, hashlib.sha256(np.ascontiguousarray(value, "<f8").data).hexdigest()]
    raise TypeError(f"cannot hash {value!r}")


def digest(value: Any) -> bytes:
    """32 bytes from JSON values and arrays."""
    return hashlib.sha256(json.dumps(value, default=_plain, sort_keys=True).encode()).digest()


def stream_key(seed: int, purpose: str, n: int, point: np.ndarray) -> bytes:
    """The key of a cell's streams. It hashes values, never code."""
    return hashlib.sha256(f"{seed} {purpose} {n} ".encode() + (point + 0.0).tobytes()).digest()
