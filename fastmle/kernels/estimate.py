"""The fit of a block: estimates, their covariance, and the columns that report them."""

from fastmle.kernels.jit import Block, Mask, Number, kernel
from fastmle.kernels.lanes import any_lane, fabs, sqrt, where
from fastmle.kernels.layout import (
    DETAIL_ITERATIONS,
    DETAIL_LOGLIK,
    DETAIL_TOTAL,
    DETAIL_VECTORS,
    STATUS_COLUMN,
    TARGET_COLUMN,
    TARGET_IRREGULAR,
    TARGET_PARAMETER,
    TARGET_WIDTH,
)
from fastmle.kernels.linalg import copy, copy_where, dot, factorise, fill, invert
from fastmle.kernels.links import distance, move
from fastmle.kernels.maths import INF, NAN
from fastmle.kernels.memory import call, number, offset
from fastmle.kernels.newton import BOUNDARY, BOUNDS_SUPPORT, NOT_CONVERGED, OK, evaluate_objective, is_free
from fastmle.kernels.pipeline import put

_RETREATS = 12


@kernel
def _invert_observed(b: Block) -> Mask:
    for j in range(b.k):
        b.free[j] = 1.0 if is_free(b, j) and not b.traits[j] & BOUNDS_SUPPORT else 0.0
    definite = factorise(b, b.observed, number(b, 0.0))
    invert(b, b.covariance)
    return definite


@kernel
def _use_expected(b: Block, chosen: Mask) -> None:
    # NaN spares the quadrature the other lanes.
    for j in range(b.k):
        b.theta[j] = where(chosen, b.point[j], NAN)
    call(b.information, b, 0)
    copy_where(chosen, b.fisher, b.observed, b.k * b.k)
    if b.prior:
        fill(b.hessian, number(b, 0.0), b.k * b.k)
        call(b.prior, b, 0)
        for at in range(b.k * b.k):
            b.observed[at] -= where(chosen, b.hessian[at], 0.0)


@kernel
def _refresh_observed(b: Block) -> None:
    copy(b.point, b.theta, b.k)
    evaluate_objective(b)
    for at in range(b.k * b.k):
        b.observed[at] = -b.hessian[at]


@kernel
def _void_covariance(b: Block, void: Mask) -> None:
    for at in range(b.k * b.k):
        b.covariance[at] = where(void, NAN, b.covariance[at])


@kernel
def _retreat(b: Block, singular: Mask) -> None:
    """Far along a ridge, as at Lomax's limit, the information is singular in floats: go back to where it is not."""
    for remaining in range(_RETREATS, 0, -1):
        for j in range(b.k):
            if is_free(b, j):
                way = distance(b.point[j], b.anchor[j], b.slope[j], b.low[j], b.high[j]) / remaining
                moved = move(b.point[j], way, b.slope[j], b.low[j], b.high[j])
                b.point[j] = where(singular & (b.heading[j] != 0.0), moved, b.point[j])
        _use_expected(b, singular)
        copy_where(singular, b.unit, b.slope, b.k)
        singular &= ~factorise(b, b.observed, -1e-11 * b.total[0])
        if not any_lane(singular):
            return


@kernel
def boundary_covariance(b: Block, _: int) -> None:
    """The observed information, except at an edge, where the expected one has a limit."""
    chosen, moving = b.status[0] == BOUNDARY, number(b, 0.0)
    for j in range(b.k):
        # With a parameter unidentified, there is none.
        chosen &= b.heading[j] == b.heading[j]
        moving += fabs(b.heading[j])
    if b.information:
        _use_expected(b, chosen)
    singular = chosen & (moving > 1.0) & ~_invert_observed(b)
    if b.information and any_lane(singular):
        _retreat(b, singular)
        _invert_observed(b)


@kernel
def observed_covariance(b: Block, _: int) -> None:
    """After steps that used another information: only the observed one can confirm a maximum."""
    _refresh_observed(b)
    b.status[0] = where((b.status[0] == OK) & ~_invert_observed(b), NOT_CONVERGED, b.status[0])
    if any_lane(b.status[0] == BOUNDARY):
        call(b.at_boundary, b, 0)


@kernel
def expected_covariance(b: Block, _: int) -> None:
    _use_expected(b, b.status[0] <= BOUNDARY)
    _void_covariance(b, (b.status[0] == OK) & ~_invert_observed(b))


@kernel
def sandwich_covariance(b: Block, _: int) -> None:
    k, bread, meat, half = b.k, b.covariance, b.fisher, b.hessian
    call(b.bread, b, 0)
    copy(b.point, b.theta, k)
    call(b.outer_product, b, 0)
    for i in range(k):
        for j in range(i + 1):
            meat[i * k + j] = meat[j * k + i] = where(b.free[i] * b.free[j] > 0.0, meat[i * k + j], 0.0)
    for i in range(k):
        for j in range(k):
            half[i * k + j] = dot(b, offset(bread, i * k), offset(meat, j * k), k)
    for i in range(k):
        for j in range(k):
            meat[i * k + j] = dot(b, offset(half, i * k), offset(bread, j * k), k)
    copy_where(b.status[0] == OK, meat, bread, k * k)


