"""Each coordinate is a Bernoulli probability, at one node of a heap. The statistics are the nodes' counts."""

import math

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import maximum, minimum, where
from fastmle.kernels.layout import LANES
from fastmle.kernels.linalg import fill
from fastmle.kernels.maths import EPSILON, INF, log, log1p
from fastmle.kernels.maximise import maximise, move_inside
from fastmle.kernels.memory import as_floats, call, number, offset, width

_SHORT = 2e-4
_LOST = 1e-11  # of the log-likelihood, by stopping at a bound
# The data say nothing of how an empty node divides. This count on each side picks one half, where it costs nothing.
_FAINT, _LOG_4 = 1e-9, math.log(4)


@inline
def _halves(b: Block, j: int) -> tuple[Number, Number]:
    return b.statistics[2 * j + 1], b.statistics[2 * j + 2]


@inline
def _count(b: Block, weighted: bool) -> None:
    counts, codes, weights = as_floats(offset(b.statistics, b.k)), as_floats(b.x), as_floats(b.weight)
    fill(b.statistics, number(b, 0.0), 2 * b.k + 1)
    for at in range(b.rows * LANES):
        counts[int(codes[at]) * width(b) + at % width(b)] += weights[at] if weighted else 1.0
    for j in range(b.k - 1, -1, -1):
        lower, upper = _halves(b, j)
        b.statistics[j] = lower + upper
    b.total[0] = b.events[0] = b.statistics[0]
    # A bound ends the ray of an empty side, which would otherwise outrun a profile's slower coordinates.
    gap = maximum(EPSILON, _LOST / maximum(1.0, b.total[0]))
    for j in range(b.k):
        lower, upper = _halves(b, j)
        b.floor[j], b.ceiling[j] = where(lower > 0.0, -INF, gap), where(upper > 0.0, INF, 1.0 - gap)


@kernel
def prepare(b: Block, _: int) -> None:
    _count(b, False)


@kernel
def prepare_weighted(b: Block, _: int) -> None:
    _count(b, True)


@inline
def _set_shares(b: Block, shares: Pointer, faint: float) -> None:
    """The closed form, with a faint count on each empty side."""
    for j in range(b.k):
        lower, upper = _halves(b, j)
        least = faint * minimum(1.0, b.statistics[j])
        lower, upper = where(lower > 0.0, lower, least), where(upper > 0.0, upper, least)
        shares[j] = where(b.statistics[j] > 0.0, lower / (lower + upper), 0.5)


@kernel
def start(b: Block, _: int) -> None:
    """Short of an edge, since profiles set out from the near end of the ray to it."""
    _set_shares(b, b.theta, _SHORT)


@kernel
def maximise_on_edges(b: Block, from_theta: int) -> None:
    """Where the closed form is the answer, spares the climb its twenty passes along the rays to it."""
    if from_theta or b.restriction_count or b.prior:
        maximise(b, from_theta)
        return
    _set_shares(b, b.theta, 0.0)
    move_inside(b)
    call(b.climb, b, 0)
    _set_shares(b, b.anchor, _SHORT)


@kernel
def evaluate(b: Block, _: int) -> None:
    fill(b.hessian, number(b, 0.0), b.k * b.k)
    b.loglik[0] = 0.0
    for j in range(b.k):
        share, (lower, upper) = b.theta[j], _halves(b, j)
        faint = where(b.statistics[j] > 0.0, 0.0, _FAINT)
        lower, upper = lower + faint, upper + faint
        b.unit[j] = share * (1.0 - share)
        b.loglik[0] += lower * log(share) + upper * log1p(-share) + faint * _LOG_4
        b.gradient[j] = lower * (1.0 - share) - upper * share
        b.hessian[j * b.k + j] = -(lower + upper) * b.unit[j]


@kernel
def information(b: Block, _: int) -> None:
    expected = offset(b.statistics, 2 * b.k + 1)
    fill(b.fisher, number(b, 0.0), b.k * b.k)
    expected[0] = b.total[0]
    for j in range(b.k):
        share = b.theta[j]
        expected[2 * j + 1], expected[2 * j + 2] = expected[j] * share, expected[j] * (1.0 - share)
        b.unit[j] = share * (1.0 - share)
        b.fisher[j * b.k + j] = expected[j] * b.unit[j]
