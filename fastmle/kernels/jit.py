"""The compile options, in one place."""

from collections.abc import Callable
from typing import Any

import numba

# No fastmath beyond fused multiply-adds: NaN and infinity carry meaning. Without the runtime or Python
# wrappers, a kernel's object code stands alone and can be loaded without Numba.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}

Decorator = Callable[[Callable[..., Any]], Any]

kernel: Decorator = numba.njit(**_OPTIONS)
inline: Decorator = numba.njit(forceinline=True, **_OPTIONS)

# Numba infers the real types; these names tell the reader which is meant.
Number = Any  # a float, or a vector of them
Mask = Any  # a bool, or a vector of them
Pointer = Any
Block = Any
