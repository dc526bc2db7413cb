import numpy as np

from fastmle.models.domains import positive, real
from fastmle.models.family import Value, family
from fastmle.models.special import expm1_ratio


def reflected_start(y: Value, events: Value, centre: Value) -> Value:
    """For the law of minima: one pass brings the moments' scale close to the root of its profile score.

    The greatest y is 0, and `centre` is the mean of the events.
    """
    scale = y.std() * (np.sqrt(6) / np.pi)
    z, tilt = y / scale, np.exp(y / scale)
    mean, square, cube = ((tilt * power).sum() / tilt.sum() for power in (z, z * z, z * z * z))
    variance = square - mean * mean
    skew = cube - mean * (square + 2 * variance)
    # If no event lies below the top there is no root, and a start far along the ray would hide it.
    lead = np.where(centre < 0, np.maximum(mean - centre / scale, 0.25), 1)
    # The root is at scale / (1 + d), where lead + variance d + skew d^2 / 2 + ... = 1 / (1 + d).
    shrink = (lead + variance) / (1 + variance)
    d = 1 / shrink - 1
    skew = np.where(abs(d) < 0.5, skew, 0)
    d = d - (lead + d * (variance + 0.5 * d * skew) - shrink) / (variance + d * skew + shrink * shrink)
    scale = scale / (1 + d)
    loc = scale * (np.log(tilt.sum() / events) + d * (mean + d * (0.5 * variance + d * skew * (1 / 6))))
    return np.maximum(loc, centre), scale


def _start(x: Value) -> Value:
    y = x.min() - x
    loc, scale = reflected_start(y, x.size, y.mean())
    return x.min() - loc, scale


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
