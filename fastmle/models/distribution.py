"""A distribution: a family at given parameter values."""

import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fastmle.models import arguments, asymptotics, probes
from fastmle.models.digests import stream_key
from fastmle.models.family import Family, describe_values
from fastmle.models.model import Sampler
from fastmle.models.reading import read_samples
from fastmle.models.sources import Draws
from fastmle.models.targets import Target, resolve, resolve_all
from fastmle.theory import expansions
from fastmle.theory.delta import Delta, covariance_from

_LONGEST_STREAM = 1024  # a longer scalar sample is drawn as several of this length, side by side
_MOST_VALUES = 2**34


class Distribution:
    """`parameters` maps every name to its value. Vectors and matrices are over the family's free elements."""

    def __init__(self, family: Family, parameters: Mapping[str, Any], point: np.ndarray | None = None) -> None:
        self.family = family
        self.parameters = {name: parameters[name] for name in family.model.parameters}
        self.point = family.model.to_coordinates(parameters) if point is None else point

    def __reduce__(self) -> Any:
        return Distribution, (self.family, self.parameters, self.point)

    def __repr__(self) -> str:
        return f"{self.family.name}({describe_values(self.parameters)})"

    @functools.cached_property
    def sampler(self) -> Sampler:
        return next(self.family.model.samplers(self.point[None]))

    def sample(self, size: Any = None, rng: Any = None) -> np.ndarray:
        """Draws of this shape, whose last entry is n. With a fixed design, n may be left out."""
        model = self.family.model
        if size is None and model.fixed_n is None:
            raise TypeError("sample needs a size: n, or (replicates, n)")
        size = model.fixed_n if size is None else size
        *batch, n = (arguments.count("size", each, 0) for each in (size if np.ndim(size) else [size]))
        if math.prod(batch) * model.size(n) > _MOST_VALUES:
            raise ValueError(f"a sample may hold at most {_MOST_VALUES:,} values; draw it in parts")
        self._check_n(n)
        count, shape = math.prod(batch), (*batch, *model.sample_shape(n))
        if not math.prod(shape):
            return np.empty(shape)
        if model.identical:
            n = min(_LONGEST_STREAM, count * n)
            count = -(-math.prod(shape) // model.size(n))
        key = stream_key(arguments.seed(rng), f"sample {model.name}", n, self.point)
        values = Draws(self.family, n, key, self.sampler).take(0, count).values
        return values.ravel()[: math.prod(shape)].reshape(shape)

    def logpdf(self, x: Any) -> Any:
        """Of each observation; for a time series, of each whole series."""
        found = self.family.model.log_density(arguments.real_array("x", x).astype(float, copy=False), self.point)
        if found is None:
            samples, shape = read_samples(self.family, x)
            found = probes.log_likelihood(self.family, samples, self.point)[1].value.reshape(shape)
        return found if found.ndim else float(found)

    def score(self, x: Any) -> np.ndarray:
        """The gradient of each sample's log-likelihood: (..., k)."""
        return self._derivatives(x)[0]

    def hessian(self, x: Any) -> np.ndarray:
        """Its second derivatives: (..., k, k)."""
        return self._derivatives(x)[1]

    def newton_step(self, x: Any) -> np.ndarray:
        """The parameters after one undamped Newton step from these: (..., k). NaN if the Hessian is singular."""
        score, hessian = self._derivatives(x)
        with np.errstate(all="ignore"):
            singular = ~np.isfinite(np.linalg.slogdet(hessian)[1])[..., None]
        step = np.linalg.solve(np.where(singular[..., None], np.eye(score.shape[-1]), hessian), score[..., None])
        here = asymptotics.values(self.family, self._independent, self.point[None])[0]
        return np.where(singular, np.nan, here - step[..., 0])

    def fisher_information(self, n: Any = None) -> np.ndarray:
        """The expected information of n observations: by default one, or a fixed design's all."""
        slopes, information = probes.information(self.family, self.point[None])
        inverse = self._inverse_jacobian(slopes)
        regular = [not each.irregular for each in self._independent]
        with np.errstate(over="ignore", invalid="ignore"):
            natural = self._n(n, 1) * (inverse.T @ np.where(np.outer(regular, regular), information[0], 0) @ inverse)
        return np.where(np.outer(regular, regular), (natural + natural.T) / 2, np.nan)

    def asymptotic_cov(self, n: Any = None) -> np.ndarray:
        """The inverse information: the Cramér-Rao bound."""
        return self.delta(self.family.labels, n).cov

    def delta(self, target: Any, n: Any = None) -> Delta:
        """A target's value and asymptotic standard error; for a list of targets, arrays and their covariance."""
        targets, points = resolve_all(self.family, target), self.point[None]
        if not targets:
            raise ValueError("delta needs at least one target, such as a parameter's name")
        errors, correlations = asymptotics.errors(self.family, targets, points)
        errors = errors[0] / math.sqrt(self._n(n))
        estimates = asymptotics.values(self.family, targets, points)[0]
        if is_single(target, targets):
            return Delta(float(estimates[0]), float(errors[0]))
        return Delta(estimates, errors, covariance_from(errors, correlations[0]))

    def first_order_bias(self, n: Any) -> dict[str, float]:
        """Cox and Snell's bias of order 1/n, by parameter."""
        asymptotics.require_expansions(self.family)
        bias = asymptotics.bias(self.family, resolve_all(self.family, None), self.point[None])[0]
        return self.family.by_name(self._require_moments(bias) / self._n(n))

    def edgeworth_cdf(self, target: Any, n: Any, z: Any) -> Any:
        """P((estimate - truth) / asymptotic se <= z), to order n^-1/2. For counts it ignores the lattice's steps."""
        asymptotics.require_expansions(self.family)
        moments, local = asymptotics.expansion_terms(self.family, [resolve(self.family, target)], self.point[None])
        self._require_moments(moments.covariance)
        if not local.gradient.any():
            raise ValueError(f"the target is stationary at {self!r}, so its limit is not normal")
        z = arguments.real_array("z", z).astype(float)
        found = expansions.edgeworth_cdf(moments, local.gradient, local.hessian, self._n(n), z)
        return found if found.ndim else float(found)

    def _require_moments(self, values: np.ndarray) -> np.ndarray:
        if np.isnan(values).any():
            raise ValueError(f"the score of {self!r} has no third moments that quadrature can confirm")
        return values

    def _check_n(self, n: int) -> None:
        if self.family.model.fixed_n not in (None, n):
            raise ValueError(f"the design has {self.family.model.fixed_n} rows, so n cannot be {n}; leave n out")

    def _n(self, n: Any, default: int | None = None) -> int:
        n = self.family.model.fixed_n or default if n is None else n
        n = arguments.count("n", n)
        self._check_n(n)
        return n

    @functools.cached_property
    def _independent(self) -> list[Target]:
        return resolve_all(
            self.family, [each for each in self.family.labels if each not in self.family.model.dependent]
        )

    def _inverse_jacobian(self, slopes: np.ndarray) -> np.ndarray:
        """The local coordinates' derivatives in the parameters."""
        if not slopes[:, self.family.free].all():
            raise ValueError(f"{self!r} lies on the edge of the parameter space, where it has no score or information")
        return np.linalg.inv(probes.targets_at(self.family, self._independent, self.point[None], slopes).gradient[0])

    def _derivatives(self, x: Any) -> tuple[np.ndarray, np.ndarray]:
        family, points = self.family, self.point[None]
        samples, shape = read_samples(family, x, known=self.point)
        slopes, local = probes.log_likelihood(family, samples, self.point)
        inverse = self._inverse_jacobian(slopes)
        with np.errstate(over="ignore", invalid="ignore"):
            score = local.gradient @ inverse
            if all(each.index >= 0 for each in self._independent):
                bend = local.gradient[:, None] * np.diag(probes.bends(family, points)[0, family.free])
            else:
                curves = probes.targets_at(family, self._independent, points, slopes, second=True).hessian[0]
                bend = np.tensordot(score, curves, 1)
            hessian = np.einsum("cij,ia,jb->cab", local.hessian - bend, inverse, inverse, optimize=True)
        return score.reshape(*shape, -1), hessian.reshape(*shape, *inverse.shape)


def is_single(given: Any, targets: list[Target]) -> bool:
    """Whether one target was given, and not a list or an array parameter's name."""
    if isinstance(given, str):
        return len(targets) == 1 and targets[0].label == given
    return not isinstance(given, Iterable) and given is not None


class Grid(list[Distribution]):
    """The distributions that lists of parameter values span, for `simulate`."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"a grid of {len(self)} distributions has no {name}; take one of them, as in grid[0]")
