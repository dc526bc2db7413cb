"""Builds the tables of `theory.alias`, which describes the format."""

from fastmle.kernels.jit import Block, Pointer, inline, kernel
from fastmle.kernels.memory import as_floats, as_integers, offset
from fastmle.kernels.table_layout import (
    ALIAS_BITS,
    ALIAS_COUNT,
    ALIAS_LAWS,
    ALIAS_LENGTH,
    ALIAS_PROBABILITIES,
    ALIAS_TABLE,
    ALIAS_WEIGHTS,
    ALIAS_WIDTH,
)

_WEIGHT_BITS = 62  # probabilities become integers that sum to 2^62, so that the table is built exactly


@inline
def _integer_weights(probabilities: Pointer, length: int, weights: Pointer, size: int) -> None:
    heaviest, left, fractions = 0, 1 << _WEIGHT_BITS, 0.0
    for at in range(size):
        scaled = probabilities[at] * 2.0**_WEIGHT_BITS if at < length else 0.0
        # Fractions are carried, so that a long tail of tiny masses keeps its total.
        carried = int(fractions)
        fractions += scaled - int(scaled)
        weights[at] = int(scaled) + int(fractions) - carried
        left -= weights[at]
        if weights[at] > weights[heaviest]:
            heaviest = at
    weights[heaviest] += left


@kernel
def build(b: Block, address: int) -> None:
    """The sweep of Hübschle-Schneider and Sanders (2022, "Parallel weighted random sampling").

    Each heavy column fills light ones in turn until it is overdrawn, and is then filled by the next heavy one.
    """
    record = as_integers(address)
    weights = as_integers(record[ALIAS_WEIGHTS])
    for index in range(record[ALIAS_COUNT]):
        law = offset(as_integers(record[ALIAS_LAWS]), ALIAS_WIDTH * index)
        table, bits = as_integers(law[ALIAS_TABLE]), law[ALIAS_BITS]
        size, capacity, shift = 1 << bits, 1 << (_WEIGHT_BITS - bits), 64 - _WEIGHT_BITS + bits
        _integer_weights(as_floats(law[ALIAS_PROBABILITIES]), law[ALIAS_LENGTH], weights, size)
        light = balance = previous = 0
        for heavy in range(size):
            if weights[heavy] >= capacity:
                if balance < 0:
                    table[previous] += heavy - previous
                balance += weights[heavy] - capacity
                while balance > 0 and light < size:
                    if weights[light] < capacity:
                        table[light] = weights[light] << shift | heavy
                        balance -= capacity - weights[light]
                    light += 1
                # A full column aliases itself, so it loses nothing by the 1.
                table[heavy], previous = (capacity + min(balance, -1)) << shift | heavy, heavy
