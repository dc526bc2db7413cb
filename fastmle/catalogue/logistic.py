import numpy as np

from fastmle.models.domains import positive, real
from fastmle.models.family import Value, family


@family(
    support=real,
    parameters={"loc": real, "scale": positive},
    start=lambda x: (x.mean(), x.std() * np.sqrt(3) / np.pi),
    quantile=lambda u, loc, scale: loc + scale * np.log(u / (1 - u)),
    log_survival=lambda x, loc, scale: -np.logaddexp(0, (x - loc) / scale),
    information=lambda scale: [[1 / (3 * scale**2), 0], [0, (3 + np.pi**2) / (9 * scale**2)]],
)
def logistic(x: Value, loc: Value, scale: Value) -> Value:
    z = (x - loc) / scale
    return z - 2 * np.logaddexp(0, z) - np.log(scale)
