"""Geometric Brownian motion, the multivariate normal and the categorical law, against their closed forms."""

import pickle

import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess3

import fastmle as fm

pytestmark = pytest.mark.filterwarnings("ignore::fastmle.FitWarning")

CUT_OFF = stats.chi2.ppf(0.95, 1)
DT = 1 / 12
GBM = fm.gbm(DT)(mu=0.1, sigma=0.3)
MEAN, COV = np.array([1.0, -2.0, 3.0]), np.array([[2.0, 0.9, 0.3], [0.9, 1.0, -0.6], [0.3, -0.6, 4.0]])
NORMAL, UPPER = fm.multivariate_normal(3)(mean=MEAN, cov=COV), np.triu_indices(3)
P = np.array([0.1, 0.25, 0.05, 0.4, 0.2])
CATEGORICAL = fm.categorical(5)(p=P)


def gbm_terms(x, at):
    mu, sigma = at
    return stats.lognorm.logpdf(x[1:], sigma * DT**0.5, scale=x[:-1] * np.exp((mu - sigma**2 / 2) * DT))


def normal_terms(x, at):
    cov = np.zeros((3, 3))
    cov[UPPER] = cov.T[UPPER] = at[3:]
    return stats.multivariate_normal.logpdf(x, at[:3], cov)


def categorical_terms(x, at):
    return np.log(np.r_[at, 1 - sum(at)])[x.astype(int)]


CASES = pytest.mark.parametrize(
    ("law", "terms", "point"),
    [
        (GBM, gbm_terms, np.array([0.1, 0.3])),
        (NORMAL, normal_terms, np.r_[MEAN, COV[UPPER]]),
        (CATEGORICAL, categorical_terms, P[:-1]),
    ],
    ids=["gbm", "normal", "categorical"],
)


@CASES
@pytest.mark.parametrize("n", [2, 40])
def test_density_score_and_hessian(law, terms, point, n):
    x = law.sample(n, rng=1)

    def loglik(at):
        return terms(x, at).sum()

    assert np.sum(law.logpdf(x)) == pytest.approx(loglik(point), rel=1e-11)
    np.testing.assert_allclose(law.score(x), approx_fprime(point, loglik, centered=True), rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(law.hessian(x), approx_hess3(point, loglik, 1e-4), rtol=1e-4, atol=1e-4)


@CASES
def test_scores_of_draws_have_mean_zero_and_the_information_as_covariance(law, terms, point):
    reps = 40_000
    scores = law.score(law.sample((reps, 3), rng=2))
    products = scores[:, :, None] * scores[:, None]
    assert (np.abs(scores.mean(axis=0)) < 4.5 * scores.std(axis=0) / reps**0.5).all()
    assert (np.abs(products.mean(axis=0) - law.fisher_information(3)) < 4.5 * products.std(axis=0) / reps**0.5).all()


@CASES
def test_loglik_and_sandwich_of_a_fit(law, terms, point):
    x = law.sample(80, rng=3)
    fit = fm.fit(law.family, x, information="sandwich")
    best = fit.delta(fit.labels).estimate[: len(point)]
    scores = approx_fprime(best, lambda at: terms(x, at), centered=True)
    half = scores @ np.linalg.inv(approx_hess3(best, lambda at: terms(x, at).sum(), 1e-4))
    assert fit.loglik == pytest.approx(terms(x, best).sum(), rel=1e-11)
    np.testing.assert_allclose(fit.cov[: len(point), : len(point)], half.T @ half, rtol=1e-3, atol=1e-6)


@CASES
def test_pickles_and_recipes(law, terms, point):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(law)).sample(9, rng=1), law.sample(9, rng=1))
    recipe = law.family.model.recipe()
    assert getattr(fm, recipe["name"])(*recipe["arguments"]) == law.family


@pytest.mark.parametrize(("n", "unit"), [(30, 1), (30, 1e-250), (30, 1e250), (20_000, 1)])
def test_gbm_estimates_and_delta_method_errors(n, unit):
    x = GBM.sample(n, rng=4)
    returns, fit = np.diff(np.log(x)), fm.fit(GBM.family, x * unit)
    variance = returns.var() / DT
    assert x.shape == (n + 1,) and x[0] == 1 and fit.n == n
    assert fit.estimate == pytest.approx({"mu": returns.mean() / DT + variance / 2, "sigma": variance**0.5})
    errors = {"mu": np.sqrt((variance / DT + variance**2 / 2) / n), "sigma": np.sqrt(variance / (2 * n))}
    assert fit.se == pytest.approx(errors)


