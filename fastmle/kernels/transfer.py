"""Filling a block with data, by drawing or loading it, and copying it out."""

from fastmle.kernels.jit import Block, Pointer, inline, kernel
from fastmle.kernels.lanes import lane_numbers, minimum, where
from fastmle.kernels.layout import LANES
from fastmle.kernels.memory import as_floats, call, gather, gather_eight, number, offset, read, width
from fastmle.kernels.streams import seed_streams


@inline
def _pad(b: Block, plane: Pointer) -> None:
    """In the split layout, repeat a real value in the last row's spare lanes, whose weight is 0."""
    if width(b) == 1:
        values = as_floats(plane)
        for index in range(b.size, b.rows * LANES):
            values[index] = values[0]


@kernel
def draw(b: Block, _: int) -> None:
    seed_streams(b)
    call(b.noise, b, b.law)
    if b.shape_noise:
        call(b.shape_noise, b, b.law)
    _pad(b, b.x)


@kernel
def censor(b: Block, _: int) -> None:
    """Draws censoring times after the lifetimes, so that the lifetimes are those of the uncensored study."""
    lifetimes, times = b.x, b.censored
    b.x = times
    call(b.censoring_noise, b, b.censoring_law)
    if b.shape_censoring_noise:
        call(b.shape_censoring_noise, b, b.censoring_law)
    b.x = lifetimes
    _pad(b, times)
    for row in range(b.rows):
        lifetime, time = lifetimes[row], times[row]
        lifetimes[row], times[row] = minimum(time, lifetime), where(time < lifetime, 1.0, 0.0)


@kernel
def _load_plane(b: Block, source: Pointer, plane: Pointer) -> None:
    size = b.size
    if width(b) == 1:
        values, sample = as_floats(plane), offset(source, b.done * size)
        for index in range(size):
            values[index] = sample[index]
        return
    # Spare lanes repeat the last sample.
    replicates = b.done + lane_numbers()
    starts = where(replicates < b.count, replicates, b.count - 1) * size
    for row in range(0, size - 7, 8):
        eight = gather_eight(source, starts + row)
        for j in range(8):
            plane[row + j] = eight[j]
    for row in range(size - size % 8, size):
        plane[row] = gather(source, starts + row)


@kernel
def load(b: Block, _: int) -> None:
    _load_plane(b, b.samples, b.x)
    _pad(b, b.x)


@kernel
def load_weights(b: Block, _: int) -> None:
    _load_plane(b, b.sample_weights, b.weight)


@kernel
def load_censored(b: Block, _: int) -> None:
    _load_plane(b, b.sample_censored, b.censored)
    _pad(b, b.censored)


@kernel
def load_points(b: Block, _: int) -> None:
    for j in range(b.k):
        b.theta[j] = read(b.points, j * b.stride + b.done, number(b, 0.0))


@inline
def _store_plane(b: Block, plane: Pointer, destination: Pointer) -> None:
    values, size = as_floats(plane), b.size
    for lane in range(min(width(b), b.count - b.done)):
        sample = offset(destination, (b.done + lane) * size)
        for index in range(size):
            sample[index] = values[index * width(b) + lane]


@kernel
def store(b: Block, _: int) -> None:
    _store_plane(b, b.x, b.samples)


@kernel
def store_censored(b: Block, _: int) -> None:
    _store_plane(b, b.censored, b.sample_censored)
