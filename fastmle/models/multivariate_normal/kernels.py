"""With cov = L D L', the coordinates are the mean, D, then L below its diagonal, row by row.

Derivatives are taken on the whitened data z, whose last entry is a constant 1. A step in L[i, j], or in mean[i] with
j = d, subtracts z[j] times column i of N = D^-1/2 L^-1 D^1/2 from z. So they need only N and W, the mean of z z'.
"""

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import sqrt, where
from fastmle.kernels.linalg import dot, fill
from fastmle.kernels.maths import log
from fastmle.kernels.memory import number, offset, width
from fastmle.kernels.newton import is_free
from fastmle.kernels.noise import fill_normal
from fastmle.models.gaussian_kernels import LOG_TWO_PI, data, finish_preparing, law_coordinate
from fastmle.models.multivariate_normal.layout import SQUARES, TILE

# A pivot this small, beside the terms that cancelled in it, is within the rounding of sums of up to 1e8 products.
_SINGULAR = 1e-12

# Squares of side d + 1 in `statistics`. The sample's covariance about CENTRE is kept as L D L', with D on the
# diagonal; SHIFT is the mean less CENTRE; row i of INVERSE is column i of N.
_CENTRE, _SHIFT, _SAMPLE, _INVERSE, _MOMENTS, _WORK, _WHITE = range(SQUARES)


@inline
def _dimension(b: Block) -> int:
    return int(b.constants[0])


@inline
def _row(b: Block, square: int, i: int) -> Pointer:
    side = _dimension(b) + 1
    return offset(b.statistics, 1 + (square * side + i) * side)


@inline
def _column(b: Block, i: int) -> Pointer:
    """One variable's values in a tile of observations, along which the loops then run."""
    return offset(_row(b, SQUARES, 0), i * _tile(b))


@inline
def _tile(b: Block) -> int:
    return TILE // width(b)


@inline
def _lower(d: int, i: int, j: int) -> int:
    """The coordinate of L[i, j]."""
    return 2 * d + i * (i - 1) // 2 + j


@inline
def _place(b: Block, coordinate: int) -> tuple[int, int]:
    """(i, d) for a mean, (i, i) for D and (i, j) for L."""
    return int(b.constants[1 + 2 * coordinate]), int(b.constants[2 + 2 * coordinate])


@kernel
def _factorise_sample(b: Block) -> Number:
    """In place. Returns 1 where the covariance is singular."""
    d, singular, variances = _dimension(b), number(b, 0.0), _row(b, _WHITE, 0)
    for i in range(d):
        row, weights = _row(b, _SAMPLE, i), _row(b, _WORK, i)
        variances[i] = row[i]
        fill(weights, number(b, 0.0), d)
        weights[i] = 1.0
        for j in range(i):
            other, entry = _row(b, _SAMPLE, j), row[j]
            for m in range(j):
                entry -= row[m] * _row(b, _SAMPLE, m)[m] * other[m]
            row[j] = where(other[j] > 0.0, entry / other[j], 0.0)
            row[i] -= row[j] * entry
            for m in range(j + 1):
                weights[m] -= row[j] * _row(b, _WORK, j)[m]
        cancelled = number(b, 0.0)
        for m in range(i + 1):
            cancelled += weights[m] * variances[m] * weights[m]
        lost = row[i] <= _SINGULAR * cancelled
        row[i], singular = where(lost, 0.0, row[i]), where(lost, 1.0, singular)
    return singular


@kernel
def prepare(b: Block, _: int) -> None:
    d, centre, shift, values = _dimension(b), _row(b, _CENTRE, 0), _row(b, _SHIFT, 0), data(b)
    for i in range(d):
        centre[i] = shift[i] = 0.0
        fill(_row(b, _SAMPLE, i), number(b, 0.0), d)
    for first in range(0, b.n, _tile(b)):
        for i in range(d):
            pivot, total = values[i], centre[i]
            for t in range(first, min(b.n, first + _tile(b))):
                total += values[t * d + i] - pivot
            centre[i] = total
    for i in range(d):
        centre[i] = values[i] + centre[i] / b.n if is_free(b, i) else number(b, b.fixed[i])
    for first in range(0, b.n, _tile(b)):
        count = min(_tile(b), b.n - first)
        for i in range(d):
            gaps, row, middle, total = _column(b, i), _row(b, _SAMPLE, i), centre[i], shift[i]
            for t in range(count):
                gaps[t] = gap = values[(first + t) * d + i] - middle
                total += gap
            shift[i] = total
            for j in range(i + 1):
                row[j] += dot(b, gaps, _column(b, j), count)
    for i in range(d):
        shift[i] /= b.n
        for j in range(i + 1):
            _row(b, _SAMPLE, i)[j] /= b.n
    finish_preparing(b, (_factorise_sample(b) > 0.0) & is_free(b, d))


@kernel
def start(b: Block, _: int) -> None:
    """The closed form."""
    d = _dimension(b)
    for at in range(b.k):
        i, j = _place(b, at)
        b.theta[at] = _row(b, _CENTRE, 0)[i] if j == d else _row(b, _SAMPLE, i)[j]


@kernel
def _set_units_and_inverse(b: Block) -> None:
    d = _dimension(b)
    for i in range(d):
        b.unit[i], b.unit[d + i] = sqrt(b.theta[d + i]), b.theta[d + i]
        for j in range(i):
            b.unit[_lower(d, i, j)] = b.unit[i] / b.unit[j]
    for j in range(d):
        column = _row(b, _INVERSE, j)
        fill(column, number(b, 0.0), d + 1)
        column[j] = b.unit[j]
        _whiten(b, column)


