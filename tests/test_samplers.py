"""Every built-in sampler against SciPy's distribution function, at a million draws."""

import numpy as np
import pytest
from oracles import DISCRETE, ORACLES, goodness_of_fit, pair
from scipy import stats

import fastmle as fm

DRAWS = 10**6
LEAST_P = 1e-5  # among some 200 tests, a right sampler fails one for one seed in 500


def assert_drawn_from(x, law):
    low, high = law.support()
    assert np.isfinite(x).all() and low <= x.min() and x.max() <= high
    assert goodness_of_fit(x, law) > LEAST_P


@pytest.mark.parametrize(
    ("name", "setting"), [(name, each) for name, o in ORACLES.items() for each in o.settings + o.extremes], ids=str
)
def test_goodness_of_fit(name, setting):
    distribution, law = pair(name, setting)
    x = distribution.sample(DRAWS, rng=1)
    assert_drawn_from(x, law)
    assert np.isfinite(distribution.logpdf([x.min(), x.max()])).all()
    assert name not in DISCRETE or (x == np.floor(x)).all()


def test_the_test_notices_a_slightly_wrong_law():
    assert goodness_of_fit(fm.gamma(2.5, 1).sample(DRAWS, rng=1), stats.gamma(2.53)) < LEAST_P
    assert goodness_of_fit(fm.bernoulli(0.5).sample(DRAWS, rng=1), stats.bernoulli(0.503)) < LEAST_P


@pytest.mark.parametrize(
    ("name", "setting", "noise"),
    [
        ("negative_binomial", (2e4, 0.1), "alias"),
        ("negative_binomial", (4e4, 0.1), "inversion"),
        ("poisson", (1e11,), "alias"),
        ("negative_binomial", (2e6, 3.0), "inversion"),
    ],
    ids=str,
)
def test_each_side_of_the_widest_alias_table(name, setting, noise):
    distribution, law = pair(name, setting)
    assert distribution.sampler.noise.name == noise
    assert_drawn_from(distribution.sample(DRAWS, rng=2), law)


def test_a_count_whose_mass_function_is_lost_in_rounding_is_refused():
    with pytest.raises(ValueError, match=r"cannot sample poisson\(rate=1e\+18\)"):
        fm.poisson(1e18).sample(1)


@pytest.mark.parametrize("n", [2048, 2049])
@pytest.mark.parametrize("name", ["poisson", "gamma", "normal", "weibull"])
def test_each_side_of_the_split_layout(name, n):
    distribution, law = pair(name)
    study = fm.simulate(distribution, n, 490, rng=3)
    x = np.array([study.sample(each) for each in range(490)])
    assert_drawn_from(x, law)
    # Values that repeated within a replicate would inflate the variance of its mean.
    spread = (((x.mean(axis=1) - law.mean()) / law.std()) ** 2).sum() * n
    assert LEAST_P < stats.chi2.sf(spread, len(x)) < 1 - LEAST_P


@pytest.mark.parametrize("n", [1, 2, 3])
def test_normal_pairs_are_independent_at_odd_and_even_n(n):
    z = fm.normal(0, 1).sample(DRAWS * n // 4, rng=n).reshape(-1, n)
    assert_drawn_from((z * z).sum(axis=1), stats.chi2(n))


def test_draws_that_round_to_a_bound_stay_inside_it():
    x = fm.beta(0.002, 0.1).sample(DRAWS, rng=4)
    assert 0 < x.min() < 1e-300 and 1 - 1e-15 < x.max() < 1
