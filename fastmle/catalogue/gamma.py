import numpy as np

from fastmle.models.domains import positive
from fastmle.models.family import Value, family
from fastmle.models.special import log_gamma_tail, stirling, trigamma_excess


def _start(x: Value) -> Value:
    # Within 1.5% of the root of log(shape) - digamma(shape) = gap (Minka 2002).
    gap = -np.log(x / x.mean()).mean()
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    return shape, shape / x.mean()


def _information(shape: Value, rate: Value) -> Value:
    return [[(shape + 0.5 + trigamma_excess(shape)) / shape**2, -1 / rate], [-1 / rate, shape / rate**2]]


@family(
    support=positive,
    parameters={"shape": positive, "rate": positive},
    start=_start,
    log_survival=lambda x, shape, rate: log_gamma_tail(shape, rate * x),
    information=_information,
)
def gamma(x: Value, shape: Value, rate: Value) -> Value:
    # Stirling's form: the textbook one cancels when the shape is large.
    y = x * rate / shape
    return shape * (np.log(y) - (y - 1)) + 0.5 * np.log(shape / (2 * np.pi)) - stirling(shape) - np.log(x)