@kernel
def _whiten(b: Block, values: Pointer) -> None:
    """Multiplies by D^-1/2 L^-1, in place."""
    d = _dimension(b)
    for i in range(d):
        values[i] -= dot(b, offset(b.theta, _lower(d, i, 0)), values, i)
    for i in range(d):
        values[i] /= b.unit[i]


@kernel
def _set_moments(b: Block) -> None:
    d = _dimension(b)
    gap, shift = _row(b, _WORK, 0), _row(b, _WORK, 1)
    for i in range(d):
        gap[i], shift[i] = _row(b, _CENTRE, 0)[i] - b.theta[i], _row(b, _SHIFT, 0)[i]
        column, root = _row(b, _WHITE, i), sqrt(_row(b, _SAMPLE, i)[i])
        for j in range(d):
            column[j] = root * _row(b, _SAMPLE, j)[i] if j > i else root if j == i else number(b, 0.0)
        _whiten(b, column)
    _whiten(b, gap)
    _whiten(b, shift)
    for i in range(d):
        for j in range(i + 1):
            total = gap[i] * (gap[j] + shift[j]) + shift[i] * gap[j]
            for m in range(j + 1):
                total += _row(b, _WHITE, m)[i] * _row(b, _WHITE, m)[j]
            _row(b, _MOMENTS, i)[j] = _row(b, _MOMENTS, j)[i] = total
        _row(b, _MOMENTS, i)[d] = _row(b, _MOMENTS, d)[i] = gap[i] + shift[i]
    _row(b, _MOMENTS, d)[d] = 1.0


@kernel
def _set_curvature(b: Block, out: Pointer, scale: Number) -> None:
    """Scale times minus one observation's Hessian. Leaves N'W in WORK."""
    d = _dimension(b)
    for i in range(d):
        for j in range(d + 1):
            _row(b, _WORK, i)[j] = dot(b, _row(b, _INVERSE, i), _row(b, _MOMENTS, j), d)
            _row(b, _WHITE, i)[j] = dot(b, _row(b, _INVERSE, i), _row(b, _INVERSE, min(j, d - 1)), d)
    for first in range(b.k):
        i, j = _place(b, first)
        for second in range(first + 1):
            m, r = _place(b, second)
            entry = _row(b, _MOMENTS, j)[r]
            if i == j and m == r:
                entry *= 0.5 * (i == m)
            elif i == j or m == r:
                entry *= _row(b, _INVERSE, m)[i] if i == j else _row(b, _INVERSE, i)[m]
            else:
                entry *= _row(b, _WHITE, i)[m]
                entry += _row(b, _INVERSE, m)[j] * _row(b, _WORK, i)[r] + _row(b, _INVERSE, i)[r] * _row(b, _WORK, m)[j]
            out[first * b.k + second] = scale * entry


@kernel
def evaluate(b: Block, _: int) -> None:
    d, n, total = _dimension(b), b.total[0], number(b, 0.0)
    _set_units_and_inverse(b)
    _set_moments(b)
    _set_curvature(b, b.hessian, -n)
    for at in range(b.k):
        i, j = _place(b, at)
        b.gradient[at] = n * (0.5 * (_row(b, _MOMENTS, i)[i] - 1.0) if i == j else _row(b, _WORK, i)[j])
    for i in range(d):
        total += LOG_TWO_PI + log(b.theta[d + i]) + _row(b, _MOMENTS, i)[i]
    b.loglik[0] = -0.5 * n * total


@kernel
def information(b: Block, _: int) -> None:
    _set_units_and_inverse(b)
    for i in range(_dimension(b) + 1):
        fill(_row(b, _MOMENTS, i), number(b, 0.0), _dimension(b) + 1)
        _row(b, _MOMENTS, i)[i] = 1.0
    _set_curvature(b, b.fisher, b.total[0])


@kernel
def outer_product(b: Block, _: int) -> None:
    d, k, z, pull, scores = _dimension(b), b.k, _row(b, _WORK, 0), _row(b, _WORK, 1), _row(b, _WHITE, 0)
    _set_units_and_inverse(b)
    fill(b.fisher, number(b, 0.0), k * k)
    z[d] = 1.0
    for t in range(b.n):
        for i in range(d):
            z[i] = data(b)[t * d + i] - b.theta[i]
        _whiten(b, z)
        for i in range(d):
            pull[i] = dot(b, _row(b, _INVERSE, i), z, d)
        for first in range(k):
            i, j = _place(b, first)
            scores[first] = score = 0.5 * (z[i] * z[i] - 1.0) if i == j else pull[i] * z[j]
            for second in range(first + 1):
                b.fisher[first * k + second] += score * scores[second]


@kernel
def draw(b: Block, law: int) -> None:
    d = _dimension(b)
    fill_normal(b, b.x, b.rows)
    for i in range(d):
        b.unit[i] = sqrt(law_coordinate(law, d + i))
    for first in range(0, b.n, _tile(b)):
        count, sums = min(_tile(b), b.n - first), _column(b, d)
        for i in range(d):
            values, errors, unit = offset(data(b), first * d + i), _column(b, i), b.unit[i]
            for t in range(count):
                errors[t] = sums[t] = unit * values[t * d]
            for j in range(i):
                slope, earlier = law_coordinate(law, _lower(d, i, j)), _column(b, j)
                for t in range(count):
                    sums[t] += slope * earlier[t]
            mean = law_coordinate(law, i)
            for t in range(count):
                values[t * d] = mean + sums[t]
