"""Draws a regression's responses and, for a Gaussian design, its covariates."""

from fastmle.kernels.jit import Block, Mask, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, floor, maximum, sqrt, vector, where
from fastmle.kernels.maths import exp, log, log_ratio
from fastmle.kernels.memory import as_floats, offset, width
from fastmle.kernels.noise import fill_normal, fill_uniform
from fastmle.kernels.streams import State, load_state, next_word, save_state, to_uniform
from fastmle.models.gaussian_kernels import data
from fastmle.models.regression.format import (
    CORRELATED,
    LAW_SIGMA,
    LAW_VALUES,
    LINEAR,
    LOGISTIC,
    POISSON,
    PREDICTOR,
    RESPONSE,
    SCRATCH_PLANES,
)
from fastmle.models.regression.products import (
    column_count,
    columns,
    combination,
    data_plane,
    design_constants,
    entry,
    kind,
    plane,
    row_count,
)
from fastmle.models.regression.responses import poisson_peak

_SEARCHED_BELOW, _LAST_SEARCHED = 30.0, 100  # a mean below the first leaves a mass of 1e-23 above the second


@inline
def _search(mean: Number, u: Number, wanted: Mask) -> Number:
    """A Poisson count by inversion. It stops where the masses are lost in the rounding of their sum."""
    mass, count = exp(-mean), vector(0.0)
    for step in range(1, _LAST_SEARCHED):
        wanted &= (u > mass) & (mass > 1e-17)
        if not any_lane(wanted):
            break
        count, u, mass = count + where(wanted, 1.0, 0.0), u - mass, mass * (mean * (1.0 / step))
    return count


@inline
def _uniform_where(wanted: Mask, state: State) -> tuple[Number, State]:
    """Other lanes' streams stand still, so that no replicate depends on its neighbours."""
    word, moved = next_word(state)
    return to_uniform(word), (
        where(wanted, moved[0], state[0]),
        where(wanted, moved[1], state[1]),
        where(wanted, moved[2], state[2]),
        where(wanted, moved[3], state[3]),
    )


@kernel
def _reject(b: Block, mean: Number, wanted: Mask, count: Number) -> Number:
    """Poisson counts by Hörmann's (1993) transformed rejection, PTRS, which holds for means from 10."""
    state, spread = load_state(b), 0.931 + 2.53 * sqrt(mean)
    tail, height, squeeze = 0.02483 * spread - 0.059, 1.1239 + 1.1328 / (spread - 3.4), 0.9277 - 3.6224 / (spread - 2.0)
    while any_lane(wanted):
        u, state = _uniform_where(wanted, state)
        v, state = _uniform_where(wanted, state)
        room = 0.5 - fabs(u - 0.5)
        candidate = floor((2.0 * tail / room + spread) * (u - 0.5) + mean + 0.43)
        accepted = (room >= 0.07) & (v <= squeeze)
        if any_lane(wanted & ~accepted):
            mass = candidate * log_ratio(mean, maximum(1.0, candidate)) + (candidate - mean) + poisson_peak(candidate)
            accepted |= (candidate >= 0.0) & (log(v * height / (tail / (room * room) + spread)) <= mass)
        count = where(wanted, candidate, count)
        wanted &= ~accepted
    save_state(b, state)
    return count


@kernel
def _respond(b: Block, law: int, means: Pointer, result: Pointer) -> None:
    rows = row_count(b)
    if kind(b) == LINEAR:
        fill_normal(b, result, rows)
        for row in range(rows):
            result[row] = means[row] + as_floats(law)[LAW_SIGMA] * result[row]
        return
    fill_uniform(b, result, rows)
    if kind(b) == LOGISTIC:
        for row in range(rows):
            result[row] = where(result[row] < means[row], 1.0, 0.0)
        return
    for row in range(rows):
        large = means[row] >= _SEARCHED_BELOW
        result[row] = _search(means[row], result[row], ~large)
        if any_lane(large):
            result[row] = _reject(b, maximum(_SEARCHED_BELOW, means[row]), large, result[row])


@kernel
def fixed(b: Block, law: int) -> None:
    means, given = plane(b, PREDICTOR), offset(as_floats(law), LAW_VALUES)
    for row in range(row_count(b)):
        means[row] = entry(given, row, width(b) > 1)
    _respond(b, law, means, b.x)


@kernel
def gaussian(b: Block, law: int) -> None:
    p, rows, (first, stride) = column_count(b), row_count(b), columns(b)
    design, means, root = plane(b, SCRATCH_PLANES), plane(b, PREDICTOR), offset(design_constants(b), p * p)
    fill_normal(b, design, p * rows)
    for row in range(rows):
        if b.cancelled[0]:
            return
        for j in range(p - 1, -1, -1):
            if b.constants[CORRELATED]:
                design[j * rows + row] = combination(first, stride, row, False, offset(root, j * p), j + 1)
            else:
                design[j * rows + row] *= root[j * p + j]
        means[row] = combination(first, stride, row, False, offset(as_floats(law), LAW_VALUES), p)
        if kind(b) != LINEAR:
            means[row] = exp(means[row]) if kind(b) == POISSON else 1.0 / (1.0 + exp(-means[row]))
    _respond(b, law, means, plane(b, RESPONSE))
    for j in range(p + 1):
        (values, unit), sample = data_plane(b, j), offset(data(b), j)
        scale = 1.0 / unit
        for i in range(b.n):
            sample[i * (p + 1)] = scale * values[i]
