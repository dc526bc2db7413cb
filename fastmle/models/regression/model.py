"""A regression as the engine sees it.

On a fixed design a sample is the n responses. On a Gaussian one it is (n, p + 1), with the response first, and
the likelihood is that of the responses given the covariates.
"""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastmle.codegen.graph import Node
from fastmle.codegen.native import Kernel
from fastmle.kernels.layout import LANES
from fastmle.models.domains import positive, real
from fastmle.models.model import (
    SPLIT_ABOVE,
    Coordinate,
    Fields,
    Model,
    Parameter,
    Sampler,
    Variant,
    coordinate_symbol,
    element_labels,
)
from fastmle.models.refusals import require_uncensored
from fastmle.models.regression.designs import Design, FixedDesign, GaussianDesign, require_size
from fastmle.models.regression.format import (
    COEFFICIENTS,
    COLUMNS,
    CORRELATED,
    KIND,
    LAW_SIGMA,
    LAW_VALUES,
    LINEAR,
    LOGISTIC,
    OUTLYING,
    POISSON,
    RANDOM,
    SCRATCH_PLANES,
    UNITS,
)
from fastmle.models.workspace import aligned, padded

_NAMES = {LOGISTIC: "logistic_regression", POISSON: "poisson_regression", LINEAR: "linear_regression"}
_SUPPORTS = {LOGISTIC: "0 and 1", POISSON: "the integers from 0", LINEAR: "finite numbers"}
_WIDEST_IN_LANES, _MOST_IN_LANES = 32, 4 * SPLIT_ABOVE  # columns and values for which a block stays in the cache
_FARTHEST = 1000  # standard deviations; the solver's steps are measured in the design's
_LARGEST_LOG_MEAN, _REACH = 42.0, 7.0  # of a Poisson response; for a Gaussian design, so many deviations out


def _kernel(path: str) -> Kernel:
    module, name = path.split(".")
    return Kernel(name, f"fastmle.models.regression.{module}")


