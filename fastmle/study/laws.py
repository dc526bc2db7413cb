"""A scalar truth as weighted points, so that an expectation under it is a weighted sample's mean."""

import functools
import math
from collections.abc import Callable

import numpy as np

from fastmle.kernels.layout import LAW_HIGH, LAW_LOW
from fastmle.models.distribution import Distribution
from fastmle.models.scalar import ScalarModel
from fastmle.study.cells import Frozen
from fastmle.theory.alias import mass_function

# The trapezoid rule in t, with logit(u) = 2 sinh(t), out to the uniforms that the samplers reach. The middle node
# is the median.
_EDGE = 2.0**-53
_T = np.linspace(-1, 1, 1001) * math.asinh(-math.log(_EDGE) / 2)
_LEVELS = np.clip(1 / (1 + np.exp(-2 * np.sinh(_T))), _EDGE, 1 - _EDGE)
_WEIGHTS = np.cosh(_T) / np.cosh(np.sinh(_T)) ** 2
_WEIGHTS /= _WEIGHTS.sum()
_MOST_CORNERS = 64  # lighter atoms make steps too small to matter


class Law:
    """Continuous, by its quantile function; or a set of atoms. Its support runs between the `ends`."""

    def __init__(self, given: Distribution | Frozen | float) -> None:
        self._quantile: Callable[[np.ndarray], np.ndarray] | None = None
        self._cdf: Callable[[np.ndarray], np.ndarray] = self._bisect
        if isinstance(given, float):
            self.x, self.weights = np.array([given]), np.ones(1)
            self.ends = given, given
        elif isinstance(given, Frozen):
            law, self.ends = given.law, given.law.support()
            if hasattr(law.dist, "pmf"):
                self.x, self.weights = mass_function(
                    law.logpmf, float(max(law.support()[0], law.ppf(1e-17))), law.support()[1]
                )
            else:
                self._quantile = lambda u: np.where(u < 0.5, law.ppf(u), law.isf(1 - u))
                self._cdf = law.cdf
        else:
            model = given.family.model
            if not isinstance(model, ScalarModel):
                raise ValueError(f"{given!r} is not a scalar law")
            self.ends = _ends(model, given.point)
            if model.declaration.support.discrete:
                self.x, self.weights = mass_function(given.logpdf, *given.sampler.law[[LAW_LOW, LAW_HIGH]])
            else:
                # Not `given.sampler`, which would keep a table for every cell of a grid.
                self._quantile = functools.partial(model.quantiles, next(model.samplers(given.point[None])))
                if model.declaration.survival is not None:
                    self._cdf = lambda x: -np.expm1(model.log_survival(x, given.point))
        if self._quantile is not None:
            self.x, self.weights = self._quantile(_LEVELS), _WEIGHTS

    def cdf(self, x: np.ndarray, strict: bool = False) -> np.ndarray:
        if self._quantile is None:
            return np.append(0, np.cumsum(self.weights))[np.searchsorted(self.x, x, "left" if strict else "right")]
        inside = self._cdf(np.clip(x, self.x[0], self.x[-1]))
        return np.where(x < self.x[0], 0, np.where(x >= self.x[-1], 1, np.clip(inside, _EDGE, 1 - _EDGE)))

    def _bisect(self, x: np.ndarray) -> np.ndarray:
        assert self._quantile is not None
        low, high = np.full(x.shape, _EDGE), np.full(x.shape, 1 - _EDGE)
        for _ in range(50):
            middle = (low + high) / 2
            below = self._quantile(middle) <= x
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return low

    @property
    def corners(self) -> np.ndarray:
        """Where the distribution function is not smooth."""
        return self.x[np.argsort(self.weights)[-_MOST_CORNERS:]] if self._quantile is None else self.x[:1]

    def within(self, other: "Law") -> tuple[np.ndarray, np.ndarray]:
        """The points and weights up to the other law's last point, with a rule of their own between its corners."""
        end = other.x[-1]
        if self._quantile is None:
            return self.x[self.x <= end], self.weights[self.x <= end]
        cuts = np.unique([0, *self.cdf(np.append(other.corners, end))])[:, None]
        shares = np.diff(cuts, axis=0)
        levels = np.clip(cuts[:-1] + shares * _LEVELS, _EDGE, 1 - _EDGE)
        return self._quantile(levels.ravel()), (shares * _WEIGHTS).ravel()


def _ends(model: ScalarModel, point: np.ndarray) -> tuple[float, float]:
    declaration = model.declaration
    low, high = (
        each.value if each.op == "const" else point[declaration.symbols.index(each)] for each in declaration.bounds
    )
    return low, high


def population(truth: Law, censoring: Law | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values, weights that sum to 1, and censoring flags. A tie is an event."""
    if censoring is None:
        x, weights, flags = truth.x, truth.weights, np.zeros(len(truth.x))
    else:
        events, event_weights = truth.within(censoring)
        times, time_weights = censoring.within(truth)
        x, flags = np.append(events, times), np.repeat([0.0, 1.0], [len(events), len(times)])
        weights = np.append(
            event_weights * (1 - censoring.cdf(events, strict=True)), time_weights * (1 - truth.cdf(times))
        )
    kept = weights > 0
    return x[kept], weights[kept], flags[kept]
