"""The simulation table of a paper on a new distribution, here the power Lindley, from its density alone."""

import numpy as np
from gallery import Report, column, main, one

import fastmle as fm


@fm.family(support=fm.positive, parameters={"alpha": fm.positive, "beta": fm.positive})
def power_lindley(x: np.ndarray, alpha: float, beta: float) -> np.ndarray:
    return np.log(alpha * beta**2 / (beta + 1)) + np.log1p(x**alpha) + (alpha - 1) * np.log(x) - beta * x**alpha


def run(reps: int = 50_000) -> Report:
    truth, n = power_lindley(alpha=1.5, beta=0.5), 200
    study = fm.simulate(truth, [25, 50, 100, n], reps, rng=13, intervals=["wald", "lr"])
    report = Report(preface=str(study), pictures={"new_distribution": study.plot("coverage")})
    for name, bias in truth.first_order_bias(n).items():
        wald, lr = (one(study.records(), n=n, target=name, method=method) for method in ("wald", "lr"))
        report.add(f"{name}, n = {n}: bias", column(lr, "bias"), limit=bias)
        report.add(f"{name}, n = {n}: standard error", column(lr, "empirical_se"), limit=lr["asymptotic_se"])
        report.add(f"{name}, n = {n}: wald coverage", column(wald, "coverage"), limit=0.95)
        report.add(f"{name}, n = {n}: lr coverage", column(lr, "coverage"), limit=0.95)
    return report


if __name__ == "__main__":
    main(run, __doc__)
