"""ARMA against the dense Gaussian density, statsmodels, and the exact theory."""

import pickle
import warnings

import numpy as np
import pytest
from scipy import linalg, optimize, signal, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess3
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.arima_process import arma_acovf
from threadpoolctl import threadpool_limits

import fastmle as fm

pytestmark = pytest.mark.filterwarnings("ignore::fastmle.FitWarning")

CUT_OFF = stats.chi2.ppf(0.95, 1)
PROCESSES = [
    ([], []),
    ([0.6], []),
    ([], [-0.7]),
    ([0.5], [0.3]),
    ([0.9, -0.5, 0.2], [0.4]),
    ([-0.4], [0.5, -0.2, 0.2]),
    ([0.5, -0.3], [-0.4, 0.35]),
]


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """The oracles' matrices are small, and BLAS threads would only wait on each other."""
    with threadpool_limits(1):
        yield


def process(ar, ma, mean=0.0, sigma2=1.0):
    arrays = {name: value for name, value in (("ar", ar), ("ma", ma)) if len(value)}
    return fm.arma(len(ar), len(ma))(**arrays, mean=mean, sigma2=sigma2)


def covariance(ar, ma, n):
    return linalg.toeplitz(arma_acovf(np.r_[1, -np.array(ar)], np.r_[1, ma], n + 10)[:n])


def dense_loglik(x, ar, ma, mean=None, sigma2=None):
    """At the best mean and sigma2, where they are not given."""
    root = linalg.cholesky(covariance(ar, ma, len(x)), lower=True)
    white, ones = linalg.solve_triangular(root, np.c_[x, np.ones_like(x)], lower=True).T
    squares = np.sum((white - (white @ ones / (ones @ ones) if mean is None else mean) * ones) ** 2)
    sigma2 = squares / len(x) if sigma2 is None else sigma2
    return -0.5 * (len(x) * np.log(2 * np.pi * sigma2) + squares / sigma2) - np.log(np.diag(root)).sum()


def highest(function, low=-0.9999, high=0.9999):
    grid = np.linspace(low, high, 41)
    at = np.argmax([function(each) for each in grid])
    bounds = grid[max(at - 1, 0)], grid[min(at + 1, 40)]
    found = optimize.minimize_scalar(lambda each: -function(each), bounds=bounds, options={"xatol": 1e-9})
    return max(-found.fun, function(grid[at]))


@pytest.mark.parametrize(("ar", "ma"), [*PROCESSES, ([0.5], [-0.5]), ([0.3], [-1]), ([], [-2, 1]), ([], [0, -1])])
@pytest.mark.parametrize("n", [1, 2, 7, 300])
def test_logpdf_is_the_joint_normal_density(ar, ma, n):
    law = process(ar, ma, 3.0, 2.0)
    x = law.sample((2, n), rng=1)
    np.testing.assert_allclose(law.logpdf(x), [dense_loglik(each, ar, ma, 3.0, 2.0) for each in x], rtol=1e-8)


