"""A family: a model, with perhaps some parameters known and a prior on the others."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmle.codegen.formula import suggestion
from fastmle.codegen.graph import ZERO, Node, const, substitute
from fastmle.codegen.separate import X
from fastmle.kernels.layout import Trait
from fastmle.models.arguments import real_array
from fastmle.models.declaration import Function, declare
from fastmle.models.digests import digest
from fastmle.models.domains import Domain
from fastmle.models.model import Model, element_labels
from fastmle.models.scalar import ScalarModel

if TYPE_CHECKING:
    from fastmle.models.distribution import Distribution

MAX_CELLS = 100_000
JEFFREYS = "jeffreys"

Value = Any  # in a declaration: a number, or a traced stand-in for an array of them


class Family:
    """A model with free parameters. Calling it with their values gives a distribution."""

    def __init__(
        self,
        model: Model,
        fixed: Mapping[str, Any] | None = None,
        prior: "Mapping[str, Distribution] | str | None" = None,
    ) -> None:
        self.model, self.fixed, self.prior = model, dict(fixed or {}), prior
        self.name = model.name
        self.parameters = tuple(name for name in model.parameters if name not in self.fixed)
        self.all_scalar = not any(model.parameters[name].shape for name in self.parameters)
        self.domains = {name: model.parameters[name].domain for name in self.parameters}

    def __reduce__(self) -> Any:
        return Family, (self.model, self.fixed, self.prior)

    def __repr__(self) -> str:
        text = f"{self.name}.fix({describe_values(self.fixed)})" if self.fixed else self.name
        if isinstance(self.prior, Mapping):
            return f"{text}.with_prior({', '.join(f'{name}={law!r}' for name, law in self.prior.items())})"
        return text if self.prior is None else f"{text}.with_prior({self.prior!r})"

    @functools.cached_property
    def fingerprint(self) -> str:
        """The same for equal families, in any process."""
        prior = self.prior
        laws = (
            {name: [law.family.fingerprint, law.point] for name, law in prior.items()}
            if isinstance(prior, dict)
            else prior
        )
        return digest([self.model.fingerprint, self.fixed, laws]).hex()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Family) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @functools.cached_property
    def fixed_point(self) -> np.ndarray:
        """The model's coordinates, with NaN for the free ones."""
        return self.model.to_coordinates(self.fixed)

    @functools.cached_property
    def free(self) -> list[int]:
        return np.flatnonzero(np.isnan(self.fixed_point)).tolist()

    @functools.cached_property
    def labels(self) -> list[str]:
        """The names of the free parameters' elements."""
        return [label for label in self.model.labels if label.partition("[")[0] not in self.fixed]

    @functools.cached_property
    def elements(self) -> list[str]:
        return [label for name in self.parameters for label in element_labels(name, self.model.parameters[name].shape)]

    def has(self, trait: Trait) -> bool:
        return any(self.model.coordinates[j].traits & trait for j in self.free)

    def by_name(self, elements: np.ndarray) -> dict[str, Any]:
        """Values in the order of `elements`, along the last axis, as a float or an array for each parameter."""
        found, at = {}, 0
        for name in self.parameters:
            shape = self.model.parameters[name].shape
            value = elements[..., at : at + math.prod(shape)].reshape(elements.shape[:-1] + shape)
            found[name], at = value if value.ndim else float(value), at + math.prod(shape)
        return found

    def require_fittable(self, n: float) -> None:
        for name in self.model.known:
            if name not in self.fixed:
                raise ValueError(f"{name} cannot be estimated; give it, as in fm.{self.name}.fix({name}=10)")
        if n < (least := self.least_n):
            raise ValueError(f"n = {n:g} is too small to fit {self!r}; it needs at least {least} observation(s)")

    @functools.cached_property
    def least_n(self) -> int:
        return self.model.least_n(self.fixed_point)

    def fix(self, **values: Any) -> "Family":
        """The family with these parameters known."""
        self.require_free(values)
        if len(values) == len(self.parameters):
            raise ValueError(f"that fixes every parameter of {self.name}; for a distribution, call {self.name}(...)")
        if isinstance(self.prior, Mapping) and values.keys() & self.prior.keys():
            raise ValueError("a parameter that has a prior cannot be fixed; fix it first, and leave its prior out")
        checked = {name: self.checked(name, value) for name, value in values.items()}
        self.model.to_coordinates(self.fixed | checked)
        return Family(self.model, self.fixed | checked, self.prior)

    def with_prior(self, rule: str | None = None, /, **laws: "Distribution") -> "Family":
        """Fits then give the posterior mode. A law for an array parameter holds for each element."""
        if self.prior is not None:
            raise ValueError(f"{self!r} already has a prior; give all the priors in one call")
        if (rule is None) == (not laws) or rule not in (None, JEFFREYS):
            raise ValueError('with_prior takes either "jeffreys" or distributions by parameter name')
        if rule and self.has(Trait.BOUNDS_SUPPORT):
            raise ValueError(f"{self.name} is irregular: it has no Fisher information, and so no Jeffreys prior")
        self.require_free(laws)
        for name, law in laws.items():
            model = getattr(getattr(law, "family", None), "model", None)
            if not isinstance(model, ScalarModel) or model.declaration.support.discrete or isinstance(law, list):
                raise TypeError(f"the prior of {name} must be one continuous distribution, such as fm.gamma(2, 1)")
            (low, high), domain = model.support.data_range(law.point), self.domains[name]
            if math.nextafter(low, -math.inf) > domain.low or math.nextafter(high, math.inf) < domain.high:
                raise ValueError(f"the prior {law!r} must cover the domain of {name}, which is {domain}")
        return Family(self.model, self.fixed, rule or laws)

    @property
    def log_prior(self) -> Node:
        assert isinstance(self.prior, Mapping)
        total = ZERO
        for name, law in self.prior.items():
            assert isinstance(law.family.model, ScalarModel)
            declaration = law.family.model.declaration
            known = dict(zip(declaration.symbols, map(const, law.point), strict=True))
            for label in (each for each in self.labels if each.partition("[")[0] == name):
                total = total + substitute([declaration.density], {**known, X: self.model.elements[label]})[0]
        return total

    def __call__(self, *ordered: Any, **named: Any) -> Any:
        """A distribution; or, if a scalar parameter is given a list, one for each combination."""
        from fastmle.models.distribution import Distribution, Grid

        if len(ordered) > len(self.parameters) or named.keys() & set(self.parameters[: len(ordered)]):
            raise TypeError(f"{self!r} takes one value for each of {', '.join(self.parameters)}")
        given = dict(zip(self.parameters, ordered, strict=False)) | named
        self.require_free(given)
        if missing := [name for name in self.parameters if name not in given]:
            raise ValueError(f"{self!r} needs a value for {' and '.join(missing)}")
        spanned = {name for name in given if not self.model.parameters[name].shape and _is_list(given[name])}
        if math.prod(len(given[name]) for name in spanned) > MAX_CELLS:
            raise ValueError(f"a grid may have at most {MAX_CELLS:,} cells; split the study")
        axes = []
        for name in self.parameters:
            axes.append([self.checked(name, each) for each in (given[name] if name in spanned else [given[name]])])
            if not axes[-1]:
                raise ValueError(f"the list of values for {name} is empty")
        known = [at for at, name in enumerate(self.parameters) if name in self.model.known]
        with_known = functools.cache(lambda *values: self.fix(**dict(zip(self.model.known, values, strict=True))))
        cells = []
        for values in itertools.product(*axes):
            family = with_known(*(values[at] for at in known)) if known else self
            cells.append(Distribution(family, self.fixed | dict(zip(self.parameters, values, strict=True))))
        return Grid(cells) if spanned else cells[0]

    def require_free(self, names: Mapping[str, Any]) -> None:
        for name in names:
            if name in self.fixed:
                raise ValueError(f"{name} is already fixed in {self!r}")
            if name not in self.parameters:
                raise ValueError(f"{self.name} has no parameter {name!r}; {suggestion(name, self.parameters)}")

    def checked(self, name: str, value: Any) -> Any:
        """A parameter's value as a float or an array, if it lies in its domain."""
        domain, shape = self.model.parameters[name]
        if isinstance(value, float) and not shape and domain.contains(value):
            return float(value)
        array = real_array(name, value).astype(float)
        if array.shape != shape and not (array.size == 1 == math.prod(shape)):
            wanted = f"have shape {shape}" if shape else "be one number"
            raise ValueError(f"{name} of {self.name} must {wanted}, not an array of shape {array.shape}")
        with np.errstate(invalid="ignore"):
            inside = domain.contains(array)
        if not inside.all():
            raise ValueError(f"{name} of {self.name} must lie in {domain}, not {array[~inside].flat[0]:g}")
        array.flags.writeable = False
        return array.reshape(shape) if shape else float(array.flat[0])


