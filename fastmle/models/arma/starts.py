"""Starts for the climbs. Given the MA part the rest is nearly a regression, so the MA part is what is searched.

The first starts are the peaks of the approximate profile likelihood of the first MA coordinate, and with an AR part
its two ends. For q = 1 that is the whole search. Each later start is the best of a few points spread over all the MA
coordinates.
"""

import math

from fastmle.kernels.jit import Block, Mask, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import any_lane, floor, maximum, sqrt, where
from fastmle.kernels.linalg import copy, copy_where, fill
from fastmle.kernels.maths import INF, NAN, exp, log, sin
from fastmle.kernels.memory import number, offset
from fastmle.kernels.newton import is_free
from fastmle.models.arma.edges import bound
from fastmle.models.arma.filters import product, tile
from fastmle.models.arma.layout import ENDS, MOST_GRID_POINTS, PEAKS
from fastmle.models.arma.polynomials import GRAM, GRID, PRESAMPLES, SUMMARY, WORK, orders, region, solve_yule_walker
from fastmle.models.arma.streams import LATENT, orthogonalise, series, set_latent
from fastmle.models.gaussian_kernels import data, finish_preparing

_SPACING = 0.4  # of the grid, in atanh
_LEAST_SIDE = 6
_CANDIDATES = 8
_END_DEPTH = 3.0


@kernel
def prepare(b: Block, _: int) -> None:
    mean, values = b.k - 2, data(b)
    pivot, total, squares = values[0], number(b, 0.0), number(b, 0.0)
    for t in range(b.n):
        total += values[t] - pivot
    centre = pivot + total / b.n if is_free(b, mean) else number(b, b.fixed[mean])
    constant = pivot == centre
    for t in range(b.n):
        gap = values[t] - centre
        squares += gap * gap
        constant &= gap == 0.0
    region(b, SUMMARY)[0], region(b, SUMMARY)[1] = centre, where(constant, 1.0, squares / b.n)
    finish_preparing(b, constant & is_free(b, mean + 1))


@kernel
def _regress(b: Block) -> tuple[Number, Number]:
    """Moves the mean to its best value. Returns the log-determinant and the standardised sum of squares."""
    q, gram, presamples = orders(b)[1], region(b, GRAM), region(b, PRESAMPLES)
    log_determinant = orthogonalise(b, True)
    squares = gram[q * (q + 2) + q]
    if is_free(b, b.k - 2):
        cross = gram[(q + 1) * (q + 2) + q]
        shift = cross / gram[(q + 1) * (q + 2) + q + 1]
        b.theta[b.k - 2] += shift * sqrt(b.theta[b.k - 1])
        squares -= shift * cross
        for j in range(q):
            presamples[q * q + j] -= shift * presamples[(q + 1) * q + j]
    return log_determinant, squares


@kernel
def _complete(b: Block) -> tuple[Number, Number]:
    """Sets the other coordinates to suit the MA ones.

    Returns the log-likelihood there, up to a constant, and the same without its log-determinant.
    """
    p, q = orders(b)
    mean, variance = p + q, p + q + 1
    b.theta[mean] = region(b, SUMMARY)[0]
    b.theta[variance] = region(b, SUMMARY)[1] if is_free(b, variance) else number(b, b.fixed[variance])
    for j in range(p):
        b.theta[j] = 0.0 if is_free(b, j) else b.fixed[j]
    if p and is_free(b, 0):
        _regress(b)
        covariances, latent = region(b, WORK), series(b, q, LATENT)
        fill(covariances, number(b, 0.0), p + 1)
        for first in range(0, b.n + q, tile(b)):
            count = min(tile(b), b.n + q - first)
            set_latent(b, q, first, count)
            for lag in range(p + 1):
                covariances[lag] += product(b, latent, offset(latent, -lag), count)
            if p == 1:
                # Burg's correction for the ends, without which peaks near an AR unit root look too low.
                head, tail = where(first == 0, latent[0], 0.0), where(first + count == b.n + q, latent[count - 1], 0.0)
                covariances[0] -= 0.5 * (head * head + tail * tail)
        solve_yule_walker(b, covariances)
    log_determinant, squares = _regress(b)
    if is_free(b, variance):
        ratio = where(squares > 0.0, squares / b.n, 1.0)
        b.theta[variance] *= ratio
        squares = b.n * log(ratio)
    height = -0.5 * (log_determinant + squares)
    return where(height == height, height, -INF), -0.5 * squares


@inline
def _grid_point(b: Block, index: int) -> Pointer:
    return offset(region(b, GRID), index * (b.k + 1))


@inline
def _reach(b: Block) -> float:
    """In atanh: the likelihood has features as near to a unit root as 1 / n."""
    return 0.5 * log(2.0 * b.n + 2.0)


