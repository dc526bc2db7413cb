"""The log-likelihood of a regression, its derivatives and its start."""

import math

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import (
    any_lane,
    fabs,
    fold_max,
    fold_sum,
    lane_numbers,
    maximum,
    sqrt,
    vector,
    where,
)
from fastmle.kernels.layout import LANES
from fastmle.kernels.linalg import dot, factorise, fill, solve
from fastmle.kernels.maths import exp, expm1, log, log1p
from fastmle.kernels.memory import as_floats, number, offset, width, write
from fastmle.kernels.newton import is_free
from fastmle.models.regression.format import (
    COEFFICIENTS,
    FREQUENCY,
    LINEAR,
    LOG_RESPONSE,
    LOGISTIC,
    POISSON,
    PREDICTOR,
    RESIDUAL,
    RESPONSE,
    SCRATCH_PLANES,
    UNITS,
    VARIANCE,
    WEIGHTED,
)
from fastmle.models.regression.products import (
    add_gram,
    add_projection,
    column_count,
    is_random,
    kind,
    observation,
    plane,
    predict,
    row_count,
)
from fastmle.models.regression.responses import logistic_parts, poisson_peak

_LONGEST_PRODUCT = 512  # of factors up to 2
_LARGE_COUNT = 100.0
_LEAST_SHRINKAGE = 0.3  # so that a start does not overshoot where the predictor is far from normal


@inline
def _is_weighted(b: Block) -> bool:
    return any_lane(b.statistics[WEIGHTED] > 0.0)


@inline
def linear_gram(b: Block) -> Pointer:
    return offset(b.statistics, COEFFICIENTS + column_count(b))


@kernel
def set_frequencies(b: Block) -> None:
    frequency, weighted, rows = plane(b, FREQUENCY), _is_weighted(b), row_count(b)
    for row in range(rows):
        frequency[row] = b.weight[row] if weighted else vector(1.0)
    if width(b) == 1:
        frequency[rows - 1] = where((rows - 1) * LANES + lane_numbers() < b.n, frequency[rows - 1], 0.0)


@inline
def _unpack_rows(b: Block) -> None:
    """The data of a random design, into the response's plane and the columns'."""
    p, n = column_count(b), b.n
    for j in range(p + 1):
        values, unit = plane(b, SCRATCH_PLANES + j - 1 if j else RESPONSE), b.constants[UNITS + j - 1] if j else 1.0
        values[row_count(b) - 1] = 0.0
        for i in range(n):
            write(as_floats(values), i * width(b), unit * observation(b, b.x, i * (p + 1) + j))


@kernel
def prepare(b: Block, _: int) -> None:
    response, frequency, rows, total = plane(b, RESPONSE), plane(b, FREQUENCY), row_count(b), vector(0.0)
    set_frequencies(b)
    if is_random(b):
        _unpack_rows(b)
    source = response if is_random(b) else b.x
    for row in range(rows):
        response[row] = where(frequency[row] > 0.0, source[row], 0.0)
        total += frequency[row]
    b.total[0] = b.events[0] = fold_sum(total, b.total[0])
    if kind(b) == POISSON:
        logs = plane(b, LOG_RESPONSE)
        for row in range(rows):
            logs[row] = log(maximum(0.5, response[row]))
    elif kind(b) == LINEAR:
        fill(linear_gram(b), number(b, 0.0), b.k * b.k)
        add_gram(b, frequency, linear_gram(b))


@kernel
def prepare_weighted(b: Block, _: int) -> None:
    b.statistics[WEIGHTED] = 1.0
    prepare(b, 0)


@inline
def set_units(b: Block) -> None:
    """A unit step moves the predictor by at most 1, or for the linear kind by at most sigma."""
    p = column_count(b)
    scale = b.theta[p] if kind(b) == LINEAR else number(b, 1.0)
    for j in range(b.k):
        b.unit[j] = scale * b.constants[UNITS + j] if j < p else scale


@inline
def scaled_coefficients(b: Block) -> Pointer:
    coefficients = offset(b.statistics, COEFFICIENTS)
    for j in range(column_count(b)):
        coefficients[j] = b.theta[j] / b.constants[UNITS + j]
    return coefficients


@inline
def _logistic_terms(b: Block) -> Number:
    response, frequency, predictor = plane(b, RESPONSE), plane(b, FREQUENCY), plane(b, PREDICTOR)
    residual, variance, rows = plane(b, RESIDUAL), plane(b, VARIANCE), row_count(b)
    weighted, total = width(b) == 1 or _is_weighted(b), vector(0.0)
    for begin in range(0, rows, _LONGEST_PRODUCT):
        # Without weights, one logarithm serves many observations.
        product = vector(1.0)
        for row in range(begin, min(rows, begin + _LONGEST_PRODUCT)):
            weight, sign = frequency[row], 2.0 * response[row] - 1.0
            odds, smaller, larger = logistic_parts(predictor[row])
            margin = sign * predictor[row]
            residual[row] = weight * sign * where(margin > 0.0, smaller, larger)
            variance[row] = -weight * smaller * larger
            total += weight * where(margin > 0.0, 0.0, margin)
            if weighted:
                total -= weight * log1p(odds)
            else:
                product += product * odds
        total -= log(product)
    return total