class Regression(Model):
    """The coordinates are the coefficients of the solver's columns and then, for the linear kind, sigma."""

    def __init__(self, kind: int, design: Design) -> None:
        self.kind, self.design, self.name = kind, design, _NAMES[kind]
        self.parameters = {"beta": Parameter(real, (design.p,))}
        self.coordinates = (Coordinate(),) * design.p
        if kind == LINEAR:
            self.parameters["sigma"] = Parameter(positive)
            self.coordinates += (Coordinate(positive),)
        self._random = isinstance(design, GaussianDesign)
        self.fixed_n, self.weightable, self.sample_dimensions = design.n, not self._random, 1 + self._random

    def __reduce__(self) -> Any:
        return Regression, (self.kind, self.design)

    def recipe(self) -> dict[str, Any]:
        return {"name": self.name, "arguments": [self.design.recipe()]}

    @functools.cached_property
    def elements(self) -> Mapping[str, Node]:
        nodes = [coordinate_symbol(j) for j in range(len(self.coordinates))]
        for j, shifts in self.design.shifts.items():
            for i, shift in enumerate(shifts.tolist()):
                nodes[i] = nodes[i] - shift * coordinate_symbol(j)
        return dict(zip([*element_labels("beta", (self.design.p,)), "sigma"], nodes, strict=False))

    def to_coordinates(self, values: Mapping[str, Any]) -> np.ndarray:
        point = super().to_coordinates(values)
        for j, shifts in reversed(self.design.shifts.items()):
            point[:j] += shifts * point[j]
        return point

    def split(self, n: int) -> bool:
        large = n > SPLIT_ABOVE or self.size(n) > _MOST_IN_LANES or self.design.p > _WIDEST_IN_LANES
        return large and n >= LANES

    def cost(self, n: int) -> float:
        p = self.design.p
        return n * (1 + p / 4 + p * p / 40) + p**3 / 50

    def sample_shape(self, n: int) -> tuple[int, ...]:
        require_size(n, self.design.p)
        return (n, self.design.p + 1) if self._random else (n,)

    def sample_n(self, shape: tuple[int, ...]) -> int:
        if self._random:
            self._require_rows(shape)
        elif shape[0] != self.fixed_n:
            raise ValueError(f"the design has {self.fixed_n} rows, so a sample needs as many responses, not {shape[0]}")
        return shape[0]

    def _require_rows(self, shape: tuple[int, ...]) -> None:
        if shape[-1:] != (self.design.p + 1,):
            raise ValueError(
                f"with {self.design!r} the data have shape (..., n, {self.design.p + 1}), not {shape}: "
                "the response and then the covariates, as in np.column_stack([y, X])"
            )

    def _in_support(self, y: np.ndarray) -> np.ndarray:
        if self.kind == LOGISTIC:
            return (y == 0) | (y == 1)
        return np.isfinite(y) if self.kind == LINEAR else (y >= 0) & (y < math.inf) & (y == np.floor(y))

    def find_outside(self, samples: np.ndarray, fixed: np.ndarray) -> tuple[int, str] | None:
        support = _SUPPORTS[self.kind]
        if isinstance(self.design, FixedDesign):
            allowed = self._in_support(samples)
        else:
            rows = samples.reshape(-1, self.design.p + 1)
            near = np.abs(rows[:, 1:]) <= _FARTHEST * self.design.deviations
            allowed = np.column_stack([self._in_support(rows[:, 0]), near])
            support += f" in the first column, and within {_FARTHEST} of the design's standard deviations in the rest"
        return None if allowed.all() else (int(allowed.argmin()), support)

    @functools.cached_property
    def _constants(self) -> np.ndarray:
        design, values = self.design, self.design.scaled().ravel()
        constants = aligned(UNITS + padded(design.p) + len(values))
        constants[[KIND, COLUMNS, RANDOM, OUTLYING]] = self.kind, design.p, self._random, design.outlying
        constants[CORRELATED] = isinstance(design, GaussianDesign) and design.correlated
        constants[UNITS : UNITS + design.p], constants[-len(values) :] = design.units, values
        return constants

    def _space(self, more_planes: int = 0) -> Fields:
        p, planes = self.design.p, SCRATCH_PLANES + more_planes
        if self._random:
            # The engine's planes then hold p + 1 of ours, which padding to whole vectors may double.
            planes = math.ceil(2 * (planes + p) / (p + 1))
        statistics = COEFFICIENTS + p + len(self.coordinates) ** 2 * (self.kind != POISSON)
        return {"constants": self._constants, "planes": planes, "statistics": statistics}

    def likelihood(self, variant: Variant, fixed: np.ndarray) -> Fields:
        weighted = variant.weighted and not self._random
        require_uncensored(self, variant)
        return self._space() | {
            "prepare": _kernel("likelihood.prepare_weighted" if weighted else "likelihood.prepare"),
            "start": _kernel("starts.start"),
            "evaluate": _kernel("likelihood.evaluate"),
            "maximise": _kernel("existence.maximise_if_identified"),
            "spare_starts": int(self.kind == POISSON),
            "radius": math.inf,
        }

    def constant(self, variant: Variant) -> Fields:
        return {"constant": _kernel("likelihood.constant")}

    def information(self) -> Fields:
        return self._space() | {"information": _kernel(f"information.{'gaussian' if self._random else 'fixed'}")}

    def outer_product(self, variant: Variant) -> Fields:
        return {"outer_product": _kernel("information.outer_product")}

    def jeffreys(self, variant: Variant) -> Fields:
        if self.kind == LINEAR:
            return {"prior": _kernel("firth.add_linear_prior")}
        return self._space(self.design.p) | {"prior": _kernel("firth.add_prior")}

    def sampling(self) -> Fields:
        return self._space()

    def samplers(self, points: np.ndarray) -> Iterator[Sampler]:
        design = self.design
        for point in points:
            beta = point[: design.p]
            with np.errstate(over="ignore", invalid="ignore"):
                if isinstance(design, FixedDesign):
                    predictor = design.predictor(beta)
                    self._require_drawable(predictor)
                    values = self._mean(predictor)
                else:
                    self._require_drawable(_REACH * np.sqrt(beta @ design.cov @ beta))
                    values = beta / design.units
            law = np.zeros(LAW_VALUES + padded(len(values)))
            law[LAW_SIGMA], law[LAW_VALUES : LAW_VALUES + len(values)] = point[-1], values
            yield Sampler(_kernel(f"sampling.{'gaussian' if self._random else 'fixed'}"), None, law)

    def _require_drawable(self, predictor: np.ndarray) -> None:
        if not np.isfinite(predictor).all() or (self.kind == POISSON and predictor.max() > _LARGEST_LOG_MEAN):
            raise ValueError(
                f"the linear predictor of this {self.name} reaches {predictor.max():g}, where floats cannot hold "
                "the responses; shrink beta or the design"
            )

    def _mean(self, predictor: np.ndarray) -> np.ndarray:
        if self.kind == LINEAR:
            return predictor
        return np.exp(predictor) if self.kind == POISSON else 1 / (1 + np.exp(-predictor))

    def log_density(self, x: np.ndarray, point: np.ndarray) -> np.ndarray:
        from scipy import special

        beta = point[: self.design.p]
        with np.errstate(all="ignore"):
            if isinstance(self.design, FixedDesign):
                self.sample_n(x.shape[-1:] or (self.design.n,))
                y, predictor = x, self.design.predictor(beta)
            else:
                self._require_rows(x.shape)
                y, predictor = x[..., 0], x[..., 1:] @ beta
            if self.kind == LOGISTIC:
                density = special.log_expit((2 * y - 1) * predictor)
            elif self.kind == POISSON:
                density = y * predictor - np.exp(predictor) - special.gammaln(y + 1)
            else:
                density = -0.5 * ((y - predictor) / point[-1]) ** 2 - math.log(point[-1] * math.sqrt(2 * math.pi))
        return np.where(self._in_support(y), density, np.where(np.isnan(y), np.nan, -np.inf))
