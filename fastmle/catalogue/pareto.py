import numpy as np

from fastmle.models.domains import between, positive
from fastmle.models.family import Value, family


@family(
    support=between("minimum", np.inf),
    parameters={"shape": positive, "minimum": positive},
    mle=lambda x: (1 / np.log(x / x.min()).mean(), x.min()),
    quantile=lambda u, shape, minimum: minimum * (1 - u) ** (-1 / shape),
    log_survival=lambda x, shape, minimum: np.where(x > minimum, -shape * np.log(x / minimum), 0),
    information=lambda shape: [[1 / shape**2, 0], [0, np.nan]],
)
def pareto(x: Value, shape: Value, minimum: Value) -> Value:
    return np.log(shape) - shape * np.log(x / minimum) - np.log(x)
