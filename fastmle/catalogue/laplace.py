import numpy as np

from fastmle.models.domains import positive, real
from fastmle.models.family import Value, family


@family(
    support=real,
    parameters={"loc": real, "scale": positive},
    mle=lambda x: (x.median(), abs(x - x.median()).mean()),
    quantile=lambda u, loc, scale: loc + np.where(u < 0.5, scale, -scale) * np.log(2 * np.minimum(u, 1 - u)),
    information=lambda scale: [[1 / scale**2, 0], [0, 1 / scale**2]],
)
def laplace(x: Value, loc: Value, scale: Value) -> Value:
    return -abs((x - loc) / scale) - np.log(2 * scale)
