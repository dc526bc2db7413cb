"""Intervals, profiles, tests, bias and priors, against closed forms and SciPy's optimisers."""

import numpy as np
import pytest
from oracles import ORACLES, pair
from scipy import optimize, special, stats

import fastmle as fm

Z = stats.norm.isf(0.025)
X = stats.weibull_min(1.7, scale=2).rvs(25, random_state=1)
quiet = pytest.mark.filterwarnings("ignore::fastmle.FitWarning")


def assert_share(found, exact, count):
    assert abs(found - exact) <= 4 * np.sqrt(exact * (1 - exact) / count)


def highest(f, start):
    """The maximum's place and height."""
    with np.errstate(all="ignore"):
        options = {"xatol": 1e-8, "fatol": 1e-10}
        found = optimize.minimize(
            lambda u: np.nan_to_num(-f(*u), nan=1e300), start, method="Nelder-Mead", options=options
        )
    return found.x, -found.fun


def height_of(law, x, flags):
    """A log-likelihood of SciPy's own arguments."""
    return lambda *args: law.logpdf(x[~flags], *args).sum() + law.logsf(x[flags], *args).sum()


# A family, SciPy's law, a target, and SciPy's arguments from the target's value and the first parameter.
PROFILES = [
    ("weibull", stats.weibull_min, "scale", lambda t, k: (k, 0, t)),
    ("weibull", stats.weibull_min, fm.quantile(0.1), lambda t, k: (k, 0, t / (-np.log(0.9)) ** (1 / k))),
    ("weibull", stats.weibull_min, "exp(-(4 / scale)**shape)", lambda t, k: (k, 0, 4 / (-np.log(t)) ** (1 / k))),
    ("gamma", stats.gamma, "shape / rate", lambda t, a: (a, 0, t / a)),
    ("gamma", stats.gamma, fm.quantile(0.9), lambda t, a: (a, 0, t / special.gammaincinv(a, 0.9))),
    ("normal", stats.norm, "mu / sigma", lambda t, mu: (mu, mu / t)),
]


@pytest.mark.parametrize("end", [np.inf, 2.0])
@pytest.mark.parametrize(("name", "law", "target", "arguments"), PROFILES, ids=[f"{p[0]} {p[2]}" for p in PROFILES])
def test_lr_limits_profiles_and_tests_against_scipy(name, law, target, arguments, end):
    x, flags = np.minimum(X, end), end < X
    fit, height = fm.fit(name, x, censored=flags), height_of(law, x, flags)
    limits, start = fit.confidence_interval(target, "lr", 0.9), [*fit.estimate.values()][:1]
    assert limits[0] < fit.delta(target).estimate < limits[1]
    for limit in limits:
        profile = highest(lambda first, limit=limit: height(*arguments(limit, first)), start)[1]
        assert 2 * (fit.loglik - profile) == pytest.approx(stats.chi2.ppf(0.9, 1), abs=1e-5)
        assert fit.profile(target, limit) == pytest.approx(profile, abs=1e-7)
        assert fit.test({target: limit}).pvalue == pytest.approx(0.1, abs=1e-6)


@pytest.mark.parametrize("end", [np.inf, 2.0])
def test_score_limits_against_scipy(end):
    x, flags = np.minimum(X, end), end < X
    fit, height = fm.fit(fm.weibull, x, censored=flags), height_of(stats.weibull_min, x, flags)
    for limit in fit.confidence_interval("scale", "score"):
        k = highest(lambda k, limit=limit: height(k, 0, limit), [1.5])[0][0]
        logs, events = np.log(x / limit), (~flags).sum()
        powers = np.exp(k * logs)
        # In the shape and the log of the scale.
        score = np.array([0, k * (powers.sum() - events)])
        cross = events - powers.sum() - k * powers @ logs
        information = np.array([[events / k**2 + powers @ logs**2, cross], [cross, k * k * powers.sum()]])
        information[1, 1] += score[1]  # the observed information is that of the scale itself
        if not flags.any():
            cross = np.euler_gamma - 1
            information = 25 * np.array([[(np.pi**2 / 6 + cross**2) / k**2, cross], [cross, k * k]])
        assert score @ np.linalg.solve(information, score) == pytest.approx(Z**2, rel=1e-5)
        assert fit.test({"scale": limit}, "score").pvalue == pytest.approx(0.05, rel=1e-5)


