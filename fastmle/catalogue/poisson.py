import numpy as np

from fastmle.models.domains import counts, positive
from fastmle.models.family import Value, family
from fastmle.models.special import stirling, typical


def _log_quotient(a: Value, b: Value) -> Value:
    return np.where(a > 0.5 * b, np.log1p((a - b) / b), np.log(a / b))


@family(support=counts, parameters={"rate": positive}, mle=lambda x: x.mean(), information=lambda rate: 1 / rate)
def poisson(x: Value, rate: Value) -> Value:
    # Taken about a rate near the counts (Loader 2000): x log(rate) - log(x!) cancels when they are huge.
    near = np.maximum(typical(x), 1)
    change = x * _log_quotient(rate, near) - (rate - near)
    at_near = x * _log_quotient(near, x) - (near - x) - 0.5 * np.log(2 * np.pi * x) - stirling(x)
    return change + np.where(x > 0, at_near, -near)
