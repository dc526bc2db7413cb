"""The sets that parameters and data live in."""

import math
from dataclasses import dataclass
from typing import Any

from fastmle.models.arguments import is_number


@dataclass(frozen=True)
class Domain:
    """An open interval, or the integers of a closed one. In a support, a bound may be a parameter's name."""

    low: Any
    high: Any
    discrete: bool = False

    def contains(self, value: Any) -> Any:
        if self.discrete:
            return (value >= self.low) & (value <= self.high) & (abs(value) < math.inf) & (value == value // 1)
        return (value > self.low) & (value < self.high)

    def __str__(self) -> str:
        low, high = (each if isinstance(each, str) else f"{each:.15g}" for each in (self.low, self.high))
        return f"the integers from {low} to {high}" if self.discrete else f"({low}, {high})"


def between(low: float | str, high: float | str, *, discrete: bool = False) -> Domain:
    """The numbers between two bounds; with `discrete`, the integers from one to the other."""
    if not all(isinstance(each, str) or is_number(each) for each in (low, high)):
        raise TypeError(f"the bounds of a domain must be numbers or parameter names, not {low!r} and {high!r}")
    if not (isinstance(low, str) or isinstance(high, str) or low < high):
        raise ValueError(f"the lower bound of a domain must be below the upper one, but got {low} and {high}")
    if discrete and not all(isinstance(each, str) or math.isinf(each) or each % 1 == 0 for each in (low, high)):
        raise ValueError(f"the bounds of a discrete domain must be whole numbers, not {low} and {high}")
    low, high = (each if isinstance(each, str) else float(each) for each in (low, high))
    return Domain(low, high, discrete)


real = between(-math.inf, math.inf)
positive = between(0, math.inf)
unit = between(0, 1)
counts = between(0, math.inf, discrete=True)
