"""A coverage study of ARMA(1, 1), by a statsmodels loop and by fastmle. Each gives the Wald coverage of ar[0]."""

import warnings

import numpy as np

import fastmle as fm

AR, MA = 0.5, 0.3
Z = 1.959963984540054


def statsmodels_loop(n: int, reps: int) -> float:
    from statsmodels.tsa.arima.model import ARIMA
    from statsmodels.tsa.arima_process import arma_generate_sample

    rng, covered = np.random.default_rng(1), 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for _ in range(reps):
            x = arma_generate_sample([1, -AR], [1, MA], n, distrvs=rng.standard_normal, burnin=50)
            fit = ARIMA(x, order=(1, 0, 1)).fit()
            covered += abs(fit.params[1] - AR) <= Z * fit.bse[1]
    return covered / reps


def fastmle_study(n: int, reps: int) -> float:
    truth = fm.arma(1, 1)(ar=[AR], ma=[MA], mean=0, sigma2=1)
    return fm.simulate(truth, n, reps, rng=1, intervals=["wald"], progress=False).records()[0]["coverage"]
