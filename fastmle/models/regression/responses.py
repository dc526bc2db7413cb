"""Each response's law, given the linear predictor."""

import math

from fastmle.kernels.jit import Number, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, maximum, polynomial, where
from fastmle.kernels.maths import exp, log

# Stirling's series, good to rounding from 16 on, and the exact values below that.
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)
_TABULATED = 16
_PEAKS = tuple(math.log(count**count / math.factorial(count)) - count for count in range(_TABULATED))


@inline
def logistic_parts(predictor: Number) -> tuple[Number, Number, Number]:
    """exp(-|predictor|), and the smaller and the larger of the two probabilities."""
    odds = exp(-fabs(predictor))
    larger = 1.0 / (1.0 + odds)
    return odds, odds * larger, larger


@kernel
def poisson_peak(count: Number) -> Number:
    """The log-probability of a count under the Poisson law that has it as its mean."""
    large = maximum(1.0, count)
    inverse = 1.0 / large
    peak = -0.5 * log(2.0 * math.pi * large) - inverse * polynomial(inverse * inverse, _STIRLING)
    if any_lane(count < _TABULATED):
        for small in range(_TABULATED):
            peak = where(count == small, _PEAKS[small], peak)
    return peak
