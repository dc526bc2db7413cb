"""The log of the upper incomplete gamma function Q(a, x), with two derivatives in log(a).

A power series serves x < a + 1 and a continued fraction the rest (DLMF 8.7.1 and 8.9.2). Both carry
derivatives along as triples, and take about 8 sqrt(a) terms at worst.
"""

from fastmle.kernels.jit import Mask, Number, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, vector, where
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


@kernel
def log_gamma_tail(a: Number, x: Number, front: Jet) -> Jet:
    """`front` is the log of x^a exp(-x) / gamma(a), with its derivatives."""
    zero, lower = vector(0.0), x < a + 1.0
    # Either way the result is a sum of terms: the fraction is summed by Steed's method.
    divisor = _inverse((where(lower, a, x + 1.0 - a), where(lower, a, -a), where(lower, a, -a)))
    term = total = divisor
    running = fabs(total[0] + front[0]) < 1e300
    for count in range(1, _MOST_TERMS):
        i = float(count)
        numerator = _times((i * (a - i), i * a, i * a), divisor)
        denominator = _plus((x + (2.0 * i + 1.0) - a, -a, -a), numerator)
        divisor = _inverse(_choose(lower, (a + i, a, a), denominator))
        term = _times(
            _times(term, divisor), _choose(lower, (x, zero, zero), _times(numerator, (zero - 1.0, zero, zero)))
        )
        total = _choose(running, _plus(total, term), total)
        running &= fabs(term[0]) + fabs(term[1]) + fabs(term[2]) > 1e-17 * total[0]
        if not any_lane(running):
            break
    first = total[1] / total[0]
    value = where(running, NAN, front[0] + log(total[0]))
    tail = value, front[1] + first, front[2] + total[2] / total[0] - first * first
    # The series gave the lower tail.
    upper = -expm1(value)
    odds = exp(value) / upper
    flipped = log(upper), -odds * tail[1], -odds * (tail[2] + (1.0 + odds) * tail[1] * tail[1])
    return _choose(lower, flipped, tail)
