"""The short way for one or two free parameters: Newton's method in registers, for an ordinary maximum only.

It diagnoses nothing. A lane that it does not settle goes to `estimate.solve`, which starts afresh.
"""

from fastmle.kernels.jit import Block, Mask, Number, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, maximum, minimum, where
from fastmle.kernels.linalg import copy, copy_where
from fastmle.kernels.links import NEAREST, inside, move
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
def _felt(step: Number) -> Number:
    """A step of rounding noise would only spoil a start that is exact, such as a sample's mean."""
    return where(fabs(step) < 1e-14, 0.0, step)


@kernel
def _iterate(b: Block) -> Mask:
    """From the last evaluation. Each lane is left where it stopped, evaluated; says where that is its highest point."""
    i, j, zero = b.first_free, b.last_free, number(b, 0.0)
    running, height, last_gain = zero == 0.0, zero - INF, zero
    reach = from_i = from_j = unit_i = unit_j = way_i = way_j = zero
    for passes in range(_PASSES):
        definite, gain, step_i, step_j, _, _, _ = _newton(b)
        risen = (b.loglik[0] >= height) & (fabs(b.loglik[0]) + gain < INF)
        # Along a ray, or in rounding noise, a small gain falls slowly.
        slow = (gain < 0.01) & (gain > 0.25 * last_gain) & (passes > 0)
        running &= where(risen, (gain > b.tolerance) & ~slow, last_gain > _TRUSTED_GAIN) & (passes < _PASSES - 1)
        if not any_lane(running):
            break
        from_i, from_j = where(risen, b.theta[i], from_i), where(risen, b.theta[j], from_j)
        unit_i, unit_j = where(risen, b.unit[i], unit_i), where(risen, b.unit[j], unit_j)
        way_i, way_j = where(risen, _felt(step_i), way_i), where(risen, _felt(step_j), way_j)
        length = maximum(fabs(step_i), fabs(step_j))
        reach = where(risen, minimum(where(definite, b.radius, 0.5) / length, 1.0), 0.25 * reach)
        b.theta[j] = where(running, move(from_j, reach * way_j, unit_j, b.low[j], b.high[j]), b.theta[j])
        if i != j:
            b.theta[i] = where(running, move(from_i, reach * way_i, unit_i, b.low[i], b.high[i]), b.theta[i])
        height = where(running & risen, b.loglik[0] - where(gain > _TRUSTED_GAIN, 0.0, _TRUSTED_GAIN), height)
        last_gain = where(risen, gain, last_gain)
        b.iterations[0] += where(running, 1.0, 0.0)
        call(b.evaluate, b, 0)
    for m in (i, j):
        risen &= is_resolved(b, b.theta[m], b.unit[m], -b.hessian[m * b.k + m]) | (b.iterations[0] == 0.0)
    return risen


@kernel
def _settle_on_edge(b: Block, wanted: Mask, step: Number, variance: Number) -> Mask:
    """At an edge such as p = 0 the likelihood vanishes in proportion to the gap, and Newton's step is 1."""
    j = b.last_free
    near = (b.unit[j] <= 2.0 * (NEAREST + EPSILON * fabs(b.theta[j]))) & (fabs(fabs(step) - 1.0) < 1e-6)
    outward = (step > 0.0) ^ (b.theta[j] - b.low[j] < b.high[j] - b.theta[j])
    found = wanted & near & outward & (variance * b.total[0] > 1e12)
    copy_where(wanted, b.theta, b.anchor, b.k)
    copy_where(wanted, b.theta, b.farthest, b.k)
    b.heading[j] = where(found, where(step > 0.0, 1.0, -1.0), b.heading[j])
    return found


@kernel
def _settle(b: Block, wanted: Mask) -> Mask:
    """Where the last evaluation is at a maximum: takes the last step, which is linear, and leaves the results."""
    k, i, j = b.k, b.first_free, b.last_free
    definite, gain, step_i, step_j, variance_i, between, variance_j = _newton(b)
    wanted &= definite & (fabs(b.loglik[0]) + gain < INF)
    wanted &= inside(b.theta[i], b.low[i], b.high[i]) & inside(b.theta[j], b.low[j], b.high[j])
    found = stationary = wanted & is_small(b, gain, maximum(fabs(step_i), fabs(step_j)))
    if i == j and b.traits[j] & EDGE_IS_LAW and any_lane(~stationary):
        found |= _settle_on_edge(b, wanted, step_j, variance_j)
    for m in range(k):
        b.point[m], b.slope[m] = where(found, b.theta[m], b.point[m]), where(found, b.unit[m], b.slope[m])
    stepping = stationary & ((gain > _EXACT_GAIN) | (b.iterations[0] > 0.0) | (not b.closed_form))
    if any_lane(stepping):
        b.point[i] = where(stepping, b.theta[i] + b.unit[i] * _felt(step_i), b.point[i])
        b.point[j] = where(stepping, b.theta[j] + b.unit[j] * _felt(step_j), b.point[j])
    b.covariance[i * k + i] = where(found, variance_i, b.covariance[i * k + i])
    b.covariance[i * k + j] = b.covariance[j * k + i] = where(found, between, b.covariance[j * k + i])
    b.covariance[j * k + j] = where(found, variance_j, b.covariance[j * k + j])
    b.height[0] = where(found, b.loglik[0] + 0.5 * gain, b.height[0])
    b.status[0] = where(found, where(stationary, OK, BOUNDARY), b.status[0])
    return found


@kernel
def solve(b: Block, _: int) -> None:
    """Leaves what `estimate.solve` does."""
    call(b.start, b, 0)
    if b.first_free == b.last_free or b.k > 2:
        move_inside(b)
    if b.closed_form:
        # The log-likelihood's own logarithms would be the slowest part of a small sample's fit.
        b.loglik[0] = 0.0
        call(b.evaluate, b, not b.height_wanted)
        if not any_lane(~_settle(b, b.active[0] > 0.0)):
            return
    call(b.evaluate, b, 0)
    found = _settle(b, _iterate(b))
    if any_lane(~found):
        copy(b.theta, b.settled, b.k)
        b.active[0] = where(found, 0.0, 1.0)
        call(b.solve_safely, b, 0)
        # That wrote over every lane.
        copy(b.settled, b.theta, b.k)
        call(b.evaluate, b, 0)
        _settle(b, found)
