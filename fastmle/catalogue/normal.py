import numpy as np

from fastmle.models.domains import positive, real
from fastmle.models.family import Value, family
from fastmle.models.special import log_ndtr, ndtri


@family(
    support=real,
    parameters={"mu": real, "sigma": positive},
    mle=lambda x: (x.mean(), x.std()),
    quantile=lambda u, mu, sigma: mu + sigma * ndtri(u),
    log_survival=lambda x, mu, sigma: log_ndtr(-((x - mu) / sigma)),
    information=lambda sigma: [[1 / sigma**2, 0], [0, 2 / sigma**2]],
)
def normal(x: Value, mu: Value, sigma: Value) -> Value:
    return -0.5 * ((x - mu) / sigma) ** 2 - np.log(sigma) - 0.5 * np.log(2 * np.pi)
