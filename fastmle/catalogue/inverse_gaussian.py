import numpy as np

from fastmle.models.domains import positive
from fastmle.models.family import Value, family


@family(
    support=positive,
    parameters={"mean": positive, "shape": positive},
    mle=lambda x: (x.mean(), 1 / (((x - x.mean()) / x.mean()) ** 2 / x).mean()),
    information=lambda mean, shape: [[shape / mean**3, 0], [0, 0.5 / shape**2]],
)
def inverse_gaussian(x: Value, mean: Value, shape: Value) -> Value:
    return 0.5 * np.log(shape / (2 * np.pi)) - 1.5 * np.log(x) - 0.5 * shape * (((x - mean) / mean) ** 2 / x)
