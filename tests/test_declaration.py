"""Families as users write them, with only a density and domains, and the errors for bad declarations."""

import dataclasses
import math
from types import SimpleNamespace

import numpy as np
import pytest
from oracles import ORACLES, goodness_of_fit
from scipy import integrate, optimize, special, stats

import fastmle as fm
from fastmle.models.consistency import check_options

P, R = fm.positive, fm.real


def log_logistic(x, shape, scale):
    z = shape * np.log(x / scale)
    return np.log(shape / x) + z - 2 * np.logaddexp(0, z)


def kumaraswamy(x, a, b):
    return np.log(a * b) + special.xlogy(a - 1, x) + (b - 1) * np.log(1 - x**a)


def textbook_gamma(x, shape, scale):
    return np.log(x ** (shape - 1) * np.exp(-x / scale) / (special.gamma(shape) * scale**shape))


def skew_normal(x, loc, scale, slant):
    z = (x - loc) / scale
    return np.log(2 / scale) - z**2 / 2 - np.log(2 * np.pi) / 2 + special.log_ndtr(slant * z)


def generalised_normal(x, loc, scale, power):
    return np.log(power / (2 * scale)) - special.gammaln(1 / power) - np.abs((x - loc) / scale) ** power


def laplace(x, loc, scale):
    return -np.abs(x - loc) / scale - np.log(2 * scale)


def mixture(x, share, first, second):
    bells = [np.exp(-((x - each) ** 2) / 2) / np.sqrt(2 * np.pi) for each in (first, second)]
    return np.log(share * bells[0] + (1 - share) * bells[1])


def zero_inflated(x, zeros, rate):
    counted = np.log1p(-zeros) + x * np.log(rate) - rate - special.gammaln(x + 1)
    return np.where(x == 0, np.log(zeros + (1 - zeros) * np.exp(-rate)), counted)


# The support, each parameter's domain and true value, and the true distribution function.
CASES = {
    log_logistic: (P, {"shape": (P, 3), "scale": (P, 50)}, stats.fisk(3, scale=50).cdf),
    kumaraswamy: (fm.unit, {"a": (P, 2), "b": (P, 0.8)}, lambda x: 1 - (1 - x**2) ** 0.8),
    textbook_gamma: (P, {"shape": (P, 4), "scale": (P, 30)}, stats.gamma(4, scale=30).cdf),
    skew_normal: (R, {"loc": (R, 3), "scale": (P, 2), "slant": (R, -3)}, stats.skewnorm(-3, 3, 2).cdf),
    generalised_normal: (R, {"loc": (R, 3), "scale": (P, 2), "power": (P, 2.6)}, stats.gennorm(2.6, 3, 2).cdf),
    laplace: (R, {"loc": (R, 3), "scale": (P, 2)}, stats.laplace(3, 2).cdf),
    mixture: (
        R,
        {"share": (fm.unit, 0.3), "first": (R, 0), "second": (R, 5)},
        lambda x: 0.3 * special.ndtr(x) + 0.7 * special.ndtr(x - 5),
    ),
    zero_inflated: (fm.counts, {"zeros": (fm.unit, 0.3), "rate": (P, 4)}, lambda x: 0.3 + 0.7 * special.pdtr(x, 4)),
}
each_case = pytest.mark.parametrize("density", CASES, ids=lambda each: each.__name__)


def declare(density, support=P, **options):
    options.setdefault("parameters", {"rate": P})
    return fm.family(support=support, **options)(density)


def truth(density):
    support, parameters, _ = CASES[density]
    point = np.array([value for _, value in parameters.values()], float)
    return declare(density, support, parameters={name: each[0] for name, each in parameters.items()})(*point), point


@each_case
def test_derived_sampler(density):
    assert goodness_of_fit(truth(density)[0].sample(10**6, rng=1), SimpleNamespace(cdf=CASES[density][2])) > 1e-4


@each_case
def test_fits_are_those_of_scipys_optimiser_started_at_the_truth(density):
    distribution, point = truth(density)
    samples = distribution.sample((4, 301), rng=2)
    fit = fm.fit(distribution.family, samples)
    for at, x in enumerate(samples):
        with np.errstate(all="ignore"):
            options = {"xatol": 1e-7, "fatol": 1e-10}
            best = optimize.minimize(lambda p, x=x: -density(x, *p).sum(), point, method="Nelder-Mead", options=options)
        assert fit.loglik[at] == pytest.approx(-best.fun, abs=1e-7)
        np.testing.assert_allclose([each[at] for each in fit.estimate.values()], best.x, 1e-5, 1e-5)


