"""`simulate` and `Study`, against exact laws and against the kept replicates summarised in NumPy."""

import re

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import fastmle as fm

Z = stats.norm.isf(0.025)
METHODS = ["wald", "score", "lr"]
quiet = pytest.mark.filterwarnings("ignore::fastmle.FitWarning")


def _without_addresses(value):
    """Parallel workers must agree on the names of the cases."""
    return re.sub(r" object at 0x\w+", "", str(value))


def assert_share(found, exact, count):
    assert abs(found - exact) <= 4.2 * np.sqrt(exact * (1 - exact) / count) + 1e-12


def same(first, second):
    return repr(first) == repr(second)


@pytest.mark.parametrize(("p", "sizes"), [(0.5, [10, 12, 13, 17, 18, 40]), (0.2, [30, 98]), (0.005, [591, 592, 1876])])
def test_binomial_coverage_is_exact(p, sizes):
    for r in fm.simulate(fm.bernoulli(p), sizes, 40_000, rng=1, intervals=METHODS).records():
        n, x = r["n"], np.arange(r["n"] + 1)
        covered = {
            "wald": (x - n * p) ** 2 <= Z**2 * x * (1 - x / n),
            "score": (x - n * p) ** 2 <= Z**2 * n * p * (1 - p),
            "lr": 2 * (stats.binom.logpmf(x, n, x / n) - stats.binom.logpmf(x, n, p)) <= Z**2,
        }
        exact = stats.binom.pmf(x, n, p) @ covered[r["method"]]
        published = {(591, "wald"): 0.9449482, (592, "wald"): 0.7921553}
        assert exact == pytest.approx(published.get((n, r["method"]), exact))
        assert_share(r["coverage"], exact, 40_000)
        assert_share(r["boundary"] / 40_000, p**n + (1 - p) ** n, 40_000)
        assert r["interval_failed"] == 0


def test_poisson_coverage_is_exact():
    s = np.arange(400)
    for r in fm.simulate(fm.poisson([0.2, 0.3, 1, 5]), [5, 10, 20], 40_000, rng=1, intervals=METHODS).records():
        m = r["n"] * r["truth"]
        missed = {
            "wald": (s - m) ** 2 > Z**2 * s,
            "score": (s - m) ** 2 > Z**2 * m,
            "lr": 2 * special.kl_div(s, m) > Z**2,
        }[r["method"]]
        assert_share(r["miss_below"], stats.poisson.pmf(s, m) @ (missed & (s < m)), 40_000)
        assert_share(r["coverage"], stats.poisson.pmf(s, m) @ ~missed, 40_000)


@pytest.mark.parametrize("level", [0.95, 0.8])
def test_exponential_coverage_is_exact(level):
    options = {"targets": ["rate", "1 / rate"], "intervals": [*METHODS, "wald_link"], "confidence_level": level}
    for r in fm.simulate(fm.exponential(3), [2, 5, 20, 100], 40_000, rng=1, **options).records():
        # The truth over the estimate is a mean of n standard exponentials.
        n, c = r["n"], stats.norm.isf((1 - level) / 2) / np.sqrt(r["n"])
        limits = {
            "wald": (1 - c, 1 + c) if r["target"] == "rate" else (1 / (1 + c), 1 / (1 - c) if c < 1 else np.inf),
            "score": (1 - c, 1 + c),
            "lr": [-special.lambertw(-np.exp(-1 - c * c / 2), branch).real for branch in (0, -1)],
            "wald_link": np.exp([-c, c]),
        }[r["method"]]
        assert_share(r["coverage"], np.diff(stats.gamma.cdf(limits, n, scale=1 / n))[0], 40_000)
        if n > 2:
            assert abs(r["mean"] - (3 * n / (n - 1) if r["target"] == "rate" else 1 / 3)) < 4 * r["bias_mcse"]


