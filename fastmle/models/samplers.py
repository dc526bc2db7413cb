"""Samplers for a scalar family: its quantile function if it declares one, and otherwise a verified table."""

import functools
import itertools
import math
import statistics
import sys
from collections.abc import Iterator

import numpy as np

from fastmle.codegen.differentiate import derivatives
from fastmle.codegen.emit import Writer, code, module
from fastmle.codegen.evaluate import Evaluator
from fastmle.codegen.graph import ONE, Node, apply, substitute, walk
from fastmle.codegen.native import Kernel, builtin, generated
from fastmle.codegen.separate import X, split_logs
from fastmle.kernels.layout import LAW_BITS, LAW_FIRST, LAW_HIGH, LAW_LOW, LAW_PARAMETERS
from fastmle.models.declaration import Declaration, U
from fastmle.models.model import Sampler
from fastmle.models.roles import Roles
from fastmle.models.variables import Y, density_with_plain_logs, unbounded_variable
from fastmle.theory.alias import FIRST_BLOCK, TooWide, alias_table
from fastmle.theory.inversion import inversion_table, invert

# Tail probabilities at which draws are checked for being representable, and the quartiles.
_TAILS = np.array([1e-4, 0.05])
_LEVELS = np.array([*_TAILS, *(1 - _TAILS), 0.25, 0.75])
_STEPPED = 256  # the first counts keep their exact masses, which may change too fast to be interpolated
_UNIFORM, _NORMAL, _INVERSION, _ALIAS = (
    builtin(f"noise.{each}") for each in ("uniform", "normal", "inversion", "alias")
)


