"""Recursions and inner products on a tile of a series. Negative indices reach the end of the tile before."""

from typing import Any

from numba.extending import intrinsic

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import REALS, any_lane, fabs, fma, fold_sum, lane_numbers, shuffle, vector, where
from fastmle.kernels.layout import LANES
from fastmle.kernels.memory import as_floats, number, read, width, write
from fastmle.models.arma.layout import TILE
from fastmle.models.arma.polynomials import MA, orders, region

_DEAD = 1e-24  # a response this small, to an input of about 1, becomes zero


@inline
def tile(b: Block) -> int:
    """The time steps that are filtered at once."""
    return TILE // width(b)


@inline
def history(b: Block) -> int:
    p, q = orders(b)
    return p + 2 * q + 1


@inline
def has_died(b: Block, out: Pointer) -> bool:
    """Whether the next tile of `divide` would start from zeros, in every lane."""
    alive = number(b, 0.0) > 0.0
    for lag in range(1, history(b) + 1):
        alive |= fabs(out[tile(b) - lag]) >= _DEAD
    return not any_lane(alive)


def _delaying(steps: int) -> Any:
    @intrinsic
    def function(typing: Any, values: Any) -> Any:
        def generate(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
            zeros = arguments[0].type(None)
            return shuffle(builder, zeros, arguments[0], list(range(LANES - steps, 2 * LANES - steps)))

        return REALS(REALS), generate

    return function


# Each value moves up by so many lanes, and zeros come in.
_delay_1, _delay_2, _delay_4, _delay_8 = map(_delaying, (1, 2, 4, 8))


@inline
def _accumulate(values: Number, ratio: float) -> Number:
    """values / (1 - ratio B) along the lanes, by recursive doubling."""
    square = ratio * ratio
    values += ratio * _delay_1(values)
    values += square * _delay_2(values)
    values += (square * square) * _delay_4(values)
    return values + (square * square) * (square * square) * _delay_8(values)


@inline
def _divide_across_lanes(source: Pointer, sign: float, out: Pointer, ratio: float, count: int) -> None:
    """For one series and q = 1. It may run past `count`, to the end of a vector."""
    powers = _accumulate(where(lane_numbers() == 0, ratio, 0.0), ratio)
    for t in range(0, count, LANES):
        write(out, t, _accumulate(sign * read(source, t, powers), ratio) + out[t - 1] * powers)


@kernel
def divide(b: Block, source: Pointer, sign: float, out: Pointer, first: int, count: int) -> None:
    """The next tile of sign * source / ma(B), for q > 0."""
    q, ma = orders(b)[1], region(b, MA)
    for lag in range(history(b), 0, -1):
        out[-lag] = where(fabs(out[tile(b) - lag]) < _DEAD, 0.0, out[tile(b) - lag]) if first else number(b, 0.0)
    last, before, nearest = out[-1], out[-2], ma[1]
    if q == 1 and width(b) == 1:
        _divide_across_lanes(as_floats(source), sign, as_floats(out), -as_floats(ma)[1], count)
    elif q == 1:
        for t in range(count):
            out[t] = last = fma(-nearest, last, sign * source[t])
    else:
        next_nearest = ma[2]
        for t in range(count):
            value = sign * source[t]
            for lag in range(3, q + 1):
                value -= ma[lag] * out[t - lag]
            before, last = last, fma(-nearest, last, value - next_nearest * before)
            out[t] = last


@kernel
def product(b: Block, left: Pointer, right: Pointer, count: int) -> Number:
    """In two sums, so that each addition need not wait for the last."""
    lefts, rights, even, odd = as_floats(left), as_floats(right), vector(0.0), vector(0.0)
    paired = count - count % (2 * LANES // width(b))
    for at in range(0, paired * width(b), 2 * LANES):
        even += read(lefts, at, even) * read(rights, at, even)
        odd += read(lefts, at + LANES, odd) * read(rights, at + LANES, odd)
    total = fold_sum(even + odd, number(b, 0.0))
    for t in range(paired, count):
        total += left[t] * right[t]
    return total
