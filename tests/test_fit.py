"""`fit` and `Fit`: the forms that data come in, the options, censoring, statuses and bad input."""

import functools
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import ORACLES, pair
from scipy import optimize, special, stats

import fastmle as fm

CENSORABLE = ["exponential", "gamma", "gpd", "gumbel", "logistic", "lognormal", "lomax", "normal", "power", "weibull"]
X = stats.gamma(2.5, scale=2).rvs((3, 7, 24), random_state=1)
quiet = pytest.mark.filterwarnings("ignore::fastmle.FitWarning")


def figures(fit):
    return np.stack([*fit.estimate.values(), *fit.se.values(), fit.loglik, fit.aic, fit.bic], axis=-1)


def gamma_answer(x):
    """The estimates and their covariance."""
    gap = np.log(x.mean()) - np.log(x).mean()
    shape = optimize.brentq(lambda a: np.log(a) - special.digamma(a) - gap, 1e-3, 1e6, xtol=1e-14)
    rate = shape / x.mean()
    information = np.array([[special.polygamma(1, shape), -1 / rate], [-1 / rate, shape / rate**2]])
    return np.array([shape, rate]), np.linalg.inv(len(x) * information)


def derivatives(f, point, steps):
    """By central differences, in units of the steps' thousands."""
    moves = np.diag(steps)
    gradient = np.array([(f(point + a) - f(point - a)) / 2 for a in moves])
    hessian = [
        [sum(s * t * f(point + s * a + t * b) for s in (1, -1) for t in (1, -1)) / 4 for a in moves] for b in moves
    ]
    return gradient * 1e3, np.array(hessian) * 1e6


@pytest.mark.parametrize("n", [2, 17, 2047, 2048, 2049, 100_003])
def test_one_sample_on_both_layouts(n):
    x = stats.gamma(2.5, scale=2).rvs(n, random_state=n)
    fit, (estimate, cov) = fm.fit("gamma", x), gamma_answer(x)
    height = stats.gamma(estimate[0], scale=1 / estimate[1]).logpdf(x).sum()
    expected = [*estimate, *np.sqrt(np.diag(cov)), height, 4 - 2 * height, 2 * np.log(n) - 2 * height]
    assert figures(fit) == pytest.approx(expected, rel=1e-9)
    assert fit.cov == pytest.approx(cov, rel=1e-8)
    assert (fit.status, fit.n, fit.labels) == (fm.Status.OK, n, ["shape", "rate"])
    assert {type(each) for each in (*fit.estimate.values(), *fit.se.values(), fit.loglik, fit.bic)} == {float}
    assert fit.distribution.parameters == pytest.approx(fit.estimate)


def test_a_batch_is_its_samples_fitted_singly():
    fit = fm.fit(fm.gamma, X)
    assert fit.status.shape == fit.iterations.shape == (3, 7) and fit.cov.shape == (3, 7, 2, 2)
    for at in np.ndindex(3, 7):
        single = fm.fit(fm.gamma, X[at])
        assert (figures(fit)[at] == figures(single)).all()
        assert fit.cov[at] == pytest.approx(gamma_answer(X[at])[1], rel=1e-8)
    assert figures(fm.fit(fm.gamma, X[:1, :1])).shape == (1, 1, 7)
    assert fm.fit(fm.gamma, np.empty((0, 5))).estimate["shape"].shape == (0,)


def test_a_batch_of_many_chunks_is_the_same_on_any_threads():
    x = np.random.default_rng(0).normal(3, 2, (20_001, 30))
    fit = fm.fit(fm.normal, x, workers=3)
    assert np.allclose(fit.estimate["sigma"], x.std(axis=1), rtol=1e-12, atol=0)
    assert (figures(fit) == figures(fm.fit(fm.normal, x, workers=1))).all()


@pytest.mark.parametrize("axis", [0, 1, -2, -3, 2, 1.0])
def test_axis_turns_the_data_weights_and_flags_alike(axis):
    rng = np.random.default_rng(2)
    weights, flags = rng.integers(1, 4, X.shape), rng.random(X.shape) < 0.2
    turn = functools.partial(np.moveaxis, source=-1, destination=int(axis))
    turned = fm.fit(fm.exponential, turn(X), axis=axis, weights=turn(weights), censored=turn(flags))
    assert turned.estimate["rate"] == pytest.approx((weights * ~flags).sum(-1) / (weights * X).sum(-1), rel=1e-12)
    shared = fm.fit(fm.exponential, turn(X), axis=axis, weights=weights[0, 0])
    assert shared.estimate["rate"] == pytest.approx(weights[0, 0].sum() / (X @ weights[0, 0]), rel=1e-12)