@pytest.mark.parametrize(("ar", "ma"), PROCESSES)
@pytest.mark.parametrize("n", [2, 135])
def test_score_and_hessian_match_differences(ar, ma, n):
    law, p = process(ar, ma, 3.0, 2.0), len(ar)
    x, point = law.sample(n, rng=2), np.r_[ar, ma, 3.0, 2.0]

    def loglik(at):
        return dense_loglik(x, at[:p], at[p:-2], *at[-2:])

    np.testing.assert_allclose(law.score(x), approx_fprime(point, loglik, centered=True), rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(law.hessian(x), approx_hess3(point, loglik, 1e-4), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("ar", "ma"), [*PROCESSES, ([0.98], [0.5]), ([0.3], [-1])])
def test_draws_are_stationary_from_the_first(ar, ma):
    reps, wanted = 100_000, 2 * covariance(ar, ma, 6)
    x = process(ar, ma, 3.0, 2.0).sample((reps, 6), rng=3) - 3
    assert np.abs(x.mean(axis=0)).max() < 4.5 * np.sqrt(wanted[0, 0] / reps)
    assert (np.abs(x.T @ x / reps - wanted) < 4.5 * np.sqrt((wanted[0, 0] ** 2 + wanted**2) / reps)).all()


def test_first_order_asymptotic_variances():
    np.testing.assert_allclose(process([0.6], [], 0, 2).asymptotic_cov(1), np.diag([0.64, 2 / 0.16, 8]), atol=1e-12)
    np.testing.assert_allclose(process([], [0.5], 0, 2).asymptotic_cov(1), np.diag([0.75, 2 * 2.25, 8]), atol=1e-12)


@pytest.mark.parametrize(("ar", "ma"), [*PROCESSES[3:], ([0, 0, 0, 0.5], [0, 0, 0.4])])
def test_information_is_the_covariance_of_the_two_autoregressions(ar, ma):
    impulse = np.eye(1, 3000)[0]
    responses = [
        np.roll(signal.lfilter([1], np.r_[1, polynomial], impulse), lag)
        for polynomial in (-np.array(ar), ma)
        for lag in range(len(polynomial))
    ]
    found = process(ar, ma).fisher_information()
    np.testing.assert_allclose(found[:-2, :-2], np.inner(responses, responses), atol=1e-11)
    assert found[-2, -2] == pytest.approx(((1 - sum(ar)) / (1 + sum(ma))) ** 2)


@pytest.mark.parametrize(("ar", "ma"), [([0.7], [-0.4]), ([0.0], [0.0]), ([0.5, -0.3], [0.4])])
def test_fits_are_at_least_as_high_as_statsmodels(ar, ma):
    x = process(ar, ma).sample((34, 100), rng=4)
    fit = fm.fit(fm.arma(len(ar), 1), x)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = [ARIMA(each, order=(len(ar), 0, 1)).fit(cov_type="none").llf for each in x]
    assert (fit.loglik >= np.array(theirs) - 1e-6).all()
    for at in np.flatnonzero(np.abs(fit.estimate["ar"]).max(axis=1) < 0.9999):
        found = [fit.estimate[name][at] for name in ("ar", "ma", "mean", "sigma2")]
        assert fit.loglik[at] == pytest.approx(dense_loglik(x[at], *found), abs=1e-6)


def test_every_series_of_white_noise_has_a_fit():
    """Its likelihood has a ridge, on which some maxima lie at a unit root of both polynomials."""
    fit = fm.fit(fm.arma(1, 1), process([0.0], [0.0]).sample((3000, 100), rng=5))
    assert (fit.status <= fm.Status.BOUNDARY).all()
    assert (np.abs(fit.estimate["ar"][fit.status == fm.Status.OK]) < 1).all()
    np.testing.assert_array_equal(np.abs(fit.estimate["ma"][:, 0]) == 1, fit.status == fm.Status.BOUNDARY)


@pytest.mark.parametrize(
    ("n", "known", "share"),
    [(10, True, 0.611556), (100, True, 0.646711), (10, False, 0.928228), (100, False, 0.94658)],
)
def test_pile_up_at_the_unit_root(n, known, share):
    """The shares come from a million replicates each, maximised over a grid."""
    reps, model = 100_000, fm.arma(0, 1).fix(mean=0) if known else fm.arma(0, 1)
    fit = fm.simulate(process([], [-1]), n, reps, model=model, rng=6, keep=True).replicates()
    piled = fit.estimate["ma"][:, 0] == -1
    assert (fit.status[piled] == fm.Status.BOUNDARY).all() and (fit.status <= fm.Status.BOUNDARY).all()
    assert abs(piled.mean() - share) < 4 * np.sqrt(share * (1 - share) * (1 / reps + 1e-6))


def test_lr_limits_lie_on_an_independent_profile():
    x = process([0.5], [0.3], 1.0).sample(60, rng=7)
    fit = fm.fit(fm.arma(1, 1), x)
    profiles = {
        "ar[0]": lambda value: highest(lambda ma: dense_loglik(x, [value], [ma])),
        "ma[0]": lambda value: highest(lambda ar: dense_loglik(x, [ar], [value])),
    }
    for target, profile in profiles.items():
        for limit in fit.confidence_interval(target, "lr"):
            assert 2 * (fit.loglik - profile(limit)) == pytest.approx(CUT_OFF, abs=1e-5)
        assert fit.test({target: 0.1}).statistic == pytest.approx(2 * (fit.loglik - profile(0.1)), abs=1e-6)


def test_inference_on_a_coefficient_that_is_not_a_coordinate():
    x = process([0.5, -0.3], []).sample(80, rng=8)
    fit = fm.fit(fm.arma(2, 0), x)
    for limit in fit.confidence_interval("ar[0]", "lr"):
        height = highest(lambda last, first=limit: dense_loglik(x, [first, last], []), high=0.999 - abs(limit))
        assert 2 * (fit.loglik - height) == pytest.approx(CUT_OFF, abs=1e-5)


def test_score_limits_solve_the_score_equation():
    x = process([0.6], []).sample(50, rng=9)
    for limit in fm.fit(fm.arma(1, 0), x).confidence_interval("ar[0]", "score"):
        slope = (dense_loglik(x, [limit + 1e-6], []) - dense_loglik(x, [limit - 1e-6], [])) / 2e-6
        assert slope**2 * (1 - limit**2) / len(x) == pytest.approx(CUT_OFF, abs=1e-4)


def test_lr_intervals_at_and_near_the_unit_root():
    x = process([], [-0.93]).sample((48, 40), rng=10)
    fit = fm.fit(fm.arma(0, 1).fix(mean=0), x)
    low, high = fit.confidence_interval("ma[0]", "lr")
    assert {0, 1} == set(fit.status) and ((low == -1) & (fit.status == 0)).any()
    for series, top, *limits in zip(x, fit.loglik, low, high, strict=True):
        for limit in limits:
            fall = 2 * (top - dense_loglik(series, [], [limit], 0.0))
            assert fall < CUT_OFF if limit == -1 else fall == pytest.approx(CUT_OFF, abs=1e-4)


def test_intervals_that_are_open_to_the_unit_root_reach_it():
    fit = fm.fit(fm.arma(1, 1), process([0.7], [-0.4]).sample((200, 100), rng=17))
    for method in ("lr", "score"):
        low, high = fit.confidence_interval("ma[0]", method)
        assert (low <= high).all() and (low == -1).any() and not ((low > -1) & (low < -0.9999)).any()


def test_the_error_of_the_mean_at_a_unit_root_is_that_of_generalised_least_squares():
    fit = fm.fit(fm.arma(0, 1), process([], [-1]).sample(40, rng=10))
    assert fit.status == fm.Status.BOUNDARY
    assert fit.se["mean"] ** 2 == pytest.approx(fit.estimate["sigma2"] / np.linalg.inv(covariance([], [-1], 40)).sum())


def test_bootstrap_matches_percentiles_of_refitted_series():
    fit = fm.fit(fm.arma(1, 0), process([0.6], []).sample(60, rng=11))
    slope, rng = fit.estimate["ar"][0], np.random.default_rng(1)
    series = signal.lfilter([1], [1, -slope], rng.standard_normal((20_000, 160)))[:, 100:]
    estimates = fm.fit(fm.arma(1, 0), series).estimate["ar"][:, 0]
    limits = fit.confidence_interval("ar[0]", fm.bootstrap(19_999, rng=1))
    for limit, level in zip(limits, (0.025, 0.975), strict=True):
        assert abs((estimates < limit).mean() - level) < 4 * np.sqrt(2 * 0.025 * 0.975 / 20_000)


def test_skewed_noise_leaves_the_coefficients_covered_but_not_sigma2():
    def skewed(rng, size):
        noise = rng.standard_exponential((size[0], size[1] + 50)) - 1
        return signal.lfilter([1, 0.3], [1, -0.5], noise)[:, 50:]

    truth = fm.generator(skewed, ar=[0.5], ma=[0.3], mean=0, sigma2=1)
    study = fm.simulate(truth, 1000, 2000, model=fm.arma(1, 1), rng=12, intervals=["wald"])
    rows = {row["target"]: row for row in study.records()}
    # With a kurtosis of 9, the variance of sigma2's estimate is 8 / n, and its reported error is half the true one.
    wanted = {"ar[0]": 0.95, "ma[0]": 0.95, "mean": 0.95, "sigma2": 2 * stats.norm.cdf(CUT_OFF**0.5 / 2) - 1}
    for target, coverage in wanted.items():
        assert abs(rows[target]["coverage"] - coverage) < 4 * rows[target]["coverage_mcse"]


@pytest.mark.parametrize(
    "known", [{"mean": 0.5}, {"sigma2": 2.0}, {"ar": [0.4, -0.2]}, {"ma": [0.2]}, {"ma": [-1.0], "mean": 0.0}]
)
def test_fixing_gives_the_restricted_maximum(known):
    x = process([0.5, -0.3], [0.4]).sample(60, rng=13)
    fit = fm.fit(fm.arma(2, 1).fix(**known), x)
    point = np.hstack([{**known, **fit.estimate}[name] for name in ("ar", "ma", "mean", "sigma2")])
    free = [label in fit.labels for label in ("ar[0]", "ar[1]", "ma[0]", "mean", "sigma2")]

    def loglik(at):
        return dense_loglik(x, at[:2], at[2:3], *at[3:])

    assert fit.loglik == pytest.approx(loglik(point), abs=1e-8)
    np.testing.assert_allclose(approx_fprime(point, loglik, centered=True)[free], 0, atol=1e-4)
    observed = -approx_hess3(point, loglik, 1e-4)[np.ix_(free, free)]
    np.testing.assert_allclose(np.linalg.inv(fit.cov), observed, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(("scale", "shift"), [(1e-130, 0), (1e130, 0), (1, 1e9), (1e-6, -1e3)])
def test_units_and_offsets_do_not_matter(scale, shift):
    x = process([0.5], [0.3]).sample((20, 80), rng=14)
    plain, moved = fm.fit(fm.arma(1, 1), x), fm.fit(fm.arma(1, 1), x * scale + shift)
    for name, factor in {"ar": 1, "ma": 1, "sigma2": scale**2}.items():
        np.testing.assert_allclose(moved.estimate[name] / factor, plain.estimate[name], atol=1e-5)
        np.testing.assert_allclose(moved.se[name] / factor, plain.se[name], rtol=1e-4)
    np.testing.assert_allclose((moved.estimate["mean"] - shift) / scale, plain.estimate["mean"], atol=1e-5)


def test_a_long_series_agrees_with_the_theory_and_the_kalman_filter():
    law, n = process([0.5], [0.3], 3.0, 2.0), 200_000
    x = law.sample(n, rng=15)
    fit, theory = fm.fit(law.family, x), law.delta(law.family.labels, n)
    found = fit.delta(fit.labels)
    assert (np.abs(found.estimate - theory.estimate) < 4 * theory.se).all()
    np.testing.assert_allclose(found.se, theory.se, rtol=0.03)
    kalman = ARIMA(x[:5000], order=(1, 0, 1)).loglike(np.array([3.0, 0.5, 0.3, 2.0]))
    assert law.logpdf(x[:5000]) == pytest.approx(kalman, abs=1e-6)


def test_a_replicate_does_not_depend_on_its_neighbours():
    x = process([0.6], [-0.5]).sample((20, 150), rng=16)
    whole = fm.fit(fm.arma(1, 1), x)
    for at, series in enumerate(x):
        alone = fm.fit(fm.arma(1, 1), series)
        np.testing.assert_array_equal(alone.cov, whole.cov[at])
        assert alone.loglik == whole.loglik[at]


@pytest.mark.parametrize(
    ("orders", "x"),
    [
        ((0, 0), np.full(30, 0.1)),
        ((0, 1), np.zeros(30)),
        ((1, 1), np.full(30, 1e9 / 3)),
        ((1, 0), (-1.0) ** np.arange(30)),
        ((1, 1), (-1.0) ** np.arange(30)),
        ((2, 0), np.arange(30.0)),
        ((2, 0), np.sin(np.arange(30.0))),
        ((2, 1), np.sin(np.arange(30.0))),
    ],
)
def test_a_series_that_is_predicted_exactly_has_no_mle(orders, x):
    fit = fm.fit(fm.arma(*orders), x)
    assert fit.status == fm.Status.NO_MLE and np.isnan(fit.estimate["sigma2"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: process([1.0], []), "not stationary"),
        (lambda: process([0.7, 0.3], []), "not stationary"),
        (lambda: process([0.7, 0.5], []), "not stationary"),
        (lambda: process([], [1.01]), "not invertible"),
        (lambda: process([], [2.5, 1]), "not invertible"),
        (lambda: process([], [0.5, -1]), "not invertible"),
        (lambda: fm.arma(1, 0).fix(ar=[2]), "not stationary"),
        (lambda: fm.arma(2, 0)(ar=[0.5], mean=0, sigma2=1), "shape"),
        (lambda: fm.arma(10**9, 0), "at most 20"),
        (lambda: fm.arma(0, 13), "at most 12"),
        (lambda: fm.arma(-1, 0), "at least 0"),
        (lambda: fm.fit(fm.arma(1, 1), [1.0, 2.0, 4.0]), "too small"),
        (lambda: fm.fit(fm.arma(1, 0), [1.0, 2.0, 1e200, 3.0]), r"data\[2\].*rescale"),
        (lambda: fm.fit(fm.arma(1, 0), [0.0, 2e-200, 1e-200, 3e-200]), r"data\[1\].*rescale"),
        (lambda: fm.fit(fm.arma(1, 0), [1.0, 2.0, 4.0], censored=[True, False, False]), "censored"),
        (lambda: fm.fit(fm.arma(1, 0), [1.0, 2.0, 4.0], information="sandwich"), "sandwich"),
        (lambda: fm.fit(fm.arma(2, 0).with_prior("jeffreys"), np.arange(9.0) % 4), "Jeffreys"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_pickles_and_recipes():
    law = process([0.5, -0.3], [0.4])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(law)).sample(9, rng=1), law.sample(9, rng=1))
    recipe = law.family.model.recipe()
    assert getattr(fm, recipe["name"])(*recipe["arguments"]) == law.family != fm.arma(1, 2)


def test_an_overfitted_order_has_the_padded_truth():
    study = fm.simulate(fm.arma(1, 0)([0.5], 0, 1), 400, 400, model=fm.arma(2, 0), targets=["ar[1]"], rng=1)
    (record,) = study.records()
    assert record["truth"] == 0
    assert record["asymptotic_se"] == pytest.approx(400**-0.5)
    assert abs(record["coverage"] - 0.95) < 4 * record["coverage_mcse"]
    with pytest.raises(ValueError, match="not one member"):
        fm.simulate(fm.arma(1, 0)([0.5], 0, 1), 50, 10, model=fm.arma(2, 1))


@pytest.mark.parametrize("ma", [[0.4], [-0.95], [-1], [0.5, -0.2, 0.2], [-2, 1]])
def test_a_series_split_across_the_lanes_has_the_dense_density_and_score(ma):
    law = process([0.5], ma, 3.0, 2.0)
    x = law.sample(2071, rng=18)
    # The dense covariance of a double unit root has a condition number of 1e13.
    assert law.logpdf(x) == pytest.approx(dense_loglik(x, [0.5], ma, 3.0, 2.0), rel=1e-11 if ma[0] > -2 else 1e-6)
    if ma[0] > -1:
        point = np.r_[0.5, ma, 3.0, 2.0]
        differences = approx_fprime(point, lambda at: process(at[:1], at[1:-2], *at[-2:]).logpdf(x), centered=True)
        np.testing.assert_allclose(law.score(x), differences, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize(("ar", "ma"), [([0.7], [-0.4]), ([0.97], [-0.9]), ([-0.9], [0.97]), ([0.3], [-1])])
def test_the_scan_stops_short_of_no_higher_maximum(ar, ma):
    x = process(ar, ma).sample((48, 600), rng=19)
    grid = np.tanh(np.linspace(-5, 5, 41))
    profile = [fm.fit(fm.arma(1, 1).fix(ma=[each]), x).loglik for each in grid]
    assert (fm.fit(fm.arma(1, 1), x).loglik >= np.max(profile, axis=0) - 1e-6).all()
