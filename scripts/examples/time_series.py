"""Finer sampling does not find a drift; an MA(1) piles up at a unit root; skewed noise misleads only about sigma2."""

import numpy as np
from gallery import BLUE, ORANGE, Report, average, column, main, one
from scipy import stats

import fastmle as fm


def brownian_motion(report: Report, reps: int) -> None:
    years, sigma = 10, 0.2
    for steps in (12, 252):
        n = years * steps
        drift, spread = fm.simulate(fm.gbm(1 / steps)(mu=0.1, sigma=sigma), n, reps, rng=10).records()
        report.add(f"GBM, {steps} a year: se of mu", column(drift, "empirical_se"), limit=sigma / np.sqrt(years))
        report.add(f"GBM, {steps} a year: se of sigma", column(spread, "empirical_se"), limit=sigma / np.sqrt(2 * n))


def pile_up(report: Report, reps: int) -> None:
    truth, n = fm.arma(0, 1).fix(mean=0)(ma=[-1], sigma2=1), 100
    estimates = fm.simulate(truth, n, reps, rng=10, keep=True).replicates().estimate["ma"][:, 0]
    # The MLE can be -1 only if -1 is a local maximum, whose chance tends to the Cramér-von Mises cdf at 1/6.
    report.add("MA(1) at -1: share of estimates at -1", average(estimates == -1), bound=0.65744)

    (axes,) = report.panels("pile_up")
    grid = np.linspace(-1, -0.85, 301)
    shares = stats.ecdf(estimates).cdf.evaluate(grid)
    axes.plot([-1.01, -1, *grid], [0, 0, *shares], color=BLUE, label="MLE")
    axes.plot(-1, 0.65744, "_", color=ORANGE, markersize=14, label="limiting chance of a local maximum at −1")
    axes.set(title=f"MA(1) with coefficient −1, n = {n}", xlabel="Estimate", ylabel="Cumulative probability")
    axes.set_xticks([-1, -0.95, -0.9, -0.85])
    axes.legend(loc="lower right")


def skewed_noise(report: Report, reps: int) -> None:
    ma, n = 0.5, 500

    def draw(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
        noise = rng.standard_exponential((size[0], size[1] + 1)) - 1
        return noise[:, 1:] + ma * noise[:, :-1]

    truth = fm.generator(draw, ma=[ma], mean=0, sigma2=1)
    rows = fm.simulate(truth, n, reps, model=fm.arma(0, 1), rng=10).records()
    slope, variance = one(rows, target="ma[0]"), one(rows, target="sigma2")
    report.add("skewed MA(1): se of ma", column(slope, "empirical_se"), limit=np.sqrt((1 - ma**2) / n))
    report.add("skewed MA(1): coverage of ma", column(slope, "coverage"), limit=0.95)
    # The squared noise has variance 8, not the normal's 2, so the reported error is half the real one.
    report.add("skewed MA(1): se of sigma2", column(variance, "empirical_se"), limit=np.sqrt(8 / n))
    report.add("skewed MA(1): coverage of sigma2", column(variance, "coverage"), limit=2 * stats.norm.cdf(0.98) - 1)


def run(reps: int = 20_000) -> Report:
    report = Report()
    for part in (brownian_motion, pile_up, skewed_noise):
        part(report, reps)
    return report


if __name__ == "__main__":
    main(run, __doc__)
