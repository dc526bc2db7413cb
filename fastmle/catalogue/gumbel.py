import numpy as np

from fastmle.models.domains import positive, real
from fastmle.models.family import Value, family
from fastmle.models.special import expm1_ratio


def _start(x: Value) -> Value:
    scale = x.std() * np.sqrt(6) / np.pi
    return x.mean() - np.euler_gamma * scale, scale


def _log_survival(x: Value, loc: Value, scale: Value) -> Value:
    z = (x - loc) / scale
    return np.where(z > 0, np.log(expm1_ratio(-np.exp(-z))) - z, np.log(-np.expm1(-np.exp(-np.maximum(z, -6)))))


def _information(scale: Value) -> Value:
    cross = (np.euler_gamma - 1) / scale**2
    return [[1 / scale**2, cross], [cross, ((1 - np.euler_gamma) ** 2 + np.pi**2 / 6) / scale**2]]


@family(
    support=real,
    parameters={"loc": real, "scale": positive},
    start=_start,
    quantile=lambda u, loc, scale: loc - scale * np.log(-np.log(u)),
    log_survival=_log_survival,
    information=_information,
)
def gumbel(x: Value, loc: Value, scale: Value) -> Value:
    z = (x - loc) / scale
    return -z - np.exp(-z) - np.log(scale)
