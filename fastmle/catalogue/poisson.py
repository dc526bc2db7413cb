import numpy as np

from fastmle.models.domains import counts, positive
from fastmle.models.family import Value, family
from fastmle.models.special import gammaln


@family(support=counts, parameters={"rate": positive}, mle=lambda x: x.mean(), information=lambda rate: 1 / rate)
def poisson(x: Value, rate: Value) -> Value:
    return x * np.log(rate) - rate - gammaln(x + 1)
