"""The exact log-likelihood and its derivatives.

Every derivative of a residual is a lag of a filtered series, so all that is needed are inner products of those.
By Gohberg and Semencul's formula, the AR quadratic form is the sum of squares of ar(B) s from a zero start, less that
of the first p values of the same filter with its coefficients reversed.
"""

import numpy as np

from fastmle.kernels.jit import Block, Pointer, inline, kernel
from fastmle.kernels.linalg import fill
from fastmle.kernels.maths import log
from fastmle.kernels.memory import number, offset
from fastmle.models.arma.filters import divide, product, tile
from fastmle.models.arma.polynomials import (
    AR,
    FIRST,
    GRADIENT,
    GRAM,
    MIRROR,
    SECOND,
    add_bends,
    orders,
    region,
    second_to_local,
    set_jacobian,
    set_units,
    to_local,
)
from fastmle.models.arma.streams import (
    LATENT,
    LATENT_SLOPE,
    RESIDUAL,
    RESIDUAL_BEND,
    RESIDUAL_SLOPE,
    add_gram,
    first_alive,
    orthogonalise,
    series,
    set_latent,
    set_residuals,
    stream_count,
)
from fastmle.models.gaussian_kernels import LOG_TWO_PI

_BEGINNING = np.int64(0)  # not a literal, for which Numba would compile the callee again


@inline
def _first(b: Block, left: int, right: int) -> Pointer:
    """The derivatives of two streams' inner product, by coefficient."""
    return offset(region(b, FIRST), (left * (orders(b)[1] + 2) + right) * (b.k - 2))


@inline
def _lag(b: Block, coefficient: int, sign: float) -> int:
    p = orders(b)[0]
    if coefficient >= p:
        return coefficient - p + 1
    return coefficient + 1 if sign > 0.0 else p - coefficient - 1


@kernel
def _slope(b: Block, stream: int, coefficient: int, sign: float) -> Pointer:
    """The derivative of a stream's residuals."""
    buffer = LATENT if coefficient < orders(b)[0] else RESIDUAL_SLOPE
    return offset(series(b, stream, buffer), -_lag(b, coefficient, sign))


@kernel
def _add_tile(b: Block, sign: float, alive: int, first: int, count: int) -> None:
    """Adds to FIRST, and to SECOND half the second derivatives of the first q + 1 streams' squares.

    A negative sign asks for the reversed filter's terms.
    """
    p, q = orders(b)
    m, second = p + q, region(b, SECOND)
    for stream in range(alive, stream_count(b)):
        residuals, slopes = series(b, stream, RESIDUAL), series(b, stream, RESIDUAL_SLOPE)
        set_latent(b, stream, first, count)
        set_residuals(b, stream, region(b, AR if sign > 0.0 else MIRROR), count)
        if q:
            divide(b, residuals, -1.0, slopes, first, count)
        for other in range(q if stream > q else alive, min(stream, q) + 1):
            for i in range(m):
                one = product(b, series(b, other, RESIDUAL), _slope(b, stream, i, sign), count)
                two = one if other == stream else product(b, residuals, _slope(b, other, i, sign), count)
                _first(b, stream, other)[i] += sign * (one + two)
        if stream > q:
            return
        if q:
            divide(b, slopes, -1.0, series(b, stream, RESIDUAL_BEND), first, count)
        if p and q:
            divide(b, series(b, stream, LATENT), -1.0, series(b, stream, LATENT_SLOPE), first, count)
        for i in range(m):
            for j in range(i + 1):
                term = product(b, _slope(b, stream, i, sign), _slope(b, stream, j, sign), count)
                if i >= p:
                    bends = series(b, stream, LATENT_SLOPE if j < p else RESIDUAL_BEND)
                    lagged = offset(bends, -_lag(b, i, sign) - _lag(b, j, sign))
                    term += (1.0 if j < p else 2.0) * product(b, residuals, lagged, count)
                second[i * m + j] += sign * term


@kernel
def _differentiate_coefficients(b: Block) -> None:
    """The gradient and Hessian in the coefficients, but for the AR determinant, into GRADIENT and SECOND."""
    p, q = orders(b)
    m, second, gradient, length = p + q, region(b, SECOND), region(b, GRADIENT), b.n + q
    fill(region(b, FIRST), number(b, 0.0), (q + 2) * (q + 2) * m)
    fill(second, number(b, 0.0), m * m)
    fill(gradient, number(b, 0.0), m)
    alive = _BEGINNING
    for first in range(0, length, tile(b)):
        if first and alive < q:
            alive = min(first_alive(b, LATENT), first_alive(b, RESIDUAL_SLOPE), first_alive(b, RESIDUAL_BEND))
            alive = min(alive, first_alive(b, LATENT_SLOPE)) if p else alive
        _add_tile(b, 1.0, alive, first, min(tile(b), length - first))
        add_gram(b, alive, first, min(tile(b), length - first))
    if p:
        _add_tile(b, -1.0, _BEGINNING, _BEGINNING, min(p, length))
    for at in range(m * m):
        second[at] = -second[at]
    for left in range(q + 1):
        for i in range(m):
            gradient[i] -= 0.5 * _first(b, left, left)[i]
        # The presample's share: from its log-determinant, and from its moving with the coefficients.
        for right in range(min(left + 1, q)):
            slopes, weight = _first(b, left, right), 0.5 if left == right else 1.0
            for i in range(m):
                for j in range(i + 1):
                    second[i * m + j] += weight * slopes[i] * slopes[j]


@kernel
def evaluate(b: Block, _: int) -> None:
    p, q = orders(b)
    k, mean, variance, gram = b.k, p + q, p + q + 1, region(b, GRAM)
    set_units(b)
    log_determinant = orthogonalise(b, False)
    _differentiate_coefficients(b)
    squares = gram[q * (q + 2) + q]
    for j in range(q):
        # What rounding left undone, which matters for a long series with a repeated MA unit root.
        log_determinant += log(gram[j * (q + 2) + j])
        squares -= gram[q * (q + 2) + j] * gram[q * (q + 2) + j]
    b.loglik[0] = -0.5 * (b.n * (LOG_TWO_PI + log(b.theta[variance])) + log_determinant + squares)

    set_jacobian(b)
    second_to_local(b, b.hessian)
    add_bends(b)
    for i in range(mean):
        b.gradient[i] = to_local(b, region(b, GRADIENT), i)
        b.hessian[mean * k + i] = to_local(b, _first(b, q + 1, q), i)
        b.hessian[variance * k + i] = 0.5 * to_local(b, _first(b, q, q), i)
    for i in range(p):
        power = 0.5 * min(i + 1, b.n + q)
        b.gradient[i] -= power * b.theta[i]
        b.hessian[i * k + i] -= power * b.unit[i]
    b.gradient[mean], b.gradient[variance] = gram[(q + 1) * (q + 2) + q], 0.5 * (squares - b.n)
    b.hessian[mean * k + mean] = -gram[(q + 1) * (q + 2) + q + 1]
    b.hessian[variance * k + mean], b.hessian[variance * k + variance] = -b.gradient[mean], -0.5 * squares
