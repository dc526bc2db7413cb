"""The model of codes 0 to k - 1, as a binary heap, so that each probability depends on few coordinates.

Node j divides into nodes 2j + 1 and 2j + 2, and coordinate j is the first one's share. The last k nodes are the codes.
"""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastmle.codegen.graph import ONE, Node
from fastmle.codegen.native import Kernel, builtin
from fastmle.kernels.layout import LAW_BITS, LAW_FIRST, LAW_PARAMETERS, Trait
from fastmle.models.domains import between, unit
from fastmle.models.model import Coordinate, Fields, Model, Parameter, Sampler, Variant, coordinate_symbol
from fastmle.models.refusals import no_jeffreys, require_uncensored
from fastmle.theory.alias import alias_table

_MODULE = "fastmle.models.categorical.kernels"
_SUM_TOLERANCE = 1e-8


class CategoricalModel(Model):
    identical = weightable = True

    def __init__(self, k: int) -> None:
        self.k, self.name, self._support = k, f"categorical({k})", between(0, k - 1, discrete=True)
        self.parameters, self.dependent = {"p": Parameter(unit, (k,))}, (f"p[{k - 1}]",)
        self.coordinates = (Coordinate(unit, int(Trait.EDGE_IS_LAW)),) * (k - 1)

    def __reduce__(self) -> Any:
        return CategoricalModel, (self.k,)

    def _probabilities(self, shares: Any, whole: Any) -> list[Any]:
        """From numbers or graphs."""
        masses = [whole]
        for j, share in enumerate(shares):
            masses += [masses[j] * share, masses[j] * (1 - share)]
        return masses[self.k - 1 :]

    @functools.cached_property
    def elements(self) -> Mapping[str, Node]:
        found = self._probabilities(map(coordinate_symbol, range(self.k - 1)), ONE)
        return {f"p[{code}]": each for code, each in enumerate(found)}

    def to_coordinates(self, values: Mapping[str, Any]) -> np.ndarray:
        if "p" not in values:
            return np.full(self.k - 1, np.nan)
        masses = np.concatenate([np.zeros(self.k - 1), values["p"]])
        for j in reversed(range(self.k - 1)):
            masses[j] = masses[2 * j + 1] + masses[2 * j + 2]
        if abs(masses[0] - 1) > _SUM_TOLERANCE:
            raise ValueError(f"p of {self.name} must sum to 1, not {masses[0]:.10g}; divide it by its sum")
        shares = masses[1::2] / masses[: self.k - 1]
        if (shares == 1).any():
            raise ValueError(f"p of {self.name} has an entry that is lost in the rounding of the others; drop it")
        return shares

    def least_n(self, fixed: np.ndarray) -> int:
        return 1

    def cost(self, n: int) -> float:
        return n + self.k**3 / 8

    def find_outside(self, samples: np.ndarray, fixed: np.ndarray) -> tuple[int, str] | None:
        with np.errstate(invalid="ignore"):
            allowed = self._support.contains(samples)
        return None if allowed.all() else (int(allowed.argmin()), str(self._support))

    def _fields(self, **names: str) -> Fields:
        return {"statistics": 4 * self.k, **{field: Kernel(name, _MODULE) for field, name in names.items()}}

    def likelihood(self, variant: Variant, fixed: np.ndarray) -> Fields:
        require_uncensored(self, variant)
        prepare = "prepare_weighted" if variant.weighted else "prepare"
        return self._fields(prepare=prepare, start="start", evaluate="evaluate", maximise="maximise_on_edges")

    def information(self) -> Fields:
        return self._fields(information="information")

    def outer_product(self, variant: Variant) -> Fields:
        """The model is saturated, so at the estimate this is the information."""
        return self._fields(outer_product="information")

    def jeffreys(self, variant: Variant) -> Fields:
        raise no_jeffreys(self)

    def samplers(self, points: np.ndarray) -> Iterator[Sampler]:
        for point in points:
            law = np.zeros(LAW_PARAMETERS)
            law[LAW_FIRST], table = alias_table(functools.partial(self.log_density, point=point), 0, self.k - 1)
            law[LAW_BITS] = np.log2(len(table))
            yield Sampler(builtin("noise.alias"), None, law, table)

    def log_density(self, x: np.ndarray, point: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", divide="ignore"):
            allowed = self._support.contains(x)
            found = np.log(self._probabilities(point, 1.0))[np.where(allowed, x, 0).astype(int)]
        return np.where(allowed, found, np.where(np.isnan(x), np.nan, -np.inf))

    def recipe(self) -> dict[str, Any]:
        return {"name": "categorical", "arguments": [self.k]}
