import numpy as np

from fastmle.models.domains import positive, real
from fastmle.models.family import Value, family
from fastmle.models.special import log1p_ratio, log_rising_ratio


def _starts(x: Value) -> Value:
    # The likelihood may peak at heavy tails as well as near the normal limit.
    deviation = abs(x - x.median()).median()
    spread = np.where(deviation > 0, deviation, x.std())
    # A small sample may also peak on a tight cluster; the last start is tried at each observation.
    cluster = np.where(x.size < 20, x.median(), np.nan)
    return [(60, x.mean(), x.std()), (1.5, x.median(), spread), (0.4, cluster, spread / 10)]


@family(support=real, parameters={"df": positive, "loc": real, "scale": positive}, start=_starts, interior={})
def student_t(x: Value, df: Value, loc: Value, scale: Value) -> Value:
    # In this form each derivative in df keeps its relative accuracy on the way to the normal limit.
    square = ((x - loc) / scale) ** 2
    tails = square * log1p_ratio(square / df) + np.log1p(square / df)
    return log_rising_ratio(df / 2, 0.5) - 0.5 * tails - np.log(scale) - 0.5 * np.log(2 * np.pi)