@pytest.mark.parametrize(
    "form",
    [
        *[functools.partial(np.array, dtype=each) for each in ("u1", "i2", "i8", "u8", "f2", "f4", ">f8", "g", "O")],
        list,
        tuple,
        lambda x: np.repeat(x, 3)[::3].astype(float),
        lambda x: np.array(x[::-1], float)[::-1],
        lambda x: np.broadcast_to(np.array(x, float), len(x)),
        lambda x: pd.Series(x, index=range(100, 100 - len(x), -1)),
        lambda x: pd.Series(x, dtype="Int64"),
        lambda x: pd.Series(x, dtype="Float32"),
        pl.Series,
        lambda x: pl.concat([pl.Series(x[:2]), pl.Series(x[2:])], rechunk=False),
    ],
)
def test_any_container_of_real_numbers(form):
    x = [3, 200, 41, 7, 7, 98]
    assert [*fm.fit(fm.gamma, form(x)).estimate.values()] == pytest.approx(gamma_answer(np.array(x))[0], rel=1e-10)


def test_tables_and_booleans():
    for table in (pd.DataFrame(X[0].T), pl.DataFrame(X[0].T), np.asfortranarray(X[0].T)):
        assert (figures(fm.fit(fm.gamma, table, axis=0)) == figures(fm.fit(fm.gamma, X[0]))).all()
    assert fm.fit(fm.bernoulli, [True, False, True, True]).estimate == {"p": pytest.approx(0.75)}


@pytest.mark.parametrize(
    "x",
    [
        [1.0, np.nan, 4.0],
        [1, None, 4],
        pd.Series([1, None, 4], dtype="Int64"),
        pl.Series([1, None, 4]),
        np.ma.array([1, 99, 4], mask=[0, 1, 0]),
    ],
)
def test_missing_values_are_refused_or_omitted(x):
    with pytest.raises(ValueError, match=r"data\[1\] is NaN.*omit"):
        fm.fit(fm.exponential, x)
    fit = fm.fit(fm.exponential, x, nan_policy="omit")
    assert (fit.estimate["rate"], fit.n) == (pytest.approx(0.4), 2)


@quiet
@pytest.mark.parametrize(
    "name", ["gamma", "weibull", "cauchy", "laplace", "uniform", "pareto", "negative_binomial", "student_t", "gev"]
)
def test_weights_are_repeats(name):
    truth, law = pair(name)
    x, weights = law.rvs((20, 40), random_state=1), np.random.default_rng(1).integers(0, 4, (20, 40))
    fit = fm.fit(truth.family, np.where(weights, x, -1e300), weights=weights)
    repeated = [fm.fit(truth.family, np.repeat(*each)) for each in zip(x, weights, strict=True)]
    assert figures(fit) == pytest.approx(np.array([figures(each) for each in repeated]), rel=1e-6, nan_ok=True)
    assert (fit.n == weights.sum(axis=1)).all()


@pytest.mark.parametrize("factor", [1e-9, 0.37, 1e12])
def test_a_common_weight_scales_only_the_errors(factor):
    plain, fit = fm.fit(fm.weibull, X[0, 0]), fm.fit(fm.weibull, X[0, 0], weights=np.full(24, factor))
    assert fit.estimate == pytest.approx(plain.estimate, rel=1e-7)
    assert fit.cov * factor == pytest.approx(plain.cov, rel=1e-6)


def test_a_ragged_batch():
    sizes = np.array([24, 5, 1, 0, 11, 2, 23])
    with pytest.warns(fm.FitWarning, match="2 of 7 fits are not OK: 2 NO_MLE"):
        fit = fm.fit(fm.gamma, np.where(np.arange(24)[::-1] < sizes[:, None], X[0], np.nan), nan_policy="omit")
    assert (fit.n == sizes).all() and np.isnan(fit.confidence_interval("shape", "lr")[0][[2, 3]]).all()
    for row in np.flatnonzero(sizes > 1):
        assert figures(fit)[row] == pytest.approx(figures(fm.fit(fm.gamma, X[0, row, -sizes[row] :])), rel=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"start": {"shape": 1.0, "scale": 5.0}},
        {"start": {"shape": 900.0, "scale": 1e-200}},
        {"start": {"scale": 1e200}},
        {"start": [1e-4, 3]},
        {"start": fm.weibull(2, 3)},
        {"method": "scoring"},
    ],
    ids=str,
)
def test_the_route_does_not_change_the_answer(options):
    assert figures(fm.fit(fm.weibull, X, **options)) == pytest.approx(figures(fm.fit(fm.weibull, X)), rel=1e-8)


