"""The short way for a declared MLE of one or two parameters: confirm it, and invert its Hessian in place.

A lane that is not confirmed is left to the solver.
"""

from fastmle.kernels.jit import Block, kernel
from fastmle.kernels.lanes import fabs, where
from fastmle.kernels.links import NEAREST
from fastmle.kernels.maths import EPSILON, INF
from fastmle.kernels.maximise import move_inside
from fastmle.kernels.memory import call, number
from fastmle.kernels.newton import BOUNDARY, EDGE_IS_LAW, OK


@kernel
def confirm(b: Block, count: int) -> None:
    """For the last `count` parameters. Clears `active` where it succeeds, and leaves there what the solver would."""
    call(b.start, b, 0)
    move_inside(b)
    call(b.evaluate, b, 0)
    k = b.k
    i, j = k - 2, k - 1
    score, curvature = b.gradient[j], -b.hessian[j * k + j]
    first = lean = gain = number(b, 0.0)
    found = fabs(b.loglik[0]) < INF
    if count == 2:
        first = -1.0 / b.hessian[i * k + i]
        lean = b.hessian[j * k + i] * first
        score, gain = score + lean * b.gradient[i], first * b.gradient[i] * b.gradient[i]
        found &= (first > 0.0) & (first < INF) & (lean * b.hessian[j * k + i] < 0.999999 * curvature)
        curvature -= lean * b.hessian[j * k + i]
    variance = 1.0 / curvature
    step = score * variance
    heading = number(b, 0.0)
    if count == 1 and b.traits[j] & EDGE_IS_LAW:
        # At an edge such as p = 0 the likelihood vanishes in proportion to the gap, and Newton's step is 1.
        on_edge = (b.unit[j] <= 2.0 * (NEAREST + EPSILON * fabs(b.theta[j]))) & (fabs(fabs(step) - 1.0) < 1e-6)
        outward = (step > 0.0) ^ (b.theta[j] - b.low[j] < b.high[j] - b.theta[j])
        heading = where(on_edge & outward & (curvature < 1e-12 * b.total[0]), where(step > 0.0, 1.0, -1.0), 0.0)
    stationary = (gain + score * step < 1e-20) & (fabs(step) < 1e-8)
    found &= (variance > 0.0) & (variance < INF) & (stationary | (heading != 0.0))
    if count == 2:
        b.covariance[i * k + i] = where(found, first + lean * lean * variance, b.covariance[i * k + i])
        b.covariance[i * k + j] = b.covariance[j * k + i] = where(found, lean * variance, b.covariance[j * k + i])
    b.covariance[j * k + j] = where(found, variance, b.covariance[j * k + j])
    for m in range(k):
        b.point[m], b.anchor[m] = where(found, b.theta[m], b.point[m]), where(found, b.theta[m], b.anchor[m])
        b.farthest[m] = where(found, b.theta[m], b.farthest[m])
        b.slope[m] = where(found, b.unit[m], b.slope[m])
        b.heading[m] = where(found, heading if m == j else number(b, 0.0), b.heading[m])
    b.height[0] = where(found, b.loglik[0], b.height[0])
    b.status[0] = where(found, where(heading == 0.0, OK, BOUNDARY), b.status[0])
    b.active[0] = where(found, 0.0, 1.0)
