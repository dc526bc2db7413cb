"""One random stream per lane: xoshiro256++ (Blackman and Vigna 2021), seeded by SplitMix64."""

from typing import Any

from fastmle.kernels.jit import Block, Number, inline
from fastmle.kernels.lanes import from_bits, lane_numbers, shift_right
from fastmle.kernels.layout import LANES
from fastmle.kernels.memory import width

State = tuple[Any, Any, Any, Any]

_GOLDEN, _MIX_1, _MIX_2 = (word - 2**64 for word in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


@inline
def splitmix(seed: Any, index: Any) -> Any:
    """Output number `index` of SplitMix64, counted from 0."""
    z = seed + (index + 1) * _GOLDEN
    z = (z ^ shift_right(z, 30)) * _MIX_1
    z = (z ^ shift_right(z, 27)) * _MIX_2
    return z ^ shift_right(z, 31)


@inline
def seed_streams(b: Block) -> None:
    """Word j of a replicate's state is the SplitMix64 output at its index, from word j of the cell's key."""
    index = (b.first + b.done) * (LANES // width(b)) + lane_numbers()
    save_state(b, (splitmix(b.key0, index), splitmix(b.key1, index), splitmix(b.key2, index), splitmix(b.key3, index)))


@inline
def load_state(b: Block) -> State:
    return b.streams[0], b.streams[1], b.streams[2], b.streams[3]


@inline
def save_state(b: Block, state: State) -> None:
    b.streams[0], b.streams[1], b.streams[2], b.streams[3] = state


@inline
def next_word(state: State) -> tuple[Any, State]:
    s0, s1, s2, s3 = state
    both = s0 + s3
    word = ((both << 23) | shift_right(both, 41)) + s0
    s2 ^= s0
    s3 ^= s1
    return word, (s0 ^ s3, s1 ^ s2, s2 ^ (s1 << 17), (s3 << 45) | shift_right(s3, 19))


@inline
def to_uniform(word: Any) -> Number:
    """An odd multiple of 2^-53: never 0 or 1, and 1 - u is exact."""
    return from_bits(shift_right(word, 12) | (0x3FF << 52)) - (1.0 - 2.0**-53)