@inline
def _side(b: Block) -> int:
    """The grid's points on each side of zero. The last is all but on the edge."""
    return min(max(_LEAST_SIDE, int(_reach(b) / _SPACING)) + 1, MOST_GRID_POINTS // 2 - 1)


@inline
def _peak_depth(b: Block) -> float:
    """The grid can miss a peak's top by a few hundredths for each observation."""
    return 3.0 + 0.03 * b.n


@inline
def _is_plain(b: Block) -> bool:
    """The scan knows nothing of a restriction or a prior, so with one any point of it will do."""
    return not (b.restriction_count or b.prior)


@kernel
def _scan_point(b: Block, steps: int, wanted: Mask) -> tuple[Number, Number]:
    """Fills the point that is so many steps from zero. Returns its height, and a bound on those beyond it.

    An MA(1) covariance over |ma| falls as |ma| rises, whatever the AR part. So further out the sum of squares is at
    least |ma| times this one, and the log-determinant is never negative.
    """
    p, q = orders(b)
    side, point = _side(b), _grid_point(b, _side(b) + steps)
    size = 1.0 - 2.0 / (1.0 + exp(2.0 * _reach(b) * abs(steps) / (side - 1))) if abs(steps) < side else bound(b)
    fill(offset(b.theta, p), number(b, 0.0), q)
    b.theta[p] = size if steps > 0 else -size
    height = beyond = number(b, -INF)
    if any_lane(wanted):
        height, beyond = _complete(b)
    point[0] = where(wanted, height, -INF)
    copy(b.theta, offset(point, 1), b.k)
    return point[0], beyond - 0.5 * b.n * log(size)


@kernel
def _scan(b: Block) -> None:
    """Outwards from zero, on each side until no point beyond could be high enough to be climbed from."""
    exhaustive = not (_is_plain(b) and is_free(b, b.k - 1))
    above = below = number(b, 1.0) > 0.0
    top = number(b, -INF)
    for steps in range(_side(b) + 1):
        upper, beyond_upper = _scan_point(b, steps, above)
        lower, beyond_lower = _scan_point(b, -steps, below) if steps else (upper, beyond_upper)
        top = maximum(top, maximum(upper, lower))
        above &= ~(beyond_upper < top - _peak_depth(b)) | exhaustive
        below &= ~(beyond_lower < top - _peak_depth(b)) | exhaustive


@kernel
def _next_peak(b: Block, below: Number) -> Number:
    """Moves theta to the highest peak under a height. Returns its height, or -INF if there is none."""
    last, best = 2 * _side(b), number(b, -INF)
    for index in range(last + 1):
        height = _grid_point(b, index)[0]
        better: Mask = (height > best) & (height < below)
        better &= (height >= _grid_point(b, max(index - 1, 0))[0]) & (height >= _grid_point(b, min(index + 1, last))[0])
        best = where(better, height, best)
        copy_where(better, offset(_grid_point(b, index), 1), b.theta, b.k)
    return best


@inline
def _withhold_deep(b: Block, depth: Number, most: float) -> None:
    b.theta[b.k - 3] = where(depth < (most if _is_plain(b) else INF), b.theta[b.k - 3], NAN)


@kernel
def _choose_peak(b: Block, rank: int) -> None:
    top = height = number(b, INF)
    for at in range(rank + 1):
        height = _next_peak(b, height)
        top = top if at else height
    _withhold_deep(b, top - height, _peak_depth(b))


@kernel
def _choose_end(b: Block, upper: int) -> None:
    """Next to an edge, where Yule and Walker's equations are at their worst and may hide a peak."""
    top, end = _next_peak(b, number(b, INF)), _grid_point(b, 2 * _side(b) - 1 if upper else 1)
    copy(offset(end, 1), b.theta, b.k)
    _withhold_deep(b, top - end[0], _END_DEPTH)


@kernel
def _choose_spread(b: Block, group: int) -> None:
    """A Kronecker sequence, bent towards the edges, where the extra maxima crowd."""
    p, q = orders(b)
    kept, best = offset(_grid_point(b, MOST_GRID_POINTS - 1), 1), number(b, -INF)
    fill(kept, number(b, NAN), b.k)
    for index in range(group * _CANDIDATES, (group + 1) * _CANDIDATES):
        for j in range(q):
            turns = 0.5 + index * exp((j + 1.0) / (q + 1.0))
            b.theta[p + j] = 0.98 * sin(math.pi * (turns - floor(turns) - 0.5))
        height = _complete(b)[0]
        copy_where(height > best, b.theta, kept, b.k)
        best = where(height > best, height, best)
    copy(kept, b.theta, b.k)


@kernel
def start(b: Block, index: int) -> None:
    p, q = orders(b)
    if not (q and is_free(b, p)):
        for j in range(p, p + q):
            b.theta[j] = b.fixed[j]
        _complete(b)
    elif index < PEAKS:
        if index == 0:
            _scan(b)
        _choose_peak(b, index)
    elif p and index < PEAKS + ENDS:
        _choose_end(b, index - PEAKS)
    else:
        _choose_spread(b, index - PEAKS)