@pytest.mark.parametrize(
    ("truth", "n", "bias", "error"),
    [
        (fm.weibull(1, 7), 5, 0.442354, 0.000407),
        (fm.weibull(3, 0.1), 10, 3 * 0.168941, 3 * 0.000248),
        (fm.weibull(1, 1), 50, 0.028409, 0.000166),
        (fm.gamma(0.5, 2), 20, 1.258604 / 20, 0.005346 / 20),
        (fm.gamma(2, 1), 100, 5.544834 / 100, 0.043948 / 100),
        (fm.gamma(10, 1), 20, 34.303407 / 20, 0.133285 / 20),
    ],
    ids=_without_addresses,
)
def test_shape_bias_matches_an_independent_simulation(truth, n, bias, error):
    r = fm.simulate(truth, n, 200_000, rng=1).records()[0]
    assert abs(r["bias"] - bias) < 4 * np.hypot(error, r["bias_mcse"])


def summarise(fit, record):
    """Every figure of a record, from its definition."""
    truth, (estimate, se, _) = record["truth"], fit.delta(record["target"])
    low, high = (each[~np.isnan(estimate)] for each in fit.confidence_interval(record["target"], record["method"]))
    x, se = estimate[np.isfinite(estimate)], se[np.isfinite(estimate)]
    pulls = (x - truth)[se > 0] / se[se > 0]
    failed = np.isnan(low) | np.isnan(high)
    widths = (high - low)[np.isfinite(low) & np.isfinite(high)]
    found = {status.name.lower(): (fit.status == status).sum() for status in fm.Status}
    found |= {"used": len(x), "skewness": stats.skew(x), "kurtosis": stats.kurtosis(x)}
    found |= {"interval_failed": failed.sum(), "unbounded": len(low) - failed.sum() - len(widths)}
    for name, values in {"mean": x, "bias": x - truth, "pull_mean": pulls, "width": widths}.items():
        found |= {name: values.mean(), f"{name}_mcse": stats.sem(values)}
    for name, squares in {"rmse": (x - truth) ** 2, "model_se": se**2}.items():
        root = np.sqrt(squares.mean())
        found |= {name: root, f"{name}_mcse": stats.sem(squares, ddof=0) / (2 * root)}
    for name, values in {"empirical_se": x, "pull_sd": pulls}.items():
        count, deviation = len(values), values.std(ddof=1)
        variance = (stats.moment(values, 4) - values.var() ** 2 * (count - 3) / (count - 1)) / count
        found |= {name: deviation, f"{name}_mcse": np.sqrt(variance) / (2 * deviation)}
    covered = (low <= truth) & (truth <= high)
    shares = {"below": x < truth, "coverage": covered, "miss_below": ~failed & (high < truth)}
    shares |= {"miss_above": ~failed & (low > truth), "coverage_all": np.pad(covered, (0, len(estimate) - len(low)))}
    for name, hits in shares.items():
        found |= {name: hits.mean(), f"{name}_mcse": stats.sem(hits.astype(float), ddof=0)}
    return found


@quiet
@pytest.mark.parametrize(
    ("truth", "n", "options"),
    [
        (fm.gamma(2.5, 1.5), 300, {"targets": ["shape", "shape / rate"]}),
        (fm.normal(1e7, 1e-2), 6, {"information": "sandwich", "intervals": ["wald"]}),
        (fm.bernoulli(0.1), 12, {"targets": ["p", "log(p / (1 - p))"]}),
        (fm.weibull(1.5, 1), 6, {"censoring": 0.5, "targets": ["shape"]}),
        (fm.negative_binomial(3, 4), 15, {"targets": ["mean", "size"]}),
    ],
    ids=_without_addresses,
)
def test_every_figure_follows_from_the_replicates(truth, n, options):
    study = fm.simulate(truth, n, 9001, rng=1, keep=True, **{"intervals": ["wald", "lr"]} | options)
    labels = {"cell", "n", "target", "estimator", "method", "truth", "reps", "asymptotic_se"}
    for record in study.records():
        expected = summarise(study.replicates(), record)
        figures = {key: value for key, value in record.items() if key not in labels and not key.startswith("true_")}
        for key in ("width", "width_mcse"):  # a limit that is all but infinite is ill-conditioned
            assert figures.pop(key) == pytest.approx(expected.pop(key), rel=5e-3)
        assert figures == pytest.approx(expected, rel=2e-4, abs=1e-12)
        assert {type(each) for each in record.values()} <= {int, float, str}


