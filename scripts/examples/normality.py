"""The MLE is about normal, centred on the truth, with the inverse information as its variance."""

import numpy as np
from gallery import Report, column, main

import fastmle as fm


def run(reps: int = 1_000_000) -> Report:
    report, n = Report(), 100
    study = fm.simulate([fm.bernoulli(p=0.4), fm.poisson(rate=0.8)], n, reps, rng=1)
    for row, variance in zip(study.records(), [0.4 * 0.6, 0.8], strict=True):
        report.add(f"{row['target']}: mean", column(row, "mean"), exact=row["truth"])
        report.add(f"{row['target']}: standard error", column(row, "empirical_se"), exact=np.sqrt(variance / n))
        report.add(f"{row['target']}: Wald coverage", column(row, "coverage"), limit=0.95)
    report.pictures["normality"] = study.plot("histogram")

    # At n = 4 the log-likelihood is still far from the parabola behind the normal law.
    fit = fm.fit(fm.bernoulli, [1, 0, 0, 0])
    report.add("1 success in 4: estimate", (fit.estimate["p"], 0), exact=1 / 4)
    report.add("1 success in 4: likelihood at 1/4", (np.exp(fit.loglik), 0), exact=27 / 256)
    report.add("1 success in 4: likelihood at 1/2", (np.exp(fit.profile("p", 0.5)), 0), exact=1 / 16)
    report.pictures["likelihood"] = fit.plot("p")
    return report


if __name__ == "__main__":
    main(run, __doc__)
