"""The methods of a distribution, against closed forms."""

import pickle

import numpy as np
import pytest
from scipy import special

import fastmle as fm

NORMAL, GAMMA = fm.normal(mu=3, sigma=2), fm.gamma(shape=2.5, rate=1.5)


def test_newton_step():
    x = np.array([0.3, 1.1, 2.0, 0.7])
    assert fm.exponential(0.5).newton_step(x) == pytest.approx([2 * 0.5 - 0.5**2 * x.mean()], 1e-14)
    score = [np.log(1.5 * x).sum() - 4 * special.digamma(2.5), 4 * 2.5 / 1.5 - x.sum()]
    hessian = 4 * np.array([[-special.polygamma(1, 2.5), 1 / 1.5], [1 / 1.5, -2.5 / 1.5**2]])
    assert GAMMA.newton_step(x) == pytest.approx([2.5, 1.5] - np.linalg.solve(hessian, score), 1e-12)


def test_newton_step_is_nan_only_where_the_hessian_is_singular():
    step = fm.poisson(2).newton_step([[0, 0, 0], [1, 2, 6]])
    np.testing.assert_allclose(step, [[np.nan], [2 + 1.5 / 2.25]])


def test_known_parameters_are_left_out():
    distribution = fm.normal.fix(mu=3)(sigma=2)
    assert distribution.score([1.0, 7.0]) == pytest.approx([20 / 8 - 1])
    assert distribution.hessian([1.0, 7.0]).tolist() == [[pytest.approx(2 / 4 - 3 * 20 / 16)]]
    assert distribution.asymptotic_cov(10).tolist() == [[pytest.approx(4 / 20)]]
    assert fm.gamma.fix(rate=1.5)(2.5).delta("shape / rate", 1).se == pytest.approx(
        special.polygamma(1, 2.5) ** -0.5 / 1.5
    )


def test_asymptotic_cov_inverts_the_information():
    np.testing.assert_allclose(NORMAL.asymptotic_cov(50), [[4 / 50, 0], [0, 2 / 50]], atol=1e-16)
    np.testing.assert_allclose(GAMMA.asymptotic_cov(30) @ GAMMA.fisher_information(30), np.eye(2), atol=1e-12)


@pytest.mark.parametrize("target", ["mu / sigma", "mu * sigma^-1", lambda mu, sigma: mu / sigma])
def test_delta_of_one_target(target):
    found = NORMAL.delta(target, 40)
    assert (found.estimate, found.se) == pytest.approx((1.5, np.sqrt((1 + 1.5**2 / 2) / 40)), 1e-14)
    assert isinstance(found.se, float)


def test_delta_of_several_targets():
    found = NORMAL.delta(["mu", "sigma**2", lambda **named: np.exp(named["mu"] + named["sigma"])], 1e2)
    gradients = np.array([[1, 0], [0, 4], [np.exp(5), np.exp(5)]])
    np.testing.assert_allclose(found.estimate, [3, 4, np.exp(5)])
    np.testing.assert_allclose(found.cov, gradients @ np.diag([0.04, 0.02]) @ gradients.T, atol=1e-15)
    np.testing.assert_allclose(found.se**2, np.diag(found.cov))


@pytest.mark.parametrize("unit", [1e-250, 1.0, 1e250])
def test_the_mean_of_a_gamma_has_the_error_of_a_sample_mean_in_any_units(unit):
    assert fm.gamma(2.5, 1 / unit).delta("shape / rate", 10).se / unit == pytest.approx(0.5, 1e-9)


def test_delta_through_a_special_function():
    # The mean of a Weibull: its derivatives are the digamma function's.
    distribution, mean = fm.weibull(1.7, 2), 2 * special.gamma(1 + 1 / 1.7)
    gradient = mean * np.array([-special.digamma(1 + 1 / 1.7) / 1.7**2, 1 / 2])
    found = distribution.delta(lambda shape, scale: scale * special.gamma(1 + 1 / shape), 20)
    assert found[:2] == pytest.approx((mean, np.sqrt(gradient @ distribution.asymptotic_cov(20) @ gradient)), 1e-12)


@pytest.mark.parametrize("n", [1, 9, 2049])
def test_a_batch_gives_each_sample_its_own_result(n):
    x = NORMAL.sample((2, 19, n), rng=1)
    z = (x - 3) / 2
    np.testing.assert_allclose(NORMAL.score(x), np.stack([z.sum(-1), (z * z - 1).sum(-1)], -1) / 2, atol=1e-10)
    np.testing.assert_allclose(NORMAL.hessian(x)[..., 1, 1], (1 - 3 * z * z).sum(-1) / 4, atol=1e-10)
    assert (NORMAL.logpdf(x).shape, NORMAL.newton_step(x).shape) == (x.shape, (2, 19, 2))


def test_empty_input():
    assert NORMAL.sample(0).shape == NORMAL.logpdf([]).shape == (0,)
    empty = NORMAL.sample((0, 5))
    assert empty.shape == (0, 5)
    for x in ([], empty):
        with pytest.raises(ValueError, match="empty"):
            NORMAL.score(x)
    with pytest.raises(ValueError, match="at least one target"):
        NORMAL.delta([], 10)


def test_sampling_repeats_by_seed():
    x = GAMMA.sample((3, 700), rng=7)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(GAMMA)).sample((3.0, 700.0), rng=7), x)
    rng = np.random.default_rng(1)
    others = [GAMMA.sample(2100, each) for each in (8, None, rng, rng)]
    assert len(np.unique([x.ravel(), *others])) == 5 * 2100


def test_logpdf_of_a_number_is_a_float():
    assert fm.exponential(2).logpdf(0) == np.log(2) and isinstance(GAMMA.logpdf(1), float)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: GAMMA.score([1.0, -2.0]), ValueError, "-2"),
        (lambda: GAMMA.hessian([1.0, np.nan]), ValueError, "(?i)nan"),
        (lambda: fm.uniform(2).score([3.0]), ValueError, "upper = 2"),
        (lambda: GAMMA.logpdf(["a"]), TypeError, "real numbers"),
        (lambda: GAMMA.sample(), TypeError, "needs a size"),
        (lambda: GAMMA.sample(-1), ValueError, "at least 0"),
        (lambda: GAMMA.sample(2.5), ValueError, "whole number"),
        (lambda: GAMMA.sample(1e12), ValueError, "draw it in parts"),
        (lambda: GAMMA.delta("shape", 0), ValueError, "at least 1"),
        (lambda: GAMMA.delta(lambda scale: scale, 9), ValueError, "not a parameter; they are shape, rate"),
        (lambda: GAMMA.delta("2 + 2", 9), ValueError, "does not depend on a free parameter"),
        (lambda: fm.poisson(2).delta(fm.quantile(0.5), 9), ValueError, "step function"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
