import numpy as np

from fastmle.models.domains import positive, real
from fastmle.models.family import Value, family
from fastmle.models.special import log1p_ratio, log_rising_ratio, trigamma_excess


def _spread(x: Value) -> Value:
    deviation = abs(x - x.median()).median()
    return np.where(deviation > 0, deviation, x.std())


def _information(df: Value, scale: Value) -> Value:
    # The trigammas' leading terms cancel exactly, and from 1e5 on the rest is its own leading term.
    rest = trigamma_excess(df / 2) / df**2 - trigamma_excess((df + 1) / 2) / (df + 1) ** 2
    tails = (2.5 * df + 1.5) / (df + 3) / (df * (df + 1)) ** 2 + np.where(df < 1e5, rest, (df + 0.5) ** -4)
    cross = -2 / (scale * (df + 1) * (df + 3))
    return [[tails, 0, cross], [0, (df + 1) / (df + 3) / scale**2, 0], [cross, 0, 2 * df / (df + 3) / scale**2]]


@family(
    support=real,
    parameters={"df": positive, "loc": real, "scale": positive},
    # The likelihood may peak at heavy tails as well as near the normal limit, and a small sample's on a tight cluster.
    start=lambda x: [(60, x.mean(), x.std()), (1.5, x.median(), _spread(x))],
    cluster_start=lambda x: (0.4, np.where(x.size < 20, x.median(), np.nan), _spread(x) / 10),
    information=_information,
    interior={},
)
def student_t(x: Value, df: Value, loc: Value, scale: Value) -> Value:
    # In this form each derivative in df keeps its relative accuracy on the way to the normal limit.
    square = ((x - loc) / scale) ** 2
    tails = square * log1p_ratio(square / df) + np.log1p(square / df)
    return log_rising_ratio(df / 2, 0.5) - 0.5 * tails - np.log(scale) - 0.5 * np.log(2 * np.pi)
