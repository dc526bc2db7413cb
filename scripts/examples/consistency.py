"""An exponential rate's RMSE falls as n^-1/2 to the Cramér-Rao bound, and large errors die out."""

import numpy as np
from gallery import BLUE, ORANGE, THEORY, Report, average, column, main
from scipy import stats

import fastmle as fm


def run(reps: int = 200_000) -> Report:
    report, rate, eps, sizes = Report(), 2.0, 0.25, np.array([10, 20, 40, 80, 160, 320, 640])
    study = fm.simulate(fm.exponential(rate=rate), sizes, reps, rng=2, keep=True)
    rows = study.records()
    # rate / estimate is gamma with shape and rate n, which gives both exactly.
    mse = rate**2 * (sizes + 2) / ((sizes - 1) * (sizes - 2))
    ratio = stats.gamma(sizes, scale=1 / sizes)
    tail = ratio.cdf(rate / (rate + eps)) + ratio.sf(rate / (rate - eps))
    chebyshev = np.minimum(mse / eps**2, 1)
    missed = [average(abs(study.replicates(row["cell"]).estimate["rate"] - rate) > eps) for row in rows]
    for at in (0, 3, 6):
        row, n = rows[at], sizes[at]
        report.add(f"n = {n}: RMSE", column(row, "rmse"), exact=np.sqrt(mse[at]))
        report.add(f"n = {n}: RMSE / Cramér-Rao bound", column(row, "rmse", 1 / row["asymptotic_se"]), limit=1)
        report.add(f"n = {n}: P(|error| > {eps})", missed[at], exact=tail[at])
        report.add(f"n = {n}: the same, against Chebyshev", missed[at], bound=chebyshev[at])
    before, last = rows[-2:]
    error = np.hypot(*(row["rmse_mcse"] / row["rmse"] for row in (before, last))) / np.log(2)
    report.add("last slope of log RMSE in log n", (np.log2(last["rmse"] / before["rmse"]), error), limit=-0.5)

    report.pictures["consistency_rmse"] = study.plot("rmse")
    (axes,) = report.panels("consistency_tail")
    axes.loglog(sizes, chebyshev, color=ORANGE, label="Chebyshev's bound")
    axes.plot(sizes, tail, **THEORY, label="exact")
    axes.plot(sizes, [share for share, _ in missed], "o", color=BLUE, markersize=4, label="simulated")
    axes.set(title="Exponential, rate 2", xlabel="Sample size n", ylabel=f"P(|error| > {eps})")
    axes.set_xticks(sizes, sizes)
    axes.set_xticks([], minor=True)
    axes.legend()
    return report


if __name__ == "__main__":
    main(run, __doc__)
