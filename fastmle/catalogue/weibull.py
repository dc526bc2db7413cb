import numpy as np

from fastmle.catalogue.gumbel import reflected_start
from fastmle.models.domains import positive
from fastmle.models.family import Value, family


def _start(x: Value) -> Value:
    y = np.log(x / x.max())
    loc, scale = reflected_start(y, x.events, y.event_sum() / x.events)
    return 1 / scale, x.max() * np.exp(loc)


def _information(shape: Value, scale: Value) -> Value:
    cross = (np.euler_gamma - 1) / scale
    return [[((1 - np.euler_gamma) ** 2 + np.pi**2 / 6) / shape**2, cross], [cross, (shape / scale) ** 2]]


@family(
    support=positive,
    parameters={"shape": positive, "scale": positive},
    start=_start,
    quantile=lambda u, shape, scale: scale * (-np.log(1 - u)) ** (1 / shape),
    log_survival=lambda x, shape, scale: -((x / scale) ** shape),
    information=_information,
)
def weibull(x: Value, shape: Value, scale: Value) -> Value:
    z = shape * np.log(x / scale)
    return np.log(shape) - np.log(x) + z - np.exp(z)
