"""The built-in families: one declaration a file."""

from typing import Any

from fastmle.catalogue.bernoulli import bernoulli
from fastmle.catalogue.beta import beta
from fastmle.catalogue.binomial import binomial
from fastmle.catalogue.cauchy import cauchy
from fastmle.catalogue.exponential import exponential
from fastmle.catalogue.gamma import gamma
from fastmle.catalogue.geometric import geometric
from fastmle.catalogue.gev import gev
from fastmle.catalogue.gpd import gpd
from fastmle.catalogue.gumbel import gumbel
from fastmle.catalogue.inverse_gaussian import inverse_gaussian
from fastmle.catalogue.laplace import laplace
from fastmle.catalogue.logistic import logistic
from fastmle.catalogue.lognormal import lognormal
from fastmle.catalogue.lomax import lomax
from fastmle.catalogue.negative_binomial import negative_binomial
from fastmle.catalogue.normal import normal
from fastmle.catalogue.pareto import pareto
from fastmle.catalogue.poisson import poisson
from fastmle.catalogue.power import power
from fastmle.catalogue.student_t import student_t
from fastmle.catalogue.uniform import uniform
from fastmle.catalogue.weibull import weibull
from fastmle.codegen.formula import suggestion
from fastmle.models.family import Family

SCALAR = {
    each.name: each
    for each in (
        bernoulli,
        binomial,
        poisson,
        geometric,
        negative_binomial,
        exponential,
        gamma,
        normal,
        lognormal,
        weibull,
        lomax,
        beta,
        power,
        inverse_gaussian,
        cauchy,
        logistic,
        laplace,
        gumbel,
        student_t,
        gev,
        gpd,
        uniform,
        pareto,
    )
}
_TAKE_ARGUMENTS: tuple[str, ...] = ("arma", "categorical", "gbm", "multivariate_normal")
_TAKE_ARGUMENTS += tuple(f"{kind}_regression" for kind in ("linear", "logistic", "poisson"))


def as_family(given: Any) -> Family:
    if isinstance(given, Family):
        return given
    if not isinstance(given, str):
        raise TypeError(f"expected a family, such as fm.gamma, or its name, not {given!r}")
    if (name := given.strip().lower()) in SCALAR:
        return SCALAR[name]
    if name in _TAKE_ARGUMENTS:
        raise ValueError(f"{given} needs its arguments, so it has no name; call it in Python, as fm.{name}(...)")
    raise ValueError(f"unknown family {given!r}; {suggestion(given, SCALAR)}")
