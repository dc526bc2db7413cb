"""Products with the design X, whose columns are in their units: X c, X'r and X'WX.

A row is one observation of each replicate in the lane layout, and `LANES` observations in the split one. A fixed
design in the lane layout is `shared`: its entries are floats that widen as they are read.
"""

from typing import Any

import numpy as np

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import fold_sum, vector
from fastmle.kernels.layout import LANES
from fastmle.kernels.memory import as_floats, as_numbers, number, offset, read, width
from fastmle.models.regression.format import COLUMNS, KIND, RANDOM, RESPONSE, SCRATCH_PLANES, STRIP, TILE, UNITS

Triple = tuple[Number, Number, Number]
Span = tuple[Any, Any]  # of rows

PANEL = 64  # rows for which the strip stays in the first-level cache


@inline
def kind(b: Block) -> int:
    return int(b.constants[KIND])


@inline
def column_count(b: Block) -> int:
    return int(b.constants[COLUMNS])


@inline
def is_random(b: Block) -> bool:
    return b.constants[RANDOM] != 0.0


@inline
def is_shared(b: Block) -> bool:
    return width(b) > 1 and not is_random(b)


@inline
def _vectors(count: int) -> int:
    return (count + LANES - 1) // LANES


@inline
def row_count(b: Block) -> int:
    return b.n if width(b) > 1 else _vectors(b.n)


@inline
def all_rows(b: Block) -> Span:
    return np.int64(0), row_count(b)  # not a literal, for which Numba would compile the callee again


@inline
def plane(b: Block, index: int) -> Pointer:
    return offset(b.planes, index * row_count(b))


@inline
def data_plane(b: Block, j: int) -> tuple[Pointer, float]:
    """Where column j of a random design's sample is kept, by observation, and its unit. The response is the first."""
    if j == 0:
        return as_numbers(b, plane(b, RESPONSE)), 1.0
    return as_numbers(b, plane(b, SCRATCH_PLANES + j - 1)), b.constants[UNITS + j - 1]


@inline
def design_constants(b: Block) -> Pointer:
    return offset(b.constants, UNITS + LANES * _vectors(column_count(b)))


@inline
def columns(b: Block) -> tuple[Pointer, int]:
    """The first column, and the floats from each to the next."""
    if is_random(b):
        return as_floats(plane(b, SCRATCH_PLANES)), LANES * row_count(b)
    return design_constants(b), LANES * _vectors(b.n)


@inline
def entry(column: Pointer, row: int, shared: bool) -> Number:
    return vector(column[row]) if shared else read(column, LANES * row, vector(0.0))


@inline
def combination(first: Pointer, stride: int, row: int, shared: bool, coefficients: Pointer, count: int) -> Number:
    even = odd = vector(0.0)
    for j in range(0, count - 1, 2):
        even += coefficients[j] * entry(offset(first, j * stride), row, shared)
        odd += coefficients[j + 1] * entry(offset(first, (j + 1) * stride), row, shared)
    if count % 2:
        even += coefficients[count - 1] * entry(offset(first, (count - 1) * stride), row, shared)
    return even + odd


@inline
def _tile(b: Block, j: int) -> tuple[Pointer, Pointer, Pointer]:
    """Three columns from j; past the end, the last one again."""
    (first, stride), last = columns(b), column_count(b) - 1
    return offset(first, j * stride), offset(first, min(j + 1, last) * stride), offset(first, min(j + 2, last) * stride)


@inline
def _entries(tile: tuple[Pointer, Pointer, Pointer], row: int, shared: bool) -> Triple:
    return entry(tile[0], row, shared), entry(tile[1], row, shared), entry(tile[2], row, shared)


@inline
def _add_scaled(sums: Triple, scale: Number, values: Triple) -> Triple:
    return sums[0] + scale * values[0], sums[1] + scale * values[1], sums[2] + scale * values[2]


@inline
def _deposit(b: Block, sums: Triple, result: Pointer, count: int) -> None:
    like = number(b, 0.0)
    if count > 0:
        result[0] += fold_sum(sums[0], like)
    if count > 1:
        result[1] += fold_sum(sums[1], like)
    if count > 2:
        result[2] += fold_sum(sums[2], like)


@inline
def _predict(b: Block, coefficients: Pointer, result: Pointer, rows: Span, shared: bool) -> None:
    p, zero = column_count(b), number(b, 0.0)
    for j in range(0, p, TILE):
        tile, first = _tile(b, j), coefficients[j]
        second, third = coefficients[j + 1] if j + 1 < p else zero, coefficients[j + 2] if j + 2 < p else zero
        for row in range(*rows):
            x0, x1, x2 = _entries(tile, row, shared)
            result[row] = (result[row] if j else vector(0.0)) + first * x0 + second * x1 + third * x2


@kernel
def predict(b: Block, coefficients: Pointer, result: Pointer, rows: Span) -> None:
    if is_shared(b):
        _predict(b, coefficients, result, rows, True)
    else:
        _predict(b, coefficients, result, rows, False)


@inline
def _project(b: Block, values: Pointer, result: Pointer, rows: Span, shared: bool) -> None:
    p, zero = column_count(b), vector(0.0)
    for j in range(0, p, TILE):
        tile, sums = _tile(b, j), (zero, zero, zero)
        for row in range(*rows):
            sums = _add_scaled(sums, values[row], _entries(tile, row, shared))
        _deposit(b, sums, offset(result, j), p - j)


@kernel
def add_projection(b: Block, values: Pointer, result: Pointer, rows: Span) -> None:
    """Adds X' values to the result."""
    if is_shared(b):
        _project(b, values, result, rows, True)
    else:
        _project(b, values, result, rows, False)


@inline
def _gram_panel(b: Block, weights: Pointer, result: Pointer, begin: int, end: int, shared: bool) -> None:
    p, k, zero = column_count(b), b.k, vector(0.0)
    strip = plane(b, STRIP)
    for i in range(0, p, TILE):
        tile = _tile(b, i)
        for row in range(begin, end):
            at, weight, (x0, x1, x2) = TILE * (row - begin), weights[row], _entries(tile, row, shared)
            strip[at], strip[at + 1], strip[at + 2] = weight * x0, weight * x1, weight * x2
        for j in range(0, i + 1, TILE):
            tile = _tile(b, j)
            top = middle = bottom = (zero, zero, zero)
            for row in range(begin, end):
                at, values = TILE * (row - begin), _entries(tile, row, shared)
                top = _add_scaled(top, strip[at], values)
                middle = _add_scaled(middle, strip[at + 1], values)
                bottom = _add_scaled(bottom, strip[at + 2], values)
            _deposit(b, top, offset(result, i * k + j), i + 1 - j)
            _deposit(b, middle, offset(result, (i + 1) * k + j), i + 2 - j if i + 1 < p else 0)
            _deposit(b, bottom, offset(result, (i + 2) * k + j), i + 3 - j if i + 2 < p else 0)


@kernel
def add_gram(b: Block, weights: Pointer, result: Pointer, rows: Span) -> None:
    """Adds X' diag(weights) X to the lower triangle of a k by k matrix, in tiles that stay in registers."""
    for begin in range(rows[0], rows[1], PANEL):
        if b.cancelled[0]:
            return
        if is_shared(b):
            _gram_panel(b, weights, result, begin, min(rows[1], begin + PANEL), True)
        else:
            _gram_panel(b, weights, result, begin, min(rows[1], begin + PANEL), False)
