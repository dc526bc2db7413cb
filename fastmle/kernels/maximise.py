"""The best of several climbs."""

from fastmle.kernels.jit import Block, Mask, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, fold_max, fold_min, maximum, minimum, vector, where
from fastmle.kernels.linalg import copy, copy_where, factorise
from fastmle.kernels.links import LARGEST, NEAREST
from fastmle.kernels.maths import EPSILON, INF, NAN
from fastmle.kernels.memory import call, number
from fastmle.kernels.newton import BOUNDARY, NO_MLE, is_free


@inline
def move_inside(b: Block) -> None:
    """A start on an edge, such as a proportion of 0, moves just inside it; `climb` then sees the ray at once.

    One beyond an edge, as a moment estimate may be, fails: the formula can have a maximum there, but it is no law.
    """
    for j in range(b.k):
        if is_free(b, j):
            low, high, value = b.low[j], b.high[j], b.theta[j]
            if any_lane((value == low) | (value == high)):
                gap = EPSILON * minimum(fabs(value), LARGEST)
                value = where(value == low, low + maximum(gap, NEAREST), value)
                value = where(value == high, high - maximum(0.5 * gap, NEAREST), value)
            value = minimum(b.ceiling[j], maximum(b.floor[j], value))
            b.theta[j] = where((value < low) | (value > high), NAN, value)
        else:
            b.theta[j] = b.fixed[j]


@inline
def _climb_from_theta(b: Block, again: bool) -> None:
    move_inside(b)
    call(b.climb, b, again)


@kernel
def _keep(b: Block, better: Mask) -> None:
    k = b.k
    b.best_height[0] = where(better, b.height[0], b.best_height[0])
    b.best_status[0] = where(better, b.status[0], b.best_status[0])
    # Point, anchor, heading, slope, free and observed lie in a row, and so do their best values.
    copy_where(better, b.point, b.best_point, 5 * k + k * k)


@kernel
def _climb_again(b: Block, wanted: Mask) -> None:
    b.active[0] = where(wanted, 1.0, 0.0)
    _climb_from_theta(b, True)
    found, had = b.status[0] <= BOUNDARY, b.best_status[0] <= BOUNDARY
    # A maximum is not believed if a failed climb got higher, unless the likelihood is known to have poles.
    doubt = INF if b.unbounded else 1e-6
    margin = where(found, where(had, 1e-9, -doubt), where(had, doubt, 1.0))
    better = (b.height[0] - b.best_height[0] > margin) | ((b.height[0] > -INF) & (b.best_height[0] == -INF))
    if b.unbounded:
        better = where(found | had, better, b.status[0] < b.best_status[0]) | (b.best_height[0] == -INF)
    _keep(b, wanted & better)


@kernel
def _scan(b: Block, wanted: Mask) -> None:
    """Climbs from the observations in turn, skipping those within a quarter of a scale of the last."""
    j, reached = b.scanned - 1, number(b, -INF)
    while not b.cancelled[0]:
        nearest = vector(INF)
        for row in range(b.rows):
            nearest = minimum(where(b.x[row] > reached, b.x[row], INF), nearest)
        reached = fold_min(nearest, reached)
        call(b.start, b, b.scan_start)
        wanted &= (reached < INF) & (b.theta[j] == b.theta[j])
        if not any_lane(wanted):
            return
        b.theta[j] = reached
        _climb_again(b, wanted)
        reached += 0.25 * b.unit[j]


@kernel
def _all_equal(b: Block) -> Mask:
    least, most = vector(INF), vector(-INF)
    for row in range(b.rows):
        least, most = minimum(least, b.x[row]), maximum(most, b.x[row])
    return fold_min(least, b.total[0]) == fold_max(most, b.total[0])


@kernel
def maximise(b: Block, from_theta: int) -> None:
    """From the model's starts, and first from theta if asked, where `active`. Leaves what `climb` does."""
    wanted = b.active[0] > 0.0
    if not from_theta:
        call(b.start, b, 0)
    _climb_from_theta(b, False)
    if b.starts == 1 and not b.scanned and not any_lane(wanted & (b.status[0] >= NO_MLE)):
        return
    _keep(b, wanted | ~wanted)
    for index in range(1 - from_theta, b.starts + b.spare_starts):
        trying = wanted
        if index >= b.starts:
            trying &= (b.best_status[0] > NO_MLE) | ((b.best_status[0] == NO_MLE) & (b.unbounded != 0))
        if any_lane(trying):
            call(b.start, b, index)
            # A family withholds a start by making it NaN.
            for j in range(b.k):
                trying &= b.theta[j] == b.theta[j]
        if any_lane(trying):
            _climb_again(b, trying)
    if b.scanned:
        _scan(b, wanted)
    b.height[0], b.status[0] = b.best_height[0], b.best_status[0]
    if any_lane(b.status[0] > NO_MLE) and not b.restriction_count:
        # The law collapses onto a single value, where its likelihood overflows before a climb can begin.
        b.status[0] = where((b.status[0] > NO_MLE) & _all_equal(b), NO_MLE, b.status[0])
    copy(b.best_point, b.point, 5 * b.k + b.k * b.k)
    factorise(b, b.observed, number(b, 0.0))
