import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats
from statsmodels.tools.numdiff import approx_hess3
from threadpoolctl import threadpool_limits

import fastmle as fm

pytestmark = pytest.mark.filterwarnings("ignore::fastmle.FitWarning")

KINDS = {"logistic": fm.logistic_regression, "poisson": fm.poisson_regression, "linear": fm.linear_regression}
PEERS = {"logistic": sm.families.Binomial(), "poisson": sm.families.Poisson(), "linear": sm.families.Gaussian()}
COV = np.array([[1.0, 0.6, -2.0], [0.6, 4.0, 0.0], [-2.0, 0.0, 25.0]])
Z = stats.norm.ppf(0.975)


@pytest.fixture(autouse=True, scope="module")
def serial_blas():
    """The oracles' small matrices take many times longer on BLAS's threads when the cores are busy."""
    with threadpool_limits(1):
        yield


def example(kind, n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.ones(n), rng.standard_normal((n, p - 1))])
    eta = X @ rng.standard_normal(p) / np.sqrt(p)
    draw = {"logistic": lambda: rng.random(n) < special.expit(eta), "poisson": lambda: rng.poisson(np.exp(eta))}
    return X, draw.get(kind, lambda: eta + 2 * rng.standard_normal(n))().astype(float)


def glm(kind, X, y, offset=None, **options):
    return sm.GLM(y, X, PEERS[kind], offset=offset).fit(tol=1e-13, **options)


def law(kind, design, beta):
    return KINDS[kind](design)(beta, *[1.5] * (kind == "linear"))


def has_ray(kind, X, y):
    """By linear programming: whether some direction raises a term of the likelihood and lowers none."""
    X = X / np.abs(X).max(axis=1, keepdims=True)
    rising, level = ((2 * y - 1)[:, None] * X, X[:0]) if kind == "logistic" else (-X[y == 0], X[y > 0])
    found = optimize.linprog(-rising.sum(0), -rising, np.zeros(len(rising)), level, np.zeros(len(level)), (-1, 1))
    return found.fun < -1e-7


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "p"), [(30, 1), (60, 2), (700, 7), (2500, 4), (403, 41)])
def test_fits_match_statsmodels(kind, n, p):
    X, y = example(kind, n, p)
    fit, peer = fm.fit(KINDS[kind](X), y), glm(kind, X, y)
    shrink = (n - p) / n if kind == "linear" else 1
    np.testing.assert_allclose(fit.estimate["beta"], peer.params, atol=1e-10)
    np.testing.assert_allclose(fit.cov[:p, :p], shrink * peer.cov_params(), atol=1e-8)
    assert fit.loglik == pytest.approx(peer.llf, rel=1e-11)
    assert fit.distribution.logpdf(y).sum() == pytest.approx(peer.llf, rel=1e-11)
    sandwich = fm.fit(KINDS[kind](X), y, information="sandwich")
    np.testing.assert_allclose(sandwich.se["beta"], glm(kind, X, y, cov_type="HC0").bse, rtol=1e-6)
    scoring = fm.fit(KINDS[kind](X), y, information="expected", method="scoring")
    np.testing.assert_allclose(scoring.cov, fit.cov, atol=1e-10)
    joined = fm.fit(KINDS[kind](fm.gaussian_design(p)), np.column_stack([y, X]))
    np.testing.assert_allclose(joined.cov, fit.cov, atol=1e-10)
    assert joined.loglik == pytest.approx(peer.llf, rel=1e-11)


def test_800_columns_solve_the_score_equations():
    X, y = example("logistic", 4000, 800)
    fit = fm.fit(fm.logistic_regression(X), y)
    mean = special.expit(X @ fit.estimate["beta"])
    assert np.abs((y - mean) @ X).max() < 1e-9
    np.testing.assert_allclose(fit.se["beta"] ** 2, np.linalg.inv(X.T * mean * (1 - mean) @ X).diagonal(), rtol=1e-8)