def _is_list(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str) and getattr(value, "ndim", 1) > 0


def describe_values(values: Mapping[str, Any]) -> str:
    def describe(value: Any) -> str:
        if not np.ndim(value):
            return f"{value:.10g}"
        return f"[{', '.join([*map(describe, value[:6]), *['...'] * (len(value) > 6)])}]"

    return ", ".join(f"{name}={describe(value)}" for name, value in values.items())


def family(
    *,
    support: Domain,
    parameters: Mapping[str, Domain],
    start: Function | None = None,
    mle: Function | None = None,
    cluster_start: Function | None = None,
    quantile: Function | None = None,
    log_survival: Function | None = None,
    information: Function | None = None,
    interior: Mapping[str, Domain] | None = None,
    least_n: int = 1,
) -> Callable[[Function], Family]:
    """Declares a family by its log-density `f(x, <parameters>)`, written with NumPy. The rest is optional.

    start, mle: `f(x)` gives parameters from summaries of the sample, as a dict or a tuple; `start` may give a list
        of them, which are all tried. Newton's method checks an `mle`, and continues from it when it must.
    cluster_start: one more start, which is also tried with its location at each observation in turn.
    quantile: `f(u, <parameters>)`, a faster sampler than the derived one.
    log_survival: `f(x, <parameters>)`, log P(X > x), which allows censored data.
    information: `f(<parameters>)`, one observation's Fisher information as nested lists, in place of quadrature.
    interior: for an unbounded likelihood, the domains (if narrower) in which to seek its highest local maximum.
    least_n: the smallest sample that has an estimate, if more than the number of parameters.
    """
    functions = dict(start=start, mle=mle, cluster_start=cluster_start)
    functions |= dict(quantile=quantile, log_survival=log_survival, information=information)
    return lambda density: Family(ScalarModel(declare(density, support, parameters, functions, interior, least_n)))
