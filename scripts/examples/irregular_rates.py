"""When a parameter bounds the support, the error is of order 1/n, and n times it tends to an exponential."""

import numpy as np
from gallery import BARS, ORANGE, Report, average, column, main

import fastmle as fm


def run(reps: int = 1_000_000) -> Report:
    report, n, theta = Report(), 100, 2.0
    # The sign is that of the error. A Pareto of shape 1 has the density theta / x².
    cases = {
        "Uniform endpoint": (fm.uniform(upper=theta), "upper", -1),
        "Pareto minimum": (fm.pareto.fix(shape=1)(minimum=theta), "minimum", 1),
    }
    for axes, (name, (truth, target, sign)) in zip(report.panels("irregular_rates", 2), cases.items(), strict=True):
        study = fm.simulate(truth, n, reps, rng=5, intervals=["lr"], keep=True)
        scaled = sign * n * (study.replicates().estimate[target] - theta) / theta
        report.add(f"{name}: mean of n |error| / theta", average(scaled), exact=n / (n - sign))
        report.add(f"{name}: share above 1", average(scaled > 1), exact=(1 + sign / n) ** (-sign * n))
        report.add(f"{name}: the same, against the exponential", average(scaled > 1), limit=np.exp(-1))
        report.add(f"{name}: lr coverage, with 2 df", column(study.records()[0], "coverage"), exact=0.95)

        counts, edges = np.histogram(scaled, 40, (0, 6))
        axes.stairs(counts / reps / np.diff(edges), edges, **BARS, label="MLE")
        axes.plot(edges, np.exp(-edges), color=ORANGE, label="standard exponential")
        axes.set(title=f"{name}, n = {n}", xlabel=r"$n\,|\hat\theta - \theta|\,/\,\theta$", ylabel="Density")
        axes.legend()
    return report


if __name__ == "__main__":
    main(run, __doc__)