def test_monte_carlo_errors_match_the_spread_between_seeds():
    records = [fm.simulate(fm.exponential(1), 15, 3000, rng=seed).records()[0] for seed in range(300)]
    for name in ("bias", "empirical_se", "rmse", "model_se", "pull_mean", "pull_sd", "coverage", "width", "below"):
        values, errors = np.array([[r[name], r[f"{name}_mcse"]] for r in records]).T
        assert values.std() / np.sqrt(np.mean(errors**2)) == pytest.approx(1, abs=4 / np.sqrt(600)), name


def type_two(rng, size):
    """The test stops at the eighth failure."""
    x = np.sort(rng.exponential(0.5, size), axis=1)
    return np.minimum(x, x[:, 7:8]), x > x[:, 7:8]


SOURCES = [
    (fm.gamma(2.5, 1.5), 40, 90_000, {}),
    (fm.gamma(2.5, 1.5), 2049, 1500, {}),
    (fm.weibull(1.5, 1), 40, 50_000, {"censoring": fm.exponential(0.3)}),
    (fm.weibull(1.5, 1), 40, 50_000, {"censoring": stats.uniform(0, 4)}),
    (stats.lognorm(0.5), 40, 50_000, {"model": "gamma"}),
    (fm.generator(type_two, rate=2), 40, 50_000, {"model": fm.exponential}),
]


@pytest.mark.parametrize(("truth", "n", "reps", "options"), SOURCES, ids=_without_addresses)
def test_a_replicate_depends_on_its_seed_cell_and_index_alone(truth, n, reps, options):
    one, *more = (fm.simulate(truth, n, reps, rng=5, keep=True, workers=each, **options) for each in (1, 2, 5))
    assert all(same(one.records(), each.records()) for each in more)
    kept = one.replicates().estimate
    short = fm.simulate(truth, [n + 1, n], 37, rng=5, keep=True, **options).replicates(1).estimate
    assert all((short[name] == kept[name][:37]).all() for name in kept)
    for replicate in (0, 17, reps - 1):
        sample = one.sample(replicate)
        x, flags = sample if isinstance(sample, tuple) else (sample, None)
        fit = fm.fit(one.replicates().family, x, censored=flags)
        assert fit.estimate == pytest.approx({name: kept[name][replicate] for name in kept}, rel=1e-9)


def test_more_cells_targets_intervals_or_tests_change_nothing():
    plain = fm.simulate(fm.gamma(2.5, 1.5), 20, 5000, rng=1).records()[0]
    options = {"targets": ["shape / rate", "shape"], "intervals": ["lr", "wald"], "tests": {"one": {"shape": 1}}}
    records = fm.simulate(fm.gamma([1, 2.5], 1.5), [10, 20], 5000, rng=1, **options).records()
    assert same(records[-1] | {"cell": 0}, plain)


def test_cells_and_neighbouring_seeds_are_uncorrelated():
    studies = [fm.simulate(fm.normal([0, 1e-9], 1), [5, 6], 20_000, rng=seed, keep=True) for seed in (1, 2)]
    means = np.array([study.replicates(cell).estimate["mu"] for study in studies for cell in range(4)])
    correlations = np.corrcoef(np.vstack([means, np.roll(means, 1, axis=1), np.roll(means, 16, axis=1)]))
    assert abs(correlations - np.eye(24)).max() < 4.5 / np.sqrt(20_000)