@pytest.mark.parametrize("n", [40, 3000])
@pytest.mark.parametrize(("a", "b"), [(2, 0.3), (0.5, 3), (8, 1e14)])
@pytest.mark.parametrize("log_rest", [lambda y: np.log(1 - y), lambda y: np.log1p(-y)], ids=["log", "log1p"])
def test_a_sum_of_logs_below_zero_keeps_its_digits(log_rest, a, b, n):
    """With a known, b has a closed form. The terms' product underflows in one case, and is all but 1 in another."""
    x = (-np.expm1(np.log(np.random.default_rng(n).uniform(0.05, 1, n)) / b)) ** (1 / a)

    def density(x, a, b):
        return np.log(a * b) + (a - 1) * np.log(x) + (b - 1) * log_rest(x**a)

    family = declare(density, fm.unit, parameters={"a": P, "b": P}).fix(a=a)
    for weights in (None, np.full(n, 2)):
        fit = fm.fit(family, x, weights=weights)
        assert fit.estimate["b"] == pytest.approx(-n / math.fsum(np.log1p(-(x**a))), rel=1e-11)


def test_a_start_can_count_and_add_the_events_alone():
    options = {"log_survival": lambda x, rate: -rate * x, "start": lambda x: x.event_sum() / x.events / x.sum()}
    family = declare(lambda x, rate: np.log(rate) - rate * x, **options)
    # The events' mean is their number, so this start is the estimate.
    fit = fm.fit(family, [1.0, 3.0, 5.0, 7.0], censored=[False, False, True, True])
    assert fit.estimate["rate"] == pytest.approx(2 / 16, rel=1e-14) and fit.iterations == 0


def information_by_scipy(density, point, breaks):
    def products(x):
        steps = 1e-6 * np.eye(len(point))
        score = np.array([density(x, *(point + each)) - density(x, *(point - each)) for each in steps]) / 2e-6
        return np.outer(score, score) * np.exp(density(x, *point))

    if breaks is None:
        return sum(map(products, range(60)))
    return integrate.quad_vec(products, breaks[0], breaks[-1], epsrel=1e-6, points=breaks[1:-1])[0]


@each_case
def test_derived_information(density):
    distribution, point = truth(density)
    special_breaks = {kumaraswamy: [0, 1 - 1e-12], zero_inflated: None, textbook_gamma: [0, 2000]}
    breaks = special_breaks.get(density, [-30, 3, 36] if CASES[density][0] == R else [0, 50, 500, 1e6])
    exact = information_by_scipy(density, point, breaks)
    size = np.outer(*[np.sqrt(np.diag(exact))] * 2)
    np.testing.assert_allclose(distribution.fisher_information() / size, exact / size, atol=2e-5)


@each_case
def test_study(density):
    for record in fm.simulate(truth(density)[0], 2001, 600, rng=3).records():
        assert record["ok"] == 600
        assert abs(record["coverage"] - 0.95) < 4 * math.sqrt(0.95 * 0.05 / 600)
        assert abs(record["empirical_se"] - record["asymptotic_se"]) < 4 * record["empirical_se_mcse"]


def test_quantiles_at_and_beside_a_corner():
    levels = np.array([0.01, 0.49, 0.5, 0.9])
    found = truth(laplace)[0].delta([fm.quantile(each) for each in levels], 1)
    z = stats.laplace.ppf(levels)
    np.testing.assert_allclose([found.estimate, found.se], [3 + 2 * z, 2 * np.hypot(1, z)], 1e-7)


def test_information_with_two_corners():
    def flat_top(x, loc, scale):
        return -np.maximum(np.abs((x - loc) / scale) - 1, 0) - np.log(4 * scale)

    family = declare(flat_top, R, parameters={"loc": R, "scale": P})
    np.testing.assert_allclose(family(5, 2).fisher_information(), [[0.5 / 4, 0], [0, 1.5 / 4]], atol=1e-8)


def test_a_named_bound_is_estimated_by_the_extreme_observation():
    def shifted(x, start, rate):
        return np.log(rate) - rate * (x - start)

    family = declare(shifted, fm.between("start", np.inf), parameters={"start": R, "rate": P})
    x = family(-3, 2).sample(10**5, rng=4)
    assert goodness_of_fit(x, stats.expon(-3, 0.5)) > 1e-4
    fit, rate = fm.fit(family, x[:50]), 1 / (x[:50] - x[:50].min()).mean()
    assert list(fit.estimate.values()) == pytest.approx([x[:50].min(), rate], 1e-12)
    assert list(fit.se.values()) == pytest.approx([np.nan, rate / np.sqrt(50)], nan_ok=True)


