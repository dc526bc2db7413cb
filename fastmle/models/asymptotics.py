"""The theory of a family's estimator at given parameter values: one row of `points` for each case."""

from collections.abc import Sequence

import numpy as np

from fastmle.kernels.layout import Trait
from fastmle.models import probes
from fastmle.models.family import Family
from fastmle.models.targets import Target
from fastmle.theory import delta, expansions


def values(family: Family, targets: Sequence[Target], points: np.ndarray) -> np.ndarray:
    return probes.targets_at(family, targets, points, np.ones(points.shape)).value


def errors_from(
    family: Family, targets: Sequence[Target], points: np.ndarray, slopes: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The targets' standard errors and correlations, from the free coordinates' local covariance."""
    errors, correlations = delta.propagate(probes.targets_at(family, targets, points, slopes).gradient, covariance)
    return np.where([each.irregular for each in targets], np.nan, errors), correlations


def errors(family: Family, targets: Sequence[Target], points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for one observation, from the expected information."""
    slopes, information = probes.information(family, points)
    return errors_from(family, targets, points, slopes, delta.inverse(information, probes.regular(family)))


def require_expansions(family: Family, censored: bool = False) -> None:
    family.model.moments()
    if family.has(Trait.BOUNDS_SUPPORT) or family.has(Trait.KINKED):
        raise ValueError(f"{family.name} is not regular, so its estimates have no first-order bias or Edgeworth term")
    if censored or family.prior is not None:
        raise ValueError("the first-order bias is that of the MLE from complete data, with no prior or censoring")


def expansion_terms(
    family: Family, targets: Sequence[Target], points: np.ndarray
) -> tuple[expansions.Moments, probes.Local]:
    slopes, moments = probes.third_moments(family, points)
    return moments, probes.targets_at(family, targets, points, slopes, second=True)


def bias(family: Family, targets: Sequence[Target], points: np.ndarray) -> np.ndarray:
    """n times the first-order bias; NaN where the third moments do not exist."""
    moments, local = expansion_terms(family, targets, points)
    return expansions.bias(moments, local.gradient, local.hessian)