def test_grids_and_lists_of_truths():
    study = fm.simulate([fm.gamma([0.5, 2], np.array([1, 3])), fm.exponential(4)], np.array([10.0, 30.0]), 1e2, rng=1)
    table = study.to_pandas()
    rates = table[table.target == "rate"]
    assert rates.cell.tolist() == list(range(10)) and rates.n.tolist() == [10, 30] * 5
    assert rates.truth.tolist() == rates.true_rate.tolist() == [1, 1, 3, 3, 1, 1, 3, 3, 4, 4]
    assert rates.true_shape.tolist() == pytest.approx([0.5] * 4 + [2] * 4 + [np.nan] * 2, nan_ok=True)
    assert rates.asymptotic_se.tolist()[-2:] == pytest.approx(4 / np.sqrt([10, 30]))
    labelled = fm.simulate(fm.gamma(2, 4), 9, 10, targets={"mean": "shape / rate", "median": fm.quantile(0.5)})
    truths = {r["target"]: r["truth"] for r in labelled.records()}
    assert truths == pytest.approx({"mean": 0.5, "median": stats.gamma(2, scale=0.25).median()})


@pytest.mark.parametrize(
    "rng", [None, 0, 7.0, np.int32(7), 2**70, np.random.default_rng(1)], ids=lambda r: type(r).__name__
)
def test_the_seed_repeats_a_run(rng):
    study = fm.simulate(fm.exponential(1), 5, 50, rng=rng)
    assert type(study.seed) is int and 0 <= study.seed < 2**53
    assert same(study.records(), fm.simulate(fm.exponential(1), 5, 50, rng=float(study.seed)).records())
    fresh = rng is None or isinstance(rng, np.random.Generator)
    assert (fm.simulate(fm.exponential(1), 5, 50, rng=rng).seed != study.seed) == fresh


def test_progress_counts_up_to_the_total(capsys):
    calls = []
    fm.simulate(fm.exponential(1), [5, 50], 100_001, progress=lambda *each: calls.append(each))
    assert calls == sorted(calls) and calls[-1] == (200_002, 200_002)
    capsys.readouterr()
    fm.simulate(fm.exponential(1), 5, 100, progress=False)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("censoring", "events"),
    [
        (0.4, 1 - np.exp(-0.8)),
        (np.inf, 1),
        (fm.exponential(2), 0.5),
        (fm.uniform(1), 1 - (1 - np.exp(-2)) / 2),
        (stats.gamma(2), 1 - 1 / 9),
        (fm.geometric(0.5), 1 - 0.5 / (np.exp(2) - 0.5)),
    ],
    ids=_without_addresses,
)
def test_the_theory_accounts_for_censoring(censoring, events):
    study = fm.simulate(fm.exponential(2), 1000, 2000, rng=1, censoring=censoring)
    r = study.records()[0]
    assert r["truth"] == 2 and r["asymptotic_se"] == pytest.approx(2 / np.sqrt(1000 * events), rel=1e-4)
    assert abs(r["empirical_se"] - r["asymptotic_se"]) < 4 * r["empirical_se_mcse"]
    assert_share(1 - np.mean([study.sample(each)[1] for each in range(20)]), events, 20_000)


def test_censored_weibull_theory_against_quadrature():
    def height(x, at):
        return stats.weibull_min.logpdf(x, at[0], scale=at[1]) if x < 1.5 else -((1.5 / at[1]) ** at[0])

    def outer(x):
        score = optimize.approx_fprime(np.array([1.7, 2.0]), lambda at: height(x, at))
        return np.outer(score, score) * np.exp(height(x, [1.7, 2.0]))

    information = integrate.quad_vec(outer, 0, 1.5, epsrel=1e-5)[0] + outer(2)
    records = fm.simulate(fm.weibull(1.7, 2), 50, 1, censoring=1.5).records()
    assert [r["asymptotic_se"] for r in records] == pytest.approx(np.diag(np.linalg.inv(50 * information)) ** 0.5, 1e-4)


