"""Maximum-likelihood fits and coverage studies, at millions of replicates a second."""

import importlib
from typing import Any

from fastmle.catalogue import SCALAR as families
from fastmle.catalogue import (
    bernoulli,
    beta,
    binomial,
    cauchy,
    exponential,
    gamma,
    geometric,
    gev,
    gpd,
    gumbel,
    inverse_gaussian,
    laplace,
    logistic,
    lognormal,
    lomax,
    negative_binomial,
    normal,
    pareto,
    poisson,
    power,
    student_t,
    uniform,
    weibull,
)
from fastmle.fitting.fit import fit
from fastmle.fitting.inference import FitWarning
from fastmle.fitting.result import Fit
from fastmle.kernels.layout import Status
from fastmle.models import special
from fastmle.models.bootstrap import bootstrap
from fastmle.models.distribution import Distribution
from fastmle.models.domains import between, counts, positive, real, unit
from fastmle.models.family import Family, family
from fastmle.models.targets import quantile
from fastmle.study.cells import generator
from fastmle.study.result import Study
from fastmle.study.simulate import simulate

__all__ = [
    "Distribution",
    "Family",
    "Fit",
    "FitWarning",
    "Status",
    "Study",
    "bernoulli",
    "beta",
    "between",
    "binomial",
    "bootstrap",
    "cauchy",
    "counts",
    "exponential",
    "families",
    "family",
    "fit",
    "gamma",
    "generator",
    "geometric",
    "gev",
    "gpd",
    "gumbel",
    "inverse_gaussian",
    "laplace",
    "logistic",
    "lognormal",
    "lomax",
    "negative_binomial",
    "normal",
    "pareto",
    "poisson",
    "positive",
    "power",
    "quantile",
    "real",
    "simulate",
    "special",
    "student_t",
    "uniform",
    "unit",
    "weibull",
]

# Imported on first use, so that a scalar study does not wait for them.
_LAZY = {
    "arma": "fastmle.catalogue.arma",
    "categorical": "fastmle.catalogue.categorical",
    "gaussian_design": "fastmle.catalogue.regression",
    "gbm": "fastmle.catalogue.gbm",
    "linear_regression": "fastmle.catalogue.regression",
    "load": "fastmle.study.storage",
    "logistic_regression": "fastmle.catalogue.regression",
    "multivariate_normal": "fastmle.catalogue.multivariate_normal",
    "poisson_regression": "fastmle.catalogue.regression",
}
__all__ += [*_LAZY, "highdim"]


def __getattr__(name: str) -> Any:
    if name == "highdim":
        return importlib.import_module("fastmle.highdim")
    if name not in _LAZY:
        raise AttributeError(f"module 'fastmle' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
