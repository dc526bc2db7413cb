import numpy as np

from fastmle.models.domains import positive, real
from fastmle.models.family import Value, family


def _quantile(u: Value, loc: Value, scale: Value) -> Value:
    # From the nearer end, where the angle keeps its relative accuracy.
    angle = np.pi * np.minimum(u, 1 - u)
    return loc + np.where(u < 0.5, -scale, scale) * (np.cos(angle) / np.sin(angle))


@family(
    support=real,
    parameters={"loc": real, "scale": positive},
    quantile=_quantile,
    information=lambda scale: [[0.5 / scale**2, 0], [0, 0.5 / scale**2]],
    least_n=3,
)
def cauchy(x: Value, loc: Value, scale: Value) -> Value:
    return -np.log(np.pi * scale) - np.log1p(((x - loc) / scale) ** 2)
