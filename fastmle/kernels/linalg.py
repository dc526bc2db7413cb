"""Symmetric matrices, one for each replicate of a block: k by k, row by row, read from the lower triangle."""

from fastmle.kernels.jit import Block, Mask, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import fold_sum, vector, where
from fastmle.kernels.layout import LANES
from fastmle.kernels.memory import as_floats, number, offset, read, width

# A pivot that has cancelled to this share of its diagonal entry is rounding noise.
_SINGULAR = 2e-14


@inline
def dot(b: Block, left: Pointer, right: Pointer, count: int) -> Number:
    total, done = number(b, 0.0), 0
    if width(b) == 1 and count >= LANES:
        partial, done = vector(0.0), count - count % LANES
        for at in range(0, done, LANES):
            partial += read(as_floats(left), at, partial) * read(as_floats(right), at, partial)
        total = fold_sum(partial, total)
    for at in range(done, count):
        total += left[at] * right[at]
    return total


@inline
def copy(source: Pointer, destination: Pointer, count: int) -> None:
    for at in range(count):
        destination[at] = source[at]


@inline
def copy_where(chosen: Mask, source: Pointer, destination: Pointer, count: int) -> None:
    for at in range(count):
        destination[at] = where(chosen, source[at], destination[at])


@inline
def fill(destination: Pointer, value: Number, count: int) -> None:
    for at in range(count):
        destination[at] = value


@inline
def factorise(b: Block, matrix: Pointer, damping: Number) -> Mask:
    """matrix + damping * I = L D L' over the free parameters, into `factor` with 1 / D on the diagonal.

    Says whether it is positive definite. A direction that is not, or is not free, gets 1 / D = 0.
    """
    k, factor, scaled = b.k, b.factor, b.work
    definite = damping == damping
    for i in range(k):
        row, free = offset(factor, i * k), b.free[i] > 0.0
        diagonal = matrix[i * k + i] + damping
        for j in range(i):
            entry = matrix[i * k + j] - dot(b, scaled, offset(factor, j * k), j)
            scaled[j] = where(free & (b.free[j] > 0.0), entry, 0.0)
            row[j] = scaled[j] * factor[j * k + j]
        pivot = diagonal - dot(b, scaled, row, i)
        positive = pivot > _SINGULAR * diagonal
        positive &= diagonal > 0.0
        row[i] = where(free & positive, 1.0 / pivot, 0.0)
        definite &= positive | ~free
    return definite


@inline
def solve(b: Block, right: Pointer, solution: Pointer) -> None:
    """With the matrix last factorised; 0 for parameters that are not free."""
    k, factor = b.k, b.factor
    for i in range(k):
        solution[i] = where(b.free[i] > 0.0, right[i], 0.0) - dot(b, offset(factor, i * k), solution, i)
    for i in range(k):
        solution[i] *= factor[i * k + i]
    for i in range(k - 1, 0, -1):
        known = solution[i]
        for j in range(i):
            solution[j] -= factor[i * k + j] * known


@kernel
def invert(b: Block, inverse: Pointer) -> None:
    """The whole inverse of the matrix last factorised; 0 for parameters that are not free."""
    k, factor, scaled = b.k, b.factor, b.work
    # The upper triangle first holds the columns of L's inverse, as rows.
    for column in range(k):
        row = offset(inverse, column * k)
        row[column] = 1.0
        for i in range(column + 1, k):
            row[i] = -dot(b, offset(factor, i * k + column), offset(row, column), i - column)
    for i in range(k):
        for j in range(i, k):
            scaled[j] = inverse[i * k + j] * factor[j * k + j]
        for j in range(i, k):
            inverse[j * k + i] = dot(b, offset(scaled, j), offset(inverse, j * k + j), k - j)
    for i in range(k):
        for j in range(i):
            inverse[j * k + i] = inverse[i * k + j]
