"""Kernels that the structured models share. They walk a sample in order, in either layout."""

import math

from fastmle.kernels.jit import Block, Mask, Pointer, inline, kernel
from fastmle.kernels.lanes import where
from fastmle.kernels.layout import LAW_PARAMETERS
from fastmle.kernels.maximise import maximise
from fastmle.kernels.memory import as_floats, as_numbers
from fastmle.kernels.newton import NO_MLE

LOG_TWO_PI = math.log(2 * math.pi)


@inline
def data(b: Block) -> Pointer:
    """The sample's values, in order."""
    return as_numbers(b, b.x)


@inline
def law_coordinate(law: int, index: int) -> float:
    return as_floats(law)[LAW_PARAMETERS + index]


@inline
def finish_preparing(b: Block, degenerate: Mask) -> None:
    """The first statistic says whether a variance would collapse to zero, which only a prior could prevent."""
    b.total[0] = b.events[0] = float(b.n)
    b.statistics[0] = where(degenerate & (b.prior == 0), 1.0, 0.0)


@kernel
def maximise_unless_degenerate(b: Block, from_theta: int) -> None:
    degenerate = b.statistics[0] > 0.0
    b.active[0] = where(degenerate, 0.0, b.active[0])
    maximise(b, from_theta)
    b.status[0] = where(degenerate, NO_MLE, b.status[0])
