"""Expectations under a scalar law, lane by lane, from its log-density alone.

The model maps its support to a variable on the whole line (or to the integers). The trapezoid rule in
t, with variable = mode + width * sinh(t), is refined until it settles, and must find a total mass of 1.
"""

import math

from fastmle.kernels.jit import Block, Mask, Number, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, floor, maximum, minimum, sqrt, where
from fastmle.kernels.layout import MASS_MOMENT, NODES, SCORE_MOMENTS, WITNESS_MOMENT
from fastmle.kernels.linalg import factorise, fill, invert
from fastmle.kernels.maths import INF, NAN, exp
from fastmle.kernels.memory import call, number
from fastmle.kernels.newton import is_free
from fastmle.kernels.pipeline import put

_HALF = NODES // 2
_PROBES = tuple(math.sinh(0.8 * (index - _HALF)) for index in range(NODES))
_LAST_T = 14.0
_MOST_TERMS = 2**22
_SETTLED, _ACCEPTED = 1e-8, 1e-5  # relative change at a halving; the error is near its square if the law is smooth


@kernel
def find_mode(b: Block, wanted: Mask) -> tuple[Number, Number]:
    """The highest point found by zooming in, and the distance over which the density falls by about e^(1/2)."""
    mode, width = number(b, 0.0), number(b, 1.0)
    for _ in range(60):
        for i in range(NODES):
            node = mode + width * _PROBES[i]
            b.nodes[i] = floor(node + 0.5) if b.lattice else node
        call(b.log_mass, b, 0)
        best, gap, fall, top = mode, width * _PROBES[NODES - 1], number(b, 0.0), number(b, -INF)
        for i in range(1, NODES - 1):
            here = b.node_weights[i]
            higher = here > top
            best, top = where(higher, b.nodes[i], best), where(higher, here, top)
            gap = where(higher, width * (0.5 * (_PROBES[i + 1] - _PROBES[i - 1])), gap)
            fall = where(higher, here - minimum(b.node_weights[i - 1], b.node_weights[i + 1]), fall)
        scaled = gap * minimum(4.0, maximum(1.0 / sqrt(2.0 * fabs(fall)), 0.03))
        scaled = maximum(scaled, 1.0) if b.lattice else scaled
        settled = (fabs(best - mode) <= 2.0 * width) & (scaled < 2.0 * width) & (scaled > 0.5 * width)
        mode, width = where(wanted, best, mode), where(wanted, scaled, width)
        wanted &= ~settled
        if not any_lane(wanted):
            break
    return mode, width


@inline
def _place(b: Block, t: float, growth: float, side: Number, rough: bool) -> tuple[Number, Number]:
    """A node's distance from the centre and its weight, given exp(t). With a side, the map covers that half-line."""
    if b.lattice:
        # Far above its mode a count's mass is smooth, so the steps may lengthen, from a seamless start.
        ease = 16.0 if rough else 1024.0
        s = max(0.0, t / ease - (16.0 if rough else 64.0))
        extra = math.inf if s > 700.0 else (exp(s) - 1.0 - s if s else 0.0)
        return number(b, t + ease * (extra - 0.5 * s * s)), number(b, 1.0 + extra)
    if any_lane(side != 0.0):
        reach = growth * exp(-1.0 / growth)
        return side * reach, number(b, reach * (1.0 + 1.0 / growth))
    return number(b, 0.5 * (growth - 1.0 / growth)), number(b, 0.5 * (growth + 1.0 / growth))


