"""Prints each feature's cost in nanoseconds an observation, on one thread: `python -m benches.features`."""

import contextlib
import io
import warnings
from functools import partial

import numpy as np

import fastmle as fm
from benches.cases import repeated, study
from benches.scipy_loops import LAWS
from benches.timing import rate
from fastmle import cli

SIZES = (30, 1000, 100_000)
_VALUES = 600_000  # in an array that is fitted or scored


def _median(x):
    return np.median(x)


def _command_line(n, reps):
    """In this process; the time to start one is among the cases."""
    words = f"simulate weibull shape=1.7 scale=2 --n {n} --reps {reps} --seed 1 --workers 1 --format json".split()
    with contextlib.redirect_stdout(io.StringIO()):
        assert not cli.main(words)


def features(n):
    """By name: a runner, and the observations in each of its units."""
    weibull, one = fm.weibull(1.7, 2), partial(study, n=n, workers=1)
    studies = {name: one(fm.families[name](*values)) for name, (values, *_) in LAWS.items()}
    studies |= {f"weibull, {each}": one(weibull, intervals=[each]) for each in ("wald_link", "score", "lr")}
    design = np.random.default_rng(0).standard_normal((n, 3))
    studies |= {
        "weibull, lr of a quantile": one(weibull, intervals=["lr"], targets=[fm.quantile(0.1)]),
        "weibull, three tests": one(weibull, tests={"null": {"shape": 1.7}}),
        "weibull, sandwich": one(weibull, information="sandwich"),
        "weibull, bias_corrected": one(weibull, estimators={"corrected": "bias_corrected"}),
        "weibull, np.median as a rival": one(weibull, estimators={"median": ("scale", _median)}),
        "weibull, censored": one(weibull, censoring=2.5),
        "gamma, censored": one(fm.gamma(2.5, 1), censoring=3.0),
        "gamma, censored at random": one(fm.gamma(2.5, 1), censoring=fm.exponential(0.2)),
        "lognormal, censored": one(fm.lognormal(0, 1), censoring=2.0),
        "gamma, score": one(fm.gamma(2.5, 1), intervals=["score"]),
        "logistic regression, p = 3": one(fm.logistic_regression(design)([0.5, -0.5, 0])),
        "linear regression, p = 3": one(fm.linear_regression(design)([0.5, -0.5, 0], 1)),
        "poisson regression, p = 3": one(fm.poisson_regression(design)([0.5, -0.5, 0])),
        "gbm": one(fm.gbm(0.1)(0.05, 0.2)),
        "multivariate_normal(3)": one(fm.multivariate_normal(3)(np.zeros(3), np.eye(3))),
        "categorical(5)": one(fm.categorical(5)(np.full(5, 0.2))),
        "weibull, command line": partial(_command_line, n),
        "arma(1, 1)": one(fm.arma(1, 1)([0.5], [0.3], 0, 1)),
    }
    x = weibull.sample((_VALUES // n, n), rng=1)
    counts = fm.poisson(3).sample(x.shape, rng=1)
    calls = {
        "weibull.sample": partial(weibull.sample, x.shape, rng=1),
        "weibull.logpdf": partial(weibull.logpdf, x),
        "weibull.score": partial(weibull.score, x),
        "weibull fit": partial(fm.fit, fm.weibull, x, workers=1),
        "poisson fit": partial(fm.fit, fm.poisson, counts, workers=1),
        "weibull fit, weights": partial(fm.fit, fm.weibull, x, weights=np.arange(n) % 3 + 1, workers=1),
    }
    return {name: (run, n) for name, run in studies.items()} | {
        name: (repeated(f), x.size) for name, f in calls.items()
    }


def main():
    warnings.simplefilter("ignore", fm.FitWarning)
    columns = [features(n) for n in SIZES]
    print("| Feature |", " | ".join(f"n = {n:,}" for n in SIZES), "|\n|---|" + "--:|" * len(SIZES))
    for name in columns[0]:
        costs = (1e9 / (rate(run, 0.05) * observations) for run, observations in (each[name] for each in columns))
        print(f"| {name} |", " | ".join(f"{float(f'{cost:.2g}'):g}" for cost in costs), "|", flush=True)


if __name__ == "__main__":
    main()
