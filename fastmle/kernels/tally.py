"""Reducing a chunk's columns to sums, and merging the sums of chunks.

Moments are central and divided by a scale, so that neither a large offset nor extreme units lose them.
"""

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import fabs, fold_max, fold_min, fold_sum, maximum, minimum, vector, where
from fastmle.kernels.layout import LANES, STATUS_COLUMN, STATUS_COUNT, Sum
from fastmle.kernels.maths import EPSILON, INF, NAN, finite
from fastmle.kernels.memory import as_floats, offset, read

_WIDTH = len(Sum)


@inline
def _count(chosen: Number, total: Number) -> Number:
    return where(chosen, total + 1.0, total)


@inline
def _add(chosen: Number, total: Number, term: Number) -> Number:
    return where(chosen, total + term, total)


@inline
def _tally_estimates(estimates: Pointer, errors: Pointer, count: int, truth: float, sums: Pointer) -> None:
    zero = vector(0.0)
    pivot = 0.0
    for at in range(count):
        if finite(estimates[at]):
            pivot = estimates[at]
            break
    used, total, least, most, widest = zero, zero, zero, zero, zero
    for at in range(0, count, LANES):
        shifted, error = read(estimates, at, zero) - pivot, read(errors, at, zero)
        chosen = finite(shifted)
        shifted = where(chosen, shifted, 0.0)
        used, total = _count(chosen, used), total + shifted
        least, most = minimum(shifted, least), maximum(shifted, most)
        widest = where(error < INF, maximum(error, widest), widest)
    sums[Sum.USED.value] = fold_sum(used, truth)
    centre = fold_sum(total, truth) / max(sums[Sum.USED.value], 1.0)
    scale = max(fold_max(most, truth) - fold_min(least, truth), min(fold_max(widest, truth), 1e300), 1e-300)
    sums[Sum.MEAN.value], sums[Sum.SCALE.value] = pivot + centre, scale

    # An estimate that equals the truth but for rounding is not below it.
    inverse, under = 1.0 / scale, truth - 4 * EPSILON * abs(truth)
    m2 = m3 = m4 = below = e2 = e4 = pulls = p1 = p2 = p3 = p4 = zero
    for at in range(0, count, LANES):
        estimate, error = read(estimates, at, zero), read(errors, at, zero)
        chosen = finite(estimate)
        d = where(chosen, (estimate - pivot - centre) * inverse, 0.0)
        square = d * d
        m2, m3, m4 = m2 + square, m3 + square * d, m4 + square * square
        below = _count(chosen & (estimate < under), below)
        e = where(chosen, error * inverse, 0.0)
        square = e * e
        e2, e4 = e2 + square, e4 + square * square
        pull = (estimate - truth) / error
        pulls, pull = _count(finite(pull), pulls), where(finite(pull), pull, 0.0)
        square = pull * pull
        p1, p2, p3, p4 = p1 + pull, p2 + square, p3 + square * pull, p4 + square * square
    for index, partial in enumerate((m2, m3, m4, e2, e4, below, pulls, p1, p2, p3, p4)):
        sums[Sum.M2.value + index] = fold_sum(partial, truth)


@inline
def _tally_intervals(
    estimates: Pointer, lows: Pointer, highs: Pointer, count: int, truth: float, z: float, sums: Pointer
) -> None:
    """With z > 0 the intervals are Wald's, and `lows` holds the standard errors."""
    zero, inverse = vector(0.0), 1.0 / sums[Sum.SCALE.value]
    w1 = w2 = estimated = covered = under = over = computed = bounded = zero
    for at in range(0, count, LANES):
        estimate, low, high = read(estimates, at, zero), read(lows, at, zero), read(highs, at, zero)
        if z > 0.0:
            centre, half = where(low == INF, 0.0, estimate), z * low
            low, high = centre - half, centre + half
        has_estimate = estimate == estimate
        valid = has_estimate & (low <= high)
        estimated, computed = _count(has_estimate, estimated), _count(valid, computed)
        covered = _count(valid & (low <= truth) & (truth <= high), covered)
        under, over = _count(valid & (high < truth), under), _count(valid & (low > truth), over)
        w = (high - low) * inverse
        short = valid & (fabs(high - low) < INF)
        bounded, w1, w2 = _count(short, bounded), _add(short, w1, w), _add(short, w2, w * w)
    for index, partial in enumerate((w1, w2, estimated, covered, under, over, computed, bounded)):
        sums[Sum.WIDTH.value + index] = fold_sum(partial, truth)


