"""The way to an MA unit root.

The profile likelihood is even about the root, so a climb towards it gains less and less until rounding decides. The
shared climb is therefore stopped by a bound just inside, and the rest of the way is one linear step.
"""

from fastmle.kernels.jit import Block, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, maximum, minimum, where
from fastmle.kernels.linalg import copy_where, factorise, solve
from fastmle.kernels.maths import INF
from fastmle.kernels.memory import number
from fastmle.kernels.newton import BOUNDARY, climb, evaluate_objective, is_free
from fastmle.kernels.restriction import parameter_of
from fastmle.models.arma.polynomials import orders

_LAST_GAP = 1e-9
_LEVEL, _NEAR = 1e-2, 10.0  # a stalled climb's greatest slope, and its distance from the edge in gaps of the bound


@inline
def bound(b: Block) -> float:
    """The likelihood varies on the scale 1 / n here. A maximum beyond this tops the root's by about 1e-10."""
    return 1.0 - 3e-3 / b.n


@kernel
def _end_ridge(b: Block) -> None:
    """Towards a unit root that both polynomials share, the ridge is too narrow for a climb to settle on the bound."""
    stalled = (b.active[0] > 0.0) & (b.status[0] > BOUNDARY) & (b.height[0] > -INF)
    for j in range(b.k):
        stalled &= (fabs(b.ascent[j]) < _LEVEL) | (not is_free(b, j))
    for j in range(orders(b)[0], b.k - 2):
        near = stalled & (1.0 - fabs(b.point[j]) < _NEAR * (1.0 - bound(b))) & is_free(b, j)
        b.heading[j] = where(near, where(b.point[j] > 0.0, 1.0, -1.0), b.heading[j])
        b.status[0] = where(near, BOUNDARY, b.status[0])


@kernel
def _step_to_edges(b: Block) -> None:
    """Other coordinates follow by their regression on those that move. That is refused on a ridge to a common root."""
    k, last = b.k, max(1.0 - _LAST_GAP, bound(b))
    for j in range(k):
        b.theta[j] = where(b.heading[j] * b.heading[j] == 1.0, last * b.heading[j], b.point[j])
        b.travel[j] = (b.theta[j] - b.point[j]) / b.slope[j]
        b.free[j] = where(b.heading[j] == 0.0, b.free[j], 0.0)
    for i in range(k):
        b.gradient[i] = 0.0
        for j in range(orders(b)[0], k - 2):
            b.gradient[i] -= b.observed[max(i, j) * k + min(i, j)] * b.travel[j]
    factorise(b, b.observed, number(b, 0.0))
    solve(b, b.gradient, b.step)
    for j in range(k):
        b.theta[j] += b.slope[j] * b.step[j]
    taken = evaluate_objective(b) & (b.status[0] == BOUNDARY) & (b.loglik[0] > b.height[0] - 1e-9)
    b.height[0] = where(taken, b.loglik[0], b.height[0])
    copy_where(taken, b.theta, b.point, k)
    copy_where(taken, b.unit, b.slope, k)


@kernel
def climb_within_bounds(b: Block, _: int) -> None:
    """A coordinate that a restriction may concern has no bound, so that its interval can reach the edge."""
    p, q = orders(b)
    for j in range(p, p + q):
        bounded = is_free(b, j)
        for index in range(b.restriction_count):
            restricted = parameter_of(b, b.restricted_targets[index])
            bounded &= restricted >= 0 and restricted != j
        if bounded:
            b.floor[j], b.ceiling[j] = -bound(b), bound(b)
            b.theta[j] = minimum(bound(b), maximum(-bound(b), b.theta[j]))
    climb(b, 0)
    for j in range(p, p + q):
        b.floor[j], b.ceiling[j] = -INF, INF
    _end_ridge(b)
    if not b.restriction_count and any_lane(b.status[0] == BOUNDARY):
        _step_to_edges(b)