def test_a_start_at_a_lower_root_is_not_kept():
    x, family = [-20.3, -20.1, -20.0, -19.8, 1.0, 9.0, 17.0, 26.0, 38.0], fm.cauchy.fix(scale=1)
    assert fm.fit(family, x, start={"loc": 17}).estimate["loc"] == pytest.approx(-20.009386361285728)


@pytest.mark.parametrize("n", [40, 2500])
def test_the_three_informations(n):
    x = stats.t(2, 1, 3).rvs(n, random_state=3)
    fit = fm.fit(fm.cauchy, x)
    point, scale = np.array([*fit.estimate.values()]), fit.estimate["scale"]
    scores, hessians = derivatives(lambda at: stats.cauchy.logpdf(x, *at), point, [1e-3, 1e-3])
    bread = np.linalg.inv(-hessians.sum(axis=-1))
    expected = {
        "observed": bread,
        "expected": np.eye(2) * 2 * scale**2 / n,
        "sandwich": bread @ scores @ scores.T @ bread,
    }
    for information, cov in expected.items():
        other = fm.fit(fm.cauchy, x, information=information)
        assert other.cov == pytest.approx(cov, rel=1e-4, abs=1e-9)
        assert other.delta("loc + scale").se == pytest.approx(np.sqrt(cov.sum()), rel=1e-4)


def test_the_sandwich_with_weights_and_censoring():
    x, weights, flags = X[0, 0], np.arange(24) % 3 + 1, np.arange(24) % 4 == 0
    fit = fm.fit(fm.exponential, x, weights=weights, censored=flags, information="sandwich")
    events = weights @ ~flags
    rate = events / (weights @ x)
    assert fit.se["rate"] == pytest.approx(np.sqrt(weights @ (~flags / rate - x) ** 2) * rate**2 / events, rel=1e-10)


@pytest.mark.parametrize("name", CENSORABLE)
def test_censored_fits_against_scipy(name):
    for setting, n, share in zip(ORACLES[name].settings, (60, 300, 900), (0.2, 0.5, 0.1), strict=True):
        truth, law = pair(name, setting)
        lifetimes, times = law.rvs(n, random_state=1), law.isf(np.random.default_rng(2).random(n) ** (1 / share - 1))
        x, flags = np.minimum(lifetimes, times), times < lifetimes
        fit = fm.fit(truth.family, x, censored=flags)

        def height(point, x=x, flags=flags):
            fitted = pair(name, tuple(point))[1]
            return fitted.logpdf(x[~flags]).sum() + fitted.logsf(x[flags]).sum()

        point, se = np.array([*fit.estimate.values()]), np.array([*fit.se.values()])
        gradient, hessian = derivatives(height, point, se / 1e3)
        assert fit.status == fm.Status.OK and fit.loglik == pytest.approx(height(point), rel=1e-10)
        assert abs(np.linalg.solve(hessian, gradient)).max() < 2e-3
        assert np.diag(np.linalg.inv(-hessian)) == pytest.approx(1, rel=2e-3)


def test_censoring_of_a_long_sample_and_of_none():
    x = stats.weibull_min(1.5).rvs(3000, random_state=1)
    fit = fm.fit(fm.weibull, np.minimum(x, 1), censored=x > 1)
    shape, _, scale = stats.weibull_min.fit(stats.CensoredData.right_censored(np.minimum(x, 1), x > 1), floc=0)
    assert fit.estimate == pytest.approx({"shape": shape, "scale": scale}, rel=2e-4)
    assert fm.fit(fm.weibull, x, censored=x < 0).estimate == fm.fit(fm.weibull, x).estimate


@pytest.mark.parametrize(
    ("x", "flags", "upper"),
    [([1, 2, 3, 3, 3], [0, 0, 1, 1, 1], 7.5), ([1, 2, 9, 1], [0, 0, 0, 1], 9), ([1, 1, 1, 4.5, 4], [0, 0, 0, 0, 1], 5)],
)
def test_a_censored_uniform(x, flags, upper):
    # With all m of n censored at c, the score's root is c n / (n - m), unless an event lies above it.
    assert fm.fit(fm.uniform, x, censored=flags).estimate["upper"] == pytest.approx(upper, rel=1e-9)


