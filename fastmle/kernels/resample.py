"""Runs a job once for each of many laws, and keeps two order statistics of each target's estimates."""

from fastmle.kernels.jit import Block, Pointer, inline, kernel
from fastmle.kernels.lanes import fold_max, fold_min, fold_sum, maximum, minimum, vector, where
from fastmle.kernels.layout import LANES, TARGET_COLUMN
from fastmle.kernels.maths import INF, NAN
from fastmle.kernels.memory import as_floats, as_integers, as_vectors, call, offset
from fastmle.kernels.order import quantile
from fastmle.kernels.resample_layout import FIRSTS, LAW_COUNT, LAW_WIDTH, LAWS, LIMITS, MOST_MISSING, RANKS, RUN

_LARGEST = 1.7976931348623157e308


@inline
def _select(b: Block, record: Pointer, plane: Pointer, limits: Pointer) -> None:
    for spare in range(b.count, b.rows * LANES):
        as_floats(plane)[spare] = NAN
    present, lowest, least, most = vector(0.0), vector(0.0), vector(INF), vector(-INF)
    for row in range(b.rows):
        value = plane[row]
        present += where(value == value, 1.0, 0.0)
        lowest += where(value == -INF, 1.0, 0.0)
        least, most = minimum(value, least), maximum(value, most)
    found = int(fold_sum(present, 0.0))
    if b.count - found <= record[MOST_MISSING]:
        # Bisection needs finite ends. It still reaches +inf, but not -inf.
        low, high = maximum(-_LARGEST, fold_min(least, 0.0)), minimum(_LARGEST, fold_max(most, 0.0))
        rank = as_integers(record[RANKS])[b.count - found]
        for side in range(2):
            limits[side] = -INF if rank <= fold_sum(lowest, 0.0) else quantile(b, plane, False, rank - 0.5, low, high)
            rank = found + 1 - rank


@kernel
def percentiles(b: Block, address: int) -> None:
    record, rows = as_integers(address), b.rows
    limits = as_floats(record[LIMITS])
    for law in range(record[LAW_COUNT]):
        b.law, b.first = record[LAWS] + 8 * law * record[LAW_WIDTH], as_integers(record[FIRSTS])[law]
        call(record[RUN], b, 0)
        if b.cancelled[0]:
            return
        b.rows = (b.count + LANES - 1) // LANES
        for target in range(b.target_count):
            _select(b, record, as_vectors(offset(b.out, (TARGET_COLUMN + 2 * target) * b.stride)), limits)
            limits = offset(limits, 2)
        b.rows = rows
