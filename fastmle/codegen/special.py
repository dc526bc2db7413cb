"""Special functions as graphs of elementary ones, so that one definition serves NumPy, kernels and tapes.

The primitives that keep their accuracy where plain formulas cancel carry a derivative order, up to 2, as their value:

    stirling      (x d/dx)^m of lgamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2
    log1p_ratio   (d/du)^m of log1p(u) / u
    expm1_ratio   (d/du)^m of expm1(u) / u
"""

import functools
import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction

from fastmle.codegen.differentiate import derivatives
from fastmle.codegen.graph import Node, apply, const, rewrite, substitute, symbol

HALF_LOG_2_PI = math.log(2 * math.pi) / 2
_ARGUMENT = symbol("argument")

# Stirling's series, from the Bernoulli numbers, is good to rounding from 10 on; smaller arguments are shifted by 10.
_BERNOULLI = [Fraction(text) for text in ("1/6", "-1/30", "1/42", "-1/30", "5/66", "-691/2730", "7/6", "-3617/510")]
_SHIFT = 10

# fmt: off
# (z + 1) exp(z^2 / 2) ndtr(-z) in t = (z - 5) / (z + 5), for z >= 0: a Chebyshev fit by mpmath, good to 1e-17.
_SCALED_TAIL = (
    0.46151582985003775, -0.09155228183400893, 0.03103036842596369, 0.010002352385220747, -0.02640104296630763,
    0.02453696324390185, -0.015170415402525146, 0.006522000665119207, -0.0016760723444742155, 7.791615095747831e-06,
    0.00018233414474988252, -5.360765287042417e-05, -9.896096712880942e-06, 9.060011716336456e-06,
    -7.034836923242546e-08, -1.307768274408861e-06, 1.2788049454826979e-07, 1.9663442632529953e-07,
    -2.6287875975546976e-08, -3.1201472120360345e-08, 3.6280682429071063e-09, 4.500725396314803e-09,
    -2.8233272271969625e-10, -3.988633866227266e-10,
)
# fmt: on


def _polynomial(x: Node, coefficients: Iterable[float | Fraction]) -> Node:
    return apply("polynomial", x, value=tuple(map(float, coefficients)))


def stirling(x: Node) -> Node:
    return apply("stirling", x, value=0)


def trigamma_excess(x: Node) -> Node:
    """x^2 trigamma(x) - x - 1/2, which falls as 1 / (6 x)."""
    return apply("stirling", x, value=2) - apply("stirling", x, value=1)


def typical(x: Node) -> Node:
    """A value near x, for centring a density that does not depend on it. A likelihood takes the sample's mean."""
    return apply("typical", x)


def log1p_ratio(u: Node) -> Node:
    return apply("log1p_ratio", u, value=0)


def expm1_ratio(u: Node) -> Node:
    return apply("expm1_ratio", u, value=0)


def log_rising_ratio(a: Node, x: Node) -> Node:
    """lgamma(a + x) - lgamma(a) - x log(a), which tends to 0 as a grows."""
    u = x / a
    return (x - 0.5) * apply("log1p", u) + x * (log1p_ratio(u) - 1) + (stirling(a + x) - stirling(a))


def log_beta(a: Node, b: Node) -> Node:
    spread = (a - 0.5) * apply("log1p", b / a) + b * apply("log1p", a / b) + 0.5 * apply("log", b)
    return HALF_LOG_2_PI - spread + (stirling(a) + stirling(b) - stirling(a + b))


def log_gamma_tail(a: Node, x: Node) -> Node:
    """The log of the regularised upper incomplete gamma function."""
    y = x / a
    # The log of x^a exp(-x) / gamma(a), and two derivatives in log(a).
    front = a * (apply("log", y) - (y - 1)) + 0.5 * apply("log", a) - HALF_LOG_2_PI - stirling(a)
    slope = a * apply("log", y) + 0.5 - apply("stirling", a, value=1)
    bend = a * (apply("log", y) - 1) - apply("stirling", a, value=2)
    return apply("log_gamma_tail", a, x, front, slope, bend, value=0)


def sinh(a: Node) -> Node:
    return (apply("expm1", a) - apply("expm1", -a)) / 2


def tanh(a: Node) -> Node:
    growth = apply("expm1", 2 * a)
    return apply("where", a < 1, growth / (growth + 2), 1 - 2 * apply("expit", -2 * a))


def arcsin(a: Node) -> Node:
    # arcsin(sqrt(p)) must see 1 - p itself, which the root's square would round away.
    gap = 1 - a.arguments[0] if a.op == "sqrt" else (1 - a) * (1 + a)
    return apply("arctan", a / apply("sqrt", gap))


def arcsinh(a: Node) -> Node:
    size = apply("where", a < 0, -a, a)
    excess = apply("where", size < 1e100, size / (1 + apply("sqrt", 1 + size * size)), 1)
    magnitude = apply("log1p", size + size * excess)
    return apply("where", a < 0, -magnitude, magnitude)


def erfc(a: Node) -> Node:
    return 2 * apply("exp", apply("log_ndtr", -math.sqrt(2) * a))


def erf(a: Node) -> Node:
    series = (2 / math.sqrt(math.pi) * (-1) ** j / (math.factorial(j) * (2 * j + 1)) for j in range(8))
    return apply("where", a * a < 0.01, a * _polynomial(a * a, series), 1 - erfc(a))


