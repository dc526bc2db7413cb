"""Sampler tables against SciPy's distribution and mass functions."""

import functools
import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

from fastmle.kernels.table_layout import SPLIT_BITS
from fastmle.theory import alias
from fastmle.theory.alias import TooWide, alias_table, mass_function
from fastmle.theory.inversion import inversion_table, invert
from fastmle.theory.mass import NotNormalised, gaps_beside_peaks


def mixture(*parts):
    def log_of(method):
        return lambda x: np.logaddexp.reduce([np.log(w) + getattr(law, method)(x) for w, law in parts])

    def sum_of(method):
        return lambda x: sum(w * getattr(law, method)(x) for w, law in parts)

    return SimpleNamespace(
        logpdf=log_of("logpdf"), logpmf=log_of("logpmf"), pmf=sum_of("pmf"), cdf=sum_of("cdf"), sf=sum_of("sf")
    )


def logit_beta(a, b):
    def lower(a, b, y):
        # Far out, where expit underflows, the series' first term is exact.
        far = np.exp(a * np.minimum(y, 0) - special.betaln(a, b)) / a
        return np.where(y < -40, far, special.betainc(a, b, special.expit(y)))

    return SimpleNamespace(
        logpdf=lambda y: a * special.log_expit(y) + b * special.log_expit(-y) - special.betaln(a, b),
        cdf=lambda y: np.where(y < 5, lower(a, b, y), 1 - lower(b, a, -y)),
        sf=lambda y: np.where(y > -5, lower(b, a, -y), 1 - lower(a, b, y)),
    )


CONTINUOUS = {
    "normal": stats.norm(),
    "log-gamma": stats.loggamma(2.5),
    "log-gamma 1e-3": stats.loggamma(1e-3),
    "log-gamma 1e4": stats.loggamma(1e4),
    "logit-beta": logit_beta(2, 0.01),
    "gumbel": stats.gumbel_r(),
    "cauchy": stats.t(1),  # whose tails are exact in older SciPy too
    "t 0.3": stats.t(0.3),
    "narrow at 20": stats.norm(20, 1e-8),
    "narrow at -600": stats.norm(-600, 1e-8),
    "narrow t": stats.t(30, 20.1, 1e-8),
    "wide": stats.norm(1e40, 1e38),
    "tiny": stats.norm(0, 1e-40),
    "kink": stats.laplace(0.3),
    "triangle": SimpleNamespace(
        logpdf=stats.triang(0.25, -0.7, 2).logpdf,
        cdf=stats.triang(0.25, -0.7, 2).cdf,
        sf=lambda y: stats.triang(0.75, -1.3, 2).cdf(-y),  # SciPy's own is 1 - cdf
    ),
    "jump at 0": stats.expon(),
    "jumps": stats.uniform(0.1, 3.3),
    "pole": stats.gamma(0.5),
    "zero inside": stats.dweibull(3, 0.1),
    "deep gap": mixture((0.3, stats.norm(-30)), (0.7, stats.norm(41, 0.1))),
    "gap at the median": mixture((0.5, stats.uniform(-2.1, 1)), (0.5, stats.uniform(1.3, 1))),
    "two narrow": mixture((0.4, stats.norm(-3.3, 1e-6)), (0.6, stats.norm(700.1, 1e-5))),
    "faint far mode": mixture((1 - 1e-8, stats.norm()), (1e-8, stats.norm(1e4))),
}

RNG = np.random.default_rng(1)
V = np.concatenate([RNG.uniform(0, 0.5, 10_000), 2 ** RNG.uniform(-53, -1, 10_000), [0, 0.5 - 2.0**-53]])
V = (np.floor(V * 2.0**52) * 2 + 1) * 2.0**-53


def assert_accurate(table, law, tolerance):
    for u, tail, sign in [(V, law.cdf, 1), (1 - V, law.sf, -1)]:
        y = invert(table, u)
        rounding = sign * 6 * np.spacing(np.abs(y))
        assert (np.maximum(tail(y - rounding) - V, V - tail(y + rounding)) / tolerance).max() < 1