def test_one_warning_counts_every_status():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fm.fit(fm.poisson, [[1, 0, 2], [4, 4, 4]])
        fit = fm.fit(fm.poisson, [[0, 0, 0], [1, 0, 2], [0, 0, 0]])
    assert [each.category for each in caught] == [fm.FitWarning] and caught[0].filename == __file__
    assert "2 of 3 fits are not OK: 2 BOUNDARY" in str(caught[0].message)
    assert fit.status.tolist() == [fm.Status.BOUNDARY, fm.Status.OK, fm.Status.BOUNDARY]
    assert figures(fit)[0, :3].tolist() == [0, 0, pytest.approx(0, abs=1e-200)]
    with pytest.warns(fm.FitWarning, match="NO_MLE"):
        fit = fm.fit(fm.gamma, [2, 2, 2])
    assert np.isnan(
        [*figures(fit), *fit.cov.flat, *fit.confidence_interval("shape"), fit.test({"shape": 1}).pvalue]
    ).all()
    with pytest.raises(ValueError, match="no fitted distribution"):
        _ = fit.distribution


@quiet
@pytest.mark.parametrize("name", ["gamma", "weibull", "cauchy", "student_t", "gev"])
def test_a_bad_row_changes_no_other(name):
    clean = X.reshape(21, 24)
    spoilt, good = clean.copy(), np.arange(21) % 5 > 0
    spoilt[~good] = [np.full(24, 2.0), np.geomspace(1e-300, 1e300, 24), [1] * 23 + [2], clean[0] * 1e-310, [1e308] * 24]
    before, after = fm.fit(name, clean), fm.fit(name, spoilt)
    assert after.status[0] == fm.Status.NO_MLE
    assert np.array_equal(figures(before)[good], figures(after)[good], equal_nan=True)


def test_a_fit_owns_its_data():
    x, weights, flags = X[0, 0].copy(), np.arange(24.0), (np.arange(24) % 4 == 0).astype(float)
    fit = fm.fit(fm.exponential, x, weights=weights, censored=flags)
    assert (x == X[0, 0]).all()
    before = fit.confidence_interval("rate", "lr")
    x[:], weights[:], flags[:] = 1, 1, 0
    assert (
        fit.confidence_interval("rate", "lr")
        == before
        == pickle.loads(pickle.dumps(fit)).confidence_interval("rate", "lr")
    )


def test_irregular_and_kinked_estimates():
    x = np.array([0.7, 3.9, 2.2, 4.6, 1.5, 1.0])
    fit = fm.fit(fm.laplace, x)
    scale = abs(x - 1.85).mean()
    assert figures(fit)[:4] == pytest.approx([1.85, scale, scale / 6**0.5, scale / 6**0.5])
    fit, shape = fm.fit(fm.pareto, x), 1 / np.log(x / 0.7).mean()
    assert figures(fit)[:4] == pytest.approx([shape, 0.7, shape / 6**0.5, np.nan], nan_ok=True)


def test_targets_in_every_form():
    fit, (estimate, cov) = fm.fit(fm.gamma, X[0, 0]), gamma_answer(X[0, 0])

    def values(point):
        return np.array(
            [point[0] / point[1], point[0] ** 0.5 / point[1], special.gammaincinv(point[0], 0.9) / point[1]]
        )

    jacobian = optimize.approx_fprime(estimate, values, 1e-8)
    found = fit.delta(["shape / rate", lambda shape, rate: np.sqrt(shape) / rate, fm.quantile(0.9)])
    assert found.estimate == pytest.approx(values(estimate), rel=1e-9)
    assert found.cov == pytest.approx(jacobian @ cov @ jacobian.T, rel=1e-5)
    low, high = fit.confidence_interval("shape / rate", confidence_level=0.8)
    assert (low, high) == pytest.approx(stats.norm.interval(0.8, found.estimate[0], found.se[0]))


