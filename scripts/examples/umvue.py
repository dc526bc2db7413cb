"""The MLE against the best unbiased estimator, on the same samples: neither always has the smaller RMSE."""

import numpy as np
from gallery import Report, column, main, one
from scipy import stats

import fastmle as fm


def moments(errors: np.ndarray, chances: np.ndarray) -> tuple[float, float]:
    return chances @ errors, np.sqrt(chances @ errors**2)


def run(reps: int = 1_000_000) -> Report:
    report, n, p, rate = Report(), 10, 0.2, 2.0
    # The exact bias and RMSE come from the law of the sum, or of the maximum.
    total = np.arange(200)
    binomial, poisson = stats.binom.pmf(total, n, p), stats.poisson.pmf(total, n * rate)
    cases = {
        "Bernoulli p(1 - p)": (
            fm.bernoulli(p=p),
            ("p * (1 - p)", lambda x: x.var() * x.size / (x.size - 1)),
            moments(total * (n - total) / n**2 - p * (1 - p), binomial),
            moments(total * (n - total) / (n * (n - 1)) - p * (1 - p), binomial),
        ),
        "uniform endpoint": (
            fm.uniform(upper=1),
            ("upper", lambda x: x.max() * (x.size + 1) / x.size),
            (-1 / (n + 1), np.sqrt(2 / ((n + 1) * (n + 2)))),
            (0, np.sqrt(1 / (n * (n + 2)))),
        ),
        "Poisson P(X = 0)": (
            fm.poisson(rate=rate),
            ("exp(-rate)", lambda x: (1 - 1 / x.size) ** x.sum()),
            moments(np.exp(-total / n) - np.exp(-rate), poisson),
            moments((1 - 1 / n) ** total - np.exp(-rate), poisson),
        ),
    }
    for name, (truth, rival, (bias, rmse), (_, rival_rmse)) in cases.items():
        rows = fm.simulate(truth, n, reps, rng=4, targets=[rival[0]], estimators={"umvue": rival}).records()
        mle, umvue = one(rows, estimator="mle"), one(rows, estimator="umvue")
        report.add(f"{name}: MLE bias", column(mle, "bias"), exact=bias)
        report.add(f"{name}: UMVUE bias", column(umvue, "bias"), exact=0)
        report.add(f"{name}: MLE RMSE", column(mle, "rmse"), exact=rmse)
        report.add(f"{name}: UMVUE RMSE", column(umvue, "rmse"), exact=rival_rmse)
    return report


if __name__ == "__main__":
    main(run, __doc__)
