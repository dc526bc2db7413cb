import numpy as np

from fastmle.models.domains import positive, unit
from fastmle.models.family import Value, family


@family(
    support=unit,
    parameters={"theta": positive},
    mle=lambda x: -1 / np.log(x).mean(),
    quantile=lambda u, theta: u ** (1 / theta),
    log_survival=lambda x, theta: np.log(-np.expm1(theta * np.log(x))),
    information=lambda theta: 1 / theta**2,
)
def power(x: Value, theta: Value) -> Value:
    return np.log(theta) + (theta - 1) * np.log(x)