class ScalarSamplers:
    def __init__(self, declaration: Declaration, roles: Roles) -> None:
        self._declaration, self._discrete = declaration, declaration.support.discrete
        self._bounds = Evaluator(*declaration.bounds)
        self._noise = _ALIAS if self._discrete else _INVERSION
        quantile = declaration.quantile
        if quantile is not None and (declaration.built_in or not self._discrete):
            through_normal = substitute([quantile], {apply("ndtri", U): Y})[0]
            if not any(each.op == "ndtri" for each in walk([through_normal])):
                self._noise = _NORMAL if Y.value in through_normal.symbols else _UNIFORM
                self._noise = _INVERSION if {U.value, Y.value} <= through_normal.symbols else self._noise
                self._transform = substitute([through_normal], {U: Y})[0]
        if self._noise in (_UNIFORM, _NORMAL):
            return
        if self._discrete:
            # Only for a count too widely spread for an alias table: round a draw from its interpolated law.
            above, low = apply("exp", Y), declaration.bounds[0]
            self._transform = low + apply("floor", above)
            replacements, log_slope = {X: apply("where", above < _STEPPED, self._transform, low - 0.5 + above)}, Y
        else:
            replacements, log_slope = unbounded_variable(declaration)
            standard = dict(zip(declaration.symbols, roles.standard(), strict=True))
            self._transform = roles.location + roles.scale * substitute([replacements[X]], standard)[0]
        self._standard = Evaluator(*roles.standard())
        forms = [density_with_plain_logs(declaration), *split_logs([declaration.density], positive=False)]
        self._log_mass, self._log_mass_as_written = (
            Evaluator(each + log_slope) for each in substitute(forms, replacements)
        )
        self._inversion_table = functools.lru_cache(32)(self._build_table)

    def __call__(self, points: np.ndarray) -> Iterator[Sampler]:
        laws = np.zeros((len(points), LAW_PARAMETERS + points.shape[1]))
        laws[:, LAW_PARAMETERS:] = points
        laws[:, LAW_LOW], laws[:, LAW_HIGH] = self._range(points)
        if self._noise in (_INVERSION, _ALIAS):
            return map(self._from_table, laws, self._heads(laws) if self._discrete else itertools.repeat(None))
        if not self._declaration.built_in:
            self._verify(points)
        distortions = self._distortions(laws, self._variates(_LEVELS, None)).tolist()
        return (
            Sampler(self._noise, self._kernel, law, None, each) for law, each in zip(laws, distortions, strict=True)
        )

    def quantiles(self, point: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Of a continuous law: the draws that these uniforms would give."""
        sampler = next(self(point[None]))
        x = self._draw({**self._declaration.values(point), Y.value: self._variates(levels, sampler.table)})[0]
        return np.clip(x, sampler.law[LAW_LOW], sampler.law[LAW_HIGH])

    def _variates(self, levels: np.ndarray, table: np.ndarray | None) -> np.ndarray:
        if table is not None:
            return invert(table, levels)
        return np.vectorize(statistics.NormalDist().inv_cdf)(levels) if self._noise is _NORMAL else levels

    def _range(self, points: np.ndarray) -> tuple[np.ndarray | float, np.ndarray | float]:
        """The least and greatest draw allowed: finite, not subnormal, and inside any fixed bound."""
        low, high = self._bounds(self._declaration.values(points.T))
        if not self._discrete and np.ndim(low) == 0:
            low = sys.float_info.min if low == 0 else math.nextafter(low, math.inf)
        if not self._discrete and np.ndim(high) == 0:
            high = math.nextafter(high, -math.inf)
        if np.any(low > high):
            raise ValueError(f"the support of {self._declaration.name} is empty: its lower bound is above the upper")
        return low, high

    def _heads(self, laws: np.ndarray) -> Iterator[np.ndarray]:
        """Each law's first log masses."""
        for batch in (laws[first : first + 32] for first in range(0, len(laws), 32)):
            lows = batch[:, LAW_LOW, None]
            x = np.arange(FIRST_BLOCK) + (lows if np.ptp(lows) else lows[:1])
            logs = self._density({**self._declaration.values(batch.T[LAW_PARAMETERS:, :, None]), X.value: x})[0]
            yield from logs + np.zeros((len(batch), FIRST_BLOCK))

    def _from_table(self, law: np.ndarray, head: np.ndarray | None) -> Sampler:
        values = self._declaration.values(law[LAW_PARAMETERS:])
        try:
            if self._discrete:
                try:
                    first, table = alias_table(
                        lambda x: self._density({**values, X.value: x})[0] + 0 * x, law[LAW_LOW], law[LAW_HIGH], head
                    )
                    law[LAW_FIRST], law[LAW_BITS] = first, math.log2(len(table))
                    return Sampler(_ALIAS, None, law, table)
                except TooWide:
                    pass
            table = self._inversion_table(tuple(map(float, self._standard(values))))
        except ValueError as error:
            raise ValueError(f"cannot sample {self._describe(law[LAW_PARAMETERS:])}: {error}") from None
        return Sampler(
            _INVERSION, self._kernel, law, table, self._distortions(law[None], self._variates(_LEVELS, table))[0]
        )

    def _build_table(self, standard: tuple[float, ...]) -> np.ndarray:
        values = self._declaration.values(standard)
        try:
            return inversion_table(lambda y: self._log_mass({**values, Y.value: y})[0])
        except ValueError:
            # Plain logs serve a law that spans hundreds of decades, but round too much for a very tight one.
            return inversion_table(lambda y: self._log_mass_as_written({**values, Y.value: y})[0])

    def _describe(self, point: np.ndarray) -> str:
        return f"{self._declaration.name}({self._declaration.describe(point)})"

    @functools.cached_property
    def _density(self) -> Evaluator:
        return Evaluator(*split_logs([self._declaration.density], positive=False))

    @functools.cached_property
    def _draw(self) -> Evaluator:
        return Evaluator(self._transform)

    def _distortions(self, laws: np.ndarray, variates: np.ndarray) -> np.ndarray:
        if self._discrete:
            return np.zeros(len(laws))
        x = self._draw({**self._declaration.values(laws.T[LAW_PARAMETERS:, :, None]), Y.value: variates})[0]
        x = np.broadcast_to(x, (len(laws), len(variates)))
        clipped = ~((x > laws[:, LAW_LOW, None]) & (x < laws[:, LAW_HIGH, None]))[:, :4]
        coarse = ~(x[:, 5] - x[:, 4] > 1e3 * np.spacing(np.maximum(abs(x[:, 4]), abs(x[:, 5]))))
        return np.maximum((clipped * np.tile(_TAILS, 2)).max(axis=1), coarse)

    @functools.cached_property
    def _kernel(self) -> Kernel:
        def law(index: int) -> Node:
            return code(f"as_floats(argument)[{index}]")

        names = {node: law(LAW_PARAMETERS + j) for j, node in enumerate(self._declaration.symbols)}
        x = apply("minimum", law(LAW_HIGH), apply("maximum", law(LAW_LOW), self._transform))
        writer = Writer({**names, Y: code("b.x[row]", row=True)})
        return generated(module(line for each in _passes(x) for line in writer.lines([("b.x[row]", each)])))

    @functools.cached_property
    def _log_mass_of_level(self) -> Evaluator:
        """The log-density that the declared quantile and density together imply for the noise."""
        slope = derivatives([self._transform], {Y: ONE})[0]
        density = substitute([self._declaration.density], {X: self._transform})[0]
        reference = -0.5 * Y * Y - math.log(2 * math.pi) / 2 if self._noise is _NORMAL else 0
        return Evaluator(density + apply("log", slope) - reference)

    def _has_mass_beyond_its_draws(self, points: np.ndarray) -> np.ndarray:
        values, levels = self._declaration.values(points.T[..., None]), np.array([1e-12, 1 - 1e-12, 0.25, 0.75])
        x = self._draw({**values, Y.value: self._variates(levels, None)})[0] + np.zeros((len(points), 1))
        low, high = self._bounds(values)
        with np.errstate(all="ignore"):
            step = 1e-3 * (x[:, 3:] - x[:, 2:3]) + 4 * np.spacing(abs(x[:, :2]))
            beyond = x[:, :2] + step * [-1, 1]
            mass = step * np.exp(self._density({**values, X.value: beyond})[0])
            return ((low < beyond) & (beyond < high) & (mass > 1e-8)).any(axis=1)

    def _verify(self, points: np.ndarray) -> None:
        levels = np.linspace(-2.5, 2.5, 24) if self._noise is _NORMAL else np.linspace(0.01, 0.99, 24)
        excess = self._log_mass_of_level({**self._declaration.values(points.T[..., None]), Y.value: levels})[0]
        wrong = ~(np.abs(excess) + np.zeros((len(points), 1)) < 1e-4).all(axis=1)
        wrong |= self._has_mass_beyond_its_draws(points)
        if wrong.any():
            raise ValueError(
                f"cannot sample {self._describe(points[wrong.argmax()])}: its quantile function does not match its "
                "density, or the density does not integrate to 1. Check both, or leave `quantile` out"
            )


def _passes(x: Node) -> list[Node]:
    """A chain of logs and exponentials, cut into one pass for each: short loops overlap their iterations."""
    costly = [each for each in walk([x]) if each.row and each.op in ("log", "log1p", "exp", "expm1")]
    for node in costly[:-1]:
        rest = substitute([x], {node: U})[0]
        if Y.value not in rest.symbols:
            return [node, *_passes(substitute([rest], {U: Y})[0])]
    return [x]


def constant_sampler(value: float) -> Sampler:
    law = np.zeros(LAW_PARAMETERS)
    law[LAW_FIRST] = value
    return Sampler(builtin("noise.constant"), None, law)
