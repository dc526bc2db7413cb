"""One limit of a score or likelihood-ratio interval, by walking the profile outwards until the statistic is crossed.

Each point is a restricted fit from the last one inside, so the result is the connected piece that holds the estimate.
"""

from fastmle.kernels.jit import Block, kernel
from fastmle.kernels.lanes import any_lane, fabs, maximum, minimum, sqrt, where
from fastmle.kernels.layout import TARGET_COLUMN, Method
from fastmle.kernels.linalg import copy
from fastmle.kernels.maths import INF, NAN
from fastmle.kernels.memory import call, number
from fastmle.kernels.newton import BOUNDARY, BOUNDS_SUPPORT, EVEN_AT_EDGE, OK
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

_FITS, _PATIENT_FITS = 120, 24
_EDGE = 700.0  # the furthest that an estimate on an edge lies from ordinary values, on the link scale
_FAR_LINKED, _FAR_SCALES = 45.0, 1e15  # an interval still open this far out is unbounded
_BLURRED = 15.0  # from here on a link scale rounding takes over, so a falling statistic or a failed fit is enough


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
    inner = inner_level = last = last_level = pull = last_rise = zero
    outer = wall = zero + INF
    # A likelihood with several maxima may dip below the cut-off and rise again, so strides must not leap the dip.
    longest = 0.3 if linked and b.starts > 1 else INF
    goal, last_width = minimum(longest, z * scale), outer
    result = nearest = zero + NAN
    pressed = zero > 0.0
    if j >= 0 and b.traits[j] & BOUNDS_SUPPORT:
        # At an extreme observation one limit is the estimate, and the other way the deviance itself is near linear.
        pressed, pull = (estimate <= b.floor[j]) | (estimate >= b.ceiling[j]), -sign * b.gradient[j]
        result = where(pressed & (pull < 0.0), 0.0, result)
        running &= result != result
        goal, pull = where(pressed, 0.5 * z * z / pull, goal), where(pressed, pull, 0.0)
    for fits in range(_FITS if any_lane(running) else 0):
        if fits == _PATIENT_FITS:
            tolerance = 1e-4  # a supremum along a ray is not known as closely as a maximum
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
        secant = reached + (z - level) * (stride / rise) * where(pressed, (z + level) / (level + last_level), 1.0)
        nearest = where(valid & (fabs(level - z) < 1e-3), reached, nearest)
        found = valid & (fabs(level - z) < tolerance)
        result = where(found, where(fabs(secant - reached) < 10.0 * tolerance * scale, secant, reached), result)

        # The target has reached the end of its range, or the statistic has levelled off below the cut-off.
        open_ended = within & ~found & (outer == INF)
        stalled = open_ended & (fabs(reached - inner) <= 1e-9 * first_scale) & (wall == INF)
        long_stride = (stride > 0.3 * reached) & (stride > (2.0 if linked else 100.0 * first_scale))
        levelled = long_stride & (level > 1e-3) & (fabs(rise) <= last_rise) & (200.0 * fabs(rise) < z - level)
        far = reached > (_FAR_LINKED + where(from_edge, _EDGE, fabs(origin)) if linked else _FAR_SCALES * first_scale)
        if j >= 0:
            # The profile rises no more within about 1 / n of a unit root, or of where the poles begin.
            end = b.high[j] if sign > 0.0 else b.low[j]
            margin = 0.05 if low < end < high else 3e-3 if b.traits[j] & EVEN_AT_EDGE else 0.0
            far |= fabs(b.point[j] - end) * b.total[0] < margin
        fading = within & ~found & (reached > maximum(inner, _BLURRED)) & (level < inner_level) & linked
        endless = (open_ended & far) | (((open_ended & levelled) | fading) & ~from_edge)
        result = where(endless, INF, where(stalled, reached, result))

        for i in range(b.k):
            onward = where(b.status[0] == OK, b.point[i], b.anchor[i])
            b.inner[i] = where(within & (b.status[0] <= BOUNDARY), onward, b.inner[i])
        pull = where(valid, weight * (goal + pull / weight - reached), pull)
        inner, inner_level = where(within, reached, inner), where(within, level, inner_level)
        outer = where(valid & ~within, minimum(reached, outer), outer)
        # A fit that fails is a wall: go half way to it, and then try again.
        wall = where(valid, INF, goal)
        scale = where(
            valid & (stride != 0.0) & (fabs(rise) < INF),
            minimum(fabs(stride / rise), 4.0 * maximum(scale, fabs(stride))),
            scale,
        )
        # The penalty must stay stiff enough to land where it is aimed.
        scale = minimum(scale, minimum(10.0 * (outer - inner), maximum(first_scale, inner)))
        scale = maximum(1e-3 * first_scale, scale)
        last, last_level = where(valid, reached, last), where(valid, level, last_level)
        last_rise = where(valid, fabs(rise), last_rise)

        width = minimum(outer, wall) - inner
        closed = running & ~found & (width <= 0.1 * tolerance * first_scale)
        running &= ~(found | endless | stalled | closed)
        if not any_lane(running) or b.cancelled[0]:
            break
        reach = inner + minimum(maximum(3.0 * fabs(stride), 0.5 * scale), maximum(longest, 0.5 * inner - 1.0))
        sound = valid & (secant > inner) & (secant < inner + width)
        sound &= (width < 0.5 * last_width) | (fabs(level - z) < 0.3 * fabs(rise))
        goal = where(width < INF, where(sound, secant, inner + 0.5 * width), reach)
        goal = where((width == INF) & (secant > inner), minimum(secant, reach), goal)
        last_width = width
    b.restriction_count = 0
    # The statistic may jump across the cut-off, or the last fits fail, with the limit already pinned down.
    result = where((result != result) & (outer - inner < 1e-3 * first_scale), inner, result)
    result = where(result != result, nearest, result)
    result = where((result != result) & (outer == INF) & ~from_edge & (inner > _BLURRED) & linked, INF, result)
    limit = where(result == 0.0, estimate, convert(b, target, origin + sign * result, False))
    b.limit[0] = where(result == INF, INF, limit)
