"""Where a regression's climb begins."""

import math

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import (
    any_lane,
    fold_sum,
    maximum,
    sqrt,
    vector,
    where,
)
from fastmle.kernels.linalg import copy, copy_where, dot, factorise, fill, solve
from fastmle.kernels.memory import number
from fastmle.kernels.newton import is_free
from fastmle.models.regression.format import (
    FREQUENCY,
    LINEAR,
    LOG_RESPONSE,
    LOGISTIC,
    PREDICTOR,
    RESIDUAL,
    RESPONSE,
    STRIP,
    VARIANCE,
)
from fastmle.models.regression.likelihood import (
    gram,
    is_gram_kept,
    keep_gram,
    largest_response,
    response_terms,
    scaled_coefficients,
    set_residuals,
    set_units,
)
from fastmle.models.regression.products import (
    add_gram,
    add_projection,
    all_rows,
    column_count,
    kind,
    plane,
    predict,
    row_count,
)

_LEAST_SHRINKAGE = 0.3  # so that a start does not overshoot where the predictor is far from normal
_WIDE = 16  # columns from which a dozen gradients cost less than the Hessians that they save
_MOST_GRADIENTS = 40
_LONGEST_STEP = 50.0  # over the preconditioner's; a direction with less curvature may be a ray


@inline
def _set_step(b: Block) -> None:
    """The residuals' gradient, and their least-squares coefficients by the matrix last factorised."""
    fill(b.gradient, number(b, 0.0), b.k)
    add_projection(b, plane(b, RESIDUAL), b.gradient, all_rows(b))
    solve(b, b.gradient, b.step)


@kernel
def _regress_residuals(b: Block) -> None:
    _set_step(b)
    for j in range(column_count(b)):
        b.theta[j] += b.unit[j] * b.step[j]


@kernel
def _factorise_gram(b: Block, weights: Pointer) -> None:
    fill(b.fisher, number(b, 0.0), b.k * b.k)
    add_gram(b, weights, b.fisher, all_rows(b))
    factorise(b, b.fisher, number(b, 0.0))


@inline
def _search_line(b: Block, direction: Pointer) -> Number:
    """Newton's step along a direction, as a multiple of it. Moves the predictor by that step."""
    predictor, variance, change, curvature = plane(b, PREDICTOR), plane(b, VARIANCE), plane(b, STRIP), vector(0.0)
    predict(b, direction, change, all_rows(b))
    for row in range(row_count(b)):
        curvature -= variance[row] * change[row] * change[row]
    length = dot(b, b.gradient, direction, b.k) / fold_sum(curvature, b.total[0])
    for row in range(row_count(b)):
        predictor[row] += length * change[row]
    return length


@kernel
def _refine(b: Block) -> None:
    """Polak and Ribière's conjugate gradients, preconditioned by the matrix last factorised.

    They leave the solver one Hessian to compute. Where they do not converge, the start stays as it was.
    """
    k, reached, direction, last_gradient = b.k, b.point, b.travel, b.ascent
    copy(b.theta, reached, k)
    fill(direction, number(b, 0.0), k)
    fill(last_gradient, number(b, 0.0), k)
    predict(b, scaled_coefficients(b), plane(b, PREDICTOR), all_rows(b))
    running, last_gain = b.total[0] > 0.0, number(b, 1.0)
    for _ in range(_MOST_GRADIENTS):
        response_terms(b, all_rows(b))
        _set_step(b)
        gain = dot(b, b.gradient, b.step, k)
        converged = running & (gain * _LONGEST_STEP < b.tolerance)
        copy_where(converged, reached, b.theta, k)
        running &= ~converged
        if not any_lane(running) or b.cancelled[0]:
            return
        kept = maximum(0.0, (gain - dot(b, last_gradient, b.step, k)) / last_gain)
        for j in range(k):
            direction[j], last_gradient[j] = b.step[j] + kept * direction[j], b.gradient[j]
        length, last_gain = _search_line(b, direction), gain
        running &= (length > 0.0) & (length < _LONGEST_STEP)
        for j in range(k):
            reached[j] += b.unit[j] * length * direction[j]


@inline
def _start_logistic(b: Block) -> None:
    """Newton's first step, which needs no exponentials, lengthened by as much as it falls short.

    By Stein's lemma it shrinks a normal predictor of variance s^2 to one of about s^2 / (1 + pi s^2 / 8).
    """
    response, frequency, residual = plane(b, RESPONSE), plane(b, FREQUENCY), plane(b, RESIDUAL)
    for row in range(row_count(b)):
        residual[row] = frequency[row] * (4.0 * response[row] - 2.0)
    if is_gram_kept(b):
        copy(gram(b), b.factor, b.k * b.k)
    else:
        _factorise_gram(b, frequency)
        copy(b.factor, gram(b), b.k * b.k)
        keep_gram(b)
    set_units(b)
    _regress_residuals(b)
    shrunken = dot(b, b.gradient, b.step, b.k) / b.total[0]
    stretch = 1.0 / sqrt(maximum(_LEAST_SHRINKAGE, 1.0 - math.pi / 8.0 * shrunken))
    for j in range(b.k):
        b.theta[j] *= stretch


@inline
def _start_poisson(b: Block) -> None:
    """Least squares on the log counts, weighted by the counts, with a zero taken as a half."""
    response, frequency, logs = plane(b, RESPONSE), plane(b, FREQUENCY), plane(b, LOG_RESPONSE)
    residual, variance = plane(b, RESIDUAL), plane(b, VARIANCE)
    for row in range(row_count(b)):
        variance[row] = frequency[row] * maximum(0.5, response[row])
        residual[row] = frequency[row] * where(response[row] > 0.0, response[row] * logs[row], 0.5 * (logs[row] - 1.0))
    _factorise_gram(b, variance)
    set_units(b)
    _regress_residuals(b)


@inline
def _start_linear(b: Block) -> None:
    """The normal equations, twice, since the first solution loses the square of the condition number."""
    p, size = column_count(b), largest_response(b)
    b.theta[p] = where(size > 0.0, size, 1.0)
    factorise(b, gram(b), number(b, 0.0))
    for _ in range(2):
        set_residuals(b)
        _regress_residuals(b)
    b.theta[p] *= sqrt(-2.0 * set_residuals(b) / b.total[0])


@kernel
def start(b: Block, index: int) -> None:
    p = column_count(b)
    for j in range(b.k):
        b.theta[j] = 0.0 if is_free(b, j) else b.fixed[j]
        b.free[j] = 1.0 if is_free(b, j) and j < p else 0.0
    if kind(b) == LINEAR:
        _start_linear(b)
    elif index == 0:
        if kind(b) == LOGISTIC:
            _start_logistic(b)
        else:
            _start_poisson(b)
        if p >= _WIDE and not (b.restriction_count or b.prior):
            _refine(b)
