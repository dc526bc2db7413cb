"""A job is a list of stages, run on one block after another."""

from fastmle.kernels.jit import Block, Number, inline, kernel
from fastmle.kernels.layout import SPAN_FIELDS, STATUS_COUNT, SUM_COUNT
from fastmle.kernels.memory import as_integers, call, number, read, width, write

_SPAN_WIDTH, _COUNT = len(SPAN_FIELDS), SPAN_FIELDS.index("count")


@kernel
def run(b: Block, _: int) -> None:
    for done in range(0, b.count, width(b)):
        b.done = done
        for stage in range(b.stage_count):
            if b.cancelled[0]:
                return
            call(b.stages[stage], b, 0)


@kernel
def run_spans(b: Block, destination: int) -> None:
    """Runs and tallies one chunk after another, so that its columns stay in the cache.

    Each span has room for a row of sums a chunk. They are merged, and its count in `spans` becomes the rows left.
    """
    for span in range(b.span_count):
        for slot in range(_SPAN_WIDTH):
            as_integers(b)[slot] = b.spans[span * _SPAN_WIDTH + slot]
        first, end, chunks, size = b.first, b.first + b.count, 0, 8 * sums_width(b)
        while b.first < end and not b.cancelled[0]:
            b.count = min(b.chunk, end - b.first)
            run(b, 0)
            call(b.tally, b, destination + chunks * size)
            b.first, chunks = b.first + b.count, chunks + 1
        b.first, b.count = first, chunks
        call(b.merge, b, destination)
        b.spans[span * _SPAN_WIDTH + _COUNT], destination = b.count, destination + chunks * size


@inline
def sums_width(b: Block) -> int:
    return STATUS_COUNT + b.tallied_count * SUM_COUNT


@inline
def put(b: Block, column: int, value: Number) -> None:
    write(b.out, column * b.stride + b.done, number(b, value))


@inline
def get(b: Block, column: int) -> Number:
    return read(b.out, column * b.stride + b.done, number(b, 0.0))
