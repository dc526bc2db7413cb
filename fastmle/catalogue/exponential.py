import numpy as np

from fastmle.models.domains import positive
from fastmle.models.family import Value, family


@family(
    support=positive,
    parameters={"rate": positive},
    mle=lambda x: x.size / x.sum(),
    quantile=lambda u, rate: -np.log(1 - u) / rate,
    log_survival=lambda x, rate: -rate * x,
    information=lambda rate: 1 / rate**2,
)
def exponential(x: Value, rate: Value) -> Value:
    return np.log(rate) - rate * x
