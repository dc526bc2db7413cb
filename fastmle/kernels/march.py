"""One limit of a score or likelihood-ratio interval, by walking the profile outwards until the statistic is crossed.

Each point is a restricted fit from the last one inside, so the result is the connected piece that holds the estimate.
"""

from fastmle.kernels.jit import Block, kernel
from fastmle.kernels.lanes import any_lane, fabs, maximum, minimum, sqrt, where
from fastmle.kernels.layout import TARGET_COLUMN, Method
from fastmle.kernels.linalg import copy
from fastmle.kernels.maths import INF, NAN
from fastmle.kernels.memory import call, number
from fastmle.kernels.newton import BOUNDARY, OK
from fastmle.kernels.pipeline import get
from fastmle.kernels.restriction import (
    convert,
    deviance,
    leave_estimate,
    measure,
    natural_scale,
    parameter_of,
    score_statistic,
    stiffness,
    take_stock,
)

_FITS = 120
_EDGE = 700.0  # the furthest that an estimate on an edge lies from ordinary values, on the link scale
_FAR_LINKED, _FAR_SCALES = 45.0, 1e15  # an interval still open this far out is unbounded


@kernel
def march(b: Block, request: int) -> None:
    """Side `request % 2` of interval `request // 2`, where `active`, into `limit`; infinite if there is none."""
    index, sign = request // 2, 2.0 * (request % 2) - 1.0
    target, method, z = b.intervals[2 * index], b.intervals[2 * index + 1], b.criticals[index]
    running, zero = b.active[0] > 0.0, number(b, 0.0)
    low, high, j = b.edge_low[b.k + target], b.edge_high[b.k + target], parameter_of(b, target)
    linked = (b.low[j] > -INF or b.high[j] < INF) if j >= 0 else (low > -INF or high < INF)
    estimate = get(b, TARGET_COLUMN + 2 * target)
    from_edge = (b.estimate_status[0] == BOUNDARY) & (estimate == (low if sign > 0.0 else high))

    leave_estimate(b, j < 0)
    first_scale = scale = natural_scale(b, target)
    origin = b.value[0]
    copy(b.theta, b.inner, b.k)
    b.restriction_count, b.restricted_targets[0] = 1, target
    tolerance = sqrt(sqrt(b.tolerance)) * 1e-2
    # Positions are distances from the estimate on the link scale, and levels are roots of the statistic.
    inner = last = last_level = pull = last_rise = zero
    outer = wall = zero + INF
    goal, last_width, result = z * scale, outer, zero + NAN
    for _ in range(_FITS):
        weight = stiffness(b, target) / (scale * scale)
        b.restriction_weight[0], b.restriction_centre[0] = weight, origin + sign * (goal + pull / weight)
        copy(b.inner, b.theta, b.k)
        b.active[0] = where(running, 1.0, 0.0)
        call(b.climb, b, 0)
        valid = running & take_stock(b)
        measure(b, target, 0)
        reached = sign * (b.value[0] - origin)
        level = sqrt(deviance(b) if method == Method.LR else score_statistic(b, valid))
        valid &= (level == level) & (reached == reached)
        within = valid & (level < z)
        stride, rise = reached - last, level - last_level
        secant = reached + (z - level) * (stride / rise)
        found = valid & (fabs(level - z) < tolerance)
        result = where(found, where(fabs(secant - reached) < 10.0 * tolerance * scale, secant, reached), result)

        # The target has reached the end of its range, or the statistic has levelled off below the cut-off.
        open_ended = within & ~found & (outer == INF)
        stalled = open_ended & (fabs(reached - inner) <= 1e-9 * first_scale) & (wall == INF)
        long_stride = (stride > 0.3 * reached) & (stride > (2.0 if linked else 100.0 * first_scale))
        levelled = long_stride & (level > 1e-3) & (fabs(rise) <= last_rise) & (200.0 * fabs(rise) < z - level)
        far = reached > (_FAR_LINKED + where(from_edge, _EDGE, fabs(origin)) if linked else _FAR_SCALES * first_scale)
        endless = open_ended & (far | (levelled & ~from_edge))
        result = where(endless, INF, where(stalled, reached, result))

        for i in range(b.k):
            b.inner[i] = where(within, where(b.status[0] == OK, b.point[i], b.anchor[i]), b.inner[i])
        pull = where(valid, weight * (goal + pull / weight - reached), pull)
        inner = where(within, reached, inner)
        outer = where(valid & ~within, minimum(reached, outer), outer)
        # A fit that fails is a wall: go half way to it, and then try again.
        wall = where(valid, INF, goal)
        scale = where(valid & (stride != 0.0), minimum(fabs(stride / rise), 4.0 * maximum(scale, fabs(stride))), scale)
        scale = maximum(1e-4 * first_scale, scale)
        last, last_level = where(valid, reached, last), where(valid, level, last_level)
        last_rise = where(valid, fabs(rise), last_rise)

        width = minimum(outer, wall) - inner
        closed = running & ~found & (width <= tolerance * minimum(scale, first_scale))
        result = where(closed & (outer <= wall), inner, result)
        running &= ~(found | endless | stalled | closed)
        if not any_lane(running) or b.cancelled[0]:
            break
        reach = inner + maximum(3.0 * fabs(stride), 0.5 * scale)
        sound = valid & (secant > inner) & (secant < inner + width)
        sound &= (width < 0.5 * last_width) | (fabs(level - z) < 0.3 * fabs(rise))
        goal = where(width < INF, where(sound, secant, inner + 0.5 * width), reach)
        goal = where((width == INF) & (secant > inner), minimum(secant, reach), goal)
        last_width = width
    b.restriction_count = 0
    limit = where(result == 0.0, estimate, convert(b, target, origin + sign * result, False))
    b.limit[0] = where(result == INF, INF, limit)
