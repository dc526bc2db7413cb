"""Regressions on a design that is used as given: add a column of ones for an intercept."""

from typing import Any

from fastmle.models.family import Family
from fastmle.models.regression.designs import FixedDesign, GaussianDesign
from fastmle.models.regression.format import LINEAR, LOGISTIC, POISSON
from fastmle.models.regression.model import Regression


def gaussian_design(p: int, cov: Any = None) -> GaussianDesign:
    """Rows from N(0, cov), drawn afresh in each replicate. A sample is then (n, p + 1), with the response first."""
    return GaussianDesign(p, cov)


def logistic_regression(X: Any) -> Family:
    """P(y = 1) = expit(X beta), for an (n, p) array or a `gaussian_design`."""
    return _regression(LOGISTIC, X)


def poisson_regression(X: Any) -> Family:
    """Counts with mean exp(X beta), for an (n, p) array or a `gaussian_design`."""
    return _regression(POISSON, X)


def linear_regression(X: Any) -> Family:
    """y = X beta + N(0, sigma^2) noise, for an (n, p) array or a `gaussian_design`."""
    return _regression(LINEAR, X)


def _regression(kind: int, design: Any) -> Family:
    return Family(Regression(kind, design if isinstance(design, GaussianDesign) else FixedDesign(design)))
