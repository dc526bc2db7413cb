import numpy as np

from fastmle.models.domains import positive
from fastmle.models.family import Value, family


def _starts(x: Value) -> Value:
    # The likelihood may have several maxima: near the exponential limit, and at the scale of the smallest values.
    scales = [3 * x.mean(), x.median(), np.where(x.min() > 0, x.min(), 0.01 * x.mean())]
    return [(1 / np.log1p(x / scale).mean(), scale) for scale in scales]


@family(
    support=positive,
    parameters={"shape": positive, "scale": positive},
    start=_starts,
    quantile=lambda u, shape, scale: scale * np.expm1(-np.log(1 - u) / shape),
    log_survival=lambda x, shape, scale: -shape * np.log1p(x / scale),
    information=lambda shape, scale: [
        [1 / shape**2, -1 / (scale * (shape + 1))],
        [-1 / (scale * (shape + 1)), shape / (scale**2 * (shape + 2))],
    ],
)
def lomax(x: Value, shape: Value, scale: Value) -> Value:
    return np.log(shape / scale) - (shape + 1) * np.log1p(x / scale)
