"""Fits with targets held at given values, for profiles and tests.

A quadratic penalty holds each target, on its link scale. A penalised maximum is an exact point of the profile,
wherever it lands; it starts from a point that is known to suit the data; and it needs no second optimiser.
"""

from fastmle.kernels.jit import Block, Mask, Number, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, maximum, minimum, sqrt, where
from fastmle.kernels.layout import TARGET_LINKED, TARGET_PARAMETER, TARGET_WIDTH
from fastmle.kernels.linalg import copy, copy_where, dot, factorise, fill, solve
from fastmle.kernels.links import distance, move
from fastmle.kernels.maths import EPSILON, INF, NAN
from fastmle.kernels.memory import call, number
from fastmle.kernels.newton import BOUNDARY, BOUNDS_SUPPORT, KINKED, NO_MLE, OK, evaluate_objective, is_free


@kernel
def remember(b: Block, _: int) -> None:
    """Keeps the fit, which restricted ones overwrite."""
    b.estimate_height[0], b.estimate_status[0] = b.height[0], b.status[0]
    for j in range(b.k):
        b.estimate_point[j], b.estimate_slope[j] = b.point[j], b.slope[j]
        # Next to an edge other than 0, such as a probability of 1, the floats are too coarse to step along.
        anchor, low, high = b.anchor[j], b.low[j], b.high[j]
        if is_free(b, j):
            anchor = minimum(high - 1e-9 * abs(high), maximum(low + 1e-9 * abs(low), anchor))
        b.estimate_anchor[j] = where(b.status[0] == OK, b.point[j], anchor)


@inline
def parameter_of(b: Block, target: int) -> int:
    return b.targets[target * TARGET_WIDTH + TARGET_PARAMETER]


@inline
def stiffness(b: Block, target: int) -> float:
    """The penalty's curvature over the likelihood's. A curved constraint's valley must stay wide enough to follow."""
    return 1e4 if parameter_of(b, target) >= 0 else 1e2


@kernel
def measure(b: Block, target: int, second_order: int) -> None:
    """The target on its link scale at theta: value, target_gradient and, if asked, target_hessian."""
    j = parameter_of(b, target)
    if j < 0:
        call(b.target, b, 2 * b.targets[target * TARGET_WIDTH + TARGET_LINKED] + second_order)
        return
    fill(b.target_gradient, number(b, 0.0), b.k)
    if second_order:
        fill(b.target_hessian, number(b, 0.0), b.k * b.k)
    real = b.low[j] == -INF and b.high[j] == INF
    b.value[0] = distance(b.estimate_anchor[j], b.theta[j], b.estimate_slope[j], b.low[j], b.high[j])
    b.target_gradient[j] = b.unit[j] / b.estimate_slope[j] if real else number(b, 1.0)


@kernel
def convert(b: Block, target: int, value: Number, to_link: bool) -> Number:
    """Between a target's own scale and its link scale, which for a parameter starts at the estimate."""
    j = parameter_of(b, target)
    if j >= 0:
        origin, slope, low, high = b.estimate_anchor[j], b.estimate_slope[j], b.low[j], b.high[j]
    else:
        low, high, slope = b.edge_low[b.k + target], b.edge_high[b.k + target], number(b, 1.0)
        if low > -INF:
            origin = number(b, low + 1.0 if high == INF else 0.5 * (low + high))
        else:
            origin = number(b, high - 1.0 if high < INF else 0.0)
    return distance(origin, value, slope, low, high) if to_link else move(origin, value, slope, low, high)


@kernel
def restrict(b: Block, _: int) -> None:
    k = b.k
    for index in range(b.restriction_count):
        measure(b, b.restricted_targets[index], 1)
        weight, gap = b.restriction_weight[index], b.restriction_centre[index] - b.value[0]
        pull = weight * gap
        b.loglik[0] -= 0.5 * pull * gap
        b.blur[0] += 2.0 * EPSILON * fabs(pull * b.value[0])
        for i in range(k):
            b.gradient[i] += pull * b.target_gradient[i]
            scaled = weight * b.target_gradient[i]
            for j in range(i + 1):
                b.hessian[i * k + j] += pull * b.target_hessian[i * k + j] - scaled * b.target_gradient[j]