@pytest.mark.parametrize("law", CONTINUOUS.values(), ids=CONTINUOUS)
def test_inversion_meets_its_tolerance(law):
    table = inversion_table(law.logpdf)
    assert table.flags.c_contiguous and table.dtype == np.float64 and table.shape[1] == 8
    assert_accurate(table, law, np.minimum(1e-10, 1e-6 * V))


def test_inversion_finds_kinks_and_jumps_anywhere():
    for place, weight in np.random.default_rng(2).uniform(0.05, 0.95, (4, 2)):
        law = mixture((weight, stats.laplace(3 * place)), (1 - weight, stats.expon(-place)))
        assert_accurate(inversion_table(law.logpdf), law, np.minimum(1e-10, 1e-6 * V))


def test_inversion_tolerates_rounding_noise():
    shape = 1e8
    table = inversion_table(lambda y: shape * y - np.exp(y) - special.gammaln(shape))
    # Wilson and Hilferty's cube root is normal to about 0.005 / shape.
    z = (np.expm1((invert(table, V) - np.log(shape)) / 3) + 1 / (9 * shape)) * np.sqrt(9 * shape)
    assert (np.abs(stats.norm.cdf(z) - V) / np.minimum(1e-8, 1e-5 * V)).max() < 1


def test_nan_is_zero_density():
    table = inversion_table(lambda y: np.log(y) - y)
    assert_accurate(table, stats.gamma(2), np.minimum(1e-10, 1e-6 * V))


def test_smooth_law_takes_few_calls_and_no_subdivision():
    calls = []
    table = inversion_table(lambda y: calls.append(y) or stats.loggamma.logpdf(y, 2.5))
    assert len(calls) <= 3
    assert len(table) == 104 * 2**SPLIT_BITS


def test_invert_follows_the_format():
    table = inversion_table(CONTINUOUS["deep gap"].logpdf)
    splits, deepest = 2**SPLIT_BITS, 0
    for u in [*V[::200], *(1 - V[::200]), 0.3, 0.3 + 1e-6, 2.0**-53, 1 - 2.0**-53]:
        e = math.frexp(min(u, 1 - u))[1] - 1
        s = (min(u, 1 - u) / 2.0**e - 1) * splits
        row, depth = (u > 0.5) * 52 * splits + (e + 53) * splits + int(s), 0
        while np.isnan(table[row, 0]):
            s = s % 1 * 8
            row, depth = int(table[row, 1]) + int(s), depth + 1
        deepest = max(deepest, depth)
        assert invert(table, u) == pytest.approx(np.polyval(table[row, ::-1], 2 * (s % 1) - 1), rel=1e-14)
    assert deepest > 5


def test_invert_takes_one_half_and_refuses_the_ends():
    table = inversion_table(stats.norm(3).logpdf)
    assert invert(table, 0.5) == pytest.approx(3, abs=1e-9)
    for u in [0.0, 1.0, np.nan]:
        with pytest.raises(ValueError, match="u must lie"):
            invert(table, u)


@pytest.mark.parametrize(
    ("log_density", "mass"),
    [
        (lambda y: -y * y / 2, "2.506628"),
        (lambda y: stats.norm.logpdf(y) - 3e-6, "0.999997"),
        (lambda y: np.full_like(y, np.nan), "0,"),
        (lambda y: -np.log1p(np.abs(y)), ""),
        (lambda y: 0 * y, ""),
        (lambda y: y, "inf"),
    ],
)
def test_unnormalised_density_is_refused(log_density, mass):
    with pytest.raises(NotNormalised, match=f"is {mass}.*all its constants"):
        inversion_table(log_density)


def test_unsamplable_density_is_refused():
    with pytest.raises(ValueError, match="too rough"):
        inversion_table(lambda y: -y * y / 2 - np.log(2 * np.pi) / 2 + 0.01 * np.sin(1e12 * np.arctan(y)))
    with pytest.raises(ValueError, match="tails reach"):
        inversion_table(lambda y: np.log(0.015) - 1.03 * np.log1p(np.abs(y)))


