import numpy as np

from fastmle.models.domains import positive, unit
from fastmle.models.family import Value, family
from fastmle.models.special import stirling


def _moments(x: Value) -> Value:
    total = x.mean() / x.std() * ((1 - x.mean()) / x.std()) - 1
    return x.mean() * total, (1 - x.mean()) * total


@family(support=unit, parameters={"a": positive, "b": positive}, start=_moments)
def beta(x: Value, a: Value, b: Value) -> Value:
    # Stirling's form, about the mean: the textbook one cancels when a or b is large.
    closeness = a * np.log(x * (1 + b / a)) + b * (np.log1p(-x) + np.log1p(a / b))
    constant = 0.5 * np.log(a / (a + b) * b / (2 * np.pi)) + stirling(a + b) - stirling(a) - stirling(b)
    return closeness + constant - np.log(x) - np.log1p(-x)
