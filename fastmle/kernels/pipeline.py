"""A job is a list of stages, run on one block after another."""

from fastmle.kernels.jit import Block, Number, inline, kernel
from fastmle.kernels.memory import call, number, read, width, write


@kernel
def run(b: Block, _: int) -> None:
    for done in range(0, b.count, width(b)):
        b.done = done
        for stage in range(b.stage_count):
            if b.cancelled[0]:
                return
            call(b.stages[stage], b, 0)


@inline
def put(b: Block, column: int, value: Number) -> None:
    write(b.out, column * b.stride + b.done, number(b, value))


@inline
def get(b: Block, column: int) -> Number:
    return read(b.out, column * b.stride + b.done, number(b, 0.0))
