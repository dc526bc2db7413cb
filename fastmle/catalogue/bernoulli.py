import numpy as np

from fastmle.models.domains import between, unit
from fastmle.models.family import Value, family


@family(
    support=between(0, 1, discrete=True),
    parameters={"p": unit},
    mle=lambda x: x.mean(),
    quantile=lambda u, p: u > 1 - p,
    information=lambda p: 1 / (p * (1 - p)),
)
def bernoulli(x: Value, p: Value) -> Value:
    return x * np.log(p) + (1 - x) * np.log1p(-p)