@kernel
def _sweep(
    b: Block, wanted: Mask, centre: Number, width: Number, side: Number, first: float, spacing: float, rough: bool
) -> None:
    """Adds the terms at t = ±(first + i * spacing) to `moments`, outwards until they vanish."""
    last = (_MOST_TERMS // 256 if rough else _MOST_TERMS) if b.lattice else _LAST_T
    t, growth, factor = first, exp(first), exp(spacing)
    while any_lane(wanted) and t < last and not b.cancelled[0]:
        for i in range(NODES):
            reach, weight = _place(b, -t if i % 2 else t, 1.0 / growth if i % 2 else growth, side, rough)
            b.nodes[i] = centre + width * reach
            b.node_weights[i] = where(wanted, (width if t else 0.5 * width) * weight, 0.0)
            if i % 2:
                t, growth = t + spacing, growth * factor
        mass, witness = b.moments[MASS_MOMENT], b.moments[WITNESS_MOMENT]
        call(b.integrand, b, 0)
        growing = (b.moments[MASS_MOMENT] > mass) | (b.moments[WITNESS_MOMENT] > witness)
        # There may be a second mode further out, as a zero-inflated count has.
        wanted &= growing | ((mass < 1.0 - _ACCEPTED) & (b.lattice != 0)) | (t < 3.0)


@kernel
def refine(b: Block, wanted: Mask, centre: Number, width: Number, side: Number, rough: bool) -> Number:
    """Integrates into `kept_moments`, halving the spacing until they settle. Returns their last relative change."""
    count = b.moment_count
    fill(b.moments, number(b, 0.0), count)
    fill(b.kept_moments, number(b, NAN), count)
    spacing = 1.0 if b.lattice else 0.25
    _sweep(b, wanted, centre, width, side, 0.0, spacing, rough)
    change = number(b, 0.0 if b.lattice else INF)
    while True:
        for at in range(count):
            b.kept_moments[at] = where(wanted, spacing * b.moments[at], b.kept_moments[at])
        wanted &= change > _SETTLED
        if not any_lane(wanted) or spacing < (0.03 if rough else 5e-4):
            return change
        _sweep(b, wanted, centre, width, side, spacing / 2, spacing, rough)
        spacing /= 2
        difference = number(b, 0.0)
        for at in (MASS_MOMENT, WITNESS_MOMENT):
            difference += fabs(spacing * b.moments[at] - b.kept_moments[at]) / (b.kept_moments[at] + 1e-300)
        change = where(wanted, difference, change)


@inline
def standard_is_known(b: Block) -> Mask:
    """A lane with a NaN parameter asks for nothing to be integrated."""
    known = b.theta[0] == b.theta[0]
    for j in range(b.k):
        known &= b.standard[j] == b.standard[j]
    return known


@kernel
def integrate(b: Block, lenient: int) -> None:
    """Sets `expectations` for the parameters in `standard`. They are NaN where unverified.

    A `lenient` integral is for the many that a search takes: it gives up sooner, and accepts three digits.
    """
    wanted = standard_is_known(b)
    mode, width = find_mode(b, wanted)
    change = refine(b, wanted, mode, number(b, 1.0) if b.lattice else width, number(b, 0.0), lenient != 0)
    mass = b.kept_moments[MASS_MOMENT]
    accepted = 1e-3 if lenient else _ACCEPTED
    verified = (change <= accepted) & (fabs(mass - 1.0) <= accepted)
    for at in range(b.moment_count):
        b.expectations[at] = where(verified, b.kept_moments[at] / mass, NAN)


@inline
def _integrate_at_theta(b: Block, lenient: int) -> None:
    """Location and scale do not change the moments, so the last ones often still hold."""
    call(b.standardise, b, 0)
    wanted = standard_is_known(b)
    changed = lenient != b.last_lenient
    for j in range(b.k):
        changed |= any_lane(wanted & (b.standard[j] != b.last_standard[j]))
    if changed:
        call(b.integrate, b, lenient)
        for j in range(b.k):
            b.last_standard[j] = where(wanted, b.standard[j], NAN)
        b.last_lenient = lenient


@kernel
def information(b: Block, lenient: int) -> None:
    _integrate_at_theta(b, lenient)
    at = SCORE_MOMENTS + b.k
    for i in range(b.k):
        for j in range(i + 1):
            b.fisher[i * b.k + j] = b.total[0] * b.expectations[at]
            at += 1


@kernel
def report_moments(b: Block, _: int) -> None:
    """The slopes, one observation's inverse information, and the third moments."""
    k, b.total[0] = b.k, 1.0
    information(b, 0)
    for j in range(k):
        put(b, j, b.unit[j])
        b.free[j] = 1.0 if is_free(b, j) else 0.0
    definite = factorise(b, b.fisher, number(b, 0.0))
    invert(b, b.covariance)
    for at in range(k * k):
        put(b, k + at, where(definite, b.covariance[at], NAN))
    for at in range(2 * k * k * k):
        put(b, k + k * k + at, b.expectations[b.moment_count - 2 * k * k * k + at])
