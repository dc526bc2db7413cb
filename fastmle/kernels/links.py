"""Local coordinates: a step is additive in a real parameter, and in the log or logit of a bounded one."""

from fastmle.kernels.jit import Mask, Number, inline, kernel
from fastmle.kernels.lanes import fabs
from fastmle.kernels.maths import INF, exp, log_ratio

# A parameter this near to its edge, or this large, is at the edge.
NEAREST, LARGEST = 1e-300, 1e300


@kernel
def move(value: Number, shift: Number, slope: Number, low: float, high: float) -> Number:
    """`value` after a local step; `slope` scales the step of a real parameter only."""
    if low == -INF and high == INF:
        return value + slope * shift
    growth = exp(shift if low > -INF else -shift)
    if high == INF:
        return low + (value - low) * growth
    if low == -INF:
        return high - (high - value) * growth
    return low + (high - low) / (1.0 + (high - value) / ((value - low) * growth))


@kernel
def distance(start: Number, end: Number, slope: Number, low: float, high: float) -> Number:
    """The local step that moves `start` to `end`."""
    if low == -INF and high == INF:
        return (end - start) / slope
    shift = 0.0 * start
    for side in range(2):
        edge = high if side else low
        if fabs(edge) < INF:
            sign = 1.0 - 2.0 * side
            shift += sign * log_ratio(sign * (end - edge), sign * (start - edge))
    return shift


@inline
def inside(value: Number, low: float, high: float) -> Mask:
    return (value - low >= NEAREST) & (high - value >= NEAREST) & (fabs(value) <= LARGEST)
