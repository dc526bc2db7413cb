"""Whether a regression has a maximum, where rounding hides the answer from the solver."""

from fastmle.kernels.jit import Block, Mask, inline, kernel
from fastmle.kernels.lanes import fabs, where
from fastmle.kernels.maths import EPSILON, INF
from fastmle.kernels.maximise import maximise
from fastmle.kernels.newton import NO_MLE, OK, is_free
from fastmle.models.regression.format import LINEAR, OUTLYING, UNITS
from fastmle.models.regression.likelihood import largest_response
from fastmle.models.regression.products import column_count, kind

_FLAT = 1e-13  # a pivot over its diagonal entry; a design's own are above 1e-12


@inline
def _is_flat(b: Block) -> Mask:
    """The rows that would fix some direction have no weight, or have been fitted to within rounding."""
    flat = b.total[0] < 0.0
    for j in range(column_count(b)):
        if is_free(b, j):
            inverse_pivot = b.factor[j * b.k + j]
            flat |= (inverse_pivot == 0.0) | (_FLAT * b.observed[j * b.k + j] * inverse_pivot > 1.0)
    return flat & (b.height[0] > -INF)


@inline
def _is_exact(b: Block) -> Mask:
    """A linear model's residuals are the rounding errors of its predictor."""
    p, size = column_count(b), largest_response(b)
    for j in range(p):
        size += fabs(b.point[j]) / b.constants[UNITS + j]
    return b.point[p] <= 4.0 * EPSILON * size + 1e-299


@inline
def _look_further(b: Block) -> None:
    """While an outlying row's curvature dies away the likelihood looks like a ray, so climb again from beyond it.

    Every lane climbs again, so that none depends on its neighbours.
    """
    b.active[0], on_ray = 1.0, b.status[0] == NO_MLE
    for j in range(b.k):
        b.theta[j] = b.point[j] + where(on_ray, 2.0 * (b.point[j] - b.anchor[j]), 0.0)
    maximise(b, 1)
    b.status[0] = where(on_ray & (b.status[0] != OK), NO_MLE, b.status[0])


@kernel
def maximise_if_identified(b: Block, from_theta: int) -> None:
    maximise(b, from_theta)
    if b.restriction_count:
        return
    if b.constants[OUTLYING] and kind(b) != LINEAR:
        _look_further(b)
    if not b.prior:  # a posterior need not be concave, so its flats prove nothing
        b.status[0] = where(_is_flat(b), NO_MLE, b.status[0])
    if kind(b) == LINEAR and is_free(b, b.k - 1):
        b.status[0] = where(_is_exact(b), NO_MLE, b.status[0])
