"""The model of an independent sample from a scalar law, derived from its declaration."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmle.codegen.differentiate import local_slope
from fastmle.codegen.evaluate import PIECE, Evaluator
from fastmle.codegen.graph import Node, const, substitute
from fastmle.codegen.native import builtin
from fastmle.codegen.separate import X
from fastmle.kernels.layout import Trait
from fastmle.models import expectations
from fastmle.models.declaration import Declaration, U
from fastmle.models.digests import digest
from fastmle.models.likelihood import Likelihood, Slopes
from fastmle.models.model import Coordinate, Fields, Model, Parameter, Sampler, Variant
from fastmle.models.roles import Roles
from fastmle.models.samplers import ScalarSamplers
from fastmle.models.support import Support


class ScalarModel(Model):
    """Everything is derived when it is first needed, so that declaring a family costs only its trace."""

    identical = weightable = True

    def __init__(self, declaration: Declaration) -> None:
        self.declaration, self.name = declaration, declaration.name
        self.parameters = {name: Parameter(domain) for name, domain in declaration.domains.items()}
        self.known = tuple(name for name, domain in declaration.domains.items() if domain.discrete)
        self._likelihoods: dict[tuple[bool, bool], Likelihood] = {}
        self._quadratures: dict[int, Fields] = {}

    def __reduce__(self) -> Any:
        return ScalarModel, (self.declaration,)

    @functools.cached_property
    def roles(self) -> Roles:
        return Roles(self.declaration)

    @functools.cached_property
    def coordinates(self) -> tuple[Coordinate, ...]:  # type: ignore[override]
        support, interior, found = self.declaration.support, self.declaration.interior or {}, []
        for j, (name, domain) in enumerate(self.declaration.domains.items()):
            traits: int
            if domain.discrete:
                traits = 0
            elif name in (support.low, support.high):
                traits = Trait.BOUNDS_SUPPORT * (not self.roles.fades_at_bound(j))
            elif self.roles.is_shape(j):
                traits = Trait.EDGE_IS_LAW * (name not in interior)
            else:
                traits = Trait.KINKED * self.roles.is_kinked(j)
            found.append(Coordinate(interior.get(name, domain), int(traits), domain))
        return tuple(found)

    @functools.cached_property
    def _slopes(self) -> Slopes:
        return {
            j: (node, local_slope(node, each.link.low, each.link.high, self.roles.unit(j)))
            for j, (node, each) in enumerate(zip(self.declaration.symbols, self.coordinates, strict=True))
            if not each.link.discrete
        }

    def to_coordinates(self, values: Any) -> np.ndarray:
        return np.array([values.get(name, math.nan) for name in self.parameters], float)

    def least_n(self, fixed: np.ndarray) -> int:
        return max(super().least_n(fixed), self.declaration.least_n if np.isnan(fixed).all() else 1)

    def cost(self, n: int) -> float:
        """A likelihood that needs several starts also tends to need more passes from each."""
        return n if self.declaration.has_mle else 4 * max(1, len(self.declaration.starts)) ** 2 * (n + 8)

    @functools.cached_property
    def support(self) -> Support:
        return Support(self.declaration, self.roles)

    def find_outside(self, samples: np.ndarray, fixed: np.ndarray) -> tuple[int, str] | None:
        return self.support.find_outside(samples, fixed)

    def _likelihood(self, variant: Variant) -> Likelihood:
        kind = variant.weighted, variant.censored
        if kind not in self._likelihoods:
            self._likelihoods[kind] = Likelihood(self.declaration, self.roles, self._slopes, *kind)
        return self._likelihoods[kind]

    def likelihood(self, variant: Variant, fixed: np.ndarray) -> Fields:
        likelihood, free = self._likelihood(variant), np.flatnonzero(np.isnan(fixed)).tolist()
        support, names = self.declaration.support, list(self.parameters)
        thresholds = [j for j in free if names[j] in (support.low, support.high)]
        unbounded = self.declaration.interior is not None or any(map(self.roles.fades_at_bound, thresholds))
        fields = {**likelihood.fields, "unbounded": int(unbounded)}
        # With its scale known, a location's likelihood has a local maximum wherever the data cluster.
        known_scale = not any(map(self.roles.is_scale, free))
        if likelihood.passes_over_data and (known_scale or self.declaration.has_cluster_start):
            locations = [j for j in free if self.roles.shifts[j] and (self.roles.curvature(j) > 1e-9).any()]
            fields["scanned"] = 1 + locations[0] if locations else 0
            fields["scan_start"] = 0 if known_scale else fields["starts"] - 1
        regular = all(self.coordinates[j].traits in (0, Trait.EDGE_IS_LAW) for j in free)
        alone = fields["starts"] == 1 and not (unbounded or fields.get("scanned"))
        exact = self.declaration.has_mle and not variant.censored
        # In a long sample the passes are all the cost, and a second try would double them.
        if alone and regular and len(free) <= 2 and (exact or not variant.split):
            fields |= {"first_free": free[0], "last_free": free[-1], "closed_form": int(exact)}
        return fields

    def constant(self, variant: Variant) -> Fields:
        return {"constant": self._likelihood(variant).constant}

    def constant_is_costly(self, variant: Variant) -> bool:
        likelihood = self._likelihood(variant)
        return likelihood.constant_passes_over_data and not likelihood.passes_over_data

    def outer_product(self, variant: Variant) -> Fields:
        return {"outer_product": self._likelihood(variant).outer_product}

    def _quadrature(self, order: int) -> Fields:
        if order not in self._quadratures:
            regular = {
                j: each for j, each in self._slopes.items() if self.coordinates[j].traits != Trait.BOUNDS_SUPPORT
            }
            self._quadratures[order] = expectations.quadrature(
                self.declaration, self.roles, self._slopes, regular, order
            )
        return self._quadratures[order]

    @functools.cached_property
    def _information(self) -> Fields:
        if self.declaration.information is not None:
            return {"information": expectations.closed_form_information(self.declaration, self._slopes)}
        return {**self._quadrature(2), "information": builtin("quadrature.information")}

    def information(self) -> Fields:
        return self._information

    def moments(self) -> Fields:
        return self._quadrature(3)

    def quantile(self, probability: float) -> Node | Fields:
        if self.declaration.support.discrete:
            raise ValueError(f"a quantile of {self.name} is a step function of its parameters, so it has no interval")
        if self.declaration.quantile is None:
            return {**self._quadrature(2), **expectations.numerical_quantile(self.declaration, self.roles)}
        return substitute([self.declaration.quantile], {U: const(probability)})[0]

    @functools.cached_property
    def _samplers(self) -> ScalarSamplers:
        return ScalarSamplers(self.declaration, self.roles)

    def samplers(self, points: np.ndarray) -> Iterator[Sampler]:
        return self._samplers(points)

    def brief_samplers(self, points: np.ndarray, draws: int) -> Iterator[Sampler]:
        return self._samplers(points, draws)

    def log_density(self, x: np.ndarray, point: np.ndarray) -> np.ndarray:
        ends, flat = self.support.data_range(point), x.ravel()
        found = np.empty(x.size)
        for at in range(0, x.size, PIECE):
            piece = flat[at : at + PIECE]
            found[at : at + PIECE] = self.declaration.log_density(piece, point)
            if (outside := ~self.support.allows(piece, *ends)).any():
                found[at : at + PIECE][outside] = np.where(np.isnan(piece[outside]), np.nan, -np.inf)
        return found.reshape(x.shape)

    @functools.cached_property
    def _survival(self) -> Evaluator:
        assert self.declaration.survival is not None
        return Evaluator(self.declaration.survival)

    def log_survival(self, x: np.ndarray, point: np.ndarray) -> np.ndarray:
        """For x in the support, if the family declares it."""
        return self._survival({**self.declaration.values(point), X.value: x})[0]

    def recipe(self) -> dict[str, Any]:
        declaration = self.declaration
        if declaration.built_in:
            return {"name": self.name}
        graphs = [declaration.density, declaration.survival, declaration.quantile]
        graphs += (declaration.information or {}).values()
        graphs += [node for each in declaration.starts for node in each.values()]
        domains = repr((declaration.support, declaration.domains, declaration.interior))
        return {"name": self.name, "declared": digest([domains, [each and each.digest for each in graphs]]).hex()}

    def quantiles(self, sampler: Sampler, levels: np.ndarray) -> np.ndarray:
        return self._samplers.quantiles(sampler, levels)
