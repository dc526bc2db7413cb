from fastmle.models import arguments
from fastmle.models.family import Family
from fastmle.models.multivariate_normal.model import MultivariateNormalModel

MAX_D = 16


def multivariate_normal(d: int) -> Family:
    """Rows of d normal variables, with a `mean` vector and a `cov` matrix. Data have shape (..., n, d)."""
    return Family(MultivariateNormalModel(arguments.count("d", d, 1, MAX_D)))
