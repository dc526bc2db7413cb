import numpy as np

from fastmle.models.domains import between, positive, real
from fastmle.models.family import Value, family
from fastmle.models.special import expm1_ratio, log1p_ratio


def _log_survival(x: Value, scale: Value, shape: Value) -> Value:
    z = x / scale
    return np.where(shape * z > -1, -z * log1p_ratio(shape * z), -np.inf)


def _information(scale: Value, shape: Value) -> Value:
    common = np.where(shape > -0.5, 1 / ((1 + shape) * (1 + 2 * shape)), np.nan)
    return [[(1 + shape) * common / scale**2, common / scale], [common / scale, 2 * common]]


@family(
    support=positive,
    parameters={"scale": positive, "shape": real},
    start=lambda x: [(x.mean(), 0), (np.minimum(x.median(), x.min() + 0.1 * x.median()), 2)],
    quantile=lambda u, scale, shape: scale * (-np.log(1 - u) * expm1_ratio(-shape * np.log(1 - u))),
    log_survival=_log_survival,
    information=_information,
    interior={"shape": between(-1, np.inf)},
)
def gpd(x: Value, scale: Value, shape: Value) -> Value:
    z = x / scale
    return np.where(shape * z > -1, -z * log1p_ratio(shape * z) - np.log1p(shape * z), -np.inf) - np.log(scale)
