"""Reducing a chunk's columns to sums.

Moments are central and divided by a scale, so that neither a large offset nor extreme units lose them.
"""

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import fabs, fold_max, fold_min, fold_sum, maximum, minimum, vector, where
from fastmle.kernels.layout import LANES, STATUS_COLUMN, STATUS_COUNT, SUM_COUNT, Sum
from fastmle.kernels.maths import EPSILON, INF, NAN, finite
from fastmle.kernels.memory import as_floats, offset, read
from fastmle.kernels.pipeline import sums_width


@inline
def _count(chosen: Number, total: Number) -> Number:
    return where(chosen, total + 1.0, total)


@inline
def _add(chosen: Number, total: Number, term: Number) -> Number:
    return where(chosen, total + term, total)


@inline
def _tally_estimates(estimates: Pointer, errors: Pointer, count: int, truth: float, sums: Pointer, sure: bool) -> None:
    zero = vector(0.0)
    pivot = 0.0
    for at in range(count):
        if finite(estimates[at]):
            pivot = estimates[at]
            break
    used, total, least, most, widest = zero, zero, zero, zero, zero
    for at in range(0, count, LANES):
        shifted, error = read(estimates, at, zero) - pivot, read(errors, at, zero)
        chosen = finite(shifted) | sure
        shifted = where(chosen, shifted, 0.0)
        used, total = _count(chosen, used), total + shifted
        least, most = minimum(shifted, least), maximum(shifted, most)
        widest = where((error < INF) | sure, maximum(error, widest), widest)
    sums[Sum.USED.value] = fold_sum(used, truth)
    centre = fold_sum(total, truth) / max(sums[Sum.USED.value], 1.0)
    scale = max(fold_max(most, truth) - fold_min(least, truth), min(fold_max(widest, truth), 1e300), 1e-300)
    sums[Sum.MEAN.value], sums[Sum.SCALE.value] = pivot + centre, scale

    # An estimate that equals the truth but for rounding, its own or the solver's, is not below it.
    inverse, under = 1.0 / scale, truth - 4 * EPSILON * abs(truth)
    m2 = m3 = m4 = below = e2 = e4 = pulls = p1 = p2 = p3 = p4 = zero
    for at in range(0, count, LANES):
        estimate, error = read(estimates, at, zero), read(errors, at, zero)
        chosen = finite(estimate) | sure
        d = where(chosen, (estimate - pivot - centre) * inverse, 0.0)
        square = d * d
        m2, m3, m4 = m2 + square, m3 + square * d, m4 + square * square
        below = _count(chosen & (estimate + where((error < INF) | sure, 1e-10 * error, 0.0) < under), below)
        e = where(chosen, error * inverse, 0.0)
        square = e * e
        e2, e4 = e2 + square, e4 + square * square
        pull = (estimate - truth) / error
        chosen = finite(pull) | sure
        pulls, pull = _count(chosen, pulls), where(chosen, pull, 0.0)
        square = pull * pull
        p1, p2, p3, p4 = p1 + pull, p2 + square, p3 + square * pull, p4 + square * square
    for index, partial in enumerate((m2, m3, m4, e2, e4, below, pulls, p1, p2, p3, p4)):
        sums[Sum.M2.value + index] = fold_sum(partial, truth)


@inline
def _tally_intervals(
    estimates: Pointer, lows: Pointer, highs: Pointer, count: int, truth: float, z: float, sums: Pointer, sure: bool
) -> None:
    """With z > 0 the intervals are Wald's, and `lows` holds the standard errors."""
    zero, inverse = vector(0.0), 1.0 / sums[Sum.SCALE.value]
    w1 = w2 = estimated = covered = under = over = computed = bounded = zero
    for at in range(0, count, LANES):
        estimate, low, high = read(estimates, at, zero), read(lows, at, zero), read(highs, at, zero)
        if z > 0.0:
            centre, half = where((low != INF) | sure, estimate, 0.0), z * low
            low, high = centre - half, centre + half
        has_estimate = (estimate == estimate) | sure
        valid = (has_estimate & (low <= high)) | sure
        estimated, computed = _count(has_estimate, estimated), _count(valid, computed)
        covered = _count(valid & (low <= truth) & (truth <= high), covered)
        under, over = _count(valid & (high < truth), under), _count(valid & (low > truth), over)
        w = (high - low) * inverse
        short = (valid & (fabs(high - low) < INF)) | sure
        bounded, w1, w2 = _count(short, bounded), _add(short, w1, w), _add(short, w2, w * w)
    for index, partial in enumerate((w1, w2, estimated, covered, under, over, computed, bounded)):
        sums[Sum.WIDTH.value + index] = fold_sum(partial, truth)


@inline
def _column(b: Block, index: int, first: int, count: int) -> Pointer:
    """A chunk of a column, with NaN in the spare lanes of its last vector."""
    column = offset(b.out, index * b.stride + first)
    for at in range(count, (count + LANES - 1) // LANES * LANES):
        column[at] = NAN
    return column


@inline
def _tally_chunk(b: Block, first: int, count: int, sums: Pointer) -> None:
    """Counts by status, then a row of `Sum` for each row of `tallied`: columns of estimate, error, low and high."""
    statuses, zero = _column(b, STATUS_COLUMN, first, count), vector(0.0)
    ok = boundary = no_mle = not_converged = zero
    for at in range(0, count, LANES):
        status = read(statuses, at, zero)
        ok, boundary = _count(status == 0.0, ok), _count(status == 1.0, boundary)
        no_mle, not_converged = _count(status == 2.0, no_mle), _count(status == 3.0, not_converged)
    for index, partial in enumerate((ok, boundary, no_mle, not_converged)):
        sums[index] = fold_sum(partial, 0.0)
    all_ok, last = sums[0] == count, (count - 1) | (LANES - 1)
    for row in range(b.tallied_count):
        columns, own = offset(b.tallied, 4 * row), offset(sums, STATUS_COUNT + row * SUM_COUNT)
        estimates, errors = _column(b, columns[0], first, count), _column(b, columns[1], first, count)
        # Masks are half the work. So it is first taken as sure that all is finite, and the sums then tell.
        truth, sure = b.truths[row], finite(estimates[last] + errors[last] + b.truths[row]) and all_ok
        if sure:
            _tally_estimates(estimates, errors, count, truth, own, True)
            sure = (
                finite(own[Sum.M4.value] + own[Sum.ERROR_4.value] + own[Sum.PULL_4.value])
                and own[Sum.SCALE.value] < 1e290
            )
        if not sure:
            _tally_estimates(estimates, errors, count, truth, own, False)
        z = b.wald_z if columns[2] == columns[1] else 0.0
        lows, highs = _column(b, columns[2], first, count), _column(b, columns[3], first, count)
        if sure and z > 0.0 and fabs(own[Sum.MEAN.value]) < 1e290:
            _tally_intervals(estimates, lows, highs, count, truth, z, own, True)
        else:
            _tally_intervals(estimates, lows, highs, count, truth, z, own, False)


@kernel
def tally(b: Block, destination: int) -> None:
    """The sums of each chunk. The last is taken first, since a short one's spare lanes lie in those after it."""
    for index in range((b.count - 1) // b.chunk, -1, -1):
        first = index * b.chunk
        _tally_chunk(b, first, min(b.chunk, b.count - first), offset(as_floats(destination), index * sums_width(b)))
