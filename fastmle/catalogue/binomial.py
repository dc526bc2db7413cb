import numpy as np

from fastmle.models.domains import between, unit
from fastmle.models.family import Value, family
from fastmle.models.special import gammaln


@family(
    support=between(0, "trials", discrete=True),
    parameters={"trials": between(1, np.inf, discrete=True), "p": unit},
    mle=lambda x, trials: {"p": x.sum() / (x.size * trials)},
    information=lambda trials, p: trials / (p * (1 - p)),
)
def binomial(x: Value, trials: Value, p: Value) -> Value:
    ways = gammaln(trials + 1) - gammaln(x + 1) - gammaln(trials - x + 1)
    return ways + x * np.log(p) + (trials - x) * np.log1p(-p)
