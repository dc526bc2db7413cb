from fastmle.models import arguments
from fastmle.models.family import Family
from fastmle.models.gbm.model import GbmModel

LEAST_STEP, GREATEST_STEP = 1e-100, 1e100


def gbm(dt: float) -> Family:
    """dS = mu S dt + sigma S dW, observed as n + 1 prices that lie `dt` apart. Draws start from a price of 1."""
    if not arguments.is_number(dt):
        raise TypeError(f"dt must be one number, the time between prices, such as 1 / 252, not {dt!r}")
    if not LEAST_STEP <= float(dt) <= GREATEST_STEP:
        raise ValueError(f"dt, the time between prices, must be positive ({LEAST_STEP} to {GREATEST_STEP}), not {dt!r}")
    return Family(GbmModel(float(dt)))
