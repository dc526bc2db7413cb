"""Jeffreys' prior given the design, which is Firth's (1993) penalty, with its exact derivatives.

Let z be a row of the design whitened by the information X'WX, and w', w'' the variance's derivatives in the
predictor. Half the log-determinant has the gradient sum(w' |z|^2 x) / 2, and the Hessian
sum(w'' |z|^2 x x') / 2 less the sum over pairs of observations of w'_i w'_l (z_i . z_l)^2 x_i x_l' / 2.
"""

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import sqrt, vector, where
from fastmle.kernels.layout import LANES
from fastmle.kernels.linalg import factorise, fill
from fastmle.kernels.maths import INF, log
from fastmle.kernels.memory import as_floats, number, offset
from fastmle.kernels.newton import is_free
from fastmle.models.gaussian_kernels import as_numbers
from fastmle.models.regression.format import LOGISTIC, PREDICTOR, RESIDUAL, SCRATCH_PLANES, VARIANCE
from fastmle.models.regression.products import (
    add_gram,
    add_projection,
    all_rows,
    columns,
    combination,
    entry,
    is_random,
    is_shared,
    kind,
    plane,
    row_count,
)
from fastmle.models.regression.responses import logistic_parts


@inline
def _whitened(b: Block, j: int) -> Pointer:
    return plane(b, SCRATCH_PLANES + j + (b.k if is_random(b) else 0))


@inline
def _whiten(b: Block) -> None:
    k, rows, (first, stride), shared = b.k, row_count(b), columns(b), is_shared(b)
    for j in range(k):
        b.work[j] = sqrt(b.factor[j * k + j])
    for row in range(rows):
        for j in range(k):
            known = combination(as_floats(_whitened(b, 0)), LANES * rows, row, False, offset(b.factor, j * k), j)
            _whitened(b, j)[row] = entry(offset(first, j * stride), row, shared) - known
        for j in range(k):
            _whitened(b, j)[row] *= b.work[j]


@kernel
def _subtract_outer(b: Block, scale: Number, left: Pointer, right: Pointer) -> None:
    for i in range(b.k):
        scaled = scale * left[i]
        for j in range(i + 1):
            b.hessian[i * b.k + j] -= scaled * right[j]


@inline
def _pairs_by_columns(b: Block, slopes: Pointer, scratch: Pointer) -> None:
    """Expands (z_i . z_l)^2, at a cost of n p^3 / 2."""
    for j in range(b.k):
        for m in range(0 if b.cancelled[0] else j + 1):
            left, right = _whitened(b, j), _whitened(b, m)
            for row in range(row_count(b)):
                scratch[row] = slopes[row] * left[row] * right[row]
            fill(b.centre, number(b, 0.0), b.k)
            add_projection(b, scratch, b.centre, all_rows(b))
            _subtract_outer(b, number(b, 0.5 if m == j else 1.0), b.centre, b.centre)


@inline
def _pairs_by_rows(b: Block, slopes: Pointer, scratch: Pointer) -> None:
    """The plain double sum, at a cost of 2 n^2 p."""
    k, rows, (first, stride) = b.k, row_count(b), columns(b)
    for i in range(b.n):
        if b.cancelled[0]:
            return
        for j in range(k):
            column = offset(first, j * stride)
            b.centre_unit[j] = as_numbers(b, _whitened(b, j))[i]
            b.centre_bend[j] = number(b, column[i]) if is_shared(b) else as_numbers(b, column)[i]
        for row in range(rows):
            inner = combination(as_floats(_whitened(b, 0)), LANES * rows, row, False, b.centre_unit, k)
            scratch[row] = slopes[row] * inner * inner
        fill(b.centre, number(b, 0.0), k)
        add_projection(b, scratch, b.centre, all_rows(b))
        _subtract_outer(b, 0.5 * as_numbers(b, slopes)[i], b.centre_bend, b.centre)


@kernel
def add_prior(b: Block, _: int) -> None:
    """Follows `evaluate`, whose planes it reads and spoils."""
    k, predictor, residual, variance = b.k, plane(b, PREDICTOR), plane(b, RESIDUAL), plane(b, VARIANCE)
    for at in range(k * k):
        b.fisher[at] = -b.hessian[at]
    fill(b.free, number(b, 1.0), k)
    definite = factorise(b, b.fisher, number(b, 0.0))
    for j in range(k):
        b.loglik[0] = where(definite, b.loglik[0] - 0.5 * log(b.factor[j * k + j]), -INF)
    _whiten(b)
    slopes = predictor
    for row in range(row_count(b)):
        square = vector(0.0)
        for j in range(k):
            square += _whitened(b, j)[row] * _whitened(b, j)[row]
        slope = bend = -variance[row]
        if kind(b) == LOGISTIC:
            _odds, smaller, larger = logistic_parts(predictor[row])
            slope *= where(predictor[row] > 0.0, smaller - larger, larger - smaller)
            bend *= 1.0 - 6.0 * smaller * larger
        slopes[row], residual[row], variance[row] = slope, 0.5 * square * slope, 0.5 * square * bend
    add_projection(b, residual, b.gradient, all_rows(b))
    add_gram(b, variance, b.hessian, all_rows(b))
    if k * k < 4 * b.n:
        _pairs_by_columns(b, slopes, residual)
    else:
        _pairs_by_rows(b, slopes, residual)


@kernel
def add_linear_prior(b: Block, _: int) -> None:
    """Each free parameter's information is proportional to 1 / sigma^2."""
    last = b.k - 1
    for j in range(b.k):
        if is_free(b, j):
            b.loglik[0] -= log(b.theta[last])
            b.gradient[last] -= 1.0
