"""Finds, numerically, how a family's parameters answer a shift or a rescaling of the data.

That gives any family its starts, steps that do not depend on the data's units, and one sampler table and one
information matrix for all its locations and scales.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from fastmle.codegen.corners import corners
from fastmle.codegen.differentiate import derivatives
from fastmle.codegen.evaluate import Evaluator
from fastmle.codegen.graph import CONDITIONS, ONE, ZERO, Node, apply, const, walk
from fastmle.codegen.separate import X
from fastmle.codegen.trace import FUNCTIONS, Traced
from fastmle.models.consistency import check_options
from fastmle.models.declaration import Declaration
from fastmle.models.domains import Domain, positive, real

_FACTOR, _SHIFT = 1.37, 0.61
_MOST_CANDIDATES = 50_000


def _typical(domain: Domain, value: float) -> float:
    """A point of the domain, in order with a positive value."""
    if domain.discrete:
        return min(domain.low + round(4 * value) + 3, domain.high)
    if math.isinf(domain.low):
        return 0.1 * value if math.isinf(domain.high) else domain.high - value
    return domain.low + (value if math.isinf(domain.high) else (domain.high - domain.low) * value / (1 + value))


def _power(base: Node, exponent: float) -> Node:
    return FUNCTIONS["power"](base, const(exponent))


def _same(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.isclose(a, b, rtol=1e-9, atol=1e-9, equal_nan=True).all(axis=-1) & np.isfinite(b).any()


class Roles:
    """If x becomes c x + d, parameter j becomes c**powers[j] * theta + logs[j] * log(c) + shifts[j] * d."""

    def __init__(self, declaration: Declaration) -> None:
        self._declaration, self._symbols = declaration, declaration.symbols
        self._domains = list(declaration.domains.values())
        self._law = Evaluator(declaration.density, *declaration.bounds)
        self._point = self._typical_point(1.0)
        check_options(declaration, self._point)  # here, because every use of a family begins with its roles
        self._x = self._test_data(self._point)
        k = len(self._domains)
        self.powers, self.logs, self.shifts = [0] * k, [0] * k, [0] * k
        if not declaration.support.discrete:
            self._find_shifts()
            self._find_powers()
        self.location = next((self._symbols[j] for j in range(k) if self.shifts[j]), ZERO)
        self._scale_index = next((j for j in range(k) if self.is_scale(j)), None)

    def is_scale(self, j: int) -> bool:
        return bool(self.logs[j] or (self.powers[j] and self._domains[j] == positive))

    def is_shape(self, j: int) -> bool:
        return not (self.powers[j] or self.logs[j] or self.shifts[j])

    @property
    def scale(self) -> Node:
        """A length in the data's units."""
        if (j := self._scale_index) is None:
            return ONE
        node = self._symbols[j]
        return apply("exp", self.logs[j] * node) if self.logs[j] else _power(node, 1 / self.powers[j])

    def unit(self, j: int) -> Node:
        return _power(self.scale, self.powers[j])

    def standard(self) -> list[Node]:
        """The parameters of (x - location) / scale."""
        log_scale = apply("log", self.scale)
        nodes = [
            (node - self.shifts[j] * self.location) / self.unit(j) - self.logs[j] * log_scale
            for j, node in enumerate(self._symbols)
        ]
        if (j := self._scale_index) is not None:
            nodes[j] = ZERO if self.logs[j] else ONE
        return nodes

    def guess(self, j: int, centre: Node, spread: Node) -> Node:
        """A start for a parameter that is not a shape. Twins, as in a mixture, are set apart."""
        kinds = list(zip(self.powers, self.logs, self.shifts, strict=True))
        place = kinds[:j].count(kinds[j]) - (kinds.count(kinds[j]) - 1) / 2
        if self.shifts[j]:
            return Traced(X).quantile(0.5 + 1.2 * place / kinds.count(kinds[j])).node if place else centre
        if self.logs[j]:
            return self.logs[j] * apply("log", spread) + place
        return _power(spread, self.powers[j]) * (1.5**place if self._domains[j] == positive else 0.1)

    def exponent_start(self, point: list[float]) -> dict[int, Node]:
        """If a shape only raises the data to a power, as Weibull's does: it and the scale, from the moments of log(x).

        `point` holds the other shapes' starts.
        """
        j = self._scale_index
        if j is None or self._declaration.support != positive or sum(map(self.is_scale, range(len(point)))) > 1:
            return {}
        point = [*point[:j], float(not self.logs[j]), *point[j + 1 :]]
        stretched = math.log(_FACTOR) + (_FACTOR - 1) * np.log(self._x)
        for i, sign in itertools.product(range(len(point)), (1, -1)):
            moved = [value / _FACTOR**sign if at == i else value for at, value in enumerate(point)]
            if (
                i != j
                and self._domains[i] == positive
                and _same(self._log_density(self._x**_FACTOR, moved) + stretched, self._log_density(self._x, point))
            ):
                y = np.linspace(-40, 40, 641)
                weights = np.nan_to_num(np.exp(self._log_density(np.exp(y), point) + y))
                # Rounded, so that the generated source is the same wherever it is made.
                mean = round(float(np.average(y, weights=weights)), 3)
                deviation = round(math.sqrt(np.average((y - mean) ** 2, weights=weights)), 3)
                logs = Traced(apply("log", X))
                stretch = logs.std().node / deviation
                scale = apply("exp", logs.mean().node - mean * stretch)
                return {i: point[i] * _power(stretch, -sign), j: self.guess(j, scale, scale)}
        return {}

    def curvature(self, j: int) -> np.ndarray:
        """The log-density's second derivative in a parameter, over a range of data."""
        seed = {self._symbols[j]: ONE}
        second = derivatives(derivatives([self._declaration.density], seed), seed)
        return Evaluator(*second)({**self._declaration.values(self._point), X.value: self._x})[0] + 0 * self._x

    def is_kinked(self, j: int) -> bool:
        """Whether the score jumps where the parameter carries a corner of the density past an observation."""
        density, node = self._declaration.density, self._symbols[j]
        pieces = (each for each in walk([density]) if each.op == "abs" or each.op in CONDITIONS)
        if not any(each.row and node.value in each.symbols for each in pieces):
            return False
        return not self.curvature(j).any() or self._jumps(derivatives([apply("exp", density)], {node: ONE})[0], j)

    def require_continuous(self) -> None:
        """Derivatives cannot see a jump in the density that a parameter moves, so they would mislead."""
        for j, name in enumerate(self._declaration.domains):
            if not self._domains[j].discrete and self._jumps(apply("exp", self._declaration.density), j):
                raise ValueError(
                    f"the density of {self._declaration.name} jumps at a point that moves with {name}, so Newton's "
                    "method and the Fisher information do not apply. If the support ends there, say so, as in "
                    f'support=fm.between(0, "{name}"); otherwise write the point as a number'
                )

    def _jumps(self, node: Node, j: int) -> bool:
        moving = [each for each in corners(self._declaration.density) if self._symbols[j].value in each.symbols]
        if not moving or self._declaration.support.discrete:
            return False
        values = self._declaration.values(self._point)
        *places, low, high = Evaluator(*moving, *self._declaration.bounds)(values)
        with np.errstate(invalid="ignore"):
            x = np.array([each for each in places if low < each < high]) + np.array([[-1e-9], [1e-9]])
            left, right = Evaluator(node)({**values, X.value: x})[0] + 0 * x
            usual = Evaluator(node)({**values, X.value: self._x})[0]
            return bool((abs(right - left) > 1e-3 * np.median(abs(usual)) + 1e-6).any())

    def fades_at_bound(self, j: int) -> bool:
        """Whether the density can vanish or diverge on the bound that this parameter is.

        Its estimate then lies off the extreme observation, and is correlated with the others like any regular one.
        """
        for point in map(self._typical_point, (0.3, 2.4)):
            logs = self._log_density(np.append(self._test_data(point), point[j]), point)
            if np.isfinite(logs[:-1]).any() and not np.isfinite(logs[-1]):
                return True
        return False

    def holds_edge(self, edge: float) -> bool:
        """Whether the density is finite and positive on a fixed bound of the support, as the exponential's is."""
        points = np.array([[_typical(each, value) for value in (0.37, 2.9)] for each in self._domains])
        return math.isfinite(edge) and bool(np.isfinite(self._log_density(np.array(edge), points)).all())

    def _log_density(self, x: np.ndarray, point: Sequence[np.ndarray | float] | np.ndarray) -> np.ndarray:
        density, low, high = self._law({**self._declaration.values(point), X.value: x})
        return np.where((low <= x) & (x <= high), density, -np.inf)

    def _typical_point(self, size: float) -> list[float]:
        """Unequal values, with the upper bound of the support last in order."""
        names = sorted(self._declaration.domains, key=lambda name: name == self._declaration.support.high)
        domains = self._declaration.domains.items()
        return [_typical(domain, size * (1.23 + 0.41 * names.index(name))) for name, domain in domains]

    def _test_data(self, point: list[float]) -> np.ndarray:
        _, low, high = self._law({**self._declaration.values(point), X.value: np.ones(1)})
        values = 0.0713 * 1.9 ** np.arange(10)
        if math.isinf(low) and math.isinf(high):
            return np.concatenate([-values, values])
        return np.array([_typical(Domain(float(low), float(high)), each) for each in values])

    def _first_match(self, options: list[list[tuple[int, int, int]]], factor: float, shift: float) -> np.ndarray | None:
        """The first choice of (power, log, shift) by parameter under which the law is unchanged."""
        base = self._log_density(self._x, self._point)
        if math.prod(map(len, options)) > _MOST_CANDIDATES or np.isfinite(base).sum() < 4:
            return None
        choices = np.array(list(itertools.product(*options)))
        power, log, step = choices.T[..., None]
        points = factor**power * np.array(self._point)[:, None, None] + log * math.log(factor) + step * shift
        moved = self._log_density(factor * self._x + shift, points) + math.log(factor)
        same = _same(moved, base)
        return choices[same.argmax()] if same.any() else None

    def _fixed_bounds(self) -> list[float]:
        return [each.value for each in self._declaration.bounds if each.op == "const" and math.isfinite(each.value)]

    def _find_shifts(self) -> None:
        options = [[(0, 0, 0), (0, 0, 1)] if domain == real else [(0, 0, 0)] for domain in self._domains]
        if not self._fixed_bounds() and (found := self._first_match(options, 1.0, _SHIFT)) is not None:
            self.shifts = found[:, 2].tolist()

    def _find_powers(self) -> None:
        by_domain = {
            positive: [(power, 0, 0) for power in (0, 1, -1, 2, -2)],
            real: [(0, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)],
        }
        options = [
            [(1, 0, 0)] if shift else by_domain.get(domain, [(0, 0, 0)])
            for domain, shift in zip(self._domains, self.shifts, strict=True)
        ]
        if not any(self._fixed_bounds()) and (found := self._first_match(options, _FACTOR, 0.0)) is not None:
            self.powers, self.logs = found[:, 0].tolist(), found[:, 1].tolist()
