"""The model of n + 1 prices, given the first."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmle.codegen.native import Kernel
from fastmle.models import gaussian, refusals
from fastmle.models.domains import positive, real
from fastmle.models.model import Coordinate, Fields, Model, Parameter, Sampler, Variant

_MODULE = "fastmle.models.gbm.kernels"
_LOG_RANGE, _FAR = 700.0, 7.0  # a walk strays this many standard deviations with a chance of 5e-12


class GbmModel(Model):
    coordinates = (Coordinate(), Coordinate(positive))

    def __init__(self, dt: float) -> None:
        self.dt, self.name = dt, f"gbm({dt:.10g})"
        self.parameters = {"mu": Parameter(real), "sigma": Parameter(positive)}

    def _fields(self, *names: str) -> Fields:
        return {"constants": np.array([self.dt]), **{name: Kernel(name, _MODULE) for name in names}}

    def sample_shape(self, n: int) -> tuple[int, ...]:
        return (n + 1,)

    def sample_n(self, shape: tuple[int, ...]) -> int:
        if shape[0] < 2:
            raise ValueError(f"{self.name} needs at least 2 prices, which make one return, not {shape[0]}")
        return shape[0] - 1

    def find_outside(self, samples: np.ndarray, fixed: np.ndarray) -> tuple[int, str] | None:
        allowed = positive.contains(samples)
        return None if allowed.all() else (int(allowed.argmin()), "positive prices (not returns or log prices)")

    def likelihood(self, variant: Variant, fixed: np.ndarray) -> Fields:
        refusals.require_uncensored(self, variant)
        return self._fields("prepare", "start", "evaluate") | {"maximise": gaussian.MAXIMISE, "statistics": 3}

    def constant(self, variant: Variant) -> Fields:
        return self._fields("constant")

    def information(self) -> Fields:
        return self._fields("information")

    def outer_product(self, variant: Variant) -> Fields:
        return self._fields("outer_product")

    def sampling(self) -> Fields:
        return self._fields()

    def samplers(self, points: np.ndarray) -> Iterator[Sampler]:
        spread = points[:, 1] * math.sqrt(self.dt)
        with np.errstate(over="ignore"):
            drift, reach = np.abs(points[:, 0] * self.dt - spread**2 / 2), _FAR * spread
            # The n at which n drift + sqrt(n) reach comes to the end of the floats.
            longest = (2 * _LOG_RANGE / (reach + np.sqrt(reach**2 + 4 * drift * _LOG_RANGE))) ** 2
        found = gaussian.samplers_of(Kernel("draw", _MODULE), points, gaussian.unrepresentable(np.ones(1), spread))
        return (each._replace(longest=float(most)) for each, most in zip(found, np.floor(longest), strict=True))

    def recipe(self) -> dict[str, Any]:
        return {"name": "gbm", "arguments": [self.dt]}