def test_linear_sigma_and_its_sandwich():
    X, y = example("linear", 50, 3)
    residuals = glm("linear", X, y).resid_response
    sigma = np.sqrt(np.mean(residuals**2))
    influence = np.column_stack(
        [X @ np.linalg.inv(X.T @ X) * residuals[:, None], (residuals**2 - sigma**2) / (100 * sigma)]
    )
    fit = fm.fit(fm.linear_regression(X), y)
    assert (fit.estimate["sigma"], fit.se["sigma"]) == pytest.approx((sigma, sigma / 10))
    np.testing.assert_allclose(fm.fit(fit.family, y, information="sandwich").cov, influence.T @ influence, atol=1e-12)
    assert fm.fit(fit.family.with_prior("jeffreys"), y).estimate["sigma"] == pytest.approx(sigma * np.sqrt(50 / 54))
    assert fm.fit(fit.family.fix(beta=[0, 0, 0]), y).estimate["sigma"] == pytest.approx(np.sqrt(np.mean(y**2)))
    np.testing.assert_allclose(fm.fit(fit.family.fix(sigma=3), y).cov, 9 * np.linalg.inv(X.T @ X))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "p"), [(50, 3), (300, 34)])
def test_weights_repeat_rows_and_nan_omits_them(kind, n, p):
    X, y = example(kind, n, p)
    weights = np.random.default_rng(1).integers(0, 4, n)
    repeated = KINDS[kind](np.repeat(X, weights, axis=0)), np.repeat(y, weights)
    for information in ("observed", "expected", "sandwich"):
        fit = fm.fit(
            KINDS[kind](X), np.where(weights, y, np.nan), weights=weights, nan_policy="omit", information=information
        )
        peer = fm.fit(*repeated, information=information)
        np.testing.assert_allclose(fit.cov, peer.cov, atol=1e-10)
        assert (fit.n, fit.loglik) == pytest.approx((peer.n, peer.loglik))