@inline
def _poisson_terms(b: Block) -> Number:
    """Minus half the deviance, which keeps its digits when the counts are large."""
    response, frequency, predictor = plane(b, RESPONSE), plane(b, FREQUENCY), plane(b, PREDICTOR)
    residual, variance, logs, total = plane(b, RESIDUAL), plane(b, VARIANCE), plane(b, LOG_RESPONSE), vector(0.0)
    for row in range(row_count(b)):
        weight, count = frequency[row], response[row]
        mean, gap = exp(where(weight > 0.0, predictor[row], 0.0)), predictor[row] - logs[row]
        shortfall = count - mean
        if any_lane(count > _LARGE_COUNT):
            shortfall = where(count > _LARGE_COUNT, -count * expm1(gap), shortfall)
        residual[row], variance[row] = weight * shortfall, -weight * mean
        total += weight * (count * gap + shortfall)
    return total


@inline
def _linear_terms(b: Block) -> Number:
    """Leaves out the term in log(sigma). Residuals are in units of sigma."""
    response, frequency, predictor = plane(b, RESPONSE), plane(b, FREQUENCY), plane(b, PREDICTOR)
    residual, precision, total = plane(b, RESIDUAL), 1.0 / b.theta[b.k - 1], vector(0.0)
    for row in range(row_count(b)):
        standardised = (response[row] - predictor[row]) * precision
        residual[row] = frequency[row] * standardised
        total += residual[row] * standardised
    return -0.5 * total


@kernel
def set_residuals(b: Block) -> Number:
    """At theta: the weighted residuals and, negated, the weighted variances. Gives the sum of the kind's terms."""
    set_units(b)
    predict(b, scaled_coefficients(b), plane(b, PREDICTOR))
    if kind(b) == LOGISTIC:
        return fold_sum(_logistic_terms(b), b.total[0])
    return fold_sum(_poisson_terms(b) if kind(b) == POISSON else _linear_terms(b), b.total[0])


@inline
def _set_gradient(b: Block) -> None:
    fill(b.gradient, number(b, 0.0), b.k)
    add_projection(b, plane(b, RESIDUAL), b.gradient)


@kernel
def evaluate(b: Block, _: int) -> None:
    k, p, terms = b.k, column_count(b), set_residuals(b)
    _set_gradient(b)
    if kind(b) != LINEAR:
        b.loglik[0] = terms
        fill(b.hessian, number(b, 0.0), k * k)
        add_gram(b, plane(b, VARIANCE), b.hessian)
        return
    gram = linear_gram(b)
    for at in range(p * k):
        b.hessian[at] = -gram[at]
    for j in range(p):
        b.hessian[p * k + j] = -2.0 * b.gradient[j]
    b.loglik[0] = terms - b.total[0] * log(b.theta[p])
    b.gradient[p], b.hessian[p * k + p] = -2.0 * terms - b.total[0], 4.0 * terms


@kernel
def constant(b: Block, _: int) -> None:
    if kind(b) == LINEAR:
        b.loglik[0] -= 0.5 * math.log(2.0 * math.pi) * b.total[0]
    elif kind(b) == POISSON:
        response, frequency, total = plane(b, RESPONSE), plane(b, FREQUENCY), vector(0.0)
        for row in range(row_count(b)):
            total += frequency[row] * poisson_peak(response[row])
        b.loglik[0] += fold_sum(total, b.total[0])


@kernel
def largest_response(b: Block) -> Number:
    response, largest = plane(b, RESPONSE), vector(0.0)
    for row in range(row_count(b)):
        largest = maximum(largest, fabs(response[row]))
    return fold_max(largest, b.total[0])


@kernel
def _regress_residuals(b: Block) -> None:
    """Moves the coefficients by least squares, with the matrix last factorised."""
    _set_gradient(b)
    solve(b, b.gradient, b.step)
    for j in range(column_count(b)):
        b.theta[j] += b.unit[j] * b.step[j]


@kernel
def _regress_from_zero(b: Block, weights: Pointer) -> None:
    fill(b.fisher, number(b, 0.0), b.k * b.k)
    add_gram(b, weights, b.fisher)
    factorise(b, b.fisher, number(b, 0.0))
    set_units(b)
    _regress_residuals(b)


@inline
def _start_logistic(b: Block) -> None:
    """Newton's first step, which needs no exponentials, lengthened by as much as it falls short.

    By Stein's lemma it shrinks a normal predictor of variance s^2 to one of about s^2 / (1 + pi s^2 / 8).
    """
    response, frequency, residual = plane(b, RESPONSE), plane(b, FREQUENCY), plane(b, RESIDUAL)
    for row in range(row_count(b)):
        residual[row] = frequency[row] * (4.0 * response[row] - 2.0)
    _regress_from_zero(b, frequency)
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
    _regress_from_zero(b, variance)


@inline
def _start_linear(b: Block) -> None:
    """The normal equations, twice, since the first solution loses the square of the condition number."""
    p, size = column_count(b), largest_response(b)
    b.theta[p] = where(size > 0.0, size, 1.0)
    factorise(b, linear_gram(b), number(b, 0.0))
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
    elif kind(b) == LOGISTIC:
        _start_logistic(b)
    elif index == 0:
        _start_poisson(b)
