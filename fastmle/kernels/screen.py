"""One pass that tells whether data all lie in a support. It takes no block."""

from fastmle.kernels.jit import Block, Mask, Number, inline, kernel
from fastmle.kernels.lanes import any_lane, floor, vector
from fastmle.kernels.layout import LANES
from fastmle.kernels.memory import as_floats, read


@inline
def _allowed(x: Number, low: float, high: float, any_real: bool) -> Mask:
    return (x >= low) & (x <= high) & ((x == floor(x)) | any_real)


@kernel
def screen(request: Block, address: int) -> None:
    """`request` holds four floats: the count, the two ends, and 1 for integers only. A fault makes the first -1."""
    fields, values, zero = as_floats(request), as_floats(address), vector(0.0)
    count, low, high, any_real = int(fields[0]), fields[1], fields[2], fields[3] == 0.0
    whole, fine = count - count % LANES, zero == 0.0
    for at in range(0, whole, LANES):
        fine &= _allowed(read(values, at, zero), low, high, any_real)
    for at in range(whole, count):
        fine &= _allowed(values[at], low, high, any_real)
    if any_lane(~fine):
        fields[0] = -1.0
