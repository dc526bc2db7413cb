"""The Wald interval's coverage of a proportion is low and erratic in n (Brown, Cai and DasGupta 2001)."""

import numpy as np
from gallery import Report, column, main, one
from scipy import stats

import fastmle as fm

METHODS = ["wald", "score", "lr"]


def exact_coverage(p: float, n: int, method: str) -> float:
    """An interval covers when its test accepts the truth, so this sums the chances of the counts that it accepts."""
    count, critical = np.arange(n + 1), stats.chi2.ppf(0.95, 1)
    share = count / n
    accepted = {
        "wald": n * (share - p) ** 2 <= critical * share * (1 - share),
        "score": n * (share - p) ** 2 <= critical * p * (1 - p),
        "lr": 2 * (stats.binom.logpmf(count, n, share) - stats.binom.logpmf(count, n, p)) <= critical,
    }
    return stats.binom.pmf(count, n, p) @ accepted[method]


def run(reps: int = 100_000) -> Report:
    report = Report()
    for p, sizes in {0.5: [17, 18, 40], 0.2: [30, 98], 0.005: [591, 592]}.items():
        rows = fm.simulate(fm.bernoulli(p=p), sizes, reps, rng=6, intervals=METHODS).records()
        for n in sizes:
            for method in METHODS:
                coverage = column(one(rows, n=n, method=method), "coverage")
                report.add(f"p = {p}, n = {n}: {method}", coverage, exact=exact_coverage(p, n, method))
    study = fm.simulate(fm.bernoulli(p=0.2), range(25, 101), reps, rng=6, intervals=METHODS)
    report.pictures["binomial_coverage"] = study.plot("coverage")
    return report


if __name__ == "__main__":
    main(run, __doc__)