def test_a_return_level_against_scipy():
    x = stats.genextreme(-0.1, 30, 5).rvs(50, random_state=1)
    fit = fm.fit(fm.gev, x)
    for limit in fit.confidence_interval(fm.quantile(0.99), "lr"):

        def height(loc, shape, limit=limit):
            return stats.genextreme.logpdf(x, -shape, loc, (limit - loc) / stats.genextreme.ppf(0.99, -shape)).sum()

        assert 2 * (fit.loglik - highest(height, [30, 0.1])[1]) == pytest.approx(Z**2, abs=1e-5)


@pytest.mark.parametrize("n", [3, 4, 20, 2500])
def test_normal_intervals_in_closed_form(n):
    x = np.random.default_rng(n).normal(1e6, 2, (18, n))
    fit, mean, sigma = fm.fit(fm.normal, x), x.mean(axis=1), x.std(axis=1)
    # The score statistic of the mean never exceeds n.
    halves = {
        "wald_link": Z / n**0.5,
        "lr": np.expm1(Z**2 / n) ** 0.5,
        "score": Z / (n - Z**2) ** 0.5 if n > 3 else np.inf,
    }
    for method, half in halves.items():
        found = (fit.confidence_interval("mu", method) - mean) / sigma
        assert found == pytest.approx(np.repeat([[-half], [half]], 18, axis=1), rel=1e-5)
    c = Z / np.sqrt(2 * n)
    ratios = {"wald_link": np.exp([-c, c]), "score": [(1 + 2 * c) ** -0.5, (1 - 2 * c) ** -0.5 if c < 0.5 else np.inf]}
    for method, ratio in ratios.items():
        assert np.array(fit.confidence_interval("sigma", method)) == pytest.approx(np.outer(ratio, sigma), rel=1e-6)


def test_wald_link_uses_the_targets_own_domain():
    fit = fm.fit(fm.exponential, X)
    for target, link, back in [("exp(-rate)", special.logit, special.expit), ("1 / rate", np.log, np.exp)]:
        value, se, _ = fit.delta(target)
        slope = (link(value + 1e-6) - link(value - 1e-6)) / 2e-6
        expected = back(link(value) + np.array([-Z, Z]) * slope * se)
        assert fit.confidence_interval(target, "wald_link") == pytest.approx(expected)
    assert fit.confidence_interval("log(rate)", "wald_link") == pytest.approx(fit.confidence_interval("log(rate)"))


@quiet
def test_every_binomial_count():
    counts = np.arange(13)
    fit = fm.fit(fm.bernoulli, np.arange(12) < counts[:, None])
    wilson = np.array([stats.binomtest(each, 12).proportion_ci(method="wilson") for each in counts]).T
    assert np.array(fit.confidence_interval("p", "score")) == pytest.approx(wilson, abs=1e-7)
    limits = np.array(fit.confidence_interval("p", "lr"))
    falls = stats.binom.logpmf(counts, 12, counts / 12) - stats.binom.logpmf(counts, 12, limits)
    assert (limits[0, 0], limits[1, 12]) == (0, 1) and falls.flat[1:-1] == pytest.approx(Z**2 / 2, rel=1e-6)
    assert np.array(fit.confidence_interval("log(p / (1 - p))", "lr")) == pytest.approx(special.logit(limits), abs=1e-6)
    assert np.array(fit.confidence_interval("p"))[:, [0, 12]].tolist() == [[0, 1], [0, 1]]
    assert fit.confidence_interval("p")[0][1] < 0
    assert fit.test({"p": 0.3}, "score").statistic == pytest.approx((counts - 3.6) ** 2 / 2.52)
    assert fit.test({"p": 0.3}, "wald").pvalue[[0, 12]].tolist() == [0, 0]


@quiet
def test_boundary_samples():
    fit = fm.fit(fm.poisson, np.zeros(8))
    assert fit.confidence_interval("rate", "score") == pytest.approx((0, Z**2 / 8))
    assert fit.confidence_interval("1 / rate", "lr") == pytest.approx((16 / Z**2, np.inf))
    assert fit.confidence_interval("rate", "bootstrap") == (0, 0)
    assert fit.profile("rate", [-1, 0, 2]) == pytest.approx([-np.inf, 0, -16])
    fit = fm.fit(fm.exponential, X, censored=X > 0)
    assert fit.confidence_interval("rate", "lr") == pytest.approx((0, Z**2 / 2 / X.sum()))


