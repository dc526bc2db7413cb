"""Merging the sums of chunks, as a binary tree over their places, so that any division of the work agrees."""

from fastmle.kernels.jit import Block, Pointer, inline, kernel
from fastmle.kernels.layout import STATUS_COUNT, SUM_COUNT, Sum
from fastmle.kernels.linalg import copy
from fastmle.kernels.memory import as_floats, offset
from fastmle.kernels.pipeline import sums_width


@inline
def _rescale(sums: Pointer, scale: float) -> None:
    ratio = sums[Sum.SCALE.value] / scale
    square = ratio * ratio
    sums[Sum.SCALE.value] = scale
    for index, factor in enumerate((square, square * ratio, square * square, square, square * square)):
        sums[Sum.M2.value + index] *= max(factor, 1e-308)
    sums[Sum.WIDTH.value] *= ratio
    sums[Sum.WIDTH_2.value] *= square


@inline
def _merge_pair(b: Block, total: Pointer, sums: Pointer) -> None:
    """The formulas are Pébay's (2008)."""
    for status in range(STATUS_COUNT):
        total[status] += sums[status]
    for row in range(b.tallied_count):
        old, new = offset(total, STATUS_COUNT + row * SUM_COUNT), offset(sums, STATUS_COUNT + row * SUM_COUNT)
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
        for index in range(Sum.M2.value, SUM_COUNT):
            old[index] += new[index]


@inline
def _replicates(sums: Pointer) -> int:
    return int(sums[0] + sums[1] + sums[2] + sums[3])


@kernel
def merge(b: Block, source: int) -> None:
    """Of `count` rows of sums from replicate `first` on: joins siblings, or all rows if `final`. `count` are left."""
    rows, width, left, end = as_floats(source), sums_width(b), 0, b.first
    for index in range(b.count):
        top = offset(rows, left * width)
        copy(offset(rows, index * width), top, width)
        left, end = left + 1, end + _replicates(top)
        while left > 1:
            below, size = offset(top, -width), _replicates(top)
            if not (b.final or (size == _replicates(below) and end & (2 * size - 1) == 0)):
                break
            _merge_pair(b, below, top)
            top, left = below, left - 1
    b.count = left