@inline
def _column(b: Block, index: int) -> Pointer:
    """A column, with NaN in the spare lanes of its last vector."""
    column = offset(b.out, index * b.stride)
    for at in range(b.count, (b.count + LANES - 1) // LANES * LANES):
        column[at] = NAN
    return column


@kernel
def tally(b: Block, destination: int) -> None:
    """Counts by status, then a row of `Sum` for each row of `tallied`: columns of estimate, error, low and high."""
    sums, statuses, zero = as_floats(destination), _column(b, STATUS_COLUMN), vector(0.0)
    ok = boundary = no_mle = not_converged = zero
    for at in range(0, b.count, LANES):
        status = read(statuses, at, zero)
        ok, boundary = _count(status == 0.0, ok), _count(status == 1.0, boundary)
        no_mle, not_converged = _count(status == 2.0, no_mle), _count(status == 3.0, not_converged)
    for index, partial in enumerate((ok, boundary, no_mle, not_converged)):
        sums[index] = fold_sum(partial, 0.0)
    for row in range(b.tallied_count):
        columns, own = offset(b.tallied, 4 * row), offset(sums, STATUS_COUNT + row * _WIDTH)
        estimates, errors = _column(b, columns[0]), _column(b, columns[1])
        _tally_estimates(estimates, errors, b.count, b.truths[row], own)
        z = b.wald_z if columns[2] == columns[1] else 0.0
        _tally_intervals(estimates, _column(b, columns[2]), _column(b, columns[3]), b.count, b.truths[row], z, own)


@inline
def _rescale(sums: Pointer, scale: float) -> None:
    ratio = sums[Sum.SCALE.value] / scale
    square = ratio * ratio
    sums[Sum.SCALE.value] = scale
    for index, factor in enumerate((square, square * ratio, square * square, square, square * square)):
        sums[Sum.M2.value + index] *= max(factor, 1e-308)
    sums[Sum.WIDTH.value] *= ratio
    sums[Sum.WIDTH_2.value] *= square


@kernel
def merge(b: Block, source: int) -> None:
    """Adds the sums at `source`, which are spoilt, to those at `out`. The formulas are Pébay's (2008)."""
    for status in range(STATUS_COUNT):
        b.out[status] += as_floats(source)[status]
    for row in range(b.tallied_count):
        old, new = offset(b.out, STATUS_COUNT + row * _WIDTH), offset(as_floats(source), STATUS_COUNT + row * _WIDTH)
        count = old[Sum.USED.value] + new[Sum.USED.value]
        p, q = old[Sum.USED.value] / max(count, 1.0), new[Sum.USED.value] / max(count, 1.0)
        shift = new[Sum.MEAN.value] - old[Sum.MEAN.value] if p * q > 0.0 else 0.0
        scale = max(old[Sum.SCALE.value], new[Sum.SCALE.value], abs(shift))
        _rescale(old, scale)
        _rescale(new, scale)
        old[Sum.MEAN.value] = old[Sum.MEAN.value] + q * shift if p > 0.0 else new[Sum.MEAN.value]
        old[Sum.USED.value] = count
        d = shift / scale
        between = count * p * q * d * d
        a2, a3, b2, b3 = old[Sum.M2.value], old[Sum.M3.value], new[Sum.M2.value], new[Sum.M3.value]
        old[Sum.M4.value] += d * d * (between * (p * p - p * q + q * q) + 6 * (p * p * b2 + q * q * a2))
        old[Sum.M4.value] += 4 * d * (p * b3 - q * a3)
        old[Sum.M3.value] += d * (between * (p - q) + 3 * (p * b2 - q * a2))
        old[Sum.M2.value] += between
        for index in range(Sum.M2.value, _WIDTH):
            old[index] += new[index]