@quiet
@pytest.mark.parametrize("x", [[4, 5, 3, 4, 6, 5, 4, 2, 7], [4, 9, 3, 1, 6, 5, 4, 2, 8]])
def test_a_limit_is_infinite_when_the_poisson_is_plausible(x):
    fit = fm.fit(fm.negative_binomial, x)
    low, high = fit.confidence_interval("size", "lr")
    fall = fit.loglik - stats.nbinom.logpmf(x, low, low / (low + np.mean(x))).sum()
    assert (2 * fall, high) == pytest.approx((Z**2, np.inf), rel=1e-5)


def test_irregular_targets():
    fit = fm.fit(fm.uniform, X)
    assert fit.confidence_interval("upper") == pytest.approx((X.max(), X.max() * 20 ** (1 / 25)))
    assert fit.confidence_interval("upper / 2") == pytest.approx((X.max() / 2, X.max() * 20 ** (1 / 25) / 2))
    assert fit.test({"upper": 5})[1:] == pytest.approx((2, (X.max() / 5) ** 25))
    assert fit.test({"upper": 1}).pvalue == 0
    for method in ("wald", "wald_link", "score"):
        with pytest.warns(fm.FitWarning, match="irregular"):
            assert np.isnan(fit.confidence_interval("upper", method)).all()
    with pytest.warns(fm.FitWarning, match="irregular"):
        assert np.isnan(fit.test({"upper": 5}, "wald").pvalue)
    excess = np.log(X / X.min()).mean()
    low = X.min() * np.exp(-excess * (20 ** (1 / 25) - 1))
    assert fm.fit(fm.pareto, X).confidence_interval("minimum") == pytest.approx((low, X.min()))
    for r in fm.simulate(fm.uniform(3), [1, 2, 10, 200], 30_000, rng=1).records():
        assert r["method"] == "lr" and np.isnan([r["model_se"], r["asymptotic_se"]]).all()
        assert_share(r["coverage"], 0.95, 30_000)


def test_the_profile_of_a_batch():
    x, grid = X.reshape(5, 5), np.array([[-3.0, 0.5], [2.0, 40.0]])
    expected = -2.5 * (np.log(2 * np.pi * ((x[:, None, None] - grid[..., None]) ** 2).mean(axis=-1)) + 1)
    assert fm.fit(fm.normal, x).profile("mu", grid) == pytest.approx(expected, rel=1e-9)


def test_joint_and_nonlinear_tests_in_closed_form():
    fit, mean, sigma = fm.fit(fm.normal, X), X.mean(), X.std()
    square = ((X - 2) ** 2).mean() / 1.5**2
    expected = {
        "wald": 25 * ((mean - 2) ** 2 + 2 * (sigma - 1.5) ** 2) / sigma**2,
        "score": 25 * ((mean - 2) ** 2 / 1.5**2 + (square - 1) ** 2 / 2),
        "lr": 2 * (fit.loglik - stats.norm.logpdf(X, 2, 1.5).sum()),
    }
    for method, statistic in expected.items():
        result = pytest.approx((statistic, 2, stats.chi2.sf(statistic, 2)), rel=1e-7)
        assert fit.test({"mu": 2, "sigma": 1.5}, method) == result
        if method != "wald":
            assert fit.test({"mu / sigma": 4 / 3, "mu * sigma": 3}, method) == result
            assert fit.test({"mu + sigma": 3.5, "sigma": 1.5}, method) == result
    ratio = mean / sigma
    assert fit.test({"mu / sigma": 1}, "wald").statistic == pytest.approx(25 * (ratio - 1) ** 2 / (1 + ratio**2 / 2))


def test_restrictions_may_be_stationary_at_the_truth():
    study = fm.simulate(fm.normal(0, 1), 200, 50, rng=1, tests={"far": {"mu**2 + sigma": 5, "sigma": 1}})
    assert study.test_records()[0]["rejection"] == 1


def test_a_null_beyond_a_pole():
    fit = fm.fit(fm.normal, X - X.mean() + 0.1)
    assert fit.test({"sigma / mu": -10}) == pytest.approx(tuple(fit.test({"mu / sigma": -0.1})))
    assert fit.test({"1 / mu": -10}).statistic == pytest.approx(25 * np.log1p(0.04 / X.var()))


