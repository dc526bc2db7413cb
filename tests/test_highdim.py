import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats
from threadpoolctl import threadpool_limits

import fastmle as fm
from fastmle.theory import logistic_samples
from fastmle.theory.state_evolution import table

GAMMA = np.sqrt(5)


def correlated(n, p, reps, rng, gamma=GAMMA, correlation=0.7):
    """Kept fits, with the first half of the coefficients zero, and covariates on many scales."""
    scales = np.geomspace(0.01, 100, p)
    cov = correlation ** np.abs(np.subtract.outer(np.arange(p), np.arange(p))) * np.outer(scales, scales)
    beta = np.repeat([0, 1], p // 2) * np.resize([1, 1, -1], p) / scales
    beta *= gamma / np.sqrt(beta @ cov @ beta)
    return beta, fm.simulate(fm.logistic_regression(fm.gaussian_design(p, cov))(beta), n, reps, rng=rng, keep=True)


def near(values, expected, slack=0.0):
    """Whether the mean over replicates is within four of its errors."""
    return abs(np.mean(values) - expected) < slack + 4 * stats.sem(values)


@pytest.mark.parametrize(
    ("kappa", "variance", "expected"),
    [
        (0.1, 5, (1.167781706724615, 3.346564264041548, 0.9604941614055569, 1.1660135816932988)),
        (0.2, 5, (1.4993501227880965, 4.743553157791272, 3.026926159963005, 1.486742349940017)),
        (0.1, 1, (1.1238223574950927, 2.6166671457486714, 0.6094763141009347, 1.1234147731796158)),
        (0.2, 1, (1.3111912783391035, 3.2687561611085534, 1.633240228109986, 1.3084133805777887)),
        (1e-10, 0, (1, 2, 4e-10, 1)),
    ],
)
def test_state_evolution(kappa, variance, expected):
    state = fm.highdim.state_evolution(kappa, np.sqrt(variance))
    assert (state.alpha, state.sigma, state.lam, state.lr_factor) == pytest.approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("gamma", "edge"), [(0, 0.5), (1, 0.4389390668838481), (3, 0.27252160262066616), (10, 0.09895879644590067)]
)
def test_the_solution_diverges_at_the_boundary(gamma, edge):
    assert fm.highdim.existence_boundary(gamma) == pytest.approx(edge, rel=1e-10)
    closer, close = (fm.highdim.state_evolution(edge * (1 - gap), gamma).alpha for gap in (1e-6, 1e-4))
    assert closer > 5 * close
    with pytest.raises(ValueError, match="does not exist"):
        fm.highdim.state_evolution(edge * 1.0001, gamma)


@pytest.mark.parametrize("arguments", [(0, 1), (np.nan, 1), ("0.1", 1), (0.1, -1), (0.1, np.inf), (0.5 - 1e-12, 0)])
def test_bad_arguments(arguments):
    with pytest.raises(ValueError, match=r"kappa|gamma"):
        fm.highdim.state_evolution(*arguments)


@pytest.mark.parametrize(("kappa", "gamma"), [(1e-5, 7.0), (0.02, 45.0), (0.2, 0.1), (0.2, 4.5), (1000 / 2001, 0.03)])
def test_the_table_inverts_the_equations(kappa, gamma):
    state = fm.highdim.state_evolution(kappa, gamma)
    assert table(kappa).at(np.array(gamma)) == pytest.approx(state, rel=1e-4)
    variance = (state.alpha * gamma) ** 2 + kappa * state.sigma**2
    assert table(kappa).gamma_for(variance) == pytest.approx(gamma, rel=1e-4)


def test_adjusted_intervals_cover_where_classical_ones_do_not():
    beta, study = correlated(1000, 200, 100, rng=1, correlation=0.5)
    fits = study.replicates()
    adjusted = fm.highdim.adjust(fits)
    classical, corrected = (
        ((low <= beta) & (beta <= high)).mean(axis=1)
        for low, high in (each.confidence_interval("beta") for each in (fits, adjusted))
    )
    assert classical.mean() < 0.9
    assert abs(corrected.mean() - 0.95) < 0.01
    assert near(adjusted.gamma, GAMMA, slack=0.02)
    assert near((adjusted.pvalue["beta"][:, :100] < 0.05).mean(axis=1), 0.05)
    precision = 1 / adjusted.se["beta"].mean(axis=0) ** 2
    assert near(adjusted.estimate["beta"] @ (precision * beta) / (precision @ beta**2), 1)


