"""Raw variates for every sampler. Each kernel fills plane x, given the address of a law."""

import math

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import (
    any_lane,
    floor,
    fma,
    from_bits,
    minimum,
    polynomial,
    shift_right,
    sqrt,
    to_bits,
    vector,
    where,
)
from fastmle.kernels.layout import LAW_BITS, LAW_FIRST, LAW_PARAMETERS, LAW_TABLE
from fastmle.kernels.maths import ROUNDER, log_normal_range, sine_and_cosine
from fastmle.kernels.memory import as_floats, as_integers, gather, gather_eight
from fastmle.kernels.streams import load_state, next_word, save_state, to_uniform
from fastmle.kernels.table_layout import SIDE_ROWS, SPLIT_BITS, STAND_INS

_ONE_BITS, _LOW_52 = 0x3FF << 52, (1 << 52) - 1


@inline
def fill_uniform(b: Block, plane: Pointer, rows: int) -> None:
    state = load_state(b)
    for row in range(rows):
        word, state = next_word(state)
        plane[row] = to_uniform(word)
    save_state(b, state)


@inline
def _squared_radius(word: Number) -> Number:
    return -2.0 * log_normal_range(to_uniform(word), 0.0)


@inline
def _direction(word: Number) -> tuple[Number, Number]:
    """The top 52 bits place the angle in its quarter turn, and the lowest two choose the quarter."""
    return sine_and_cosine(fma(from_bits(shift_right(word, 12) | _ONE_BITS), math.pi / 2, -0.75 * math.pi), word)


@inline
def fill_normal(b: Block, plane: Pointer, rows: int) -> None:
    """Box and Muller's pairs. The tails end at 8.5 standard deviations, beyond which lies a mass of 1e-17."""
    state, pairs = load_state(b), rows // 2
    for row in range(2 * pairs):
        word, state = next_word(state)
        plane[row] = from_bits(word)
    if rows % 2:
        first, state = next_word(state)
        second, state = next_word(state)
        plane[rows - 1] = sqrt(_squared_radius(first)) * _direction(second)[1]
    save_state(b, state)
    # Short loops overlap their iterations better than one long one.
    for pair in range(pairs):
        plane[2 * pair] = _squared_radius(to_bits(plane[2 * pair]))
    for pair in range(pairs):
        radius, (sine, cosine) = sqrt(plane[2 * pair]), _direction(to_bits(plane[2 * pair + 1]))
        plane[2 * pair], plane[2 * pair + 1] = radius * cosine, radius * sine


@kernel
def uniform(b: Block, law: int) -> None:
    fill_uniform(b, b.x, b.rows)


@kernel
def normal(b: Block, law: int) -> None:
    fill_normal(b, b.x, b.rows)


@kernel
def inversion(b: Block, law: int) -> None:
    """Reads a table of `theory.inversion`, which describes the format. A draw that it lacks spoils the law."""
    table, plane = as_floats(int(as_floats(law)[LAW_TABLE])), b.x
    fill_uniform(b, plane, b.rows)
    for row in range(b.rows):
        u = plane[row]
        bits = to_bits(minimum(u, 1.0 - u))
        entry = shift_right(bits, 52 - SPLIT_BITS) - ((1023 - 53) << SPLIT_BITS)
        entry += where(u > 0.5, SIDE_ROWS, 0)
        t = fma(from_bits(((bits << SPLIT_BITS) & _LOW_52) | _ONE_BITS), 2.0, -3.0)
        coefficients = gather_eight(table, entry << 3)
        while any_lane(coefficients[0] != coefficients[0]):
            divided = coefficients[0] != coefficients[0]
            if any_lane(divided & (coefficients[1] == STAND_INS)):
                as_floats(law)[LAW_FIRST] = math.nan
            position = fma(t, 4.0, 4.0)
            child = floor(position)
            entry = where(divided, to_bits(coefficients[1] + child + ROUNDER) & 0xFFFFFFFF, entry)
            t = where(divided, fma(position - child, 2.0, -1.0), t)
            coefficients = gather_eight(table, entry << 3)
        plane[row] = polynomial(t, coefficients)


@kernel
def alias(b: Block, law: int) -> None:
    """Reads a table of `theory.alias`, which describes the format."""
    table, plane = as_integers(int(as_floats(law)[LAW_TABLE])), b.x
    bits, first = int(as_floats(law)[LAW_BITS]), as_floats(law)[LAW_FIRST]
    low_bits = (1 << bits) - 1
    state = load_state(b)
    for row in range(b.rows):
        word, state = next_word(state)
        column = shift_right(word, 64 - bits)
        entry = gather(table, column)
        own = shift_right(word << bits, bits) < shift_right(entry, bits)
        chosen = where(own, column, entry & low_bits)
        plane[row] = (from_bits(chosen | (0x433 << 52)) - 2.0**52) + first
    save_state(b, state)


@kernel
def constant(b: Block, law: int) -> None:
    for row in range(b.rows):
        b.x[row] = vector(as_floats(law)[LAW_FIRST])


@kernel
def look_up(b: Block, law: int) -> None:
    """Replaces each index in plane x with that entry of the law's parameters."""
    for row in range(b.rows):
        b.x[row] = gather(as_floats(law), (to_bits(b.x[row] + ROUNDER) & 0xFFFFFFFF) + LAW_PARAMETERS)
