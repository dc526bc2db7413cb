"""One suite for all the built-in scalar families, against SciPy and mpmath."""

import dataclasses
import functools
import itertools

import mpmath as mp
import numpy as np
import pytest
from oracles import CONTINUOUS, DISCRETE, IRREGULAR, ORACLES, pair, scipy_log_density
from scipy import stats

import fastmle as fm
from fastmle.codegen.evaluate import Evaluator
from fastmle.models.family import Family
from fastmle.models.scalar import ScalarModel

REGULAR = [name for name in ORACLES if name not in IRREGULAR]
LEVELS = np.array([1e-6, 0.01, 0.2, 0.45, 0.7, 0.9, 0.999, 1 - 1e-6])


def settings_of(names):
    cases = [(name, each) for name in names for each in ORACLES[name].settings]
    return pytest.mark.parametrize(("name", "setting"), cases, ids=str)


def free_values(distribution):
    return np.array([distribution.parameters[each] for each in distribution.family.parameters])


def exact_log_likelihood(name, distribution, x):
    def function(*values):
        named = distribution.parameters | dict(zip(distribution.family.parameters, values, strict=True))
        named = {key: mp.mpf(value) for key, value in named.items()}
        return mp.fsum(ORACLES[name].log_density(mp.mpf(each), **named) for each in x)

    return function


def exact_derivatives(function, point):
    unit = np.eye(len(point), dtype=int)
    with mp.workdps(40):
        point = [mp.mpf(each) for each in point]
        score = [mp.diff(function, point, tuple(map(int, each))) for each in unit]
        hessian = [[mp.diff(function, point, tuple(map(int, i + j))) for j in unit] for i in unit]
    return np.array(score, float), np.array(hessian, float)


def assert_matrices_agree(found, exact, tolerance):
    """Each entry is judged beside the diagonal, so that units do not matter."""
    size = np.sqrt(np.abs(np.diag(exact)))
    np.testing.assert_allclose(found / size / size[:, None], exact / size / size[:, None], tolerance, tolerance)


def test_every_family_has_an_oracle():
    assert list(fm.families) == list(ORACLES)


@settings_of(ORACLES)
def test_density(name, setting):
    distribution, law = pair(name, setting)
    x = np.concatenate([law.ppf(LEVELS), [-60, -0.5, 0.5, 1.5, 60, np.nan]])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(distribution.logpdf(x), scipy_log_density(law, x), 1e-10, 1e-11)
    assert (distribution.logpdf([-np.inf, np.inf]) == -np.inf).all()


@settings_of(name for name in ORACLES if fm.families[name].model.declaration.survival is not None)
def test_log_survival(name, setting):
    distribution, law = pair(name, setting)
    declaration, x = distribution.family.model.declaration, law.ppf(LEVELS)
    found = Evaluator(declaration.survival)({**declaration.values(distribution.point), "x": x})[0]
    np.testing.assert_allclose(found, law.logsf(x), 1e-8)


@settings_of(ORACLES)
def test_score_and_hessian(name, setting):
    distribution, law = pair(name, setting)
    x = law.ppf(LEVELS[1:-1])
    score, hessian = exact_derivatives(exact_log_likelihood(name, distribution, x), free_values(distribution))
    np.testing.assert_allclose(distribution.score(x), score, 1e-9, 1e-10 * np.sqrt(np.abs(hessian).max()))
    np.testing.assert_allclose(distribution.hessian(x), hessian, 1e-9, 1e-12 * np.abs(hessian).max())


def nodes_and_weights(name, law):
    """An exact sum for counts; otherwise the tanh-sinh rule in probability, on each side of the median."""
    if name in DISCRETE:
        x = np.arange(law.support()[0], law.isf(1e-15) + 1)
        return x, law.pmf(x)
    t = np.arange(-100, 101) / 32
    tail = 0.5 / (1 + np.exp(np.pi * np.sinh(t)))
    weights = np.tile(np.pi * np.cosh(t) * tail * (1 - 2 * tail) / 32, 2)
    x, (low, high) = np.concatenate([law.ppf(tail), law.isf(tail)]), law.support()
    with np.errstate(all="ignore"):
        kept = (low < x) & (x < high) & (law.logpdf(x) > -300)  # SciPy's inverse Gaussian quantile fails far out
    return x[kept], weights[kept]


@settings_of(REGULAR)
@pytest.mark.filterwarnings("ignore:Error in function boost")
def test_score_has_mean_zero_and_the_information_as_its_variance(name, setting):
    distribution, law = pair(name, setting)
    x, weights = nodes_and_weights(name, law)
    score, information = distribution.score(x[:, None]), distribution.fisher_information()
    np.testing.assert_allclose(weights @ score / np.sqrt(np.diag(information)), 0, atol=1e-7)
    assert_matrices_agree(information, (score.T * weights) @ score, 1e-6)
    if name != "laplace":
        assert_matrices_agree(information, -np.tensordot(weights, distribution.hessian(x[:, None]), 1), 1e-6)