def test_a_density_that_raises_is_not_mistaken_for_a_bad_law():
    with pytest.raises(ZeroDivisionError):
        inversion_table(lambda y: 1 / 0)


@pytest.mark.parametrize("spoilt", [np.nan, np.inf, 1e308, 700.0])
@pytest.mark.parametrize("share", [1e-3, 0.5])
def test_a_density_that_answers_at_random_ends_in_a_refusal_or_a_right_table(spoilt, share):
    rng = np.random.default_rng(3)
    try:
        table = inversion_table(lambda y: np.where(rng.random(y.shape) < share, spoilt, -abs(y) - np.log(2)))
    except ValueError as error:
        assert "total mass" in str(error) or "too rough" in str(error)
    else:
        assert_accurate(table, stats.laplace(), np.minimum(1e-10, 1e-6 * V))


def test_a_table_with_more_rows_than_the_first_room_holds():
    steps = [(0.01, stats.uniform(3.0 * each + 0.1, 1.3)) for each in range(100)]
    law = mixture(*steps)
    law.logpdf = lambda y: np.where((y > 0) & (y < 300) & (abs(y % 3 - 0.75) < 0.65), np.log(0.01 / 1.3), -np.inf)
    table = inversion_table(law.logpdf)
    assert len(table) > 5000
    assert_accurate(table, law, np.minimum(1e-10, 1e-6 * V))


def test_only_the_highest_sharp_peaks_are_followed():
    heights = np.random.default_rng(4).permutation(200) + 1.0
    logs = np.append(np.column_stack([np.zeros(200), heights]), [0, 0.4, 0])
    places = 2 * np.argsort(heights)[-64:] + 1
    assert sorted(gaps_beside_peaks(logs)) == sorted([*places, *(places - 1)])
    assert not gaps_beside_peaks(logs[-3:]).size


def drawn_probabilities(table):
    """The exact chance of each column's value under the kernel's rule."""
    size = len(table)
    aliases = (table & np.uint64(size - 1)).astype(np.intp)
    thresholds = table & ~np.uint64(size - 1)
    moved = np.where(thresholds == 0, 1, (~thresholds + np.uint64(1)) / 2.0**64)
    return (thresholds / 2.0**64 + np.bincount(aliases, moved, size)) / size


DISCRETE = {
    "poisson": (stats.poisson(3), 0, np.inf),
    "poisson 1e-300": (stats.poisson(1e-300), 0, np.inf),
    "poisson 200": (stats.poisson(200), 0, np.inf),
    "poisson 1e4": (stats.poisson(1e4), 0, np.inf),
    "bernoulli": (stats.bernoulli(0.5), 0, 1),
    "one value": (stats.randint(7, 8), 7, 7),
    "uniform": (stats.randint(-500, 524), -500, 523),
    "binomial near its top": (stats.binom(10_000, 0.9999), 0, 10_000),
    "geometric": (stats.geom(1e-3), 1, np.inf),
    "negative binomial": (stats.nbinom(0.01, 0.01), 0, np.inf),
    "power tail": (stats.zipf(5), 1, np.inf),
    "zero-inflated": (mixture((0.9, stats.randint(0, 1)), (0.1, stats.poisson(1e5))), 0, np.inf),
    "faint far mode": (mixture((1 - 1e-9, stats.poisson(2)), (1e-9, stats.poisson(5000))), 0, np.inf),
    "hidden spike": (mixture((0.5, stats.poisson(2)), (0.5, stats.randint(12_345, 12_346))), 0, np.inf),
    "only a spike": (stats.randint(12_345, 12_347), 0, np.inf),
}