@kernel
def _place_on_edges(b: Block) -> None:
    for j in range(b.k):
        heading = where(b.status[0] == BOUNDARY, b.heading[j], 0.0)
        edge = where(heading > 0.0, b.edge_high[j], where(heading < 0.0, b.edge_low[j], NAN))
        # The expected information grows without limit at a finite edge, unless the law is smooth across it.
        gap = fabs(b.point[j] - edge)
        certain = (heading != 0.0) & (b.spread[j] * b.spread[j] * b.total[0] < 10.0 * sqrt(gap)) & (gap < INF)
        b.estimate[j] = where(heading == 0.0, b.estimate[j], edge)
        b.spread[j] = where(certain, 0.0, where((heading == 0.0) | (gap < INF), b.spread[j], fabs(edge)))


@kernel
def delta_error(b: Block) -> Number:
    """By the delta method, from `target_gradient`; scaled first, so that extreme units do not overflow."""
    k, size = b.k, number(b, 1e-300)
    for j in range(k):
        size += fabs(b.target_gradient[j]) if is_free(b, j) else number(b, 0.0)
    for j in range(k):
        b.work[j] = b.target_gradient[j] / size if is_free(b, j) else number(b, 0.0)
    variance = number(b, 0.0)
    for j in range(k):
        if any_lane(b.work[j] != 0.0):
            variance += where(b.work[j] != 0.0, b.work[j] * dot(b, offset(b.covariance, j * k), b.work, k), 0.0)
    return size * sqrt(fabs(variance))


@kernel
def report_derived(b: Block, index: int) -> None:
    """At an edge the target is taken there, or as a limit along the ray if it has no value there."""
    copy(b.point, b.theta, b.k)
    copy(b.slope, b.unit, b.k)
    call(b.target, b, 2 * index)
    value, error = b.value[0], delta_error(b)
    if any_lane(b.status[0] == BOUNDARY):
        for place in (b.farthest, b.estimate):
            copy(place, b.theta, b.k)
            call(b.target, b, 2 * index)
            value = where((b.status[0] == BOUNDARY) & (b.value[0] == b.value[0]), b.value[0], value)
        on_edge = (value == b.edge_low[b.k + index]) | (value == b.edge_high[b.k + index])
        error = where(fabs(value) == INF, INF, where(on_edge & (error < 1e-4), 0.0, error))
    found = (b.status[0] <= BOUNDARY) & (value == value)
    irregular = b.targets[index * TARGET_WIDTH + TARGET_IRREGULAR] != 0
    put(b, TARGET_COLUMN + 2 * index, where(found, value, NAN))
    put(b, TARGET_COLUMN + 2 * index + 1, where(found & (not irregular), error, NAN))


@kernel
def solve(b: Block, _: int) -> None:
    """The maximum and its covariance, where `active`."""
    if b.given_start:
        call(b.start, b, 0)
        for j in range(b.k):
            b.theta[j] = where(b.points[j] == b.points[j], b.points[j], b.theta[j])
    call(b.maximise, b, b.given_start)
    copy(b.point, b.farthest, b.k)
    if b.curvature:
        call(b.curvature, b, 0)
    elif any_lane(b.status[0] == BOUNDARY):
        call(b.at_boundary, b, 0)
    else:
        invert(b, b.covariance)


@kernel
def fit(b: Block, _: int) -> None:
    k = b.k
    call(b.prepare, b, 0)
    b.iterations[0], b.active[0] = 0.0, 1.0
    call(b.solve, b, 0)
    status = b.status[0]
    found = status <= BOUNDARY
    for j in range(k):
        b.estimate[j] = where(found, b.point[j], NAN)
        regular = not (is_free(b, j) and b.traits[j] & BOUNDS_SUPPORT)
        b.spread[j] = where(found & regular, fabs(b.slope[j]) * sqrt(b.covariance[j * k + j]), NAN)
    if any_lane(status == BOUNDARY):
        _place_on_edges(b)
    put(b, STATUS_COLUMN, status)
    for index in range(b.target_count):
        j = b.targets[index * TARGET_WIDTH + TARGET_PARAMETER]
        if j >= 0:
            put(b, TARGET_COLUMN + 2 * index, b.estimate[j])
            put(b, TARGET_COLUMN + 2 * index + 1, b.spread[j])
        else:
            call(b.report_derived, b, index)


@kernel
def detail(b: Block, _: int) -> None:
    """The further columns that a `Fit` holds."""
    k, column = b.k, b.detail_column
    found = b.status[0] <= BOUNDARY
    b.loglik[0] = b.height[0]
    if b.prior:
        copy(b.point, b.theta, k)
        call(b.evaluate, b, 0)
    if b.constant:
        call(b.constant, b, 0)
    put(b, column + DETAIL_LOGLIK, where(found, b.loglik[0], NAN))
    put(b, column + DETAIL_ITERATIONS, b.iterations[0])
    put(b, column + DETAIL_TOTAL, b.total[0])
    column += DETAIL_VECTORS
    for j in range(k):
        put(b, column + j, where(found, b.point[j], NAN))
        put(b, column + k + j, b.slope[j])
    for at in range(k * k):
        put(b, column + 2 * k + at, where(found, b.covariance[at], NAN))