def test_a_threshold_at_which_the_density_vanishes_is_regular():
    def weibull(x, start, shape, scale):
        z = (x - start) / scale
        return np.log(shape / scale) + (shape - 1) * np.log(z) - z**shape

    family = declare(weibull, fm.between("start", np.inf), parameters={"start": R, "shape": P, "scale": P})
    for record in fm.simulate(family(10, 5, 2), 2001, 600, rng=3).records():
        assert (record["ok"], record["method"]) == (600, "wald")
        assert abs(record["empirical_se"] - record["asymptotic_se"]) < 4 * record["empirical_se_mcse"]
    assert np.isnan(family(10, 1.5, 2).delta("start", 50).se)


def test_poles_at_both_bounds_are_sampled():
    def symmetric_beta(x, a):
        return (a - 1) * (np.log(1 - x) + np.log(1 + x)) - special.betaln(a, a) - (2 * a - 1) * np.log(2)

    x = declare(symmetric_beta, fm.between(-1, 1), parameters={"a": P})(0.4).sample(10**6, rng=5)
    assert goodness_of_fit(x, stats.beta(0.4, 0.4, -1, 2)) > 1e-4


@pytest.mark.parametrize(
    ("bounds", "message"), [((0.5, 4), "whole numbers"), ((4, 1), "below"), ((None, 1), "numbers")]
)
def test_bad_domains(bounds, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fm.between(*bounds, discrete=True)


def exponential(x, rate):
    return np.log(rate) - rate * x


@pytest.mark.parametrize(
    ("density", "message"),
    [
        (lambda x, rate: np.log(rate) - rate * x if x > 0 else -np.inf, r"`if`.*use np\.where"),
        (lambda x, rate: -max(x, rate), r"np\.maximum"),
        (lambda x, rate: math.log(rate) - rate * x, r"`math` module.*np\.log"),
        (lambda x, rate: stats.expon.logpdf(x, scale=1 / rate), r"scipy\.stats"),
        (lambda x, rate: x * np.log(rate) - rate - np.log(special.factorial(x)), "gammaln"),
        (lambda x, rate: x * np.log(rate) - rate - math.log(math.factorial(x)), "gammaln"),
        (lambda x, rate: np.log(rate) - rate * np.asarray(x, float), r"np\.asarray"),
        (lambda x, rate: rate * np.cos(x) - np.log(special.i0(rate)), "i0 is not supported.*gammaln"),
        (lambda x, rate: np.sum(np.log(rate) - rate * x), "one observation"),
        (lambda x, rate: None, "must give one number"),
        (lambda x, lam: np.log(lam) - lam * x, "'lam', which is not a parameter; they are rate"),
        (lambda rate, x: np.log(rate) - rate * x, "first argument.*must be the observation"),
        (lambda x, rate: -x, "does not depend on 'rate'"),
    ],
)
def test_bad_densities(density, message):
    with pytest.raises((TypeError, ValueError), match=message):
        declare(density)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"support": (0, np.inf)}, r"needs a domain such as fm\.positive"),
        ({"support": fm.between("rat", np.inf)}, "did you mean 'rate'"),
        ({"support": fm.between(-np.inf, 3, discrete=True)}, "needs a lower bound"),
        ({"parameters": ["rate"]}, "must map"),
        ({"parameters": {"rate": fm.between(0, "rate")}}, "only a support's bounds"),
        ({"start": lambda x: (1, 2)}, "a value for each of rate"),
        ({"start": lambda x: {"rat": 1}}, "did you mean 'rate'"),
        ({"mle": lambda x: 1 / x}, "summary of the sample"),
        ({"information": lambda rate: [[1, 0], [0, 1]]}, "1 by 1 matrix"),
        ({"information": lambda rate: [1 / rate**2]}, "1 by 1 matrix"),
        ({"interior": {"rat": P}}, "did you mean 'rate'"),
        ({"interior": {"rate": (0, 1)}}, "needs a domain"),
        ({"least_n": 0.5}, "whole number"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        declare(exponential, **options)


@pytest.mark.parametrize(
    ("density", "options", "message"),
    [
        (lambda x, rate: -rate * x, {}, "mass found is 0.5, not 1.*all its constants"),
        (lambda x, rate: x * np.log(rate) - special.gammaln(x + 1), {"support": fm.counts}, "mass found is 7.389"),
        (exponential, {"quantile": lambda u, rate: -np.log(1 - u) * rate}, "leave `quantile` out"),
        (exponential, {"quantile": lambda u, rate: -np.log(u) / rate}, "leave `quantile` out"),
        (exponential, {"quantile": lambda u, rate: -np.log(1.005 - u) / rate}, "leave `quantile` out"),
        (
            lambda x, rate: np.log(2 * rate) - rate * x,
            {"quantile": lambda u, rate: -np.log(1 - u / 2) / rate},
            "integrate",
        ),
    ],
)
def test_a_law_that_does_not_add_up_cannot_be_sampled(density, options, message):
    with pytest.raises(ValueError, match=message):
        declare(density, **options)(2).sample(10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log_survival": lambda x, rate: np.exp(-rate * x)}, "log_survival"),
        ({"log_survival": lambda x, rate: -x / rate}, "log_survival"),
        ({"log_survival": lambda x, rate: np.log(-np.expm1(-rate * x))}, "log_survival"),
        ({"quantile": lambda u, rate: -np.log(1 - u) * rate}, "quantile"),
        ({"information": lambda rate: 1 / rate}, "information"),
    ],
)
def test_an_option_that_contradicts_the_density_is_refused(options, message):
    with pytest.raises(ValueError, match=f"`{message}`.*does not match"):
        fm.fit(declare(exponential, **options), [1.0, 2.0])