def test_censored_theory_at_its_extremes():
    assert fm.simulate(fm.exponential(1), 1, 1, censoring=1e-14).records()[0]["asymptotic_se"] == pytest.approx(
        1e7, 1e-2
    )
    # Below a shape of -1/2 the information is infinite, unless the end of the support is always censored.
    for censoring, finite in [(fm.exponential(0.1), False), (1.0, True)]:
        records = fm.simulate(fm.gpd(1, -0.7), 100, 1, censoring=censoring).records()
        assert [np.isfinite(r["asymptotic_se"]) for r in records] == [finite] * 2


def test_type_two_censoring_through_a_generator():
    r = fm.simulate(fm.generator(type_two, rate=2), 20, 50_000, rng=1, model="exponential").records()[0]
    assert abs(r["mean"] - 2 * 8 / 7) < 4 * r["bias_mcse"] and np.isnan(r["asymptotic_se"])
    assert_share(r["coverage"], np.diff(stats.gamma.cdf([8 - Z * 8**0.5, 8 + Z * 8**0.5], 8))[0], 50_000)


def test_a_true_value_that_a_generator_leaves_out_is_not_invented():
    truth = fm.generator(lambda rng, size: rng.normal(size=size), mu=0)
    mu, sigma = fm.simulate(truth, 9, 100, model=fm.normal).records()
    assert mu["coverage"] > 0.5 and sigma["mean"] > 0.5
    assert np.isnan(
        [sigma[key] for key in ("truth", "bias", "rmse", "below", "coverage", "pull_mean", "pull_sd")]
    ).all()


@pytest.mark.parametrize(
    ("truth", "model", "values", "errors"),
    [
        (fm.gamma(3, 2), fm.exponential, [2 / 3], [2 / 3 / 3**0.5]),
        (fm.gamma(4, 2), fm.normal, [2, 1], [1, 3.5**0.5 / 2]),
        (stats.t(9, loc=1e6), fm.normal, [1e6, (9 / 7) ** 0.5], [(9 / 7) ** 0.5, (9 / 7 * 3.2) ** 0.5 / 2]),
        (stats.t(3), fm.normal, [0, 3**0.5], [3**0.5, np.nan]),
        (fm.negative_binomial(6, 2), fm.poisson, [6], [24**0.5]),
        (stats.binom(10, 0.3), fm.poisson, [3], [2.1**0.5]),
        (fm.poisson(4), fm.normal, [4, 2], [2, 1.5]),
        (fm.normal(1, 2), fm.normal.fix(mu=0), [5**0.5], [(48 / 20) ** 0.5]),
        (fm.normal(1, 2), fm.normal.fix(mu=1), [2], [2**0.5]),
        (
            fm.exponential(2),
            fm.weibull,
            [1, 0.5],
            [6**0.5 / np.pi, 0.5 * (1 + 6 * (1 - np.euler_gamma) ** 2 / np.pi**2) ** 0.5],
        ),
        (fm.lomax(1.5, 1), fm.exponential, [0.5], [np.nan]),
        (fm.poisson(3), fm.negative_binomial, [3, np.inf], [np.nan, np.nan]),
        (fm.power(3), fm.uniform, [1], [np.nan]),
        (stats.beta(2, 5), fm.uniform, [1], [np.nan]),
        (
            stats.uniform(1, 1),
            fm.pareto,
            [1 / (np.log(4) - 1), 1],
            [(1 - 2 * np.log(2) ** 2) ** 0.5 / (np.log(4) - 1) ** 2, np.nan],
        ),
    ],
    ids=lambda each: getattr(getattr(each, "dist", None), "name", None) or str(each)[:24],
)
def test_projections_and_sandwiches_in_closed_form(truth, model, values, errors):
    records = fm.simulate(truth, 100, 1, model=model).records()
    assert [r["truth"] for r in records] == pytest.approx(values, rel=1e-5, abs=1e-7)
    assert [10 * r["asymptotic_se"] for r in records] == pytest.approx(errors, rel=1e-3, nan_ok=True)


