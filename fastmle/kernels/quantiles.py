"""A quantile that has no formula, as a target: Newton's method on a tail integral, and implicit derivatives."""

from fastmle.kernels.jit import Block, Number, kernel
from fastmle.kernels.lanes import any_lane, fabs, maximum, minimum, where
from fastmle.kernels.layout import MASS_MOMENT, NODES, SCORE_MOMENTS
from fastmle.kernels.linalg import copy, fill
from fastmle.kernels.links import move
from fastmle.kernels.maths import INF, NAN, exp, log
from fastmle.kernels.memory import call, number
from fastmle.kernels.newton import is_free
from fastmle.kernels.quadrature import find_mode, refine, standard_is_known

_STEP = 1e-5  # for the Hessian, a forward difference of gradients


@kernel
def _solve(b: Block, probability: float, linked: bool, guess: Number) -> Number:
    """Sets value and target_gradient, and returns the quantile of the integration variable."""
    call(b.standardise, b, 0)
    running = standard_is_known(b)
    mode, width = find_mode(b, running)
    y, low, high = where(guess == guess, guess, mode), number(b, -INF), number(b, INF)
    root = number(b, NAN)
    b.value[0] = NAN
    fill(b.target_gradient, root, b.k)
    for _ in range(100):
        # The tail away from the mode is the smooth one, and keeps its relative accuracy.
        side = where(y > mode, 1.0, -1.0)
        running &= refine(b, running, y, width, side, False) <= 1e-5
        tail, wanted = b.kept_moments[MASS_MOMENT], where(y > mode, 1.0 - probability, probability)
        fill(b.nodes, y, NODES)
        call(b.log_mass, b, 0)
        density = exp(b.node_weights[0])
        miss = log(tail / wanted)
        step = side * miss * tail / density
        # At a corner of the density the variable pauses, so the step stays long when the tail is already right.
        small = fabs(step) < 1e-9 * width
        found = running & (small | (fabs(miss) < 1e-9))
        step = where(found & ~small, 0.0, step)
        if any_lane(found):
            b.nodes[0], root = y + step, where(found, y + step, root)
            call(b.locate, b, linked)
            b.value[0] = where(found, b.node_weights[0], b.value[0])
            for j in range(b.k):
                slope = side * b.kept_moments[SCORE_MOMENTS + j] / density * b.node_weights[1]
                b.target_gradient[j] = where(found, slope, b.target_gradient[j])
        running &= ~found
        if not any_lane(running):
            break
        too_low = side * (tail - wanted) > 0.0
        low, high = where(too_low, y, low), where(too_low, high, y)
        reach = 4.0 * (width + fabs(y - mode))
        y += maximum(-reach, minimum(reach, step))
        y = where((y > low) & (y < high), y, 0.5 * (low + high))
    return root


@kernel
def quantile(b: Block, request: int) -> None:
    """As `tape.target`. A negative probability asks for the link scale."""
    k, level = b.k, b.probabilities[request // 2]
    point, unit, gradient = b.quantile_point, b.quantile_unit, b.quantile_gradient
    copy(b.theta, point, k)
    root = _solve(b, abs(level), level < 0.0, number(b, NAN))
    if request % 2 == 0:
        return
    value = b.value[0]
    copy(b.unit, unit, k)
    copy(b.target_gradient, gradient, k)
    for i in range(k):
        if is_free(b, i):
            b.theta[i] = move(point[i], number(b, _STEP), unit[i], b.low[i], b.high[i])
            _solve(b, abs(level), level < 0.0, root)
            b.theta[i] = point[i]
            for j in range(i + 1):
                real = b.low[j] == -INF and b.high[j] == INF
                moved = b.target_gradient[j] * (unit[j] / b.unit[j] if real else number(b, 1.0))
                b.target_hessian[i * k + j] = (moved - gradient[j]) / _STEP
    b.value[0] = value
    copy(unit, b.unit, k)
    copy(gradient, b.target_gradient, k)