def test_the_error_of_the_drift_depends_on_the_span_and_not_on_dt():
    for span, steps in ((10, 12), (10, 150), (40, 12)):
        truth, n = fm.gbm(1 / steps)(mu=0.1, sigma=0.2), span * steps
        drift, volatility = fm.simulate(truth, n, 10_000, rng=5).records()
        assert abs(drift["empirical_se"] - 0.2 / span**0.5) < 4 * drift["empirical_se_mcse"]
        assert drift["asymptotic_se"] == pytest.approx(0.2 / span**0.5, rel=1e-3)
        assert abs(volatility["empirical_se"] - 0.2 / (2 * n) ** 0.5) < 4 * volatility["empirical_se_mcse"]


def test_gbm_with_a_known_drift_and_its_profile():
    x = GBM.sample(24, rng=6)
    fit = fm.fit(GBM.family, x)
    for limit in fit.confidence_interval("mu", "lr"):
        found = optimize.minimize_scalar(lambda s, mu=limit: -gbm_terms(x, (mu, s)).sum(), bounds=(0.05, 2))
        assert 2 * (fit.loglik + found.fun) == pytest.approx(CUT_OFF, abs=1e-5)
        assert fm.fit(GBM.family.fix(mu=limit), x).estimate["sigma"] == pytest.approx(found.x, abs=1e-5)


@pytest.mark.parametrize("x", [np.full(9, 3.0), 100 * 1.01 ** np.arange(50)])
def test_prices_without_noise_have_no_mle(x):
    assert fm.fit(GBM.family, x).status == fm.Status.NO_MLE
    assert fm.fit(GBM.family.fix(sigma=0.2), x).status == fm.Status.OK