def test_the_projection_moves_with_censoring():
    exposure = integrate.quad(stats.gamma(3).sf, 0, 2.5)[0]
    r = fm.simulate(fm.gamma(3, 1), 2000, 2000, rng=1, model=fm.exponential, censoring=2.5).records()[0]
    assert r["truth"] == pytest.approx(stats.gamma(3).cdf(2.5) / exposure, rel=1e-8)
    assert abs(r["empirical_se"] - r["asymptotic_se"]) < 4 * r["empirical_se_mcse"]


def test_only_the_sandwich_covers_under_overdispersion():
    for information, exact in {"observed": 1 - 2 * stats.norm.sf(Z / 2), "sandwich": 0.95}.items():
        study = fm.simulate(fm.negative_binomial(6, 2), 1500, 5000, rng=1, model=fm.poisson, information=information)
        assert_share(study.records()[0]["coverage"], exact, 5000)


@pytest.mark.parametrize(
    ("truth", "model"),
    [
        (fm.cauchy(0, 1), fm.normal),
        (stats.t(2), fm.normal),
        (fm.lomax(1, 1), fm.exponential),
        (fm.cauchy(0, 1), fm.laplace),
        (fm.exponential(1), fm.inverse_gaussian),
        (fm.lomax(0.8, 1), fm.gamma),
        (fm.exponential(1), fm.uniform),
        (fm.lognormal(0, 0.01), fm.uniform),
        (fm.lognormal(0, 1), fm.pareto),
    ],
    ids=_without_addresses,
)
def test_a_truth_with_no_projection_is_refused(truth, model):
    with pytest.raises(ValueError, match="no member"):
        fm.simulate(truth, 10, 1, model=model)


def test_rivals_see_the_same_samples():
    def exact(x):
        total = x.sum()
        x[:] = 0  # which must not reach the fit or the next rival
        return 9 / total, low / total, high / total

    low, high = stats.gamma.interval(0.9, 10)
    estimators = {"exact": ("rate", exact), "mean": ("1 / rate", np.mean)}
    study = fm.simulate(fm.exponential(2), 10, 50_000, rng=1, targets=["rate", "1 / rate"], estimators=estimators)
    mle, own, inverse, mean = study.records()
    assert [(r["estimator"], r["method"]) for r in (own, mean)] == [("exact", "own"), ("mean", None)]
    assert (own["mean"], mean["rmse"]) == pytest.approx((0.9 * mle["mean"], inverse["rmse"]), rel=1e-9)
    assert_share(own["coverage"], 0.9, 50_000)
    assert np.isnan([mean["coverage"], mean["model_se"], mean["pull_sd"]]).all()


def test_a_rival_gets_the_censoring_flags():
    estimators = {"same": ("rate", lambda x, censored: (~censored).sum() / x.sum())}
    mle, rival = fm.simulate(fm.exponential(2), 5, 2000, rng=1, censoring=0.2, estimators=estimators).records()
    assert mle["boundary"] > 0 and (rival["used"], rival["mean"]) == pytest.approx((2000, mle["mean"]))


