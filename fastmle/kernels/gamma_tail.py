"""The log of the upper incomplete gamma function Q(a, x), with two derivatives in log(a).

A power series serves the bulk and a continued fraction the upper tail (DLMF 8.7.1 and 8.9.2). Both carry
derivatives along as triples, and take about 8 sqrt(a) terms at worst.
"""

from fastmle.kernels.jit import Mask, Number, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, sqrt, vector, where
from fastmle.kernels.maths import NAN, exp, expm1, log

Jet = tuple[Number, Number, Number]
_MOST_TERMS = 200_000


@inline
def _times(f: Jet, g: Jet) -> Jet:
    return f[0] * g[0], f[1] * g[0] + f[0] * g[1], f[2] * g[0] + 2.0 * f[1] * g[1] + f[0] * g[2]


@inline
def _inverse(f: Jet) -> Jet:
    r = 1.0 / f[0]
    ratio = f[1] * r
    return r, -ratio * r, (2.0 * ratio * ratio - f[2] * r) * r


@inline
def _plus(f: Jet, g: Jet) -> Jet:
    return f[0] + g[0], f[1] + g[1], f[2] + g[2]


@inline
def _choose(first: Mask, f: Jet, g: Jet) -> Jet:
    return where(first, f[0], g[0]), where(first, f[1], g[1]), where(first, f[2], g[2])


@inline
def _series(a: Number, x: Number, running: Mask) -> tuple[Jet, Mask]:
    """The sum of x^i / (a (a + 1) ... (a + i)), and where it has not converged."""
    term, fall, bend = 1.0 / a, vector(1.0), vector(0.0)  # fall and bend: minus the derivatives of the term's log
    total = term, -term, term
    for count in range(1, _MOST_TERMS):
        if not any_lane(running):
            break
        inverse = 1.0 / (a + count)
        share = a * inverse
        term, fall, bend = where(running, term * (x * inverse), 0.0), fall + share, bend + share * (1.0 - share)
        total = total[0] + term, total[1] - term * fall, total[2] + term * (fall * fall - bend)
        running &= term * fall * fall > 1e-17 * total[0]
    return total, running


@inline
def _fraction(a: Number, x: Number, running: Mask) -> tuple[Jet, Mask]:
    """The continued fraction, summed by Steed's method."""
    term = total = divisor = _inverse((x + 1.0 - a, -a, -a))
    for count in range(1, _MOST_TERMS):
        if not any_lane(running):
            break
        i = float(count)
        numerator = _times((i * (i - a), -i * a, -i * a), divisor)
        divisor = _inverse((x + (2.0 * i + 1.0) - a - numerator[0], -a - numerator[1], -a - numerator[2]))
        term = _times(_times(term, divisor), numerator)
        total = _choose(running, _plus(total, term), total)
        running &= fabs(term[0]) + fabs(term[1]) + fabs(term[2]) > 1e-17 * total[0]
    return total, running


@kernel
def log_gamma_tail(a: Number, x: Number, front: Jet) -> Jet:
    """`front` is the log of x^a exp(-x) / gamma(a), with its derivatives."""
    # The series is far cheaper, so it goes on until Q is about 0.01, which costs two digits.
    lower, usable = x < a + 1.0 + where(a > 0.5, 2.0 * sqrt(a), 0.0), fabs(front[0]) < 1e300
    series, unfinished = _series(a, x, usable & lower)
    fraction, running = _fraction(a, x, usable & ~lower)
    total, running = _choose(lower, series, fraction), running | unfinished
    first = total[1] / total[0]
    value = where(running, NAN, front[0] + log(total[0]))
    tail = value, front[1] + first, front[2] + total[2] / total[0] - first * first
    # The series gave the lower tail.
    upper = -expm1(value)
    odds = exp(value) / upper
    flipped = log(upper), -odds * tail[1], -odds * (tail[2] + (1.0 + odds) * tail[1] * tail[1])
    return _choose(lower, flipped, tail)
