"""Weighted sample quantiles, by bisection on the values: no sort, no scratch space, and the same in both layouts."""

from fastmle.kernels.jit import Block, Mask, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, fold_max, fold_min, fold_sum, maximum, minimum, sqrt, vector, where
from fastmle.kernels.maths import INF

_LEAST_ROWS = 24  # below this, the passes that `_narrow` saves cost less than its own
_PATIENCE = 8.0  # passes that cut off no value, as at a tie


@inline
def _weight_below(b: Block, row: int, weighted: bool, below: Mask) -> Number:
    return where(below, b.weight[row] if weighted else vector(1.0), 0.0)


@kernel
def _narrow(
    b: Block, plane: Pointer, weighted: bool, wanted: Number, low: Number, high: Number
) -> tuple[Number, Number]:
    """A bracket with few values in it, from passes that only count, which are the cheapest."""
    under, over, idle = 0.0 * wanted, INF + wanted, 0.0 * wanted
    for _ in range(60):
        middle, weight = 0.5 * low + 0.5 * high, vector(0.0)
        going = (over - under > 2.0) & (idle < _PATIENCE) & (middle > low) & (middle < high)
        if not any_lane(going):
            break
        for row in range(b.rows):
            weight += _weight_below(b, row, weighted, plane[row] <= middle)
        reached = fold_sum(weight, low)
        short, past = going & (reached < (1 - 1e-9) * wanted), going & (reached > (1 + 1e-9) * wanted)
        idle = where(short | past, where((reached == under) | (reached == over), idle + 1.0, 0.0), INF)
        low, under = where(short, middle, low), where(short, reached, under)
        high, over = where(past, middle, high), where(past, reached, over)
    return low, high


@kernel
def quantile(b: Block, plane: Pointer, weighted: bool, wanted: Number, low: Number, high: Number) -> Number:
    """The value with the weight `wanted` below it; the midpoint, if that falls between two values.

    `low` and `high` are the plane's extremes. Each pass moves one of them to an observation.
    """
    if b.rows >= _LEAST_ROWS:
        low, high = _narrow(b, plane, weighted, wanted, low, high)
    passes = 0
    while any_lane(low < high):
        passes += 1
        middle = 0.5 * low + 0.5 * high
        if passes > 12 and passes % 2:
            # Values that span many decades need their exponents halved.
            middle = where(low > 0.0, sqrt(low) * sqrt(high), where(high < 0.0, -sqrt(-low) * sqrt(-high), 0.0))
        middle = where((middle >= low) & (middle < high), middle, low)
        weight, under, over = vector(0.0), vector(-INF), vector(INF)
        for row in range(b.rows):
            value = plane[row]
            below = value <= middle
            weight += _weight_below(b, row, weighted, below)
            under, over = maximum(where(below, value, -INF), under), minimum(where(below, INF, value), over)
        reached, before, after = fold_sum(weight, low), fold_max(under, low), fold_min(over, low)
        # Fractional weights that tie may not do so to the last bit.
        reached = where(fabs(reached - wanted) <= 1e-12 * wanted, wanted, reached)
        open_, between = low < high, 0.5 * before + 0.5 * after
        low = where(open_ & (reached <= wanted), where(reached == wanted, between, after), low)
        high = where(open_ & (reached >= wanted), where(reached == wanted, between, before), high)
        high = where(reached == reached, high, low)
    return low
