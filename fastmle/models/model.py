"""What every model gives the engine. `scalar.ScalarModel` derives it all from a density."""

import abc
import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmle.codegen.graph import Node, symbol
from fastmle.codegen.native import Kernel
from fastmle.models.digests import digest
from fastmle.models.domains import Domain, real

# Above this many observations a block of replicates would outgrow the cache, so each is split across the lanes.
SPLIT_ABOVE = 2048

# Values for fields of the block: numbers, arrays and kernels. "planes", "statistics" and "registers" are lengths.
Fields = dict[str, Any]


class Variant(NamedTuple):
    """What a job's blocks hold. The split layout is always weighted, since its last row is padded."""

    split: bool = False
    weighted: bool = False
    censored: bool = False


class Parameter(NamedTuple):
    """As the user sees it."""

    domain: Domain
    shape: tuple[int, ...] = ()


class Coordinate(NamedTuple):
    """As the solver sees it. It stays within `link`; `edges` is what it reports on reaching an end of that."""

    link: Domain = real
    traits: int = 0
    edges: Domain | None = None


class Sampler(NamedTuple):
    """How to draw from one distribution: the `noise` and `shape_noise` kernels, and what they read."""

    noise: Kernel
    shape_noise: Kernel | None
    law: np.ndarray
    table: np.ndarray | None = None
    distortion: float = 0.0  # a lower bound on the share of draws that floats cannot represent
    longest: float = math.inf  # the greatest n whose draws floats can hold


def coordinate_symbol(index: int) -> Node:
    return symbol(f"theta{index}")


def element_labels(name: str, shape: tuple[int, ...]) -> list[str]:
    return [f"{name}[{','.join(map(str, index))}]" if shape else name for index in np.ndindex(shape)]


class Model(abc.ABC):
    """A likelihood and a sampler. By default the coordinates are the parameters' elements, in order."""

    name: str
    parameters: Mapping[str, Parameter]
    coordinates: tuple[Coordinate, ...]
    fixed_n: int | None = None  # set by a fixed design
    known: tuple[str, ...] = ()  # parameters that cannot be estimated
    identical: bool = False  # observations are independent and share one law
    weightable: bool = False  # they may be weighted or omitted
    dependent: tuple[str, ...] = ()  # labels that the others determine
    sample_dimensions: int = 1

    @functools.cached_property
    def elements(self) -> Mapping[str, Node]:
        """Each element of each parameter, by label, in terms of the `coordinate_symbol`s."""
        labels = [label for name, each in self.parameters.items() for label in element_labels(name, each.shape)]
        return {label: coordinate_symbol(index) for index, label in enumerate(labels)}

    @property
    def labels(self) -> list[str]:
        """The elements that a covariance has rows for: all but repeats, such as a symmetric matrix's."""
        return list(self.elements)

    def to_coordinates(self, values: Mapping[str, Any]) -> np.ndarray:
        """NaN where a parameter is not given. Raises if the values, though in their domains, make no law."""
        parts = [np.ravel(values.get(name, np.full(each.shape, np.nan))) for name, each in self.parameters.items()]
        return np.concatenate(parts).astype(float)

    def embed(self, other: "Model", values: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """This model's parameters for the same law as a smaller model's, if it has unique ones."""
        return None

    def least_n(self, fixed: np.ndarray) -> int:
        return max(1, int(np.isnan(fixed).sum()))

    def split(self, n: int) -> bool:
        return n > SPLIT_ABOVE

    def sample_shape(self, n: int) -> tuple[int, ...]:
        """Of one sample. Plane x holds its values in C order."""
        return (n,)

    def size(self, n: int) -> int:
        return math.prod(self.sample_shape(n))

    def sample_n(self, shape: tuple[int, ...]) -> int:
        """The n of a sample of this shape, or an error."""
        return shape[0]

    def cost(self, n: int) -> float:
        """The work of one fit, in observations of a simple family. It sets how many replicates make a chunk."""
        return self.size(n)

    def find_outside(self, samples: np.ndarray, fixed: np.ndarray) -> tuple[int, str] | None:
        """The flat index of the first value outside the support, and a description of the support."""
        bad = ~np.isfinite(samples)
        return (int(bad.argmax()), "finite numbers") if bad.any() else None

    def fill_absent(self, samples: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Overwrites values of weight 0 with the sample's first real one. Returns the samples that have any."""
        first = np.take_along_axis(samples, present.argmax(axis=1)[:, None], axis=1)
        np.copyto(samples, first, where=~present)
        return samples[present.any(axis=1)]

    @abc.abstractmethod
    def likelihood(self, variant: Variant, fixed: np.ndarray) -> Fields:
        """`prepare`, `start` and `evaluate`, with the space and constants that they need."""

    def constant(self, variant: Variant) -> Fields:
        """`constant`, if `evaluate` leaves terms out."""
        return {}

    def constant_is_costly(self, variant: Variant) -> bool:
        """Whether those terms take longer than the rest of a fit, as a Poisson sample's log-factorials do."""
        return False

    @abc.abstractmethod
    def information(self) -> Fields:
        """`information`, which must also set `unit`, and be proportional to `total`."""

    def outer_product(self, variant: Variant) -> Fields:
        raise ValueError(f"{self.name} has no sandwich covariance, since its observations are not independent")

    def moments(self) -> Fields:
        """The quadrature of third moments, for `theory.expansions`."""
        raise ValueError(f"bias and Edgeworth terms are for samples from a scalar law, which {self.name} is not")

    def jeffreys(self, variant: Variant) -> Fields:
        """`prior`, if the model has a better one than differences of its information."""
        return {}

    def quantile(self, probability: float) -> Node | Fields:
        """The quantile as a graph, or else the `quantile` kernel that finds it."""
        raise ValueError(f"{self.name} has no quantiles; give a formula of its parameters instead")

    def sampling(self) -> Fields:
        """The space and constants that the samplers' kernels need."""
        return {}

    @abc.abstractmethod
    def samplers(self, points: np.ndarray) -> Iterator[Sampler]:
        """One for each row of coordinates."""

    def brief_samplers(self, points: np.ndarray, draws: int) -> Iterator[Sampler]:
        """Quicker to make, and usually good for this many draws: one that fails sets LAW_FIRST to NaN.

        Their distortion may be left at 0.
        """
        return self.samplers(points)

    def log_density(self, x: np.ndarray, point: np.ndarray) -> np.ndarray | None:
        """Of each observation, if they are independent; otherwise None, and a sample's joint density is used."""
        return None

    @abc.abstractmethod
    def recipe(self) -> dict[str, Any]:
        """What rebuilds the model, as JSON values and arrays: a "name" in `fm` and, for a function, "arguments"."""

    @functools.cached_property
    def fingerprint(self) -> str:
        """The same for equal models, in any process."""
        return digest(self.recipe()).hex()
