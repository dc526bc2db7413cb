"""The bootstrap's kernel against fitting and sorting each replicate's resamples one by one."""

import numpy as np
import pytest

import fastmle as fm
from fastmle.kernels.layout import LAW_FIRST
from fastmle.models.bootstrap import Resampler
from fastmle.models.sources import Draws
from fastmle.models.targets import resolve_all
from fastmle.theory import inversion

KEY, FIRST = bytes(range(32)), 7


def by_sorting(family, point, formulas, n, resamples, row):
    sampler = next(family.model.samplers(point[None]))
    x = Draws(family, n, KEY, sampler, None, (FIRST + row) * resamples).take(0, resamples).values
    fit = fm.fit(family, x)
    for formula in formulas:
        estimates = np.sort(fit.delta(formula).estimate)
        found = estimates[~np.isnan(estimates)]
        rank = max((len(found) + 1) // 20, 1)
        yield found[[rank - 1, -rank]] if len(found) >= 0.9 * resamples else [np.nan, np.nan]


def check(family, points, formulas, n, resamples):
    points = np.array(points, float)
    resampler = Resampler(family, tuple(resolve_all(family, formulas)), resamples, 0.9)
    limits = resampler.limits(points, n, KEY, FIRST, None).transpose(2, 0, 1)
    expected = [list(by_sorting(family, each, formulas, n, resamples, row)) for row, each in enumerate(points)]
    np.testing.assert_allclose(limits, expected, 1e-7)
    return limits


@pytest.mark.filterwarnings("ignore::fastmle.FitWarning")
@pytest.mark.parametrize("resamples", [19, 32, 199])
def test_limits_with_ties_infinities_and_missing_estimates(resamples):
    points = [(rate,) for rate in np.geomspace(0.001, 30, 12)]
    limits = check(fm.poisson, points, ["rate", "log(rate)", "-log(rate)", "sqrt(rate - 0.5)"], 5, resamples)
    assert np.isneginf(limits).any() and np.isposinf(limits).any() and np.isnan(limits).any()


def test_limits_in_the_split_layout():
    check(fm.gamma, [(2, 1), (3, 2)], ["shape", "rate"], 2049, 39)


def test_replicates_that_outrun_their_brief_tables_are_run_again(monkeypatch):
    monkeypatch.setattr(inversion, "_MISS_RATE", 2.0**-3)
    run, outrun = Resampler._run, []

    def counting(*arguments):
        limits, failed = run(*arguments)
        outrun.append(failed.sum())
        return limits, failed

    monkeypatch.setattr(Resampler, "_run", counting)
    # With so few resamples each limit is an extreme, which one wrong draw would often move.
    check(fm.gamma, [(shape, 1) for shape in np.linspace(0.5, 3, 200)], ["shape", "rate"], 53, 19)
    assert 5 < sum(outrun) < 50


def test_a_brief_table_is_the_middle_of_the_whole_one():
    points = np.array([(0.4, 1.0), (2.5, 3.0)])
    levels = np.geomspace(2.0**-20, 0.5, 500)
    levels = np.append(levels, 1 - levels)
    for brief, whole in zip(
        fm.gamma.model.brief_samplers(points, 50_000), fm.gamma.model.samplers(points), strict=True
    ):
        assert np.array_equal(inversion.invert(brief.table, levels), inversion.invert(whole.table, levels))
        assert np.isnan(brief.table[0, 0]) and brief.law[LAW_FIRST] == 0


def test_a_law_that_cannot_be_sampled_fails_alone():
    points = np.array([(2.0, 1.0), (1e-310, 1.0), (np.nan, np.nan), (3.0, 1.0)])
    resampler = Resampler(fm.gamma, tuple(resolve_all(fm.gamma, ["shape"])), 39, 0.9)
    limits = resampler.limits(points, 10, KEY, 0, None)
    assert np.isnan(limits).all(axis=(0, 1)).tolist() == [False, True, True, False]
    assert np.array_equal(limits[..., 3:], resampler.limits(points[3:], 10, KEY, 3, None))
