"""The AR and MA polynomials as functions of the coordinates, which are their partial autocorrelations."""

import numpy as np

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import maximum, minimum, sqrt
from fastmle.kernels.linalg import dot, fill
from fastmle.kernels.memory import number, offset
from fastmle.models.arma.layout import Region

# Numba would compile a callee again for each Python integer passed to it.
SUMMARY, GRID, AR, MA, MIRROR, POLYNOMIAL, PRESAMPLES, GRAM, FIRST, SECOND, GRADIENT, JACOBIAN, WORK, SERIES = map(
    np.int64, Region
)
_MOST_START = 1 - 1e-8


@inline
def orders(b: Block) -> tuple[int, int]:
    return int(b.constants[0]), int(b.constants[1])


@inline
def region(b: Block, which: int) -> Pointer:
    return offset(b.statistics, int(b.constants[which]))


@inline
def complement(partial: Number) -> Number:
    """1 - partial², without cancellation."""
    return (1.0 - partial) * (1.0 + partial)


@kernel
def _differentiated(b: Block, begin: int, end: int, first: int, second: int, polynomial: Pointer) -> None:
    """Levinson's recursion on theta[begin:end]. It is linear in each, so a derivative drops one term of one step."""
    sign = -1.0 if begin < orders(b)[0] else 1.0
    polynomial[0] = 1.0
    for at in range(begin, end):
        order, plain = at - begin + 1, at != first and at != second
        kept, added = 1.0 if plain else 0.0, sign * b.theta[at] if plain else number(b, sign)
        polynomial[order] = 0.0
        for j in range(order // 2 + 1):
            own, mirrored = polynomial[j], polynomial[order - j]
            polynomial[j], polynomial[order - j] = kept * own + added * mirrored, kept * mirrored + added * own


@inline
def step_up(b: Block, begin: int, end: int, polynomial: Pointer) -> None:
    _differentiated(b, begin, end, end, end, polynomial)


@kernel
def set_polynomials(b: Block) -> None:
    p, q = orders(b)
    region(b, MA)[1] = 0.0
    step_up(b, 0, p, region(b, AR))
    step_up(b, p, p + q, region(b, MA))
    for j in range(p + 1):
        region(b, MIRROR)[j] = region(b, AR)[p - j]


@kernel
def predictor(b: Block, order: int) -> Number:
    """Puts the AR process's filter of this order in POLYNOMIAL, and returns sigma over the sd of its errors."""
    step_up(b, 0, order, region(b, POLYNOMIAL))
    precision = number(b, 1.0)
    for j in range(order, orders(b)[0]):
        precision *= complement(b.theta[j])
    return sqrt(precision)


@inline
def set_units(b: Block) -> None:
    m = b.k - 2
    for j in range(m):
        b.unit[j] = 0.5 * complement(b.theta[j])
    b.unit[m], b.unit[m + 1] = sqrt(b.theta[m + 1]), b.theta[m + 1]


@inline
def _span(b: Block, index: int) -> tuple[int, int]:
    """The coordinates of the same polynomial."""
    p, q = orders(b)
    return (0, p) if index < p else (p, p + q)


@kernel
def set_jacobian(b: Block) -> None:
    """Row i holds the derivatives, in local coordinate i, of its polynomial's coefficients."""
    m, polynomial = b.k - 2, region(b, POLYNOMIAL)
    for i in range(m):
        begin, end = _span(b, i)
        _differentiated(b, begin, end, i, i, polynomial)
        for j in range(begin, end):
            region(b, JACOBIAN)[i * m + j] = b.unit[i] * polynomial[j - begin + 1]


@kernel
def to_local(b: Block, by_coefficient: Pointer, index: int) -> Number:
    """A derivative in a local coordinate, from those in the coefficients."""
    begin, end = _span(b, index)
    return dot(b, offset(region(b, JACOBIAN), index * (b.k - 2) + begin), offset(by_coefficient, begin), end - begin)


@kernel
def second_to_local(b: Block, out: Pointer) -> None:
    """J SECOND J' into the top left of a k by k matrix, whose other entries become zero."""
    k, m, second, half = b.k, b.k - 2, region(b, SECOND), region(b, WORK)
    fill(out, number(b, 0.0), k * k)
    for i in range(m):
        for j in range(i):
            second[j * m + i] = second[i * m + j]
    for i in range(m):
        for j in range(m):
            half[j] = to_local(b, offset(second, j * m), i)
        for j in range(i + 1):
            out[i * k + j] = to_local(b, half, j)


@kernel
def add_bends(b: Block) -> None:
    """The Hessian's terms from the curvature of the coefficients in the local coordinates."""
    k, polynomial, gradient = b.k, region(b, POLYNOMIAL), region(b, GRADIENT)
    for i in range(k - 2):
        begin, end = _span(b, i)
        b.hessian[i * k + i] -= b.theta[i] * to_local(b, gradient, i)
        for j in range(begin, i):
            _differentiated(b, begin, end, i, j, polynomial)
            bend = dot(b, offset(polynomial, 1), offset(gradient, begin), end - begin)
            b.hessian[i * k + j] += b.unit[i] * b.unit[j] * bend


@kernel
def solve_yule_walker(b: Block, covariances: Pointer) -> None:
    """Sets the AR coordinates from autocovariances."""
    polynomial, variance = region(b, POLYNOMIAL), covariances[0]
    for order in range(orders(b)[0]):
        step_up(b, 0, order, polynomial)
        unexplained = number(b, 0.0)
        for j in range(order + 1):
            unexplained += polynomial[j] * covariances[order + 1 - j]
        b.theta[order] = minimum(_MOST_START, maximum(-_MOST_START, unexplained / variance))
        variance *= complement(b.theta[order])
