import numpy as np

from fastmle.models.domains import between, unit
from fastmle.models.family import Value, family
from fastmle.models.special import betaln


@family(
    support=between(0, "trials", discrete=True),
    parameters={"trials": between(1, np.inf, discrete=True), "p": unit},
    mle=lambda x, trials: {"p": x.sum() / (x.size * trials)},
    information=lambda trials, p: trials / (p * (1 - p)),
)
def binomial(x: Value, trials: Value, p: Value) -> Value:
    ways = -betaln(trials - x + 1, x + 1) - np.log1p(trials)
    return ways + x * np.log(p) + (trials - x) * np.log1p(-p)