@pytest.mark.parametrize(
    ("n", "scales", "shift"), [(4, 1, 0), (30, 1, 1e9), (30, [1e-60, 1, 1e60], 0), (30, 1e130, 0), (20_000, 1, 0)]
)
def test_normal_estimates_and_errors(n, scales, shift):
    x = NORMAL.sample(n, rng=7) * scales + shift
    fit, cov = fm.fit(NORMAL.family, x), np.cov(x.T - shift, bias=True)
    root = np.sqrt(np.diag(cov))
    np.testing.assert_allclose(fit.estimate["mean"], x.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(fit.estimate["cov"], cov, rtol=1e-9)
    np.testing.assert_allclose(fit.se["mean"], root / n**0.5, rtol=1e-6)
    np.testing.assert_allclose(fit.se["cov"], np.hypot(cov, np.outer(root, root)) / n**0.5, rtol=1e-6)


def test_normal_with_a_known_mean_or_covariance():
    x = NORMAL.sample(3, rng=8)
    np.testing.assert_allclose(fm.fit(NORMAL.family.fix(mean=MEAN), x).estimate["cov"], (x - MEAN).T @ (x - MEAN) / 3)
    fit = fm.fit(NORMAL.family.fix(cov=COV), x)
    np.testing.assert_allclose(fit.estimate["mean"], x.mean(axis=0))
    np.testing.assert_allclose(fit.cov, COV / 3)


def test_normal_inference_matches_the_closed_forms():
    n, correlation = 20, "cov[1,2] / sqrt(cov[1,1] * cov[2,2])"
    x = NORMAL.sample(n, rng=9)
    fit, cov, r = fm.fit(NORMAL.family, x), np.cov(x.T, bias=True), np.corrcoef(x.T)[1, 2]
    for limit in fit.confidence_interval("mean[2]", "lr"):
        assert n * np.log1p((limit - x[:, 2].mean()) ** 2 / cov[2, 2]) == pytest.approx(CUT_OFF, abs=1e-6)
    for limit in fit.confidence_interval("cov[2,2]", "score"):
        assert n / 2 * (cov[2, 2] / limit - 1) ** 2 == pytest.approx(CUT_OFF, abs=1e-5)
    for rho in fit.confidence_interval(correlation, "lr"):
        assert n * np.log((1 - r * rho) ** 2 / ((1 - r * r) * (1 - rho * rho))) == pytest.approx(CUT_OFF, abs=1e-6)
    gap = x.mean(axis=0) - MEAN
    test = fit.test({f"mean[{i}]": MEAN[i] for i in range(3)})
    assert test.statistic == pytest.approx(n * np.log1p(gap @ np.linalg.solve(cov, gap)), abs=1e-6)


def test_a_singular_sample_covariance_has_no_mle():
    x = NORMAL.sample((5, 30), rng=10)
    x[0, :, 2] = x[0, :, 0] / 3 + x[0, :, 1]
    x[1, :, 1] = 0.1
    x[2:4, :, 1] = x[2:4, :, 0] + 1e-4 * x[2:4, :, 1]
    x[2, :, 2] = x[2, :, 1] - x[2, :, 0]
    assert fm.fit(NORMAL.family, x).status.tolist() == [fm.Status.NO_MLE] * 3 + [fm.Status.OK] * 2


@pytest.mark.parametrize("n", [60, 100_003])
def test_categorical_estimates_and_singular_covariance(n):
    x = CATEGORICAL.sample(n, rng=11)
    counts = np.bincount(x.astype(int))
    fit, p = fm.fit(CATEGORICAL.family, x), counts / n
    assert stats.chisquare(counts, n * P).pvalue > 1e-4
    assert fit.aic == pytest.approx(8 - 2 * counts @ np.log(p))
    np.testing.assert_allclose(fit.estimate["p"], p)
    np.testing.assert_allclose(fit.cov, (np.diag(p) - np.outer(p, p)) / n)
    np.testing.assert_allclose(CATEGORICAL.asymptotic_cov(n), (np.diag(P) - np.outer(P, P)) / n)
    np.testing.assert_allclose(fm.fit(CATEGORICAL.family, np.arange(5), weights=counts).cov, fit.cov)


@pytest.mark.parametrize(("k", "n"), [(2, 3), (3, 6), (7, 4), (12, 30)])
def test_categorical_inference_is_binomial_even_with_empty_categories(k, n):
    x = np.random.default_rng(12).integers(k, size=(48, n))
    fit, counts = fm.fit(fm.categorical(k), x), (x[..., None] == np.arange(k)).sum(axis=1)
    np.testing.assert_array_equal(fit.status == fm.Status.BOUNDARY, (counts == 0).any(axis=1))
    np.testing.assert_allclose(fit.estimate["p"], counts / n, rtol=1e-12)
    wilson = np.array([stats.binomtest(count, n).proportion_ci(method="wilson") for count in range(n + 1)])
    np.testing.assert_allclose(np.stack(fit.confidence_interval("p", "score"), -1), wilson[counts], atol=1e-6)
    for limits, edge in zip(fit.confidence_interval("p", "lr"), (0, n), strict=True):
        falls = 2 * (stats.binom.logpmf(counts, n, counts / n) - stats.binom.logpmf(counts, n, limits))
        np.testing.assert_allclose(falls, np.where(counts == edge, 0, CUT_OFF), atol=1e-5)
    pearson = fit.test({f"p[{i}]": 1 / k for i in range(k - 1)}, "score").statistic
    np.testing.assert_allclose(pearson, stats.chisquare(counts, axis=1).statistic, atol=1e-5)


def test_categorical_bootstrap_gives_binomial_quantiles():
    fit = fm.fit(fm.categorical(3), np.repeat([0, 2], [4, 6]))
    low, high = fit.confidence_interval("p", fm.bootstrap(9999, rng=1))
    np.testing.assert_allclose(np.c_[low, high], stats.binom.ppf([0.025, 0.975], 10, [[0.4], [0], [0.6]]) / 10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.gbm(0), "positive"),
        (lambda: fm.gbm(float("nan")), "positive"),
        (lambda: fm.fit(GBM.family, [1.0, 2.0, 0.0, 3.0]), r"data\[2\].*positive prices"),
        (lambda: fm.fit(GBM.family, [1.0]), "at least 2 prices"),
        (lambda: fm.fit(GBM.family, [1.0, 2.0]), "too small"),
        (lambda: fm.simulate(fm.gbm(1)(mu=1, sigma=0.1), 1000, 16), "overflow"),
        (lambda: fm.multivariate_normal(17), "at most 16"),
        (lambda: fm.multivariate_normal(2)([0, 0], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: fm.multivariate_normal(2)([0, 0], [[2, 2], [2, 2]]), "positive definite"),
        (lambda: fm.multivariate_normal(2).fix(cov=[[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: fm.fit(NORMAL.family, np.ones((3, 10))), r"shape \(\.\.\., n, 3\)"),
        (lambda: fm.fit(NORMAL.family, np.eye(3)), "too small"),
        (lambda: fm.fit(NORMAL.family, NORMAL.sample(9, rng=1) * [1, 1e-170, 1]), r"data\[0, 1\].*rescale"),
        (lambda: fm.categorical(1), "at least 2"),
        (lambda: fm.categorical(10**9), "at most 128"),
        (lambda: fm.categorical(3)([0.3, 0.3, 0.3]), "sum to 1"),
        (lambda: fm.fit(fm.categorical(3), [1, 2, 3]), r"data\[2\].*0 to 2"),
        (lambda: fm.fit(fm.categorical(3), [1, 0.5]), r"data\[1\]"),
        (lambda: fm.fit(fm.categorical(3), [1, 0], censored=[True, False]), "censored"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_whole_simplex_is_a_goodness_of_fit_null():
    counts, null = np.array([8, 11, 21]), np.array([0.2, 0.3, 0.5])
    fit = fm.fit(fm.categorical(3), np.repeat([0, 1, 2], counts))
    for method, power in (("score", 1), ("lr", 0)):
        result, expected = fit.test({"p": null}, method), stats.power_divergence(counts, 40 * null, lambda_=power)
        assert (result.statistic, result.df, result.pvalue) == pytest.approx((expected[0], 2, expected[1]), rel=1e-6)
    with pytest.raises(ValueError, match="sum to 1"):
        fit.test({"p": [0.2, 0.3, 0.6]})
