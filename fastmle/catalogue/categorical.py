from fastmle.models import arguments
from fastmle.models.categorical.model import CategoricalModel
from fastmle.models.family import Family

MAX_K = 128


def categorical(k: int) -> Family:
    """The codes 0 to k - 1, with probabilities `p`."""
    return Family(CategoricalModel(arguments.count("k", k, 2, MAX_K)))
