"""Between a polynomial 1 + a_1 z + ... + a_m z^m and its reflection coefficients.

Its roots lie outside the unit circle exactly when they all lie in (-1, 1) (Barndorff-Nielsen and Schou 1973).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

_ROUNDING = 1e-12


def step_up(reflections: Sequence[Any]) -> list[Any]:
    """a_1, ..., a_m, from numbers or graphs."""
    found: list[Any] = []
    for last in reflections:
        found = [*(own + last * mirrored for own, mirrored in zip(found, found[::-1], strict=True)), last]
    return found


def step_down(coefficients: np.ndarray) -> np.ndarray | None:
    """The reflection coefficients, among them a -1 or 1 for a root on the circle; None for a root inside it."""
    found, rest = np.empty(len(coefficients)), np.array(coefficients, float)
    for order in range(len(found), 0, -1):
        last, rest = rest[-1], rest[:-1]
        # The first is as the user gave it; the others carry this recursion's rounding.
        slack = _ROUNDING * (order < len(found))
        if not abs(last) <= 1 + slack:
            return None
        if abs(last) < 1 - slack:
            rest = (rest - last * rest[::-1]) / ((1 - last) * (1 + last))
        else:
            # Cohn (1922): all roots are on the circle if the polynomial is its own mirror and its derivative passes.
            last = np.sign(last)
            if not np.allclose(rest, last * rest[::-1], rtol=_ROUNDING, atol=_ROUNDING):
                return None
            rest = rest * np.arange(order - 1, 0, -1) / order
        found[order - 1] = last
    return found
