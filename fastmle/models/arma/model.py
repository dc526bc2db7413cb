"""The ARMA model. Its coordinates are the partial autocorrelations of each polynomial, the mean and sigma2."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastmle.codegen.graph import Node
from fastmle.codegen.native import Kernel
from fastmle.kernels.layout import Trait
from fastmle.models import gaussian, refusals
from fastmle.models.arma.layout import ENDS, PEAKS, scratch
from fastmle.models.domains import between, positive, real
from fastmle.models.model import (
    Coordinate,
    Fields,
    Model,
    Parameter,
    Sampler,
    Variant,
    coordinate_symbol,
    element_labels,
)
from fastmle.theory.levinson import step_down, step_up

_PARTIAL = between(-1, 1)


def _kernel(module: str, name: str) -> Kernel:
    return Kernel(name, f"fastmle.models.arma.{module}")


class ArmaModel(Model):
    def __init__(self, p: int, q: int) -> None:
        self.p, self.q, self.name = p, q, f"arma({p}, {q})"
        arrays = {name: Parameter(real, (order,)) for name, order in (("ar", p), ("ma", q)) if order}
        self.parameters = arrays | {"mean": Parameter(real), "sigma2": Parameter(positive)}
        partials = [Coordinate(_PARTIAL)] * p + [Coordinate(_PARTIAL, Trait.EDGE_IS_LAW | Trait.EVEN_AT_EDGE)] * q
        self.coordinates = (*partials, Coordinate(), Coordinate(positive))

    def _space(self, split: bool = False) -> Fields:
        constants, length = scratch(self.p, self.q, split)
        return {"constants": constants, "statistics": length}

    def __reduce__(self) -> Any:
        return ArmaModel, (self.p, self.q)

    @functools.cached_property
    def elements(self) -> Mapping[str, Node]:
        symbols = [coordinate_symbol(j) for j in range(len(self.coordinates))]
        ar = [-each for each in step_up([-each for each in symbols[: self.p]])]
        labels = [label for name, each in self.parameters.items() for label in element_labels(name, each.shape)]
        return dict(zip(labels, [*ar, *step_up(symbols[self.p : -2]), *symbols[-2:]], strict=True))

    def to_coordinates(self, values: Mapping[str, Any]) -> np.ndarray:
        point = super().to_coordinates(values)
        if "ar" in values:
            partials = step_down(-point[: self.p])
            if partials is None or (np.abs(partials) == 1).any():
                raise ValueError(
                    f"ar = {point[: self.p].tolist()} is not stationary: every root of 1 - ar[0] z - ar[1] z^2 - ... "
                    "must lie outside the unit circle. Difference a series that has a unit root"
                )
            point[: self.p] = -partials
        if "ma" in values:
            if (partials := step_down(point[self.p : -2])) is None:
                raise ValueError(
                    f"ma = {point[self.p : -2].tolist()} is not invertible: no root of 1 + ma[0] z + ma[1] z^2 + ... "
                    "may lie inside the unit circle. Replace each such root by its reciprocal and rescale sigma2, "
                    "which gives the same law"
                )
            point[self.p : -2] = partials
        return point

    def embed(self, other: Model, values: Mapping[str, Any]) -> Mapping[str, Any] | None:
        # If both orders grew, any common factor would give the same law.
        if not (isinstance(other, ArmaModel) and min(self.p - other.p, self.q - other.q) == 0):
            return None
        orders = {name: order for name, order in (("ar", self.p), ("ma", self.q)) if order}
        return {**values} | {
            name: np.append(values.get(name, []), np.zeros(size))[:size] for name, size in orders.items()
        }

    def least_n(self, fixed: np.ndarray) -> int:
        return max(super().least_n(fixed), self.p)

    def cost(self, n: int) -> float:
        return n * (self.p + self.q + 2) ** 2 * (self.q + 1) ** 2

    def find_outside(self, samples: np.ndarray, fixed: np.ndarray) -> tuple[int, str] | None:
        return gaussian.find_out_of_range(samples[..., None])

    def likelihood(self, variant: Variant, fixed: np.ndarray) -> Fields:
        refusals.require_uncensored(self, variant)
        searched = self.q and math.isnan(fixed[self.p])
        spread = min(2 * (self.p + self.q), 12) if self.q > 1 else 0
        return self._space(variant.split) | {
            "prepare": _kernel("starts", "prepare"),
            "start": _kernel("starts", "start"),
            "evaluate": _kernel("likelihood", "evaluate"),
            "climb": _kernel("edges", "climb_within_bounds"),
            "maximise": gaussian.MAXIMISE,
            "starts": PEAKS + ENDS * (self.p > 0) + spread if searched else 1,
            "spare_starts": 4 if searched else 0,
        }

    def information(self) -> Fields:
        return self._space() | {"information": _kernel("information", "information")}

    def jeffreys(self, variant: Variant) -> Fields:
        # With an MA part the prior, and so the posterior, is infinite at a unit root.
        if self.p > 1 or self.q:
            raise refusals.no_jeffreys(self)
        return {}

    def sampling(self) -> Fields:
        return self._space()

    def samplers(self, points: np.ndarray) -> Iterator[Sampler]:
        coarse = gaussian.unrepresentable(points[:, -2], np.sqrt(points[:, -1]))
        return gaussian.samplers_of(_kernel("sampler", "draw"), points, coarse)

    def recipe(self) -> dict[str, Any]:
        return {"name": "arma", "arguments": [self.p, self.q]}
