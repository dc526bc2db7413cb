import numpy as np

from fastmle.models.domains import between, positive
from fastmle.models.family import Value, family


@family(
    support=between(0, "upper"),
    parameters={"upper": positive},
    quantile=lambda u, upper: u * upper,
    log_survival=lambda x, upper: np.log((upper - x) / upper),
    information=lambda: np.nan,
)
def uniform(x: Value, upper: Value) -> Value:
    return -np.log(upper)
