"""Special functions and two derivatives of each against mpmath, as kernels and through NumPy."""

import functools

import mpmath as mp
import numpy as np
import pytest
from harness import elementwise

from fastmle.codegen import special
from fastmle.codegen.differentiate import derivatives
from fastmle.codegen.emit import Writer, code
from fastmle.codegen.evaluate import Evaluator
from fastmle.codegen.graph import ONE, row_symbol
from fastmle.codegen.trace import FUNCTIONS

A, B = row_symbol("a"), row_symbol("b")
POSITIVE = np.concatenate([np.geomspace(1e-12, 1e12, 49), np.linspace(0.1, 12, 40), [1, 2, 10 - 1e-14, 10]])
SMALL = np.concatenate([np.geomspace(1e-18, 0.99, 40), [0.1249, 0.1251]])
SIGNED = np.concatenate([-SMALL, SMALL, np.linspace(-30, 30, 62)])


def stirling(x):
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def log_ndtr(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


# The graph, the exact function, the points, and the absolute error allowed beside the relative one.
UNARY = {
    "stirling": (special.stirling, stirling, POSITIVE, lambda x: 2e-14 * (x < 10)),
    "gammaln": (FUNCTIONS["gammaln"], mp.loggamma, POSITIVE, lambda x: 2e-14),
    "log1p_ratio": (special.log1p_ratio, lambda u: mp.log1p(u) / u, np.concatenate([-SMALL, SMALL, POSITIVE]), None),
    "expm1_ratio": (special.expm1_ratio, lambda u: mp.expm1(u) / u, np.append(SIGNED, [-1e6, 600]), None),
    "log_ndtr": (FUNCTIONS["log_ndtr"], log_ndtr, np.append(SIGNED, -np.geomspace(1, 1e12, 37)), None),
    "log_expit": (FUNCTIONS["log_expit"], lambda x: -mp.log1p(mp.exp(-x)), np.append(SIGNED, [-100, 100]), None),
}
ELEMENTARY = {
    "expit": lambda x: 1 / (1 + mp.exp(-x)),
    "sinh": mp.sinh,
    "cosh": mp.cosh,
    "tanh": mp.tanh,
    "tan": mp.tan,
    "arctan": mp.atan,
    "arcsinh": mp.asinh,
    "exp2": lambda x: 2**x,
    "ndtr": mp.ncdf,
    "erf": mp.erf,
    "erfc": mp.erfc,
}


def with_derivatives(node, seed):
    first = derivatives([node], seed)
    return [node, *first, *derivatives(first, seed)]


def as_kernel(roots, *inputs, split=False):
    writer = Writer({A: code("b.theta[row]", row=True), B: code("b.unit[row]", row=True)})
    lines = writer.lines([(f"b.work[{j} * b.rows + row]", root) for j, root in enumerate(roots)])
    return elementwise(lines, len(roots), *inputs, split=split)


def exact_derivatives(function, points, logarithmic=False):
    """Orders 0 to 2, in x or in log(x)."""
    with mp.workdps(130):
        found = []
        for x in map(mp.mpf, points):
            h = mp.mpf(10) ** -25
            low, middle, high = (function(x * mp.exp(t) if logarithmic else x + t) for t in (-h, 0, h))
            found.append([middle, (high - low) / (2 * h), (high - 2 * middle + low) / h**2])
    return np.array(found, float).T


@functools.cache
def unary_case(name):
    build, exact, points, _ = UNARY[name]
    logarithmic = points is POSITIVE
    return with_derivatives(build(A), {A: A if logarithmic else ONE}), exact_derivatives(exact, points, logarithmic)


def assert_close(found, exact, relative, absolute=0.0):
    wrong = ~(np.abs(found - exact) <= relative * np.abs(exact) + absolute)
    assert not wrong.any(), (np.argwhere(wrong)[:9], np.asarray(found)[wrong][:9], exact[wrong][:9])


@pytest.mark.parametrize("route", ["numpy", "kernel"])
@pytest.mark.parametrize("name", UNARY)
def test_primitives(name, route):
    (roots, exact), (_, _, points, absolute) = unary_case(name), UNARY[name]
    found = Evaluator(*roots)({"a": points}) if route == "numpy" else as_kernel(roots, points)
    assert_close(found[:2], exact[:2], 3e-13, absolute(points) if absolute else 0.0)
    # The curvature of log_ndtr is a difference that loses a^2 roundings, until its limit takes over.
    lost = np.minimum(2e-15 * points**2, 1e-7) * (name == "log_ndtr")
    assert_close(found[2], exact[2], 3e-13 + lost, absolute(points) if absolute else 0.0)


def test_ratios_at_zero():
    at_zero = {special.log1p_ratio: [1, -1 / 2, 2 / 3], special.expm1_ratio: [1, 1 / 2, 1 / 3]}
    for build, exact in at_zero.items():
        np.testing.assert_allclose(Evaluator(*with_derivatives(build(A), {A: ONE}))({"a": np.zeros(())}), exact, 1e-15)


@pytest.mark.parametrize("name", ELEMENTARY)
def test_composed_functions(name):
    points = np.append(SIGNED, [0.0, 400.0, -400.0] + [1e200, -1e200] * (name in ("arcsinh", "tanh")))
    found = Evaluator(*with_derivatives(FUNCTIONS[name](A), {A: ONE}))({"a": points})
    exact = exact_derivatives(ELEMENTARY[name], points)
    assert_close(found[0], exact[0], 3e-13, 1e-308)
    assert_close(found[1:], exact[1:], 3e-13, 2e-15)


def grid(first, second):
    return [each.ravel() for each in np.meshgrid(first, second)]


def test_log_beta():
    a, b = grid(*[np.geomspace(1e-6, 1e12, 10)] * 2)
    for moving, other in ((A, B), (B, A)):
        roots = with_derivatives(special.log_beta(A, B), {moving: moving})
        found = Evaluator(*roots)({moving.value: a, other.value: b})
        exact = [
            exact_derivatives(lambda t, y=y: mp.log(mp.beta(t, y)), [x], True)[:, 0] for x, y in zip(a, b, strict=True)
        ]
        assert_close(found, np.transpose(exact), 1e-12, 1e-13 * (1 + np.abs(exact).max(axis=1)))


def test_log_rising_ratio_derivatives_keep_their_digits_on_the_way_to_zero():
    a, x = grid(np.geomspace(1e-4, 1e14, 19), [0.5, 2, 7, 1000, 1e6])
    found = Evaluator(*with_derivatives(special.log_rising_ratio(A, B), {A: A}))({"a": a, "b": x})
    exact = [
        exact_derivatives(lambda t, y=y: mp.loggamma(t + y) - mp.loggamma(t) - y * mp.log(t), [each], True)[:, 0]
        for each, y in zip(a, x, strict=True)
    ]
    assert_close(found[0], np.transpose(exact)[0], 1e-13, 2e-14 + 4e-16 * x)
    assert_close(found[1:], np.transpose(exact)[1:], 1e-11, 1e-15 * x * (a < x))


def log_gamma_tail(a, x):
    if x < a:
        return mp.log1p(-mp.gammainc(a, 0, x, regularized=True))
    return mp.log(mp.gammainc(a, x, regularized=True))


def test_log_gamma_tail():
    a, ratio = grid([1e-5, 0.01, 0.4, 1, 2, 7.5, 300.5], [1e-8, 0.3, 0.95, 1.05, 2.2, 50, 1e4, 1e6])
    x, node = a * ratio, special.log_gamma_tail(A, B)
    by_a, by_x = with_derivatives(node, {A: A}), with_derivatives(node, {B: B})
    roots = [*by_a, *by_x[1:], *derivatives([by_a[1]], {B: B})]
    exact = []
    with mp.workdps(60):
        for s, t in zip(a, x, strict=True):
            h = mp.mpf(10) ** -14
            f = {
                (i, j): log_gamma_tail(s * mp.exp(i * h), t * mp.exp(j * h))
                for i, j in [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1)]
            }
            aa, xx, both = ((f[i, j] - 2 * f[0, 0] + f[-i, -j]) / h**2 for i, j in [(1, 0), (0, 1), (1, 1)])
            first = [(f[i, j] - f[-i, -j]) / (2 * h) for i, j in [(1, 0), (0, 1)]]
            exact.append([f[0, 0], first[0], aa, first[1], xx, (both - aa - xx) / 2])
    exact = np.array(exact, float).T
    # Derivatives are judged beside the largest of them, as a Hessian's entries are.
    found, near = as_kernel(roots, a, x), exact[0] > -1e3
    assert_close(found[:3], exact[:3], 1e-10, 1e-10 * np.abs(exact[:3]).max(axis=0) + 2e-16)
    # The hazard is a difference of logs, so derivatives in x lose digits where the tail is below exp(-1000).
    assert_close(found[3:, near], exact[3:, near], 1e-8, 1e-9 * np.abs(exact[:, near]).max(axis=0) + 1e-300)
    assert_close(Evaluator(node)({"a": a, "b": x})[0], exact[0], 1e-11, 1e-300)
