"""The short way for one or two free parameters: whole Newton steps, with no safeguard but to stop at the first doubt.

A declared MLE needs no step. A lane that stops short of a maximum is left to `maximise`, which starts afresh.
"""

from fastmle.kernels.jit import Block, Mask, Number, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, maximum, minimum, where
from fastmle.kernels.linalg import copy
from fastmle.kernels.links import NEAREST, move
from fastmle.kernels.maths import EPSILON, INF
from fastmle.kernels.maximise import move_inside
from fastmle.kernels.memory import call, number
from fastmle.kernels.newton import BOUNDARY, EDGE_IS_LAW, OK, is_resolved, is_small

_PASSES = 24
_TRUSTED_GAIN = 1e-4  # a smaller one may be lost in the log-likelihood's rounding
_EXACT_GAIN = 1e-20  # a smaller step would only spoil the last digit of a declared MLE


@inline
def _newton(b: Block) -> tuple[Mask, Number, Number, Number, Number, Number, Number]:
    """Whether all is finite and definite; twice the gain; the two steps; and the inverse of minus the Hessian."""
    k, i, j = b.k, b.first_free, b.last_free
    score, curvature = b.gradient[j], -b.hessian[j * k + j]
    first = lean = lead = gain = number(b, 0.0)
    sound = curvature > 0.0
    if i != j:
        first = 1.0 / fabs(b.hessian[i * k + i])
        lean, lead = b.hessian[j * k + i] * first, first * b.gradient[i]
        score, gain = score + lean * b.gradient[i], lead * b.gradient[i]
        sound = (b.hessian[i * k + i] < 0.0) & (first > 0.0) & (lean * b.hessian[j * k + i] < 0.999999 * curvature)
        curvature -= lean * b.hessian[j * k + i]
    variance = 1.0 / fabs(curvature)
    step, between = score * variance, lean * variance
    sound &= variance > 0.0
    return sound, gain + score * step, lead + lean * step, step, first + lean * between, between, variance


@inline
def _heading(b: Block, step: Number, variance: Number) -> Number:
    """At an edge such as p = 0 the likelihood vanishes in proportion to the gap, and Newton's step is 1."""
    j = b.last_free
    on_edge = (b.unit[j] <= 2.0 * (NEAREST + EPSILON * fabs(b.theta[j]))) & (fabs(fabs(step) - 1.0) < 1e-6)
    outward = (step > 0.0) ^ (b.theta[j] - b.low[j] < b.high[j] - b.theta[j])
    return where(on_edge & outward & (variance * b.total[0] > 1e12), where(step > 0.0, 1.0, -1.0), 0.0)


@kernel
def solve(b: Block, _: int) -> None:
    """Leaves what `estimate.solve` does, and calls it for the lanes that need it."""
    k, i, j, zero = b.k, b.first_free, b.last_free, number(b, 0.0)
    call(b.start, b, 0)
    move_inside(b)
    running, height, last_gain, reach = zero == 0.0, zero - INF, zero + INF, zero
    steps = from_i = from_j = unit_i = unit_j = way_i = way_j = zero
    for passes in range(_PASSES):
        call(b.evaluate, b, 0)
        definite, gain, step_i, step_j, variance_i, between, variance_j = _newton(b)
        length = maximum(fabs(step_i), fabs(step_j))
        risen = (b.loglik[0] >= height) & (fabs(b.loglik[0]) + gain < INF)
        # Along a ray, or in rounding noise, a small gain falls slowly.
        running &= ~(risen & ((gain <= b.tolerance) | ((gain < 0.01) & (gain > 0.25 * last_gain))))
        running &= (risen | ((last_gain > _TRUSTED_GAIN) & (passes > 0))) & (passes < _PASSES - 1)
        if not any_lane(running):
            break
        from_i, from_j = where(risen, b.theta[i], from_i), where(risen, b.theta[j], from_j)
        unit_i, unit_j = where(risen, b.unit[i], unit_i), where(risen, b.unit[j], unit_j)
        way_i, way_j = where(risen, step_i, way_i), where(risen, step_j, way_j)
        reach = where(risen, minimum(where(definite, b.radius, 0.5) / length, 1.0), 0.25 * reach)
        b.theta[j] = where(running, move(from_j, reach * way_j, unit_j, b.low[j], b.high[j]), b.theta[j])
        if i != j:
            b.theta[i] = where(running, move(from_i, reach * way_i, unit_i, b.low[i], b.high[i]), b.theta[i])
        height = where(running & risen, b.loglik[0] - where(gain > _TRUSTED_GAIN, 0.0, _TRUSTED_GAIN), height)
        last_gain, steps = where(risen, gain, last_gain), steps + where(running, 1.0, 0.0)
    stationary, heading = is_small(b, gain, length), zero
    if passes:
        for m in (i, j):
            stationary &= is_resolved(b, b.theta[m], b.unit[m], -b.hessian[m * k + m]) | (steps == 0.0)
    if i == j and b.traits[j] & EDGE_IS_LAW and any_lane(~stationary):
        heading = _heading(b, step_j, variance_j)
    found = definite & risen & (stationary | (heading != 0.0))
    height = b.loglik[0] + 0.5 * gain
    places, units = b.theta, b.unit
    if any_lane(~found):
        places, units = b.estimate, b.spread  # free until the fit is reported
        copy(b.theta, places, k)
        copy(b.unit, units, k)
        b.active[0] = where(found, 0.0, 1.0)
        call(b.solve_safely, b, 0)
    stepping = stationary & (gain > _EXACT_GAIN)
    for m in range(k):
        step = step_j if m == j else step_i if m == i else zero
        point = where(found, where(stepping & (step != 0.0), places[m] + units[m] * step, places[m]), b.point[m])
        b.point[m], b.anchor[m], b.farthest[m] = (
            point,
            where(found, point, b.anchor[m]),
            where(found, point, b.farthest[m]),
        )
        b.slope[m] = where(found, units[m], b.slope[m])
    b.covariance[i * k + i] = where(found, variance_i, b.covariance[i * k + i])
    b.covariance[i * k + j] = b.covariance[j * k + i] = where(found, between, b.covariance[j * k + i])
    b.covariance[j * k + j] = where(found, variance_j, b.covariance[j * k + j])
    b.heading[i] = where(found, zero, b.heading[i])
    b.heading[j] = where(found, heading, b.heading[j])
    b.height[0], b.iterations[0] = where(found, height, b.height[0]), where(found, steps, b.iterations[0])
    b.status[0] = where(found, where(heading == 0.0, OK, BOUNDARY), b.status[0])
