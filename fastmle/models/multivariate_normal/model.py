"""The model of n independent rows. With cov = L D L', its coordinates are the mean, D, and L below its diagonal."""

import contextlib
import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastmle.codegen.graph import ONE, ZERO, Node
from fastmle.codegen.native import Kernel
from fastmle.models import gaussian, refusals
from fastmle.models.domains import positive, real
from fastmle.models.model import SPLIT_ABOVE, Coordinate, Fields, Model, Parameter, Sampler, Variant, coordinate_symbol
from fastmle.models.multivariate_normal.layout import scratch_length

_MODULE = "fastmle.models.multivariate_normal.kernels"
_LEAST_PIVOT = 1e-7  # over the standard deviation; its square is the rounding of a singular matrix
_ASYMMETRY = 1e-10  # in a correlation, that is put down to rounding


class MultivariateNormalModel(Model):
    identical = True
    sample_dimensions = 2

    def __init__(self, d: int) -> None:
        self.d, self.name = d, f"multivariate_normal({d})"
        self.parameters = {"mean": Parameter(real, (d,)), "cov": Parameter(real, (d, d))}
        self._below = np.tril_indices(d, -1)
        self._places = [(i, d) for i in range(d)] + [(i, i) for i in range(d)] + np.transpose(self._below).tolist()
        self.coordinates = tuple(Coordinate(positive if i == j else real) for i, j in self._places)

    def __reduce__(self) -> Any:
        return MultivariateNormalModel, (self.d,)

    @functools.cached_property
    def elements(self) -> Mapping[str, Node]:
        d, symbols = self.d, {(i, j): coordinate_symbol(at) for at, (i, j) in enumerate(self._places)}
        lower = symbols | {(i, i): ONE for i in range(d)}
        found = {f"mean[{i}]": symbols[i, d] for i in range(d)}
        for i, j in np.ndindex(d, d):
            found[f"cov[{i},{j}]"] = sum(
                (lower[i, m] * lower[j, m] * symbols[m, m] for m in range(min(i, j) + 1)), ZERO
            )
        return found

    @property
    def labels(self) -> list[str]:
        upper = [f"cov[{i},{j}]" for i in range(self.d) for j in range(i, self.d)]
        return [*(f"mean[{i}]" for i in range(self.d)), *upper]

    def to_coordinates(self, values: Mapping[str, Any]) -> np.ndarray:
        d, point = self.d, np.full(len(self.coordinates), np.nan)
        point[:d] = values.get("mean", np.nan)
        if "cov" in values:
            cov = np.asarray(values["cov"])
            root = np.sqrt(np.abs(np.diag(cov)))
            if (np.abs(cov - cov.T) > _ASYMMETRY * np.outer(root, root)).any():
                raise ValueError(f"cov of {self.name} must be symmetric; give both of its triangles")
            factor = np.zeros((d, d))
            with contextlib.suppress(np.linalg.LinAlgError):
                factor = np.linalg.cholesky(cov)
            if not (np.diag(factor) > _LEAST_PIVOT * root).all():
                raise ValueError(
                    f"cov of {self.name} must be positive definite: every variance positive, and no variable a "
                    "combination of the others. Check its correlations, or drop a variable"
                )
            # The first variance is itself a coordinate, so it is kept to the bit.
            point[d:] = [cov[0, 0], *np.diag(factor)[1:] ** 2, *(factor / np.diag(factor))[self._below]]
        return point

    def least_n(self, fixed: np.ndarray) -> int:
        return self.d + math.isnan(fixed[0]) if math.isnan(fixed[self.d]) else 1

    def split(self, n: int) -> bool:
        # Later than for a scalar law, since the split layout reads each variable with a stride.
        return self.size(n) > 8 * SPLIT_ABOVE

    def sample_shape(self, n: int) -> tuple[int, ...]:
        return n, self.d

    def sample_n(self, shape: tuple[int, ...]) -> int:
        if shape[1] != self.d:
            raise ValueError(
                f"the data for {self.name} must have shape (..., n, {self.d}), not (..., {shape[0]}, {shape[1]})"
            )
        return shape[0]

    def cost(self, n: int) -> float:
        return n * self.d + len(self.coordinates) ** 3 / 8

    def find_outside(self, samples: np.ndarray, fixed: np.ndarray) -> tuple[int, str] | None:
        return gaussian.find_out_of_range(samples.reshape(len(samples), -1, self.d))

    def _fields(self, *names: str) -> Fields:
        constants = np.array([self.d, *np.ravel(self._places)], float)
        kernels = {name: Kernel(name, _MODULE) for name in names}
        return {"constants": constants, "statistics": scratch_length(self.d), **kernels}

    def likelihood(self, variant: Variant, fixed: np.ndarray) -> Fields:
        refusals.require_uncensored(self, variant)
        return self._fields("prepare", "start", "evaluate") | {"maximise": gaussian.MAXIMISE}

    def information(self) -> Fields:
        return self._fields("information")

    def outer_product(self, variant: Variant) -> Fields:
        return self._fields("outer_product")

    def jeffreys(self, variant: Variant) -> Fields:
        raise refusals.no_jeffreys(self)

    def sampling(self) -> Fields:
        return self._fields()

    def samplers(self, points: np.ndarray) -> Iterator[Sampler]:
        coarse = gaussian.unrepresentable(points[:, : self.d], np.sqrt(points[:, self.d : 2 * self.d]))
        return gaussian.samplers_of(Kernel("draw", _MODULE), points, coarse.max(axis=1))

    def log_density(self, x: np.ndarray, point: np.ndarray) -> np.ndarray:
        d = self.d
        if x.shape[-1:] != (d,):
            raise ValueError(f"x for {self.name} must have shape (..., {d}), not {x.shape}")
        lower, errors, variances = np.zeros((d, d)), x - point[:d], point[d : 2 * d]
        lower[self._below] = point[2 * d :]
        with np.errstate(over="ignore", invalid="ignore"):
            for i in range(1, d):
                errors[..., i] -= errors[..., :i] @ lower[i, :i]
            found = -0.5 * (np.log(2 * math.pi * variances) + (errors / np.sqrt(variances)) ** 2).sum(axis=-1)
        return np.where(np.isnan(found) & ~np.isnan(x).any(axis=-1), -np.inf, found)

    def recipe(self) -> dict[str, Any]:
        return {"name": "multivariate_normal", "arguments": [self.d]}
