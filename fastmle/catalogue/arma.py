from fastmle.models import arguments
from fastmle.models.arma.model import ArmaModel
from fastmle.models.family import Family

MAX_P, MAX_Q = 20, 12


def arma(p: int, q: int) -> Family:
    """x[t] - mean = ar[0] (x[t-1] - mean) + ... + e[t] + ma[0] e[t-1] + ..., with e normal of variance sigma2."""
    return Family(ArmaModel(arguments.count("p", p, 0, MAX_P), arguments.count("q", q, 0, MAX_Q)))