@pytest.mark.parametrize("name", fm.families)
def test_the_built_in_options_pass_the_same_check(name):
    declaration = dataclasses.replace(fm.families[name].model.declaration, built_in=False)
    for setting in ORACLES[name].settings:
        check_options(declaration, setting)


def test_options_that_agree_with_the_density_are_used():
    family = declare(
        exponential,
        quantile=lambda u, rate: -np.log1p(-u) / rate,
        log_survival=lambda x, rate: -rate * x,
        information=lambda rate: rate**-2,
    )
    assert goodness_of_fit(family(2).sample(10**5, rng=6), stats.expon(scale=0.5)) > 1e-4
    assert fm.fit(family, [1.0, 2.0, 5.0], censored=[False, False, True]).estimate["rate"] == pytest.approx(2 / 8)


@pytest.mark.parametrize(
    ("density", "support"),
    [
        (lambda x, rate: np.where(x <= rate, -np.log(rate), -np.inf), P),
        (lambda x, rate: np.where(x < rate, np.log(0.8 / rate), np.log(0.2) + rate - x), P),
    ],
)
def test_a_jump_that_moves_with_a_parameter_is_refused(density, support):
    with pytest.raises(ValueError, match=r"jumps at a point that moves with rate.*fm\.between"):
        fm.fit(declare(density, support), [0.5, 1.0, 2.0])


@pytest.mark.filterwarnings("ignore::fastmle.FitWarning")
@pytest.mark.parametrize("option", ["start", "mle"])
def test_a_moment_estimate_outside_its_domain_is_never_the_answer(option):
    @fm.family(support=fm.real, parameters={"extra": fm.positive}, **{option: lambda x: (x * x).mean() - 1})
    def inflated(x, extra):
        return -0.5 * x * x / (1 + extra) - 0.5 * np.log(2 * np.pi * (1 + extra))

    x = np.random.default_rng(1).normal(0, 1.1, (500, 10))
    fit, moment = fm.fit(inflated, x), (x * x).mean(axis=1) - 1
    np.testing.assert_array_equal(fit.status, np.where(moment > 0, fm.Status.OK, fm.Status.BOUNDARY))
    np.testing.assert_allclose(fit.estimate["extra"], np.maximum(moment, 0), rtol=1e-9)


@pytest.mark.filterwarnings("ignore::fastmle.FitWarning")
def test_two_parameters_that_start_outside_their_domains_end_inside():
    start = {"mle": lambda x: (x.mean(), x.var() - 1)}

    @fm.family(support=fm.real, parameters={"mu": fm.real, "extra": fm.positive}, **start)
    def inflated(x, mu, extra):
        return -0.5 * (x - mu) ** 2 / (1 + extra) - 0.5 * np.log(2 * np.pi * (1 + extra))

    x = np.random.default_rng(1).normal(0, 1.1, (500, 10))
    np.testing.assert_allclose(fm.fit(inflated, x).estimate["extra"], np.maximum(x.var(axis=1) - 1, 0), rtol=1e-9)