@pytest.mark.parametrize(("law", "low", "high"), DISCRETE.values(), ids=DISCRETE)
def test_alias_table_draws_the_mass_function(law, low, high):
    first, table = alias_table(law.logpmf, low, high)
    assert table.dtype == np.uint64 and len(table) in 2 ** np.arange(1, 24)
    drawn, exact = drawn_probabilities(table), law.pmf(first + np.arange(len(table)))
    np.testing.assert_allclose(drawn, exact, rtol=1e-9, atol=1e-16)
    assert not drawn[exact == 0].any()
    values, _ = mass_function(law.logpmf, low, high)
    assert not drawn[len(values) :].any()
    beyond = np.arange(1, 200_000)
    assert law.pmf(values[0] - beyond).sum() + law.pmf(values[-1] + beyond).sum() < 1.2e-16


def test_a_batch_of_counts_gives_each_its_own_table():
    trials, p = np.array([4, 63, 64, 255, 256, 10_000, 10_000, 10_000, 7]), np.array([0.5] * 5 + [1e-4, 0.01, 0.5, 0.5])
    high = np.append(trials[:-1], 3.0)  # the last law is cut short
    tables, heads = alias.ordinary_tables(
        lambda laws, x: stats.binom.logpmf(x, trials[laws, None], p[laws, None]), np.zeros(len(p)), high
    )
    assert sorted(heads) == [7, 8]
    for at in range(len(p) - 1):
        log_pmf = functools.partial(stats.binom.logpmf, n=trials[at], p=p[at])
        first, table = tables.get(at) or alias_table(log_pmf, 0, high[at], heads[at])
        alone = alias_table(log_pmf, 0, high[at])
        assert first == alone[0] and np.array_equal(table, alone[1])


@pytest.mark.parametrize("law", [stats.binom(4, 0.5), stats.binom(3, 0.25), stats.randint(0, 8), stats.geom(0.5)])
def test_a_table_does_not_hang_on_the_last_bits_of_its_masses(law):
    rng, (low, high) = np.random.default_rng(6), law.support()
    tables = [alias_table(lambda x: law.logpmf(x) + rng.normal(0, 1e-15, x.shape), low, high)[1] for _ in range(20)]
    assert all(np.array_equal(each, tables[0]) for each in tables)


def test_huge_noisy_counts():
    law = stats.poisson(1e9)
    first, table = alias_table(law.logpmf, 0, np.inf)
    assert len(table) <= 2**20
    values = first + np.arange(len(table))
    z = (values + 0.5 - 1e9) / np.sqrt(1e9)
    edgeworth = stats.norm.cdf(z) - stats.norm.pdf(z) * (z * z - 1) / (6 * np.sqrt(1e9))
    assert np.abs(drawn_probabilities(table).cumsum() - edgeworth).max() < 1e-6
    assert z[0] < -8.2


@pytest.mark.parametrize(
    "law",
    [stats.zipf(2), stats.geom(1e-7), stats.poisson(1e13), mixture((0.5, stats.poisson(1)), (0.5, stats.poisson(1e9)))],
)
def test_wide_law_is_refused(law):
    with pytest.raises(TooWide, match="8388608"):
        alias_table(law.logpmf, 0, np.inf)


@pytest.mark.parametrize(
    ("log_pmf", "high", "mass"),
    [
        (lambda k: -special.gammaln(k + 1), np.inf, "2.718281"),
        (lambda k: -k - 1, np.inf, "0.581976"),
        (stats.poisson(3).logpmf, 2, "0.423190"),
        (lambda k: -np.log1p(k), np.inf, ""),
        (lambda k: k, np.inf, "inf"),
        (lambda k: np.full_like(k, np.nan), 1000, "0,"),
    ],
)
def test_unnormalised_mass_function_is_refused(log_pmf, high, mass):
    with pytest.raises(NotNormalised, match=f"is {mass}.*all its constants"):
        alias_table(log_pmf, 0, high)


@pytest.mark.parametrize(("low", "high"), [(-np.inf, 0), (0.5, 3), (3, 2), (0, np.nan)])
def test_bad_support_is_refused(low, high):
    with pytest.raises(ValueError, match="support must"):
        mass_function(stats.poisson(3).logpmf, low, high)
