"""Elementary functions on floats or vectors, with IEEE results at 0, infinity and NaN.

They are within 2 ulp; sin, cos and log_ratio within 3.
The polynomials are Chebyshev fits by mpmath on the ranges named.
"""

import math

from fastmle.kernels.jit import Mask, Number, inline
from fastmle.kernels.lanes import (
    any_lane,
    fabs,
    fma,
    from_bits,
    maximum,
    minimum,
    polynomial,
    rarely,
    shift_right,
    to_bits,
    where,
)

INF, NAN = math.inf, math.nan
EPSILON, SMALLEST_NORMAL = 2.0**-52, 2.0**-1022

# Adding this rounds a float below 2^51 to an integer, which is left in the low bits.
ROUNDER = 1.5 * 2.0**52
_LOG_2, _LOG_2_REST = math.log(2), 2.3190468138462996e-17
_HALF_PI, _HALF_PI_REST, _HALF_PI_LAST = math.pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33
_ONE_BITS, _ROOT_HALF_BITS, _TWO_52_BITS = 0x3FF << 52, 0x3FE6A09E667F3BCD, 0x433 << 52

# fmt: off
# (expm1(r) - r) / r^2 for |r| <= log(2) / 2
_EXP = (0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333326084, 0.0013888888888883711,
        0.0001984126987500228, 2.480158732567746e-05, 2.755725517000089e-06, 2.755727347871858e-07,
        2.5105312729622103e-08, 2.09147553258932e-09)
# (2 atanh(s) / s - 2) / s^2 in s^2, for |s| <= 0.1716
_LOG = (0.666666666666667, 0.3999999999989889, 0.28571428626253836, 0.22222211089379496, 0.1818289243253687,
        0.15331611722055008, 0.14617807153417325)
# (sin(r) / r - 1) / r^2 and (cos(r) - 1) / r^2 in r^2, for |r| <= pi / 4
_SIN = (-0.16666666666666666, 0.008333333333330936, -0.00019841269836740532, 2.7557316093198404e-06,
        -2.5051129896450185e-08, 1.5917988979397435e-10)
_COS = (-0.5, 0.04166666666666664, -0.0013888888888880734, 2.480158729366189e-05, -2.7557315555381283e-07,
        2.0875885001628906e-09, -1.136789634714201e-11)
# (arctan(r) / r - 1) / r^2 in r^2, for |r| <= tan(pi / 8)
_ARCTAN = (-0.3333333333333333, 0.1999999999999548, -0.14285714284657894, 0.11111111014561013, -0.09090904549884611,
           0.07692182535116648, -0.06664502215671447, 0.058580687568615106, -0.05085030492810941,
           0.03921955253255129, -0.019162068915902577)
# fmt: on


@inline
def finite(x: Number) -> Mask:
    return fabs(x) < INF


@inline
def _reduce_exponential(x: Number) -> tuple[Number, Number]:
    """exp(x) = 2^k (1 + rest), with k in the low bits of the first result. LLVM shares this between exp and expm1."""
    x = maximum(-746.0, minimum(710.0, x))
    rounded = fma(x, 1 / _LOG_2, ROUNDER)
    k = rounded - ROUNDER
    r = fma(k, -_LOG_2_REST, fma(k, -_LOG_2, x))
    return to_bits(rounded), fma(r * r, polynomial(r, _EXP), r)


@inline
def exp(x: Number) -> Number:
    k, rest = _reduce_exponential(x)
    # Two factors, so that subnormal results and the largest ones come out right.
    half = shift_right(k, 1)
    scale = from_bits((half << 52) + _ONE_BITS)
    return fma(rest, scale, scale) * from_bits(((k - half) << 52) + _ONE_BITS)


@inline
def expm1(x: Number) -> Number:
    k, rest = _reduce_exponential(x)
    half_scale = from_bits((k << 52) + (_ONE_BITS - (1 << 52)))
    return where(fabs(x) < 1e-200, x, where(x < -40.0, -1.0, 2.0 * fma(rest, half_scale, half_scale - 0.5)))


