"""Jeffreys' prior for any model, by central differences of half the log-determinant of its information."""

from fastmle.kernels.jit import Block, Number, kernel
from fastmle.kernels.lanes import fabs
from fastmle.kernels.linalg import copy, factorise
from fastmle.kernels.links import move
from fastmle.kernels.maths import log
from fastmle.kernels.memory import call, number
from fastmle.kernels.newton import is_free

# The gradient and the Hessian's diagonal are of fourth order, which at this step leaves about 1e-10.
_STEP = 0.005


@kernel
def _log_prior(b: Block, i: int, j: int, steps: float) -> Number:
    """At the centre moved along parameters i and j, which may be the same one."""
    copy(b.centre, b.theta, b.k)
    for each in (i, j):
        b.theta[each] = move(b.centre[each], number(b, steps * _STEP), b.centre_unit[each], b.low[each], b.high[each])
    call(b.information, b, 0)
    factorise(b, b.fisher, number(b, 0.0))
    total = number(b, 0.0)
    for m in range(b.k):
        if is_free(b, m):
            total -= 0.5 * log(b.factor[m * b.k + m]) + log(fabs(b.unit[m]))
    return total


@kernel
def add_prior(b: Block, _: int) -> None:
    k, bends = b.k, b.centre_bend
    copy(b.theta, b.centre, k)
    copy(b.unit, b.centre_unit, k)
    for j in range(k):
        b.free[j] = 1.0 if is_free(b, j) else 0.0
    middle = _log_prior(b, 0, 0, 0.0)
    b.loglik[0] += middle
    for i in range(k):
        if not is_free(b, i):
            continue
        up, down = _log_prior(b, i, i, 1.0) - middle, _log_prior(b, i, i, -1.0) - middle
        far_up, far_down = _log_prior(b, i, i, 2.0) - middle, _log_prior(b, i, i, -2.0) - middle
        b.gradient[i] += (8.0 * (up - down) - (far_up - far_down)) / (12.0 * _STEP)
        b.hessian[i * k + i] += (16.0 * (up + down) - (far_up + far_down)) / (12.0 * _STEP**2)
        bends[i] = up + down
        for j in range(i):
            if is_free(b, j):
                both = _log_prior(b, i, j, 1.0) + _log_prior(b, i, j, -1.0) - 2.0 * middle
                b.hessian[i * k + j] += (both - bends[i] - bends[j]) / (2.0 * _STEP**2)
    copy(b.centre, b.theta, k)
    copy(b.centre_unit, b.unit, k)