def test_size_and_power_follow_the_noncentral_t():
    study = fm.simulate(fm.normal([0, 0.6], 1), 10, 40_000, rng=1, tests={"zero": {"mu": 0}})
    # Each statistic is a function of t^2 / (n - 1).
    thresholds = {"wald": Z**2 / 10, "score": Z**2 / (10 - Z**2), "lr": np.expm1(Z**2 / 10)}
    assert len(study.test_records()) == 6
    for r in study.test_records():
        t, law = np.sqrt(9 * thresholds[r["method"]]), stats.nct(9, r["true_mu"] * 10**0.5)
        assert_share(r["rejection"], law.sf(t) + law.cdf(-t), 40_000)
        assert (r["test"], r["used"]) == ("zero", 40_000)
        assert r["rejection_mcse"] == pytest.approx(np.sqrt(r["rejection"] * (1 - r["rejection"]) / 40_000))


@quiet
def test_rejections_are_those_of_the_replicates():
    null = {"shape": 1.5, "scale": 1}
    study = fm.simulate(fm.weibull(1.5, 1), 8, 3000, rng=1, censoring=0.6, tests={"truth": null}, keep=True)
    for r in study.test_records():
        p = study.replicates().test(null, r["method"]).pvalue
        assert (r["used"], r["rejection"]) == pytest.approx(((p >= 0).sum(), (p[p >= 0] < 0.05).mean()))


def test_the_bootstrap_approaches_the_exact_percentiles():
    method, fit = fm.bootstrap(99_999, rng=1), fm.fit(fm.exponential, X)
    for target, power in [("rate", -1), ("1 / rate", 1)]:
        limits = np.array(fit.confidence_interval(target, method))
        levels = np.sort(stats.gamma.cdf((limits / fit.delta(target).estimate) ** power, 25, scale=1 / 25))
        assert_share(levels[0], 0.025, 99_999)
        assert_share(levels[1], 0.975, 99_999)
    doubled = fm.fit(fm.exponential, X, weights=np.full(25, 2)).confidence_interval("1 / rate", method)
    assert doubled == pytest.approx(stats.gamma.interval(0.95, 50, scale=X.mean() / 50), rel=5e-3)


def test_a_censored_bootstrap_censors_its_resamples():
    fit = fm.fit(fm.exponential, np.minimum(X, 1.5), censored=X > 1.5)
    draws = np.random.default_rng(1).exponential(1 / fit.estimate["rate"], (50_000, 25))
    rates = (draws <= 1.5).sum(axis=1) / np.minimum(draws, 1.5).sum(axis=1)
    low, high = fit.confidence_interval("rate", fm.bootstrap(49_999, rng=1))
    assert_share((rates < low).mean(), 0.025, 25_000)
    assert_share((rates > high).mean(), 0.025, 25_000)


def test_bootstrap_coverage_is_exact_for_a_pivot():
    studies = [fm.simulate(fm.exponential(2), 5, 6000, rng=1, intervals=fm.bootstrap(39), workers=w) for w in (1, 3)]
    assert repr(studies[0].records()) == repr(studies[1].records())
    # With 39 resamples the limits are the extremes, so a miss has all of them on one side.
    law = stats.gamma(5, scale=1 / 5)
    assert_share(studies[0].records()[0]["miss_above"], law.expect(lambda u: law.cdf(1 / u) ** 39), 6000)
    assert_share(studies[0].records()[0]["miss_below"], law.expect(lambda u: law.sf(1 / u) ** 39), 6000)


def test_a_bootstrap_fails_when_many_resamples_have_no_estimate():
    fit = fm.fit(fm.weibull, [1.0, 2, 2, 2, 2, 2], censored=[0, 1, 1, 1, 1, 1])
    assert fit.status == fm.Status.OK and np.isnan(fit.confidence_interval("shape", "bootstrap")).all()


@pytest.mark.parametrize("a", [0.5, 1, 2, 5, 10])
def test_the_first_order_bias_of_the_gamma(a):
    p1, p2 = special.polygamma([1, 2], a)
    expected = np.array([a * p1 - a * a * p2 - 2, 3 * (2 * a * p1**2 - 3 * p1 - a * p2)]) / (2 * (a * p1 - 1) ** 2)
    assert [*fm.gamma(a, 3).first_order_bias(20).values()] == pytest.approx(expected / 20, rel=1e-7)