def test_a_rival_reads_its_constants_afresh():
    for factor in (1.0, 2.0):
        estimators = {"scaled": ("rate", lambda x: factor)}  # noqa: B023
        assert fm.simulate(fm.exponential(2), 5, 10, estimators=estimators).records()[1]["mean"] == factor


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reps": 0}, "reps must be at least 1"),
        ({"reps": 2.5}, "whole"),
        ({"reps": 1e14}, "at most"),
        ({"reps": 1e11, "keep": True}, "GiB"),
        ({"n": 1e9}, "at most"),
        ({"n": 1}, "too small"),
        ({"n": None}, "needs n"),
        ({"n": []}, "cells"),
        ({"n": range(2, 10**12)}, "cells"),
        ({"truth": fm.gamma}, "call it"),
        ({"truth": stats.norm()}, "model="),
        ({"truth": stats.norm([0, 1]), "model": "normal"}, "list of truths"),
        ({"truth": fm.normal(0, 1), "model": "gamma"}, "outside the support"),
        ({"model": "poisson"}, "outside the support"),
        ({"truth": fm.generator(lambda rng, size: rng.random(3)), "model": "gamma"}, "shape"),
        ({"truth": fm.generator(type_two, scale=1), "model": "gamma"}, "scale"),
        ({"truth": fm.generator(type_two), "model": "gamma", "censoring": 1}, "its own censoring"),
        ({"censoring": -1}, "outside the support"),
        ({"censoring": np.nan}, "NaN"),
        ({"confidence_level": 95}, "0.95"),
        ({"intervals": ["profile"]}, "interval method"),
        ({"targets": ["shape", "shape"]}, "distinct"),
        ({"targets": ["scale"]}, "scale"),
        ({"rng": -1}, "rng"),
        ({"rng": "1"}, "rng"),
        ({"workers": 1e6}, "workers"),
        ({"estimators": {"mle": "bias_corrected"}}, "taken"),
        ({"estimators": {"a": np.mean}}, "target, function"),
        ({"estimators": {"a": ("shape", lambda x: stats.skew(x))}}, "cannot compile"),
        ({"estimators": {"a": ("shape", lambda x: (1.0, 2.0))}}, "estimate, low, high"),
        ({"estimators": {"a": ("shape", lambda x: 1.0)}, "censoring": 2}, "censored"),
    ],
)
def test_bad_studies_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fm.simulate(**{"truth": fm.gamma(2, 1), "n": 10, "reps": 10} | options)


def test_bad_requests_of_a_study_are_refused():
    study = fm.simulate(fm.exponential(1), 5, 10)
    for call, message in [(study.replicates, "keep=True"), (lambda: study.sample(10), "replicate")]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_model_takes_its_trials_from_each_truth():
    model = fm.binomial.with_prior(p=fm.beta(2, 2))
    for record in fm.simulate(fm.binomial(trials=[2, 10], p=0.3), 5, 20_000, model=model, rng=1).records():
        trials = 5 * record["true_trials"]
        assert abs(record["mean"] - (0.3 * trials + 1) / (trials + 2)) < 4 * record["mean_mcse"]


def test_a_laplace_model_has_the_sandwich_of_the_median():
    records = fm.simulate(fm.normal(1, 2), 100, 10, model=fm.laplace, rng=1).records()
    assert [each["truth"] for each in records] == pytest.approx([1, (8 / np.pi) ** 0.5], rel=1e-4)
    errors = 0.2 * np.sqrt([np.pi / 2, 1 - 2 / np.pi])
    assert [each["asymptotic_se"] for each in records] == pytest.approx(errors, rel=5e-3)
    # A count has no density at its median.
    assert np.isnan(fm.simulate(fm.poisson(3), 100, 10, model=fm.laplace, rng=1).records()[0]["asymptotic_se"])


def test_a_symmetric_truth_projects_onto_a_centre_of_exactly_zero():
    assert fm.simulate(fm.normal(0, 1), 5, 10, model=fm.normal.fix(sigma=2)).records()[0]["truth"] == 0


def test_an_iterated_estimate_that_ties_with_the_truth_is_not_below_it():
    # The negative binomial's mean is estimated by the sample's, here a sum of n counts over n.
    record = fm.simulate(fm.negative_binomial(3, 4), 5, 200_000, rng=1, targets=["mean"]).records()[0]
    assert abs(record["below"] - stats.nbinom(5 * 4, 4 / 7).cdf(14)) < 4 * record["below_mcse"]
