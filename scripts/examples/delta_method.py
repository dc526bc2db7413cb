"""The MLE of a function is that function of the MLE, and the delta method gives its standard error."""

import numpy as np
from gallery import Report, column, main, one

import fastmle as fm

CENTRED = fm.normal.fix(mu=0)(sigma=2)
# Each truth, with its targets and their asymptotic variances for one observation, worked out on paper.
CASES = [
    ("normal, known mean", CENTRED, {"sigma": 2**2 / 2, "sigma**2": 2 * 2**4}),
    ("normal", fm.normal(mu=3, sigma=2), {"mu / sigma": 1 + (3 / 2) ** 2 / 2}),
    ("exponential", fm.exponential(rate=0.5), {"1 / rate": 1 / 0.5**2, "exp(-3 * rate)": (1.5 * np.exp(-1.5)) ** 2}),
    ("power law", fm.power(theta=3), {"theta": 3**2}),
    ("Lomax, scale 1", fm.lomax.fix(scale=1)(shape=2.5), {"shape": 2.5**2}),
]


def run(reps: int = 100_000) -> Report:
    report, n = Report(), 500
    for name, truth, variances in CASES:
        rows = fm.simulate(truth, n, reps, rng=3, targets=list(variances)).records()
        for target, variance in variances.items():
            se = np.sqrt(variance / n)
            report.add(f"{name}: se of {target}", column(one(rows, target=target), "empirical_se"), limit=se)
            report.add(f"{name}: se of {target}, by delta()", (truth.delta(target, n).se, 0), exact=se)

    x = CENTRED.sample(n, rng=3)
    estimate = fm.fit(CENTRED.family, x).delta("sigma**2").estimate
    report.add("invariance: MLE of sigma**2, against mean(x**2)", (estimate, 0), exact=np.mean(x**2))
    return report


if __name__ == "__main__":
    main(run, __doc__)