def test_first_order_biases_in_closed_form():
    constant = 18 * (np.pi**2 - 2 * special.zeta(3)) / np.pi**4
    assert fm.weibull(3, 1e-9).first_order_bias(10)["shape"] == pytest.approx(0.3 * constant, rel=1e-7)
    assert fm.normal(5, 2).first_order_bias(10) == pytest.approx({"mu": 0, "sigma": -0.15}, abs=1e-9)
    assert fm.geometric(0.3).first_order_bias(10) == pytest.approx({"p": 0.021})
    assert fm.fit(fm.exponential, X).bias_corrected() == pytest.approx({"rate": 24 / X.sum()})
    batch = fm.fit(fm.exponential, X.reshape(5, 5), weights=np.full(5, 2))
    assert batch.bias_corrected()["rate"] == pytest.approx(0.9 * batch.estimate["rate"])


def test_the_bias_corrected_rival():
    options = {"targets": ["rate", "1 / rate", "rate**2"], "estimators": {"corrected": "bias_corrected"}}
    records = fm.simulate(fm.exponential(2), 10, 5000, rng=1, **options).records()
    ratios = [rival["mean"] / mle["mean"] for mle, rival in zip(records[::2], records[1::2], strict=True)]
    assert ratios == pytest.approx([0.9, 1, 0.7])


def test_edgeworth_beats_the_normal_limit():
    z = np.linspace(-2.5, 3, 23)
    exact = stats.gamma.sf(1 / (1 + z / 10**0.5), 10, scale=0.1)
    found = fm.exponential(3).edgeworth_cdf("rate", 10, z)
    series = stats.norm.cdf(z) - stats.norm.pdf(z) * (2 * z * z + 1) / 3 / 10**0.5
    assert found == pytest.approx(np.maximum(series, 0))
    assert abs(found - exact).max() < abs(stats.norm.cdf(z) - exact).max() / 2
    # With a nuisance parameter, the error must still be of order 1 / n.
    exact = stats.chi2.cdf(10_000 * (1 + z / 20_000**0.5) ** 2, 9999)
    assert fm.normal(1, 2).edgeworth_cdf("sigma", 10_000, z) == pytest.approx(exact, abs=0.3 / 10_000)


@pytest.mark.parametrize("x", [[0, 0, 0, 0, 0], [1, 0, 1, 1, 0]])
def test_conjugate_priors(x):
    s = sum(x)
    fit = fm.fit(fm.poisson.with_prior(rate=fm.gamma(3, 2)), x)
    assert (fit.status, fit.estimate["rate"], fit.se["rate"]) == pytest.approx((0, (s + 2) / 7, (s + 2) ** 0.5 / 7))
    assert fit.loglik == pytest.approx(stats.poisson.logpmf(x, (s + 2) / 7).sum())
    falls = stats.gamma.logpdf([(s + 2) / 7, *fit.confidence_interval("rate", "lr")], s + 3, scale=1 / 7)
    assert falls[0] - falls[1:] == pytest.approx(Z**2 / 2, rel=1e-6)
    fit, p = fm.fit(fm.bernoulli.with_prior(p=fm.beta(2, 4)), x), (s + 1) / 9
    assert (fit.estimate["p"], fit.se["p"]) == pytest.approx((p, np.sqrt(p * (1 - p) / 9)))
    fit = fm.fit(fm.normal.fix(sigma=2).with_prior(mu=fm.normal(3, 0.5)), x)
    assert (fit.estimate["mu"], fit.se["mu"]) == pytest.approx(((s / 4 + 12) / 5.25, 5.25**-0.5))


def test_a_prior_narrows_a_kinked_likelihood():
    fit = fm.fit(fm.laplace.fix(scale=1).with_prior(loc=fm.normal(30, 0.01)), X)
    assert (fit.estimate["loc"], fit.se["loc"]) == pytest.approx((30 - 25e-4, 0.01), rel=2e-3)


def test_jeffreys_priors():
    fit = fm.fit(fm.exponential.with_prior("jeffreys"), X)
    assert (fit.estimate["rate"], fit.se["rate"]) == pytest.approx((24 / X.sum(), 24**0.5 / X.sum()), rel=1e-5)
    fit = fm.fit(fm.bernoulli.with_prior("jeffreys"), [1, 1, 1, 0, 0, 0, 0, 0])
    assert fit.estimate["p"] == pytest.approx(2.5 / 7)

    def posterior(a, rate):
        return stats.gamma.logpdf(X, a, 0, 1 / rate).sum() + np.log((a * special.polygamma(1, a) - 1) / rate**2) / 2

    found = fm.fit(fm.gamma.with_prior("jeffreys"), X).estimate
    assert [*found.values()] == pytest.approx(highest(posterior, [2, 1])[0], rel=1e-5)