@pytest.mark.parametrize("kind", KINDS)
def test_scales_do_not_matter(kind):
    X, y = example(kind, 80, 4)
    scales, size = np.array([1e-140, 1, 1e9, 1e140]), 1e150 if kind == "linear" else 1
    fit, peer = fm.fit(KINDS[kind](X * scales), y * size), fm.fit(KINDS[kind](X), y)
    np.testing.assert_allclose(fit.estimate["beta"] * scales / size, peer.estimate["beta"], rtol=1e-10)
    np.testing.assert_allclose(fit.se["beta"] * scales / size, peer.se["beta"], rtol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_uncentred_years_and_their_squares(kind):
    years, y = np.repeat(np.arange(1980.0, 2020), 3), np.random.default_rng(1).random((50, 120)) < 0.3
    families = [KINDS[kind](np.vander(each, 3)) for each in (years, years - 2000)]
    for pair in (families, [each.with_prior("jeffreys") for each in families]):
        fit, peer = (fm.fit(each, y) for each in pair)
        np.testing.assert_allclose(fit.estimate["beta"][:, 0], peer.estimate["beta"][:, 0], atol=1e-12)
        np.testing.assert_allclose(fit.se["beta"][:, 0], peer.se["beta"][:, 0], rtol=1e-8)
        limits = [each.confidence_interval("beta[0]", "lr") for each in (fit, peer)]
        np.testing.assert_allclose(*limits, atol=1e-9, equal_nan=False)
    fit = fm.fit(families[0], y[0])
    assert families[0](**fit.estimate).logpdf(y[0]).sum() == pytest.approx(fit.loglik, rel=1e-11)


def test_quasi_separation_at_a_timestamp():
    rng = np.random.default_rng(1)
    seconds = np.repeat([-300, 0, 0, 0, 700], 10)
    X = np.column_stack([np.ones(50), rng.standard_normal(50), 1.7e9 + seconds])
    Y = np.where(seconds, seconds > 0, rng.random((100, 50)) < 0.5)
    assert (fm.fit(fm.logistic_regression(X), Y).status == fm.Status.NO_MLE).all()


@pytest.mark.parametrize("kind", ["logistic", "poisson"])
@pytest.mark.parametrize("design", ["normal", "dummies", "offset", "outlier", "outlying row"])
def test_no_mle_exactly_when_there_is_a_ray(kind, design):
    rng = np.random.default_rng(2)
    X = np.column_stack([np.ones(14), rng.standard_normal((14, 3))])
    if design in ("dummies", "offset"):
        X[:, 1:] = np.column_stack(
            [np.arange(14) % 2, np.arange(14) % 4 > 1, np.arange(14) % 5 + 100 * (design == "offset")]
        )
    eta = (X - X.mean(axis=0)) @ [0, 1.5, -1, 1]
    Y = rng.random((60, 14)) < special.expit(eta) if kind == "logistic" else rng.poisson(np.exp(eta - 3), (60, 14))
    X[0, 1:] *= {"outlier": [1e11, 1, 1], "outlying row": 1e4}.get(design, 1)
    rays = np.array([has_ray(kind, X, y) for y in Y])
    fit = fm.fit(KINDS[kind](X), Y)
    assert 0 < rays.sum() < 60
    np.testing.assert_array_equal(fit.status, np.where(rays, fm.Status.NO_MLE, fm.Status.OK))
    assert np.isnan(fit.estimate["beta"][rays]).all()


def test_other_samples_without_a_maximum():
    X, y = example("linear", 40, 3)
    assert (fm.fit(fm.linear_regression(X), [X @ [0.1, 7, -3], 0 * y, 0 * y + 5]).status == fm.Status.NO_MLE).all()
    assert fm.fit(fm.linear_regression(X), X @ [0.1, 7, -3] + 1e-9 * y).status == fm.Status.OK
    X[:, 2] = np.arange(40) < 5
    for kind, regression in KINDS.items():
        y = example(kind, 40, 3)[1]
        assert fm.fit(regression(X), y, weights=1 - X[:, 2]).status == fm.Status.NO_MLE
        assert (
            fm.fit(regression(fm.gaussian_design(2)), np.column_stack([y, X[:, 1], X[:, 1]])).status == fm.Status.NO_MLE
        )
    assert fm.fit(fm.logistic_regression(example("logistic", 70, 50)[0]), np.arange(70) % 2).status == fm.Status.NO_MLE


@pytest.mark.parametrize("kind", ["logistic", "poisson"])
@pytest.mark.parametrize(("n", "p"), [(40, 3), (14, 8), (2100, 3), (100, 33)])
def test_firth_maximises_the_penalised_likelihood(kind, n, p):
    X, y = example(kind, n, p)
    y[X[:, 1] > 0] = 0

    def penalised(beta):
        mean = PEERS[kind].fitted(X @ beta)
        return PEERS[kind].loglike(y, mean) + np.linalg.slogdet(X.T * PEERS[kind].variance(mean) @ X)[1] / 2

    for design, data in ((X, y), (fm.gaussian_design(p), np.column_stack([y, X]))):
        fit = fm.fit(KINDS[kind](design).with_prior("jeffreys"), data)
        beta, axes = fit.estimate["beta"], np.linalg.cholesky(fit.cov)[:, :4]
        # Along the covariance's own axes the slope is 0 and the curvature is 1.
        assert max(abs(penalised(beta + 1e-4 * axis) - penalised(beta - 1e-4 * axis)) for axis in axes.T) < 1e-10
        hessian = approx_hess3(np.zeros(axes.shape[1]), lambda t, b=beta, a=axes: penalised(b + a @ t), 1e-3)
        np.testing.assert_allclose(-hessian, np.eye(len(hessian)), atol=1e-4)


def test_firth_adds_a_half_to_each_cell_of_a_table():
    fit = fm.fit(fm.logistic_regression([[1, 0], [1, 0], [1, 1]]).with_prior("jeffreys"), [0, 1, 1], weights=[7, 2, 5])
    assert fit.estimate["beta"] == pytest.approx([np.log(2.5 / 7.5), np.log(5.5 / 0.5 * 7.5 / 2.5)])


@pytest.mark.parametrize("kind", KINDS)
def test_intervals_and_tests_match_restricted_fits(kind):
    X, y = example(kind, 60, 3)
    fit, full = fm.fit(KINDS[kind](X), y), glm(kind, X, y)

    def statistics(value):
        held = glm(kind, X[:, :2], y, value * X[:, 2])
        score, scale = (y - held.mu) @ X, np.mean((y - held.mu) ** 2) if kind == "linear" else 1
        information = X.T * PEERS[kind].variance(held.mu) @ X * scale
        ratio = 60 * np.log(held.deviance / full.deviance) if kind == "linear" else held.deviance - full.deviance
        return {"lr": ratio, "score": score @ np.linalg.solve(information, score)}

    for method in ("lr", "score"):
        low, high = fit.confidence_interval("beta[2]", method)
        assert low < full.params[2] < high
        assert [statistics(limit)[method] for limit in (low, high)] == pytest.approx([Z**2] * 2, rel=1e-5)
        assert fit.test({"beta[2]": 0.1}, method).statistic == pytest.approx(statistics(0.1)[method], rel=1e-6)


def test_bootstrap_of_a_linear_coefficient_is_normal():
    X, y = example("linear", 30, 3)
    fit = fm.fit(fm.linear_regression(X), y)
    error = np.sqrt(0.025 * 0.975 / 39_999) / stats.norm.pdf(Z) * fit.se["beta"][1]
    limits = fit.confidence_interval("beta[1]", fm.bootstrap(39_999, rng=1))
    assert limits == pytest.approx(fit.confidence_interval("beta[1]", "wald"), abs=4 * error)


@pytest.mark.parametrize("mean", [1e-2, 0.7, 12, 29.9, 30, 400, 1e7, 1e15])
def test_poisson_draws_follow_the_law(mean):
    draws = fm.poisson_regression(np.ones((100, 1)))([np.log(mean)]).sample((4000, 100), rng=3).ravel()
    peer = stats.poisson(mean) if mean < 1e10 else stats.norm(mean, np.sqrt(mean))
    edges = np.unique(peer.ppf(special.expit(np.linspace(-9, 9, 40))))
    expected = np.diff([0, *peer.cdf(edges), 1]) * len(draws)
    counts = np.bincount(np.searchsorted(edges, draws), minlength=len(expected))
    assert stats.chisquare(counts, expected).pvalue > 1e-3


def test_large_counts_keep_their_digits():
    y = 1e13 + np.array([-4e6, 1e6, 3e6])
    fit = fm.fit(fm.poisson_regression(np.ones((3, 1))), y)
    assert fit.loglik == pytest.approx(stats.norm.logpdf(y, 1e13, np.sqrt(1e13)).sum(), abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [50, 5001])
def test_gaussian_draws_and_their_information(kind, n):
    truth = law(kind, fm.gaussian_design(3, COV), [0.4, -0.2, 0.1] if kind != "logistic" else [3, -1, 0.5])
    data = truth.sample((200_000 // n, n), rng=4)
    X = data[..., 1:].reshape(-1, 3)
    errors = np.sqrt((COV**2 + np.outer(COV.diagonal(), COV.diagonal())) / len(X))
    assert (np.abs(X.T @ X / len(X) - COV) < 4 * errors).all()
    for values, expected in ((truth.score(data), 0), (-truth.hessian(data), truth.fisher_information(n))):
        assert (np.abs(values.mean(axis=0) - expected) < 4 * values.std(axis=0) / np.sqrt(len(data))).all()


@pytest.mark.parametrize("slope", [0, 0.3, 2, 50])
def test_logistic_information_by_quadrature(slope):
    z = np.linspace(-12, 12, 48_001)
    weights = stats.norm.pdf(z) * stats.logistic.pdf(slope * z) * 5e-4
    found = fm.logistic_regression(fm.gaussian_design(2))([slope, 0]).fisher_information()
    np.testing.assert_allclose(found, np.diag([weights @ z**2, weights.sum()]), rtol=1e-10, atol=1e-17)


@pytest.mark.parametrize("random", [False, True])
def test_linear_wald_coverage_is_students(random):
    design = fm.gaussian_design(3, COV) if random else example("linear", 12, 3)[0]
    study = fm.simulate(law("linear", design, [1, 2, 3]), n=12, reps=40_000, rng=5, targets="beta")
    for record in study.records():
        exact = 2 * stats.t.cdf(Z * np.sqrt(9 / 12), 9) - 1
        assert record["coverage"] == pytest.approx(exact, abs=4 * record["coverage_mcse"])


def test_a_study_counts_separated_samples():
    study = fm.simulate(fm.logistic_regression(np.repeat(np.eye(2), 6, axis=0))([1, -0.5]), reps=20_000, rng=6)
    chance = special.expit([1, -0.5])
    assert stats.binomtest(study.records()[0]["ok"], 20_000, np.prod(1 - chance**6 - (1 - chance) ** 6)).pvalue > 1e-3
    assert study.records()[0]["not_converged"] == 0


@pytest.mark.parametrize(("random", "p"), [(False, 3), (True, 3), (False, 35), (True, 35)])
def test_replicates_can_be_drawn_again(random, p):
    truth = law("poisson", fm.gaussian_design(p) if random else example("poisson", 90, p)[0], np.full(p, 3 / p))
    copy = pickle.loads(pickle.dumps(truth))
    assert copy.family == truth.family
    study, again = (fm.simulate(each, n=90, reps=reps, rng=7, keep=True) for each, reps in ((truth, 40), (copy, 22)))
    estimates = study.replicates().estimate["beta"]
    np.testing.assert_array_equal(estimates[:22], again.replicates().estimate["beta"])
    assert study.sample(21).shape == ((90, p + 1) if random else (90,))
    np.testing.assert_allclose(fm.fit(truth.family, study.sample(21)).estimate["beta"], estimates[21], atol=1e-9)


def test_bad_designs_are_refused_by_column():
    frame = pd.DataFrame(example("linear", 20, 4)[0], columns=["one", "age", "dose", "mass"])
    for design, message in [
        (frame.assign(sum=frame.age + 1e9 * frame.one, mass=frame.mass * 1e9), "'sum' .* of column 'one'"),
        (frame.assign(sum=frame.age - frame.mass), "'sum' .* columns 'age', 'mass';"),
        (frame.to_numpy()[:, [0, 1, 2, 1]], "column 3 .* column 1;"),
        (frame.assign(dose=0), "zero in column 'dose'"),
        (frame.assign(dose=frame.dose.mask(frame.index == 4)), "column 'dose', first in row 4"),
        (frame.assign(age=frame.age.mask(frame.index == 4, 1e15)), "typical one in column 'age'"),
        (frame[:3], "rank-deficient"),
        (frame.age, r"x\[:, None\]"),
        (np.broadcast_to(1.0, (10**6, 10**5)), "1 to 1,000 columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.logistic_regression(design)
    for arguments, message in [
        ((10**9,), "at most 1,000"),
        ((2, np.eye(3)), "shape"),
        ((2, [[1, 1], [1, 1]]), "positive definite"),
        ((2, [[1, 0.5], [0, 1]]), "symmetric"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.gaussian_design(*arguments)


def test_bad_data_are_refused():
    fixed, random = fm.logistic_regression(np.eye(3)), fm.poisson_regression(fm.gaussian_design(1))
    for attempt, message in [
        (lambda: fm.fit(fixed, [0, 2, 1]), r"data\[1\] is 2"),
        (lambda: fm.fit(fixed, [0, 1]), "3 rows"),
        (lambda: fm.fit(fixed, [0, 1, 1], censored=[True, False, False]), "censored"),
        (lambda: fm.fit(random, np.ones((5, 3))), "column_stack"),
        (lambda: fm.fit(random, [[1, 0.5], [0.5, 1]]), r"data\[1, 0\] is 0.5"),
        (lambda: fm.fit(random, [[1, 0.5], [2, 1e9]]), "standard deviations"),
        (lambda: random([50]).sample(5), "shrink beta"),
        (lambda: fm.simulate(fm.logistic_regression(fm.gaussian_design(9))(np.zeros(9)), n=1e8, reps=1), "at most"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "p"), [(150, 17), (300, 35)])
def test_a_fit_does_not_depend_on_the_samples_before_it(kind, n, p):
    """X'X is kept from one sample to the next, unless weights change it."""
    family = KINDS[kind](example(kind, n, p)[0])
    y = law(kind, family.model.design.matrix, np.full(p, 0.1)).sample((6, n), rng=1)
    weights = np.ones(y.shape)
    weights[[1, 4], :40] = 3
    whole = fm.fit(family, y, weights=weights, workers=1)
    for at in range(len(y)):
        peer = glm(kind, *(np.repeat(each, weights[at].astype(int), 0) for each in (family.model.design.matrix, y[at])))
        np.testing.assert_allclose(whole.estimate["beta"][at], peer.params, atol=1e-9)
        np.testing.assert_array_equal(whole.cov[at], fm.fit(family, y[at], weights=weights[at]).cov)


@pytest.mark.parametrize("kind", ["logistic", "poisson"])
def test_a_wide_design_with_a_rare_level_has_no_mle_exactly_when_there_is_a_ray(kind):
    X = example(kind, 150, 20)[0]
    X[:, 1] = np.arange(150) < 2
    y = law(kind, X, np.r_[-0.5, np.full(19, 0.15)]).sample((32, 150), rng=2)
    rays = np.array([has_ray(kind, X, each) for each in y])
    assert rays.any() and not rays.all()
    np.testing.assert_array_equal(fm.fit(KINDS[kind](X), y).status, np.where(rays, fm.Status.NO_MLE, fm.Status.OK))
