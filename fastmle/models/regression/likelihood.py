"""The log-likelihood of a regression and its derivatives."""

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import (
    any_lane,
    fabs,
    fold_max,
    fold_sum,
    lane_numbers,
    maximum,
    vector,
    where,
)
from fastmle.kernels.layout import LANES
from fastmle.kernels.linalg import fill
from fastmle.kernels.maths import exp, expm1, log, log1p
from fastmle.kernels.memory import as_floats, number, offset, width
from fastmle.models.gaussian_kernels import LOG_TWO_PI, data
from fastmle.models.regression.format import (
    COEFFICIENTS,
    FREQUENCY,
    GRAM_KEPT,
    LINEAR,
    LOG_RESPONSE,
    LOGISTIC,
    POISSON,
    PREDICTOR,
    RESIDUAL,
    RESPONSE,
    UNITS,
    VARIANCE,
    WEIGHTED,
)
from fastmle.models.regression.products import (
    PANEL,
    Span,
    add_gram,
    add_projection,
    all_rows,
    column_count,
    data_plane,
    is_random,
    kind,
    plane,
    predict,
    row_count,
)
from fastmle.models.regression.responses import logistic_parts, poisson_peak

_LARGE_COUNT = 100.0


@inline
def _is_weighted(b: Block) -> bool:
    return any_lane(b.statistics[WEIGHTED] > 0.0)


@inline
def gram(b: Block) -> Pointer:
    return offset(b.statistics, COEFFICIENTS + column_count(b))


@inline
def is_gram_kept(b: Block) -> bool:
    return any_lane(b.statistics[GRAM_KEPT] > 0.0) and not _is_weighted(b)


@inline
def keep_gram(b: Block) -> None:
    """For later replicates, if they will have the same."""
    b.statistics[GRAM_KEPT] = 0.0 if is_random(b) or _is_weighted(b) or b.cancelled[0] else 1.0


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
    p, sample = column_count(b), data(b)
    for j in range(p + 1):
        values, unit = data_plane(b, j)
        fill(offset(values, b.n), number(b, 0.0), row_count(b) * LANES // width(b) - b.n)
        for i in range(b.n):
            values[i] = unit * sample[i * (p + 1) + j]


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
    elif kind(b) == LINEAR and not is_gram_kept(b):
        fill(gram(b), number(b, 0.0), b.k * b.k)
        add_gram(b, frequency, gram(b), all_rows(b))
        keep_gram(b)


@kernel
def prepare_weighted(b: Block, _: int) -> None:
    """The split layout always has weights, so there they count only if some are not 1."""
    weights, weighted = as_floats(b.weight), width(b) > 1
    for i in range(0 if weighted else b.n):
        weighted |= weights[i] != 1.0
    b.statistics[WEIGHTED] = 1.0 if weighted else 0.0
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
def _logistic_terms(b: Block, rows: Span) -> Number:
    response, frequency, predictor = plane(b, RESPONSE), plane(b, FREQUENCY), plane(b, PREDICTOR)
    residual, variance, weighted, total = plane(b, RESIDUAL), plane(b, VARIANCE), _is_weighted(b), vector(0.0)
    for begin in range(rows[0], rows[1], PANEL):
        # With weights of 0 and 1, one logarithm serves many observations.
        product = vector(1.0)
        for row in range(begin, min(rows[1], begin + PANEL)):
            weight, sign = frequency[row], 2.0 * response[row] - 1.0
            odds, smaller, larger = logistic_parts(predictor[row])
            margin = sign * predictor[row]
            residual[row] = weight * sign * where(margin > 0.0, smaller, larger)
            variance[row] = -weight * smaller * larger
            total += weight * where(margin > 0.0, 0.0, margin)
            if weighted:
                total -= weight * log1p(odds)
            else:
                product += product * (weight * odds)
        total -= log(product)
    return total


@inline
def _poisson_terms(b: Block, rows: Span) -> Number:
    """Minus half the deviance, which keeps its digits when the counts are large."""
    response, frequency, predictor = plane(b, RESPONSE), plane(b, FREQUENCY), plane(b, PREDICTOR)
    residual, variance, logs, total = plane(b, RESIDUAL), plane(b, VARIANCE), plane(b, LOG_RESPONSE), vector(0.0)
    for row in range(*rows):
        weight, count = frequency[row], response[row]
        mean, gap = exp(where(weight > 0.0, predictor[row], 0.0)), predictor[row] - logs[row]
        shortfall = count - mean
        if any_lane(count > _LARGE_COUNT):
            shortfall = where(count > _LARGE_COUNT, -count * expm1(gap), shortfall)
        residual[row], variance[row] = weight * shortfall, -weight * mean
        total += weight * (count * gap + shortfall)
    return total


@inline
def _linear_terms(b: Block, rows: Span) -> Number:
    """Leaves out the term in log(sigma). Residuals are in units of sigma."""
    response, frequency, predictor = plane(b, RESPONSE), plane(b, FREQUENCY), plane(b, PREDICTOR)
    residual, precision, total = plane(b, RESIDUAL), 1.0 / b.theta[b.k - 1], vector(0.0)
    for row in range(*rows):
        standardised = (response[row] - predictor[row]) * precision
        residual[row] = frequency[row] * standardised
        total += residual[row] * standardised
    return -0.5 * total


@kernel
def response_terms(b: Block, rows: Span) -> Number:
    """From the predictor: the weighted residuals and, negated, the weighted variances. Gives the kind's terms' sum."""
    if kind(b) == LOGISTIC:
        return fold_sum(_logistic_terms(b, rows), b.total[0])
    return fold_sum(_poisson_terms(b, rows) if kind(b) == POISSON else _linear_terms(b, rows), b.total[0])


@kernel
def set_residuals(b: Block) -> Number:
    """The `response_terms` of every row, at theta."""
    set_units(b)
    predict(b, scaled_coefficients(b), plane(b, PREDICTOR), all_rows(b))
    return response_terms(b, all_rows(b))


@kernel
def evaluate(b: Block, _: int) -> None:
    """A panel at a time, so that each is read from memory once."""
    k, p, coefficients, terms = b.k, column_count(b), scaled_coefficients(b), number(b, 0.0)
    set_units(b)
    fill(b.gradient, number(b, 0.0), k)
    fill(b.hessian, number(b, 0.0), k * k)
    for begin in range(0, row_count(b), PANEL):
        rows = begin, min(row_count(b), begin + PANEL)
        predict(b, coefficients, plane(b, PREDICTOR), rows)
        terms += response_terms(b, rows)
        add_projection(b, plane(b, RESIDUAL), b.gradient, rows)
        if kind(b) != LINEAR:
            add_gram(b, plane(b, VARIANCE), b.hessian, rows)
    if kind(b) != LINEAR:
        b.loglik[0] = terms
        return
    for at in range(p * k):
        b.hessian[at] = -gram(b)[at]
    for j in range(p):
        b.hessian[p * k + j] = -2.0 * b.gradient[j]
    b.loglik[0] = terms - b.total[0] * log(b.theta[p])
    b.gradient[p], b.hessian[p * k + p] = -2.0 * terms - b.total[0], 4.0 * terms


@kernel
def constant(b: Block, _: int) -> None:
    if kind(b) == LINEAR:
        b.loglik[0] -= 0.5 * LOG_TWO_PI * b.total[0]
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
