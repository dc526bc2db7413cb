import numpy as np

from fastmle.models.domains import positive, unit
from fastmle.models.family import Value, family
from fastmle.models.special import stirling, trigamma_excess


def _moments(x: Value) -> Value:
    total = x.mean() / x.std() * ((1 - x.mean()) / x.std()) - 1
    return x.mean() * total, (1 - x.mean()) * total


def _information(a: Value, b: Value) -> Value:
    # Each trigamma less its leading term, whose differences are written out so that they do not cancel.
    at_a, at_b, at_sum = ((0.5 + trigamma_excess(each)) / each / each for each in (a, b, a + b))
    cross = -1 / (a + b) - at_sum
    return [[b / (a + b) / a + (at_a - at_sum), cross], [cross, a / (a + b) / b + (at_b - at_sum)]]


@family(support=unit, parameters={"a": positive, "b": positive}, start=_moments, information=_information)
def beta(x: Value, a: Value, b: Value) -> Value:
    # Stirling's form, about the mean: the textbook one cancels when a or b is large.
    closeness = a * np.log(x * (1 + b / a)) + b * (np.log1p(-x) + np.log1p(a / b))
    constant = 0.5 * np.log(a / (a + b) * b / (2 * np.pi)) + stirling(a + b) - stirling(a) - stirling(b)
    return closeness + constant - np.log(x) - np.log1p(-x)
