"""Whittle's information: n times the limit for one observation, which gives the asymptotic covariance."""

from fastmle.kernels.jit import Block, Pointer, kernel
from fastmle.kernels.lanes import any_lane, fabs, where
from fastmle.kernels.linalg import copy, fill
from fastmle.kernels.memory import number, offset
from fastmle.kernels.newton import is_free
from fastmle.models.arma.edges import bound
from fastmle.models.arma.polynomials import (
    AR,
    GRAM,
    MA,
    POLYNOMIAL,
    SECOND,
    WORK,
    complement,
    orders,
    region,
    second_to_local,
    set_jacobian,
    set_polynomials,
    set_units,
    step_up,
)
from fastmle.models.arma.streams import orthogonalise

_DOUBLINGS = 60


@kernel
def _set_autocovariances(b: Block, begin: int, end: int) -> None:
    """A diagonal block of SECOND: the covariances of noise / polynomial(B), from its partial autocorrelations."""
    m, polynomial, covariances = b.k - 2, region(b, POLYNOMIAL), region(b, WORK)
    covariances[0] = 1.0
    for j in range(begin, end):
        covariances[0] /= complement(b.theta[j])
    for order in range(1, end - begin):
        step_up(b, begin, begin + order, polynomial)
        covariances[order] = 0.0
        for lag in range(1, order + 1):
            covariances[order] -= polynomial[lag] * covariances[order - lag]
    for i in range(begin, end):
        for j in range(begin, i + 1):
            region(b, SECOND)[i * m + j] = covariances[i - j]


@kernel
def _multiply(b: Block, left: Pointer, right: Pointer, out: Pointer, shape: tuple[int, int, int]) -> None:
    rows, inner, columns = shape
    for i in range(rows):
        for j in range(columns):
            total = number(b, 0.0)
            for at in range(inner):
                total += left[i * inner + at] * right[at * columns + j]
            out[i * columns + j] = total


@kernel
def _set_cross_covariances(b: Block) -> None:
    """Of noise / ma(B) with noise / ar(B): the sum of M^t e e' A'^t for companion matrices, by Smith's doubling."""
    p, q = orders(b)
    m = p + q
    ma, ar, total = region(b, WORK), offset(region(b, WORK), m * m), offset(region(b, WORK), 2 * m * m)
    half, term = offset(total, m * m), offset(total, 2 * m * m)
    fill(ma, number(b, 0.0), 3 * m * m)
    for j in range(q):
        ma[j] = -region(b, MA)[j + 1]
        if j:
            ma[j * q + j - 1] = 1.0
    for j in range(p):
        ar[j * p] = -region(b, AR)[j + 1]
        if j:
            ar[(j - 1) * p + j] = 1.0
    total[0] = 1.0
    running = total[0] > 0.0
    for doubling in range(_DOUBLINGS):
        _multiply(b, ma, total, half, (q, q, p))
        _multiply(b, half, ar, term, (q, p, p))
        size = number(b, 0.0)
        for at in range(q * p):
            total[at] += where(running, term[at], 0.0)
            size += fabs(term[at])
        # A sparse polynomial's early terms may vanish though later ones do not.
        running &= (size > 1e-18) | (1 << doubling <= p * q)
        if not any_lane(running):
            break
        for matrix, order in ((ma, q), (ar, p)):
            _multiply(b, matrix, matrix, half, (order, order, order))
            copy(half, matrix, order * order)
    for i in range(q):
        for j in range(p):
            region(b, SECOND)[(p + i) * m + j] = -total[i * p + j]


@kernel
def information(b: Block, for_scores: int) -> None:
    p, q = orders(b)
    k, mean = b.k, p + q
    set_units(b)
    set_polynomials(b)
    _set_autocovariances(b, 0, p)
    _set_autocovariances(b, p, mean)
    if p and q:
        _set_cross_covariances(b)
    set_jacobian(b)
    second_to_local(b, b.fisher)
    gain = number(b, 1.0)  # ar(1) / ma(1)
    for j in range(mean):
        gain = gain * (1.0 - b.theta[j]) if j < p else gain / (1.0 + b.theta[j])
    b.fisher[mean * k + mean], b.fisher[k * k - 1] = gain * gain, 0.5
    for at in range(k * k):
        b.fisher[at] *= b.total[0]
    # At an MA unit root the mean's information grows faster than n, so the limit will not do for a fit there,
    # nor for a score statistic, whose restricted fit may be near one. They use the exact value.
    exact = number(b, for_scores) > 0.0
    for j in range(p, mean):
        exact |= fabs(b.theta[j]) >= bound(b)
    if b.evaluate and is_free(b, mean) and any_lane(exact):
        orthogonalise(b, True)
        b.fisher[mean * k + mean] = where(exact, region(b, GRAM)[(q + 2) * (q + 2) - 1], b.fisher[mean * k + mean])
