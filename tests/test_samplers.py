"""Every built-in sampler against SciPy's distribution function, at a million draws."""

import tracemalloc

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


GRIDS = {
    # Among them are laws that need a search for their mass, or the density as written.
    "gamma": [(shape, 2.0) for shape in [*np.geomspace(0.01, 1e4, 40), 1e10, 3.0, 3.0]],
    "student_t": [(df, 1.0, 2.0) for df in np.geomspace(0.3, 100, 40)],
    "inverse_gaussian": [(mean, 3.0) for mean in np.geomspace(0.01, 100, 40)],
    "poisson": [(rate,) for rate in [*np.geomspace(1e-3, 1e3, 140), 1e13]],
    "binomial": [(trials, p) for trials in [1, 2, 4, 6, 63, 64, 255, 256, 1000] for p in [0.5, 0.01]],
}


@pytest.mark.parametrize("name", GRIDS)
def test_a_sampler_does_not_depend_on_its_neighbours(name):
    model, points = fm.families[name].model, np.random.default_rng(5).permutation(GRIDS[name])
    for point, together in zip(points, model.samplers(points), strict=True):
        alone = next(model.samplers(point[None]))
        assert (alone.noise, alone.distortion) == (together.noise, together.distortion)
        assert (alone.law.tobytes(), alone.table.tobytes()) == (together.law.tobytes(), together.table.tobytes())


@pytest.mark.parametrize(("name", "points"), [("gamma", [(2, 1), (1e-310, 1), (3, 1)]), ("poisson", [(2,), (1e18,)])])
def test_a_refusal_names_its_law_and_waits_for_its_turn(name, points):
    samplers = fm.families[name].model.samplers(np.array(points, float))
    assert next(samplers).table is not None
    with pytest.raises(ValueError, match=rf"cannot sample {name}\(\w+=1e"):
        next(samplers)


def test_the_tables_of_a_grid_are_not_all_held_at_once():
    grid = fm.gamma(np.linspace(1, 5, 6000), 1)
    fm.simulate(grid[:2], 5, 1, rng=1)
    tracemalloc.start()
    fm.simulate(grid, 5, 1, rng=1, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(grid) * grid[0].sampler.table.nbytes / 6


def test_a_table_in_use_is_not_overwritten_by_later_ones():
    points = np.column_stack([np.linspace(1, 5, 400), np.ones(400)])
    samplers = fm.gamma.model.samplers(points)
    kept = next(samplers).table
    before = kept.copy()
    assert sum(1 for _ in samplers) == 399
    assert np.array_equal(kept, before)