@kernel
def _evaluate_unrestricted(b: Block) -> None:
    count, b.restriction_count = b.restriction_count, 0
    evaluate_objective(b)
    b.restriction_count = count
    for at in range(b.k * b.k):
        b.observed[at] = -b.hessian[at]


@kernel
def leave_estimate(b: Block, derived: bool) -> None:
    """Puts theta at the estimate, or part way along its ray, ready for `natural_scale`."""
    copy(b.estimate_anchor, b.theta, b.k)
    _evaluate_unrestricted(b)
    # The damping gives a flat direction, or a parameter pressed against a bound, a finite scale.
    damping = number(b, 0.25)
    for j in range(b.k):
        b.free[j] = 1.0 if is_free(b, j) else 0.0
        if is_free(b, j):
            damping += b.gradient[j] * b.gradient[j]
            b.observed[j * b.k + j] = fabs(b.observed[j * b.k + j])
    for _ in range(30):
        definite = factorise(b, b.observed, damping)
        damping = where(definite, damping, 8.0 * damping)
        if not any_lane(~definite & (b.estimate_status[0] <= BOUNDARY)):
            break
    for j in range(b.k if derived else 0):
        # A derived target may be stationary at the estimate, as p (1 - p) is at one half.
        if is_free(b, j):
            moved = move(b.theta[j], 1e-3 * sqrt(b.factor[j * b.k + j]), b.unit[j], b.low[j], b.high[j])
            b.theta[j] = where((b.theta[j] > b.floor[j]) & (moved < b.ceiling[j]), moved, b.theta[j])


@kernel
def natural_scale(b: Block, target: int) -> Number:
    """About a standard error of the target on its link scale. Leaves its value."""
    measure(b, target, 0)
    solve(b, b.target_gradient, b.direction)
    size = square = number(b, 1e-300)
    for j in range(b.k):
        size += fabs(b.direction[j])
    for j in range(b.k):
        square += where(b.free[j] > 0.0, b.direction[j] / size * b.target_gradient[j], 0.0)
    return sqrt(size) * sqrt(square)


@kernel
def take_stock(b: Block) -> Mask:
    """After a restricted fit: evaluates the likelihood alone at its end, and says whether that is on the profile."""
    copy(b.point, b.theta, b.k)
    _evaluate_unrestricted(b)
    # A ray that ends in no proper law still gives the supremum.
    return b.status[0] <= NO_MLE


@inline
def deviance(b: Block) -> Number:
    return maximum(0.0, 2.0 * (b.estimate_height[0] - b.loglik[0]))


@kernel
def score_statistic(b: Block, wanted: Mask) -> Number:
    """After `take_stock`. The score of a parameter that has run to an edge, or was held, counts as zero."""
    for j in range(b.k):
        spent = (b.heading[j] != 0.0) & (fabs(b.gradient[j]) < 1e-9 * b.total[0])
        if b.traits[j] & KINKED:
            b.free[j] = 1.0 if is_free(b, j) else 0.0
        elif b.traits[j] & BOUNDS_SUPPORT:
            b.free[j] = 0.0
        b.direction[j] = where(spent | (b.free[j] == 0.0), 0.0, b.gradient[j])
        # Off the maximum the observed information depends on the coordinates; it is the parameters' own.
        below, above = b.point[j] - b.low[j], b.high[j] - b.point[j]
        bend = where(below < INF, 1.0 / below, 0.0) - where(above < INF, 1.0 / above, 0.0)
        b.observed[j * b.k + j] += b.direction[j] * bend * b.slope[j]
    expected = wanted & (b.score_information != 0)
    if b.score_information:
        for j in range(b.k):
            b.theta[j] = where(wanted, b.point[j], NAN)
        call(b.score_information, b, 1)
        copy(b.point, b.theta, b.k)
        # Where it is infinite, as the GEV's is from shape -1/2 down, the observed information stands in.
        for j in range(b.k):
            expected &= (b.free[j] == 0.0) | (b.fisher[j * b.k + j] < INF)
        copy_where(expected, b.fisher, b.observed, b.k * b.k)
    definite = factorise(b, b.observed, number(b, 0.0))
    solve(b, b.direction, b.step)
    # The statistic grows without limit as the observed information turns singular.
    return where(definite | expected | (b.status[0] == BOUNDARY), dot(b, b.direction, b.step, b.k), INF)
