"""A regression's expected information, and the outer product of its scores."""

import math

from fastmle.kernels.jit import Block, Number, inline, kernel
from fastmle.kernels.lanes import fold_sum, minimum, sqrt, vector, where
from fastmle.kernels.linalg import dot, fill
from fastmle.kernels.maths import exp
from fastmle.kernels.memory import number, offset
from fastmle.models.regression.format import FREQUENCY, LINEAR, LOGISTIC, POISSON, PREDICTOR, RESIDUAL, VARIANCE
from fastmle.models.regression.likelihood import scaled_coefficients, set_frequencies, set_residuals, set_units
from fastmle.models.regression.products import (
    add_gram,
    add_projection,
    all_rows,
    column_count,
    design_constants,
    kind,
    plane,
    predict,
    row_count,
)
from fastmle.models.regression.responses import logistic_parts

# The trapezoid rule's error is exp(-2 pi^2 / h) for the logistic's poles, and exp(-2 pi^2 / h^2) for the normal
# density, at a step h in the predictor and in its standard deviations. The nodes reach 44, where both have died.
_STEP, _NODES = 0.4, 110


@inline
def _begin(b: Block) -> None:
    set_units(b)
    fill(b.fisher, number(b, 0.0), b.k * b.k)
    if kind(b) == LINEAR:
        b.fisher[b.k * b.k - 1] = 2.0 * b.total[0]


@kernel
def fixed(b: Block, _: int) -> None:
    frequency, predictor, variance = plane(b, FREQUENCY), plane(b, PREDICTOR), plane(b, VARIANCE)
    _begin(b)
    set_frequencies(b)
    predict(b, scaled_coefficients(b), predictor, all_rows(b))
    for row in range(row_count(b)):
        variance[row] = frequency[row]
        if kind(b) == LOGISTIC:
            _odds, smaller, larger = logistic_parts(predictor[row])
            variance[row] *= smaller * larger
        elif kind(b) == POISSON:
            variance[row] *= exp(where(frequency[row] > 0.0, predictor[row], 0.0))
    add_gram(b, variance, b.fisher, all_rows(b))


@inline
def _variance_moments(b: Block, spread: Number) -> tuple[Number, Number]:
    """E[w] and E[w (z^2 - 1)], for the response's variance w at the predictor spread * z, with z standard normal."""
    if kind(b) == LINEAR:
        return number(b, 1.0), number(b, 0.0)
    if kind(b) == POISSON:
        mean = exp(0.5 * spread * spread)
        return mean, mean * spread * spread
    step = _STEP * minimum(1.0, 1.0 / spread)
    mean = excess = number(b, 0.0)
    for node in range(_NODES):
        z = (node + 0.5) * step
        _odds, smaller, larger = logistic_parts(spread * z)
        term = smaller * larger * exp(-0.5 * z * z) * step * math.sqrt(2.0 / math.pi)
        mean, excess = mean + term, excess + term * (z * z - 1.0)
    return mean, excess


@kernel
def gaussian(b: Block, _: int) -> None:
    """Given the predictor, x is normal about z * direction, so E[w x x'] needs only two moments over z."""
    k, p, cov, beta, direction = b.k, column_count(b), design_constants(b), scaled_coefficients(b), b.work
    _begin(b)
    for i in range(p):
        direction[i] = 0.0
        for j in range(p):
            direction[i] += cov[i * p + j] * beta[j]
    spread = sqrt(dot(b, beta, direction, p))
    mean, excess = _variance_moments(b, spread)
    for i in range(p):
        direction[i] = where(spread == 0.0, 0.0, direction[i] / spread)
        for j in range(i + 1):
            b.fisher[i * k + j] = b.total[0] * (mean * cov[i * p + j] + excess * direction[i] * direction[j])


@kernel
def outer_product(b: Block, _: int) -> None:
    frequency, residual, squares = plane(b, FREQUENCY), plane(b, RESIDUAL), plane(b, VARIANCE)
    set_residuals(b)
    sigma_squares = vector(0.0)
    for row in range(row_count(b)):
        own = where(frequency[row] > 0.0, residual[row] / frequency[row], 0.0)
        sigma_score = own * own - 1.0
        squares[row] = residual[row] * own
        residual[row] *= sigma_score
        sigma_squares += frequency[row] * sigma_score * sigma_score
    fill(b.fisher, number(b, 0.0), b.k * b.k)
    add_gram(b, squares, b.fisher, all_rows(b))
    if kind(b) == LINEAR:
        add_projection(b, residual, offset(b.fisher, (b.k - 1) * b.k), all_rows(b))
        b.fisher[b.k * b.k - 1] = fold_sum(sigma_squares, b.total[0])
