"""The names of `fastmle` that every use needs."""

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