@functools.cache
def by_quadrature(family):
    return Family(ScalarModel(dataclasses.replace(family.model.declaration, information=None, built_in=False)))


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("shape", [1e-3, 0.03, 1e3, 1e6])
def test_information_at_extreme_shapes(shape, declared):
    gamma, beta = (each if declared else by_quadrature(each) for each in (fm.gamma, fm.beta))
    trigamma = float(mp.psi(1, shape))
    assert_matrices_agree(gamma(shape, 2).fisher_information(), np.array([[trigamma, -0.5], [-0.5, shape / 4]]), 1e-7)
    assert gamma(shape, 2).delta("shape", 1).se == pytest.approx(
        float(mp.psi(1, shape) - 1 / mp.mpf(shape)) ** -0.5, 1e-6
    )
    both = float(mp.psi(1, shape + 2))
    exact = np.array([[trigamma - both, -both], [-both, float(mp.psi(1, 2)) - both]])
    assert_matrices_agree(beta(shape, 2).fisher_information(), exact, 1e-7)


@pytest.mark.parametrize("df", [1e-3, 0.5, 19.5, 20.5, 9e4, 2e5, 1e12])
def test_the_information_on_df_keeps_its_digits(df):
    with mp.workdps(80):
        v = mp.mpf(df)
        exact = (mp.psi(1, v / 2) - mp.psi(1, (v + 1) / 2)) / 4 - (v + 5) / (2 * v * (v + 1) * (v + 3))
    assert fm.student_t(df, 0, 1).fisher_information()[0, 0] == pytest.approx(float(exact), rel=1e-10, abs=0)


def test_information_that_does_not_exist_is_nan():
    assert np.isnan(fm.uniform(2).fisher_information()).all()
    np.testing.assert_allclose(fm.pareto(2, 3).fisher_information(), [[0.25, np.nan], [np.nan, np.nan]])
    for shape in (-0.5, -0.7):
        assert np.isnan([fm.gev(0, 1, shape).delta("shape", 50).se, fm.gpd(1, shape).delta("shape", 50).se]).all()


@settings_of(CONTINUOUS)
def test_quantile_targets_and_their_errors(name, setting):
    distribution, law = pair(name, setting)
    levels = [1e-4, 0.1, 0.5, 0.99]
    found = distribution.delta([fm.quantile(each) for each in levels], 50)
    np.testing.assert_allclose(
        found.estimate, law.ppf(levels), 1e-8, 1e-9 * (law.ppf(0.6) - law.ppf(0.4)) * (law.support()[0] < 0)
    )
    if name in IRREGULAR:
        assert np.isnan(found.se).all()
        return
    covariance = distribution.asymptotic_cov(50)
    steps = np.diag(1e-5 * np.sqrt(np.diag(covariance)))
    moved = [[pair(name, tuple(setting + side * each))[1].ppf(levels) for side in (1, -1)] for each in steps]
    gradient = np.array([up - down for up, down in moved]).T / (2 * np.diag(steps))
    assert_matrices_agree(found.cov, gradient @ covariance @ gradient.T, 1e-5)


def test_a_quantile_that_cannot_be_confirmed_has_no_error_either():
    assert np.isnan(fm.gamma(1e14, 1).delta(fm.quantile(0.3), 9)[:2]).all()


def test_a_start_is_found_when_a_small_known_scale_makes_the_likelihood_overflow():
    x = np.array([0.0, 40.0, 90.0, 500.0])
    assert fm.fit(fm.gumbel.fix(scale=0.01), x).estimate["loc"] == pytest.approx(0.01 * np.log(4))


def rescaled(name, estimate, factor, shift):
    """The parameters of factor * x + shift."""
    rules = dict.fromkeys(("scale", "sigma", "upper", "minimum", "mean"), lambda value: factor * value)
    rules |= dict.fromkeys(("loc", "mu"), lambda value: factor * value + shift) | {"rate": lambda value: value / factor}
    if name == "lognormal":
        rules = {"mu": lambda value: value + np.log(factor)}
    if name == "inverse_gaussian":
        rules["shape"] = rules["mean"]
    return {key: rules[key](value) if key in rules else value for key, value in estimate.items()}


@pytest.mark.parametrize("name", [each for each in CONTINUOUS if each not in ("beta", "power")])
def test_fits_follow_a_change_of_units(name):
    distribution, law = pair(name)
    x = law.rvs((4, 300), random_state=1)
    base = fm.fit(distribution.family, x)
    shifts = [0, 1e5] if name != "lognormal" and {"loc", "mu"} & set(base.estimate) else [0]
    for factor, shift in itertools.product([1e-120, 3.7, 1e120], shifts):
        fit = fm.fit(distribution.family, factor * (x + shift))
        expected = rescaled(name, base.estimate, factor, factor * shift)
        errors = base.se if name == "lognormal" else rescaled(name, base.se, factor, 0)
        for key, value in expected.items():
            np.testing.assert_allclose(fit.estimate[key], value, 1e-8 if not shift else 1e-7)
            np.testing.assert_allclose(fit.se[key], errors[key], 1e-7)
        np.testing.assert_allclose(fit.loglik + 300 * np.log(factor), base.loglik, 1e-9)


@pytest.mark.parametrize("name", ORACLES)
def test_coverage_and_spread_tend_to_the_theory(name):
    reps = 2000
    for record in fm.simulate(pair(name)[0], 2000, reps, rng=1).records():
        assert record["ok"] == reps
        assert stats.binomtest(round(record["coverage"] * reps), reps, 0.95).pvalue > 1e-4
        if record["target"] not in ("upper", "minimum"):
            assert abs(record["empirical_se"] - record["asymptotic_se"]) < 4 * record["empirical_se_mcse"]
            assert record["model_se"] == pytest.approx(record["asymptotic_se"], rel=0.03)