def test_a_prior_in_a_study():
    plain = fm.simulate(fm.poisson(2), 5, 2000, rng=1).records()[0]
    r = fm.simulate(fm.poisson(2), 5, 2000, rng=1, model=fm.poisson.with_prior(rate=fm.gamma(3, 2))).records()[0]
    assert (r["truth"], r["mean"]) == pytest.approx((2, (5 * plain["mean"] + 2) / 7))


def normal(**options):
    return fm.fit(fm.normal, X, **options)


def with_prior():
    return fm.fit(fm.poisson.with_prior(rate=fm.gamma(3, 2)), [1, 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: normal(information="sandwich").confidence_interval("mu", "lr"), "sandwich"),
        (lambda: normal(information="sandwich").test({"mu": 0}, "score"), "sandwich"),
        (lambda: fm.simulate(fm.normal(0, 1), 5, 5, information="sandwich", intervals="score"), "sandwich"),
        (lambda: with_prior().confidence_interval("rate", "score"), "prior"),
        (lambda: with_prior().bias_corrected(), "prior"),
        (lambda: normal(censored=X > 3).bias_corrected(), "censoring"),
        (lambda: fm.uniform(1).first_order_bias(5), "not regular"),
        (lambda: fm.laplace(0, 1).edgeworth_cdf("loc", 5, 0), "not regular"),
        (lambda: fm.normal(0, 1).edgeworth_cdf("mu**2", 5, 0), "stationary"),
        (lambda: fm.gpd(1, -0.4).first_order_bias(5), "third moments"),
        (lambda: fm.uniform.with_prior("jeffreys"), "irregular"),
        (lambda: fm.normal.with_prior(mu=fm.gamma(2, 1)), "cover"),
        (lambda: normal().test({"sigma": 0}), "edge"),
        (lambda: normal().test({"mu": np.nan}), "inside"),
        (lambda: normal().test({"mu": 1, "2 * mu": 2}), "independent"),
        (lambda: fm.fit(fm.pareto, X).test({"shape": 2, "minimum * shape": 0.01}), "bound itself"),
        (lambda: normal().test({}), "null"),
        (lambda: fm.simulate(fm.gamma(2, 1), 9, 9, model="normal", tests={"t": {"mu": 1, "2 * mu": 2}}), "independent"),
        (lambda: fm.fit(fm.normal.fix(mu=0), X).confidence_interval("mu"), "free parameter"),
        (lambda: normal().confidence_interval("mu", fm.bootstrap(19)), "too few"),
        (lambda: normal(weights=X).confidence_interval("mu", "bootstrap"), "whole"),
        (lambda: fm.bootstrap(1e7), "at most"),
    ],
)
def test_a_request_without_meaning_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@quiet
@pytest.mark.parametrize("name", ORACLES)
def test_intervals_rarely_fail(name, reps=2000):
    study = fm.simulate(pair(name)[0], 30, reps, rng=1, intervals=["wald", "wald_link", "score", "lr"])
    failed = {(r["target"], r["method"]): r["interval_failed"] for r in study.records()}
    assert {key: count for key, count in failed.items() if count >= reps / 1000} == {}


def test_return_level_intervals_rarely_fail(reps=3000):
    study = fm.simulate(
        fm.gev(0, 1, [-0.1, 0.2]), 50, reps, rng=1, targets=[fm.quantile(0.99)], intervals=["lr", "score"]
    )
    assert [(r["method"], r["interval_failed"]) for r in study.records() if r["interval_failed"] >= reps / 1000] == []


@quiet
def test_a_score_statistic_that_peaks_under_the_cut_off_gives_an_infinite_limit():
    x, means, sizes = (
        fm.negative_binomial(1, 2).sample((60, 10), rng=1),
        np.geomspace(1, 1e6, 150),
        np.geomspace(1e-3, 1e6, 1500),
    )
    limits = fm.fit(fm.negative_binomial, x).confidence_interval("mean", "score")[1]
    for sample, limit in zip(x, limits, strict=True):
        above = means[means > sample.mean(), None]
        heights = (special.gammaln(sample[:, None] + sizes) - special.gammaln(sizes)).sum(axis=0)
        heights = heights - 10 * sizes * np.log1p(above / sizes) - sample.sum() * np.log1p(sizes / above)
        size, mean = sizes[heights.argmax(axis=1)], above[:, 0]
        peak = (10 * size * (sample.mean() - mean) ** 2 / (mean * (mean + size))).max()
        assert abs(peak - 3.84) < 0.1 or (limit == np.inf) == (peak < 3.84)
