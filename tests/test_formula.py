"""Formulas: their values and derivatives against SymPy, and the refusal of anything else."""

import contextlib

import mpmath as mp
import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import fastmle as fm
from fastmle.codegen.formula import MAX_DEPTH, MAX_LENGTH

NORMAL = fm.normal(mu=-0.7, sigma=1.3)
MU, SIGMA = sympy.symbols("mu sigma", real=True)
seeded = settings(max_examples=150, derandomize=True, database=None, deadline=None)

# Each keeps a real argument inside the function's domain.
WRAPPERS = ["-({})", "sin({})", "cos({})", "atan({})", "tanh({})", "exp(sin({}))", "log(2 + cos({}))", "({})**2"]
WRAPPERS += ["({})**3", "sqrt(1 + ({})**2)", "sigma**cos({})", "erf({})", "gamma(2 + sin({}))", "(3 + sin({}))**-1.5"]
JOINS = ["{} + {}", "{} - {}", "{} - ({})", "{} * {}", "({}) * ({})", "({}) / (2 + sin({}))", "({}) / sigma * {}"]
formulas = st.recursive(
    st.sampled_from(["mu", "sigma", "mu", "sigma", "0", "1", "-2", "0.5", "pi"]),
    lambda inner: (
        st.builds(str.format, st.sampled_from(WRAPPERS), inner)
        | st.builds(str.format, st.sampled_from(JOINS), inner, inner)
    ),
    max_leaves=7,
)


def exact(text):
    """The value, and the covariances of the formula's estimate with those of mu and sigma."""
    expression = sympy.sympify(text, {"mu": MU, "sigma": SIGMA})
    terms = [expression, expression.diff(MU) * SIGMA**2, expression.diff(SIGMA) * SIGMA**2 / 2]
    with mp.workdps(30):
        return [float(each) for each in sympy.lambdify([MU, SIGMA], terms, "mpmath")(mp.mpf(-0.7), mp.mpf(1.3))]


@seeded
@given(formulas)
def test_values_and_gradients_are_sympys(text):
    wanted = exact(text)
    assume(any(wanted[1:]))
    found = NORMAL.delta([text, "mu", "sigma"], 1)
    np.testing.assert_allclose([found.estimate[0], *found.cov[0, 1:]], wanted, 1e-9, 1e-12)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("-mu^2", "-(mu**2)"),
        ("2^sigma^2", "2**(sigma**2)"),
        (" np.exp(−mu × 2)\n", "exp(-2 * mu)"),
        ("mu**17 + mu**-18", "mu**17 + mu**-18"),
        ("abs(mu)**sigma", "Abs(mu)**sigma"),
        ("max(mu, sigma) - 3 * min(mu, 0)", "sigma - 3 * mu"),
        ("hypot(1e200 * mu, 1e200) / 1e200", "sqrt(mu**2 + 1)"),
        ("binom(7, sigma)", "gamma(8) / gamma(sigma + 1) / gamma(8 - sigma)"),
        ("ndtr(mu / sigma)", "erfc(-mu / sigma / sqrt(2)) / 2"),
        ("mu + ndtri(0.975) * sigma", "mu + 1.959963984540054 * sigma"),
        ("logit(expit(mu)) + log10(sigma) + e", "mu + log(sigma, 10) + E"),
    ],
)
def test_spellings(text, meaning):
    found = NORMAL.delta([text, "mu", "sigma"], 1)
    np.testing.assert_allclose([found.estimate[0], *found.cov[0, 1:]], exact(meaning), 1e-12, 1e-15)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sigam", "did you mean 'sigma'"),
        ("mu[0]", "unknown parameter"),
        ("lg(sigma)", "unknown function 'lg'.*did you mean 'log'"),
        ("log(sigma, 2)", "log takes 1 argument, not 2"),
        ("mu +", "cannot read the formula"),
        ("", "cannot read the formula"),
        ("mu\0", "cannot read the formula"),
        ("mu % 2", "takes parameters, numbers"),
        ("mu.real", "cannot use"),
        ("mu if sigma else 1", "cannot use"),
        ("mu * 1j", "cannot use"),
        ("mu * 1e999", "cannot use"),
        ("floor(mu)", "floor of a parameter cannot be used"),
        ("ndtri(expit(mu))", "ndtri of a parameter"),
        ("gammaincc(sigma, 2)", "gammaincc.* of a parameter cannot be used"),
        pytest.param("mu" + " " * MAX_LENGTH, "pass a function instead", id="long"),
        pytest.param("-" * (MAX_DEPTH + 1) + "mu", "pass a function instead", id="deep"),
        pytest.param("-" * (MAX_LENGTH - 2) + "mu", "deep", id="deepest"),
        pytest.param("(" * 900 + "mu" + ")" * 900, "nested", id="brackets"),
        pytest.param("mu" + ".a" * 900, "deep", id="attributes"),
        pytest.param("mu" + "[0]" * 600, "deep", id="subscripts"),
    ],
)
def test_bad_formulas(text, message):
    with pytest.raises((ValueError, TypeError), match=message):
        NORMAL.delta(text, 10)


def test_a_formula_is_never_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for text in ("open('made', 'w')", "mu[open('made', 'w')]", "__import__('os').mkdir('made')", "np.save('made', 1)"):
        with pytest.raises(ValueError):
            NORMAL.delta(text, 10)
    assert not list(tmp_path.iterdir())


def test_towers_of_powers_are_cheap():
    assert NORMAL.delta("mu + 9**9**9**9", 1).estimate == np.inf
    assert NORMAL.delta("(" * 40 + "mu" + "**16)" * 40, 1).estimate == 0
    assert NORMAL.delta("(" * 40 + "sigma" + "**16)" * 40 + "**0.3", 1).estimate == np.inf


@seeded
@given(st.lists(st.sampled_from(["mu", "sigma", "exp", "np.", *"()[]+-*/^,.0 1e_'#\\:é"]), max_size=12).map("".join))
def test_any_text_gives_a_number_or_a_value_error(text):
    with contextlib.suppress(ValueError):
        assert isinstance(NORMAL.delta(text, 10).se, float)
