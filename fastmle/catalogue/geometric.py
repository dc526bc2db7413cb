import numpy as np

from fastmle.models.domains import between, unit
from fastmle.models.family import Value, family


@family(
    support=between(1, np.inf, discrete=True),
    parameters={"p": unit},
    mle=lambda x: x.size / x.sum(),
    quantile=lambda u, p: 1 + np.floor(np.log1p(-u) / np.log1p(-p)),
    log_survival=lambda x, p: x * np.log1p(-p),
    information=lambda p: 1 / (p * p * (1 - p)),
)
def geometric(x: Value, p: Value) -> Value:
    return np.log(p) + (x - 1) * np.log1p(-p)
