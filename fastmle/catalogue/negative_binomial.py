import numpy as np

from fastmle.models.domains import counts, positive
from fastmle.models.family import Value, family
from fastmle.models.special import gammaln, log1p_ratio, log_rising_ratio


def _moments(x: Value) -> Value:
    excess = np.maximum(x.var() - x.mean(), 1e-3 * x.mean())
    return x.mean(), np.where(excess > 0, x.mean() ** 2 / excess, 1)


@family(support=counts, parameters={"mean": positive, "size": positive}, start=_moments)
def negative_binomial(x: Value, mean: Value, size: Value) -> Value:
    # In this form each derivative in size keeps its relative accuracy on the way to the Poisson limit.
    poisson_part = x * np.log(mean) - mean * log1p_ratio(mean / size) - gammaln(x + 1)
    return poisson_part + log_rising_ratio(size, x) - x * np.log1p(mean / size)