@inline
def log_normal_range(x: Number, shift: Number) -> Number:
    """log(x) - shift * log(2), for a positive, finite x that is not subnormal."""
    bits = to_bits(x)
    exponent = shift_right(bits + (_ONE_BITS - _ROOT_HALF_BITS), 52)
    f = from_bits(bits - (exponent << 52) + _ONE_BITS) - 1.0
    k = from_bits(exponent | _TWO_52_BITS) - (shift + (2.0**52 + 1023))
    s = f / (2.0 + f)
    square = s * s
    return fma(k, _LOG_2, fma(s, fma(square, polynomial(square, _LOG), -f), f))


@inline
def log(x: Number) -> Number:
    ordinary = (x >= SMALLEST_NORMAL) & (x < INF)
    if not rarely(any_lane(~ordinary)):
        return log_normal_range(x, 0.0)
    result = log_normal_range(where(ordinary, x, x * 2.0**60), where(ordinary, 0.0, 60.0))
    return where((x > 0.0) & (x < INF), result, where(x == 0.0, -INF, where(x < 0.0, NAN, x)))


@inline
def log1p(x: Number) -> Number:
    rounded = 1.0 + x
    lost = x - (rounded - 1.0)
    # lost / rounded, to the few digits that matter. Below 1/2 the sum is exact, and above 2 the loss is under an ulp.
    return log(rounded) + where(fabs(x) < 1.0, lost * fma(x, fma(x, 0.5, -1.0), 1.0), 0.0)


@inline
def compound(logs: Number, rest: Number, u: Number) -> tuple[Number, Number]:
    """Adds log1p(u) to logs + log1p(rest), for u >= 0. It takes a log only when `rest` would overflow."""
    grown = fma(rest, 1.0 + u, u)
    full = ~(grown < 1e300)
    if rarely(any_lane(full)):
        return logs + where(full, log1p(rest), 0.0), where(full, u, grown)
    return logs, grown


@inline
def log_ratio(x: Number, pivot: Number) -> Number:
    """log(x / pivot) for positive arguments, with full relative accuracy when they are close and in 1e±290."""
    inverse = 1.0 / pivot
    ratio = x * inverse
    ordinary = (ratio >= SMALLEST_NORMAL) & (ratio < INF)
    lost = fma(-ratio, pivot, x) * inverse
    result = log_normal_range(ratio, 0.0) + where(ratio < 2.0, fma(lost, 1.0 - ratio, lost), 0.0)
    if rarely(any_lane(~ordinary)):
        return where(ordinary, result, log(x) - log(pivot))
    return result


@inline
def sine_and_cosine(r: Number, quarter_turns: Number) -> tuple[Number, Number]:
    """Of the angle r + quarter_turns * pi / 2, for |r| <= pi / 4 and an integer quarter_turns."""
    square = r * r
    sine = fma(r * square, polynomial(square, _SIN), r)
    cosine = fma(square, polynomial(square, _COS), 1.0)
    odd = (quarter_turns & 1) == 1
    return (
        from_bits(to_bits(where(odd, cosine, sine)) ^ ((quarter_turns & 2) << 62)),
        from_bits(to_bits(where(odd, sine, cosine)) ^ (((quarter_turns + 1) & 2) << 62)),
    )


@inline
def sincos(x: Number) -> tuple[Number, Number]:
    """NaN beyond 1e15, where neighbouring floats are a sizeable part of a turn apart."""
    rounded = fma(where(fabs(x) < 1e15, x, NAN), 1 / _HALF_PI, ROUNDER)
    k = rounded - ROUNDER
    r = fma(k, -_HALF_PI_LAST, fma(k, -_HALF_PI_REST, fma(k, -_HALF_PI, x)))
    return sine_and_cosine(r, to_bits(rounded))


@inline
def sin(x: Number) -> Number:
    return sincos(x)[0]


@inline
def cos(x: Number) -> Number:
    return sincos(x)[1]


@inline
def arctan(x: Number) -> Number:
    size = fabs(x)
    far, middle = size > 2.414213562373095, size > 0.41421356237309503
    r = where(far, -1.0, where(middle, size - 1.0, size)) / where(far, size, where(middle, size + 1.0, 1.0))
    turns = where(far, 1.0, where(middle, 0.5, 0.0))
    square = r * r
    angle = fma(turns, _HALF_PI, r + fma(r * square, polynomial(square, _ARCTAN), turns * _HALF_PI_REST))
    return where(x < 0.0, -angle, angle)
