"""Packs the values that each pass needs into few rows: the censored ones alone, and ties once, with a weight."""

from fastmle.kernels.jit import Block, Number, inline, kernel
from fastmle.kernels.lanes import fold_max, lane_numbers, maximum, minimum, to_bits, vector, where
from fastmle.kernels.layout import LANES, Packing
from fastmle.kernels.maths import INF, NAN, ROUNDER
from fastmle.kernels.memory import as_floats, gather, offset, scatter

_WEIGHTED, _CENSORED, _COUNTS = map(int, Packing)


@inline
def _weight(b: Block, row: int, options: int) -> Number:
    weight = b.weight[row] if options & _WEIGHTED else vector(1.0)
    return weight * b.censored[row] if options & _CENSORED else weight


@kernel
def pack(b: Block, options: int) -> None:
    """Into the first two planes, lane by lane: values, and their weights, which are 0 in unused rows."""
    values, weights = b.planes, offset(b.planes, b.rows)
    least, most, taken = vector(INF), vector(-INF), vector(0.0)
    for row in range(b.rows):
        chosen = _weight(b, row, options) > 0.0
        least, most = minimum(where(chosen, b.x[row], INF), least), maximum(where(chosen, b.x[row], -INF), most)
        taken += where(chosen, 1.0, 0.0)
    # Counts in a short range each have a row, and so does one common time of censoring.
    binned = (taken > 0.0) & (most - least < taken if options & _COUNTS else most == least)
    b.packed_rows = int(fold_max(where(binned, maximum(most - least, 0.0) + 1.0, taken), 0.0))
    for row in range(max(b.packed_rows, 1)):
        values[row], weights[row] = NAN, 0.0
    taken = vector(0.0)
    for row in range(b.rows):
        weight = _weight(b, row, options)
        chosen = weight > 0.0
        place = maximum(where(chosen, where(binned, b.x[row] - least, taken), 0.0), 0.0)  # never NaN
        at = ((to_bits(place + ROUNDER) & 0xFFFFFFFF) * LANES) + lane_numbers()
        scatter(as_floats(weights), at, gather(as_floats(weights), at) + weight)
        scatter(as_floats(values), at, where(chosen, b.x[row], values[0]))
        taken += where(chosen, 1.0, 0.0)
