"""Wilks' theorem, and the size and power of three tests that a Weibull is an exponential."""

import numpy as np
from gallery import BARS, COLOURS, ORANGE, THEORY, Report, average, column, main, one
from scipy import stats

import fastmle as fm

METHODS = ["wald", "score", "lr"]


def run(reps: int = 50_000) -> Report:
    report, null, n = Report(), {"shape": 1}, 200
    law, power = report.panels("wilks", 2)
    study = fm.simulate(fm.weibull(shape=1, scale=1), [10, n], reps, rng=8, tests={"exponential": null}, keep=True)
    for cell, size in enumerate([10, n]):
        statistic = study.replicates(cell).test(null).statistic
        report.add(f"n = {size}: mean LR statistic", average(statistic), limit=1)
        for method in METHODS:
            row = one(study.test_records(), n=size, method=method)
            report.add(f"n = {size}: size of {method}", column(row, "rejection"), limit=0.05)

    counts, edges = np.histogram(statistic, 32, (0, 8))
    law.stairs(counts / reps / np.diff(edges), edges, **BARS, label="simulated")
    grid = np.linspace(0.04, 8, 200)
    law.plot(grid, stats.chi2.pdf(grid, 1), color=ORANGE, label=r"$\chi^2_1$")
    law.set(title=f"Under the null, n = {n}", xlabel="Likelihood-ratio statistic", ylabel="Density", yscale="log")
    law.legend()

    # The error of log(shape) is the same at every shape, so one scale serves the null and the alternatives.
    se = fm.weibull(shape=1, scale=1).delta("log(shape)", n).se

    def local_power(shape: np.ndarray | float) -> np.ndarray:
        return stats.ncx2.sf(stats.chi2.ppf(0.95, 1), 1, (np.log(shape) / se) ** 2)

    shapes = np.linspace(0.8, 1.25, 10).round(2)
    rows = fm.simulate(fm.weibull(shape=shapes, scale=1), n, reps, rng=8, tests={"exponential": null}).test_records()
    grid = np.linspace(0.8, 1.25, 100)
    power.plot(grid, local_power(grid), **THEORY, label=r"noncentral $\chi^2_1$")
    for method, colour, marker in zip(METHODS, COLOURS, "os^", strict=True):
        curve = {shape: column(one(rows, true_shape=shape, method=method), "rejection") for shape in shapes}
        for shape in (0.9, 1.15):
            report.add(f"n = {n}: power of {method} at {shape}", curve[shape], limit=float(local_power(shape)))
        power.plot(shapes, [rate for rate, _ in curve.values()], marker, color=colour, ms=4, mfc="none", label=method)
    power.set(title=f"Power at the 5% level, n = {n}", xlabel="True shape", ylabel="Rejection rate", ylim=(0, 1))
    power.legend(loc="upper center")
    return report


if __name__ == "__main__":
    main(run, __doc__)