def _stirling_series(x: Node, order: int) -> Node:
    terms = (each / ((2 * j + 2) * (2 * j + 1)) * (-2 * j - 1) ** order for j, each in enumerate(_BERNOULLI))
    inverse = 1 / x
    return inverse * _polynomial(inverse * inverse, terms)


@functools.cache
def _shift_terms(order: int) -> Node:
    """stirling(x) - stirling(x + 10), by the recurrence of the gamma function."""
    x = _ARGUMENT
    if order:
        return derivatives([_shift_terms(order - 1)], {x: x})[0]
    rising = [1]
    for j in range(1, _SHIFT):
        rising = [j * same + lower for same, lower in zip([*rising, 0], [0, *rising], strict=True)]
    y = x + _SHIFT
    return (y - 0.5) * apply("log", y) - (x + 0.5) * apply("log", x) - apply("log", _polynomial(x, rising)) - _SHIFT


def _stirling(x: Node, order: int) -> Node:
    small = x < _SHIFT
    y = apply("where", small, x + _SHIFT, x)
    share = x / y
    series = [_stirling_series(y, each) for each in range(order + 1)]
    shifted = series[order] * share if order else series[0]
    if order == 2:
        shifted = share * (shifted + series[1] * (1 - share))
    return shifted + apply("where", small, substitute([_shift_terms(order)], {_ARGUMENT: x})[0], 0)


def _lgamma(x: Node) -> Node:
    value = (x - 0.5) * apply("log", x) - x + HALF_LOG_2_PI + _stirling(x, 0)
    return apply("where", apply("equal", (x - 1) * (x - 2), 0), 0, value)


def _ratio(u: Node, order: int, top: Callable[[int], Node], series: Callable[[int], float], reach: float) -> Node:
    """A derivative of f(u) / u, by its power series near 0, and elsewhere by Leibniz's rule on f = u * ratio."""
    far = top(0) / u
    for each in range(1, order + 1):
        far = (top(each) - each * far) / u
    near = _polynomial(u, (series(j + order) * math.perm(j + order, order) for j in range(19)))
    return apply("where", apply("abs", u) < reach, near, far)


def _log1p_ratio(u: Node, order: int) -> Node:
    def top(m: int) -> Node:
        return math.prod([-1 / (1 + u)] * m, start=const(-math.factorial(m - 1))) if m else apply("log1p", u)

    return _ratio(u, order, top, lambda j: (-1) ** j / (j + 1), 0.125)


def _expm1_ratio(u: Node, order: int) -> Node:
    return _ratio(u, order, lambda m: apply("exp" if m else "expm1", u), lambda j: 1 / math.factorial(j + 1), 1.0)


def decay(a: Node) -> Node:
    return apply("exp", -apply("abs", a.arguments[0] if a.op == "neg" else a))


def falling_odds(node: Node) -> Node | None:
    """For log(1 + u) with u <= 0, as log1p(u) or log(-expm1(w)): the odds v >= 0 that make it -log1p(v)."""
    if node.op == "log1p":
        u = node.arguments[0]
        return apply("where", u < -1, math.nan, apply("abs", u / (1 + u)))
    if node.op == "log" and node.arguments[0].op == "neg" and (gap := node.arguments[0].arguments[0]).op == "expm1":
        return apply("where", gap > 0, math.nan, apply("abs", apply("exp", *gap.arguments) / gap))
    return None


def _normal_tail(a: Node) -> tuple[Node, Node]:
    """exp(a^2 / 2) ndtr(-|a|), and exp(-a^2 / 2)."""
    z = apply("abs", a)
    return _polynomial(1 - 10 / (z + 5), _SCALED_TAIL) / (z + 1), apply("exp", -0.5 * a * a)


def _log_ndtr(a: Node) -> Node:
    scaled, bell = _normal_tail(a)
    return apply("where", a < 0, apply("log", scaled) - 0.5 * a * a, apply("log1p", -(scaled * bell)))


def _normal_hazard(a: Node) -> Node:
    scaled, bell = _normal_tail(a)
    return apply("where", a < 0, 1, bell) / (math.sqrt(2 * math.pi) * apply("where", a < 0, scaled, 1 - scaled * bell))


_DEFINITIONS: dict[str, Callable[..., Node]] = {
    "stirling": _stirling,
    "log1p_ratio": _log1p_ratio,
    "expm1_ratio": _expm1_ratio,
    "lgamma": _lgamma,
    "softplus": lambda a: apply("where", a > 0, a, 0) + apply("log1p", decay(a)),
    "expit": lambda a: apply("where", a > 0, 1, decay(a)) / (1 + decay(a)),
    "log_ndtr": _log_ndtr,
    "normal_hazard": _normal_hazard,
    "opaque": lambda a: a,
    "typical": lambda a: a,
}


def lower(roots: Sequence[Node]) -> list[Node]:
    """The same graphs with each special function written out."""

    def rule(node: Node) -> Node:
        if node.op == "ndtri" and node.arguments[0].op == "const":
            return const(statistics.NormalDist().inv_cdf(node.arguments[0].value))
        if node.op == "log" and (odds := falling_odds(node)) is not None:
            # 1 - exp(w) rounds away a small exp(w), which is all that its log holds.
            return -apply("log1p", odds)
        if node.op not in _DEFINITIONS:
            return node
        return _DEFINITIONS[node.op](*node.arguments, *([] if node.value is None else [node.value]))

    return rewrite(roots, rule)
