import numpy as np

from fastmle.models.domains import between, positive, real
from fastmle.models.family import Value, family
from fastmle.models.special import expm1_ratio, log1p_ratio


def _starts(x: Value) -> Value:
    # Gumbel's moments, with a shape whose support holds the data; then the same from the quartiles, for heavy tails.
    scale = x.std() * np.sqrt(6) / np.pi
    loc, spread = x.mean() - np.euler_gamma * scale, (x.quantile(0.75) - x.quantile(0.25)) / 2
    low = x.quantile(0.37)
    return [(loc, scale, 0), (low, np.maximum(spread, 0.7 * (low - x.min())), 0.6)]


def _cluster_start(x: Value) -> Value:
    # A small sample may also peak at a very heavy tail that begins just under its least value.
    gap = x.quantile(0.37) - x.min()
    return np.where(x.size < 20, x.min() + 0.3 * gap, np.nan), 0.8 * gap, 2.5


def _quantile(u: Value, loc: Value, scale: Value, shape: Value) -> Value:
    gumbel = -np.log(-np.log(u))
    return loc + scale * (gumbel * expm1_ratio(shape * gumbel))


@family(
    support=real,
    parameters={"loc": real, "scale": positive, "shape": real},
    start=_starts,
    cluster_start=_cluster_start,
    quantile=_quantile,
    interior={"shape": between(-1, np.inf)},
)
def gev(x: Value, loc: Value, scale: Value, shape: Value) -> Value:
    z = (x - loc) / scale
    gumbel = z * log1p_ratio(shape * z)
    return np.where(shape * z > -1, -np.log1p(shape * z) - gumbel - np.exp(-gumbel), -np.inf) - np.log(scale)