def test_the_rescaled_likelihood_ratio_is_chi_squared():
    fits = correlated(300, 60, 400, rng=2, gamma=1)[1].replicates()
    null = {f"beta[{j}]": 0 for j in range(3)}
    result = fm.highdim.adjust(fits).test(null)
    assert result.df == 3
    assert stats.kstest(result.pvalue, "uniform").pvalue > 1e-3 > stats.kstest(fits.test(null).pvalue, "uniform").pvalue


def test_probe_frontier_finds_the_signal():
    fits = correlated(400, 60, 40, rng=3)[1].replicates()
    adjusted = fm.highdim.adjust(fits, "probe_frontier", rng=1)
    assert near(adjusted.gamma, GAMMA)
    assert adjusted.gamma.std() < 0.5
    np.testing.assert_array_equal(adjusted.gamma, fm.highdim.adjust(fits, "probe_frontier", rng=1, workers=1).gamma)


def test_sloe_is_close_to_refitting_without_each_row():
    data = correlated(200, 20, 1, rng=4, gamma=1)[1].sample(0)
    y, X = data[:, 0], data[:, 1:]
    with threadpool_limits(1):
        left_out = [sm.Logit(np.delete(y, i), np.delete(X, i, 0)).fit(disp=0).params @ X[i] for i in range(200)]
    found = logistic_samples.left_out_variance(X, y, sm.Logit(y, X).fit(disp=0).params)
    assert found == pytest.approx(np.mean(np.square(left_out)), rel=5e-3)


@pytest.mark.filterwarnings("ignore::fastmle.FitWarning")
def test_fixed_and_random_designs_agree_and_batches_keep_their_shape():
    study = correlated(200, 20, 1, rng=5)[1]
    data = study.sample(0)
    y, X = data[:, 0], data[:, 1:]
    one = fm.highdim.adjust(fm.fit(study.replicates().family, data))
    batch = fm.highdim.adjust(fm.fit(fm.logistic_regression(X), [[y, X[:, 0] > 0]]))
    assert isinstance(one.gamma, float)
    assert batch.gamma.shape == (1, 2)
    low, high = batch.confidence_interval("beta[3]", confidence_level=0.9)
    assert (low[0, 0], high[0, 0]) == pytest.approx(
        stats.norm.interval(0.9, one.estimate["beta"][3], one.se["beta"][3])
    )
    assert np.isnan([batch.gamma[0, 1], low[0, 1], *batch.se["beta"][0, 1]]).all()
    with pytest.raises(ValueError, match="single coefficients"):
        one.confidence_interval("2 * beta[0]")
    with pytest.raises(ValueError, match="null values of 0"):
        one.test({"beta[0]": 1})


@pytest.mark.filterwarnings("ignore::fastmle.FitWarning")
def test_what_the_theory_does_not_cover_is_refused():
    rng = np.random.default_rng(6)
    X, y, model = rng.standard_normal((400, 20)), rng.random(400) < 0.5, fm.logistic_regression
    groups = np.eye(3)[np.arange(400) % 3]
    for fit, message in [
        (fm.fit(model(sm.add_constant(X)), y), "has an intercept"),
        (fm.fit(model(np.hstack([X, groups])), y), "has an intercept"),
        (fm.fit(model(fm.gaussian_design(20)), np.column_stack([y, X + 1])), "means are not zero"),
        (fm.fit(model(X * rng.standard_t(2, (400, 1))), y), "heavy-tailed"),
        (fm.fit(model(X), rng.random(400) < special.expit(-1.5)), "truth has an intercept"),
        (fm.fit(model(X).with_prior("jeffreys"), y), "prior"),
        (fm.fit(model(X), y, weights=np.full(400, 2)), "weights"),
        (fm.fit(model(X[:40]), y[:40]), "below 1/2"),
        (fm.fit(fm.poisson_regression(X), y), "not poisson_regression"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.highdim.adjust(fit)