@pytest.mark.parametrize(
    ("family", "data", "options", "message"),
    [
        ("gama", [1, 2], {}, "gamma"),
        (fm.gamma(2, 1), [1, 2], {}, "family"),
        ("gamma", [1.0], {}, "too small"),
        ("gamma", [], {}, "too small"),
        ("gamma", 3.0, {}, "dimension"),
        ("gamma", [[1, 2, 3], [1, -2, 0]], {}, r"data\[1, 1\] is -2"),
        ("gamma", [[1, 2], [1, 2], [-3, 1]], {"axis": 0}, r"data\[2, 0\] is -3"),
        ("normal", [1, np.inf, 2], {}, r"data\[1\] is inf"),
        ("normal", [np.nan, np.inf, 2, 3], {"nan_policy": "omit"}, r"data\[1\] is inf"),
        ("bernoulli", [0, 1, 0.5], {}, r"data\[2\] is 0.5"),
        ("gamma", ["1", "2"], {}, "text"),
        ("gamma", [1j, 2], {}, "complex"),
        ("gamma", [[1, 2], [1]], {}, "rectangular"),
        ("binomial", [1, 2], {}, "trials"),
        ("gamma", [1, 2], {"axis": 1}, "axis"),
        ("gamma", [1, 2], {"weights": [1, -1]}, "weights"),
        ("gamma", [1, 2], {"weights": [1, np.nan]}, "weights"),
        ("gamma", [1, 2], {"weights": [0, 0]}, "too small"),
        ("gamma", [1, 2], {"weights": [1, 2, 3]}, "shape"),
        ("gamma", [1, 2], {"censored": [0, 2]}, "censored"),
        ("cauchy", [1, 2, 3], {"censored": [0, 1, 0]}, "log_survival"),
        ("gamma", [1, 2], {"censored": [0, 1], "information": "expected"}, "censoring law"),
        ("gamma", [1, 2], {"method": "bfgs"}, "method"),
        ("gamma", [1, 2], {"information": "robust"}, "information"),
        ("gamma", [1, 2], {"nan_policy": "propagate"}, "nan_policy"),
        ("gamma", [1, 2], {"start": {"scale": 1}}, "scale"),
        ("gamma", [1, 2], {"start": {"shape": -1}}, "shape"),
        ("gamma", [1, 2], {"workers": 0}, "workers"),
    ],
)
def test_bad_input_names_its_cause(family, data, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fm.fit(family, data, **options)


@pytest.mark.filterwarnings("ignore::fastmle.FitWarning")
def test_errors_at_a_boundary_are_limits_of_the_expected_ones():
    assert fm.fit("poisson", [0] * 10).delta("sqrt(rate)") == pytest.approx((0, 0.5 / 10**0.5, None))
    for value in (0, 1):
        stabilised = fm.fit("bernoulli", [value] * 10).delta("arcsin(sqrt(p))")
        assert stabilised == pytest.approx((value * np.pi / 2, 0.5 / 10**0.5, None))
    # Lomax's limit is the generalised Pareto at shape 0, whose covariance is [[2, -1], [-1, 1]] at unit scale.
    x, tail = np.linspace(0.1, 2, 30), np.log(100)
    found = fm.fit("lomax", x).delta(["scale / shape", fm.quantile(0.99), "1 / shape"])
    variances = [2 * x.mean() ** 2, (x.mean() * tail) ** 2 * (2 - tail + tail**2 / 4), 1]
    assert found.estimate == pytest.approx([x.mean(), x.mean() * tail, 0], rel=1e-9)
    assert found.se == pytest.approx(np.sqrt(np.array(variances) / 30), rel=1e-3)
    assert fm.fit("negative_binomial", [2, 3, 2, 3, 2, 3, 4, 1]).cov[0, 1] == 0


def test_fractional_weights_that_tie_give_the_midpoint_median():
    assert fm.fit("laplace", [1, 2, 4, 9], weights=[0.1, 0.2, 0.2, 0.1]).estimate["loc"] == 3
    assert fm.fit("laplace", np.arange(10), weights=np.full(10, 0.1)).estimate["loc"] == 4.5


def test_censored_pareto_and_geometric_in_closed_form():
    x, censored = np.array([1.0, 2, 3, 5, 9]), np.array([1, 0, 0, 1, 0], bool)
    shape = 3 / np.log(x[1:] / 2).sum()
    assert fm.fit("pareto", x, censored=censored).estimate == pytest.approx({"shape": shape, "minimum": 2})
    assert fm.fit("geometric", x, censored=censored).estimate["p"] == pytest.approx(3 / x.sum())


@pytest.mark.parametrize("size", [8, 60, 3000])
def test_counts_are_packed_whatever_their_range_and_weights(size):
    rng = np.random.default_rng(size)
    # Narrow and wide samples share a block, and a far value of weight 0 must count for nothing.
    x = np.array([rng.negative_binomial(0.7, 0.7 / (0.7 + mean), size) for mean in (2, 40, 5000, 3)], float)
    weights = rng.integers(1, 4, x.shape)
    x[:, 0], weights[:, 0], x[:, 1], x[:, 2] = 10**6, 0, 0, 30
    fit = fm.fit(fm.negative_binomial, x, weights=weights)
    mean, dispersion = fit.estimate["mean"][:, None], fit.estimate["size"][:, None]
    logs = stats.nbinom.logpmf(x, dispersion, dispersion / (dispersion + mean))
    score = special.digamma(x + dispersion) - special.digamma(dispersion) - np.log1p(mean / dispersion)
    np.testing.assert_allclose(fit.loglik, (weights * logs).sum(axis=1), rtol=1e-10)
    np.testing.assert_allclose(mean[:, 0], np.average(x, 1, weights), rtol=1e-12)
    np.testing.assert_allclose(np.average(score, 1, weights), 0, atol=1e-10)


@pytest.mark.parametrize("size", [12, 3000])
def test_censored_values_are_packed_whether_tied_scattered_or_absent(size):
    rng = np.random.default_rng(size)
    lifetimes = rng.normal(size=(3, size))
    times = np.array([np.full(size, 0.3), rng.normal(0.5, 1, size), np.full(size, np.inf)])
    x, censored = np.minimum(lifetimes, times), times < lifetimes
    fit = fm.fit(fm.normal, x, censored=censored)
    z = (x - fit.estimate["mu"][:, None]) / (sigma := fit.estimate["sigma"][:, None])
    logs = np.where(censored, stats.norm.logsf(z), stats.norm.logpdf(z) - np.log(sigma))
    pull = np.where(censored, stats.norm.pdf(z) / stats.norm.sf(z), z)
    np.testing.assert_allclose(fit.loglik, logs.sum(axis=1), rtol=1e-12)
    np.testing.assert_allclose([pull.mean(axis=1), (pull * z - ~censored).mean(axis=1)], 0, atol=1e-12)
    for row in range(3):
        assert fm.fit(fm.normal, x[row], censored=censored[row]).loglik == pytest.approx(fit.loglik[row], rel=1e-13)


@pytest.mark.filterwarnings("ignore::fastmle.FitWarning")
@pytest.mark.parametrize(
    "truth", [fm.weibull(0.7, 2), fm.cauchy(1, 2), fm.negative_binomial(2, 3), fm.bernoulli(0.1)], ids=str
)
def test_the_short_way_and_the_safeguarded_solver_agree(truth):
    x = truth.sample((3000, 7), rng=1)
    # A given start goes straight to the safeguarded solver.
    short, safe = fm.fit(truth.family, x), fm.fit(truth.family, x, start=truth)
    np.testing.assert_array_equal(short.status, safe.status)
    np.testing.assert_allclose(short.loglik, safe.loglik, atol=1e-9)
    for name in truth.family.parameters:
        np.testing.assert_allclose(short.estimate[name], safe.estimate[name], rtol=1e-7, atol=1e-9)
        np.testing.assert_allclose(short.se[name], safe.se[name], rtol=1e-4)


@pytest.mark.filterwarnings("ignore::fastmle.FitWarning")
def test_a_lone_shape_finds_its_maximum_however_near_the_poles():
    family, shapes = fm.gpd.fix(scale=1), -1 + np.geomspace(1e-5, 30, 3000)
    x = family(shape=-0.6).sample((600, 5), rng=1)
    heights = stats.genpareto.logpdf(x[..., None], shapes).sum(axis=1)
    peaks = (heights[:, 1:-1] > heights[:, :-2]) & (heights[:, 1:-1] > heights[:, 2:])
    np.testing.assert_array_equal(fm.fit(family, x).status == fm.Status.OK, peaks.any(axis=1))


@pytest.mark.parametrize("case", ["plain", "censored", "high outlier", "low outlier"])
def test_the_weibull_start_saves_passes_and_survives_outliers(case):
    x = stats.weibull_min(1.3, scale=7).rvs((40, 200), random_state=5)
    x[:, 0] *= {"high outlier": 1e30, "low outlier": 1e-100}.get(case, 1)
    censored = x > (7 if case == "censored" else np.inf)
    x = np.where(censored, 7, x)
    fit = fm.fit(fm.weibull, x, censored=censored if censored.any() else None)
    for y, lost, shape in zip(np.log(x), censored, fit.estimate["shape"], strict=True):
        assert shape * (special.softmax(shape * y) @ y - y[~lost].mean()) == pytest.approx(1, rel=1e-11)
    assert fit.iterations.mean() < {"plain": 2.5, "censored": 3.5}.get(case, 25)
