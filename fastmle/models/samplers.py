"""Samplers for a scalar family: its quantile function if it declares one, and otherwise a verified table."""

import contextlib
import functools
import itertools
import math
import statistics
import sys
from collections.abc import Iterator

import numpy as np

from fastmle.codegen import native
from fastmle.codegen.emit import Writer, code, module
from fastmle.codegen.evaluate import Evaluator
from fastmle.codegen.graph import Node, apply, substitute, walk
from fastmle.codegen.native import Kernel, builtin, generated
from fastmle.codegen.separate import X, split_logs
from fastmle.kernels.layout import LAW_BITS, LAW_FIRST, LAW_HIGH, LAW_LOW, LAW_PARAMETERS
from fastmle.models.consistency import QuantileCheck
from fastmle.models.declaration import Declaration, U
from fastmle.models.model import Sampler
from fastmle.models.roles import Roles
from fastmle.models.variables import Y, density_with_plain_logs, unbounded_variable
from fastmle.theory import alias, inversion

# Tail probabilities at which draws are checked for being representable, and the quartiles.
_TAILS = np.array([1e-4, 0.05])
_LEVELS = np.array([*_TAILS, *(1 - _TAILS), 0.25, 0.75])
_STEPPED = 256  # the first counts keep their exact masses, which may change too fast to be interpolated
_BATCH = 32  # laws whose inversion tables, of 53 kB each, are built in one call
_ALIAS_BATCH = 128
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
        self._log_mass, self._log_mass_as_written = (each + log_slope for each in substitute(forms, replacements))
        self._inversion_table = functools.lru_cache(32)(self._build_table)

    def __call__(self, points: np.ndarray, draws: float = math.inf) -> Iterator[Sampler]:
        """As `Model.brief_samplers`, if the draws are limited. Each depends on its own point alone, to the bit."""
        laws = _laws(points)
        laws[:, LAW_LOW], laws[:, LAW_HIGH] = self._range(points)
        if self._noise in (_INVERSION, _ALIAS):
            size = _ALIAS_BATCH if self._discrete else _BATCH
            build = self._by_alias if self._discrete else functools.partial(self._by_inversion, draws=draws)
            return itertools.chain.from_iterable(build(laws[at : at + size]) for at in range(0, len(laws), size))
        if not self._declaration.built_in and (wrong := self._check.mismatches(points)).any():
            raise ValueError(
                f"cannot sample {self._describe(points[wrong.argmax()])}: its quantile function does not match its "
                "density, or the density does not integrate to 1. Check both, or leave `quantile` out"
            )
        return self._shaped(laws, None)

    def quantiles(self, sampler: Sampler, levels: np.ndarray) -> np.ndarray:
        """Of a continuous law: the draws that these uniforms would give."""
        point = sampler.law[LAW_PARAMETERS:]
        x = self._draw({**self._declaration.values(point), Y.value: self._variates(levels, sampler.table)})[0]
        return np.clip(x, sampler.law[LAW_LOW], sampler.law[LAW_HIGH])

    def _variates(self, levels: np.ndarray, table: np.ndarray | None) -> np.ndarray:
        if table is not None:
            return inversion.invert(table, levels)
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

    def _shaped(self, laws: np.ndarray, table: np.ndarray | None) -> Iterator[Sampler]:
        """For laws that shape the same variates."""
        noise = self._noise if table is None else _INVERSION
        distortions = self._distortions(laws, self._variates(_LEVELS, table))
        return (Sampler(noise, self._kernel, law, table, each) for law, each in zip(laws, distortions, strict=True))

    def _by_alias(self, laws: np.ndarray) -> Iterator[Sampler]:
        def log_masses(which: np.ndarray, x: np.ndarray) -> np.ndarray:
            return self._declaration.log_density(x, map(alias.column, laws[which, LAW_PARAMETERS:].T))

        tables, heads = alias.ordinary_tables(log_masses, laws[:, LAW_LOW], laws[:, LAW_HIGH])
        for at, law in enumerate(laws):
            if (found := tables.get(at)) is None:
                log_pmf = functools.partial(self._declaration.log_density, point=law[LAW_PARAMETERS:])
                with self._refusing(law), contextlib.suppress(alias.TooWide):
                    found = alias.alias_table(log_pmf, law[LAW_LOW], law[LAW_HIGH], heads.get(at))
            if found is None:
                yield from self._by_inversion(law[None])
            else:
                law[LAW_FIRST], law[LAW_BITS] = found[0], len(found[1]).bit_length() - 1
                yield Sampler(_ALIAS, None, law, found[1])

    def _by_inversion(self, laws: np.ndarray, draws: float = math.inf) -> Iterator[Sampler]:
        standard = np.empty((len(laws), laws.shape[1] - LAW_PARAMETERS))
        for j, each in enumerate(self._standard(self._declaration.values(laws.T[LAW_PARAMETERS:].copy()))):
            standard[:, j] = each
        if len(laws) == 1 or (standard == standard[0]).all():
            with self._refusing(laws[0]):
                table = self._inversion_table(standard[0].tobytes(), draws)
            brief = (Sampler(_INVERSION, self._kernel, law, table) for law in laws)
            yield from self._shaped(laws, table) if draws == math.inf else brief
            return
        rows, bounds = inversion.ordinary_tables(self._log_mass_kernel, _laws(standard), draws)
        built = bounds[1:] > bounds[:-1]
        distortions: Iterator[float] = itertools.repeat(0.0)
        if draws == math.inf:
            variates = inversion.invert(rows, _LEVELS, bounds[:-1][built, None])
            distortions = iter(self._distortions(laws[built], variates))
        for law, (start, stop) in zip(laws, itertools.pairwise(bounds.tolist()), strict=True):
            if start < stop:
                yield Sampler(_INVERSION, self._kernel, law, rows[start:stop], next(distortions))
            else:
                yield from self._by_inversion(law[None], draws)

    def _build_table(self, standard: bytes, draws: float) -> np.ndarray:
        point = np.frombuffer(standard)
        if draws < math.inf:
            # As in a batch: tails that a brief table leaves out may be all that a whole one is refused for.
            rows, (_, stop) = inversion.ordinary_tables(self._log_mass_kernel, _laws(point[None]), draws)
            if stop:
                return rows[:stop].copy()

        def by_numpy(log_mass: Node) -> np.ndarray:
            evaluator, values = Evaluator(log_mass), self._declaration.values(point)
            return inversion.inversion_table(lambda y: evaluator({**values, Y.value: y})[0])

        try:
            if self._discrete:
                # Log-factorials this large round enough to move draws, and saved studies hold NumPy's rounding.
                return by_numpy(self._log_mass)
            return inversion.compiled_table(self._log_mass_kernel, _laws(point[None])[0])
        except ValueError:
            # Plain logs serve a law that spans hundreds of decades, but round too much for a very tight one.
            return by_numpy(self._log_mass_as_written)

    @functools.cached_property
    def _log_mass_kernel(self) -> int:
        return native.address(self._generate([self._log_mass]), False)

    @contextlib.contextmanager
    def _refusing(self, law: np.ndarray) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"cannot sample {self._describe(law[LAW_PARAMETERS:])}: {error}") from None

    def _describe(self, point: np.ndarray) -> str:
        return f"{self._declaration.name}({self._declaration.describe(point)})"

    @functools.cached_property
    def _check(self) -> QuantileCheck:
        return QuantileCheck(self._declaration, self._transform, self._noise is _NORMAL)

    @functools.cached_property
    def _draw(self) -> Evaluator:
        return Evaluator(self._transform)

    def _distortions(self, laws: np.ndarray, variates: np.ndarray) -> list[float]:
        if self._discrete:
            return [0.0] * len(laws)
        x = self._draw({**self._declaration.values(laws.T[LAW_PARAMETERS:, :, None]), Y.value: variates})[0]
        x = np.broadcast_to(x, (len(laws), len(_LEVELS)))
        clipped = ~((x > laws[:, LAW_LOW, None]) & (x < laws[:, LAW_HIGH, None]))[:, :4]
        coarse = ~(x[:, 5] - x[:, 4] > 1e3 * np.spacing(np.maximum(abs(x[:, 4]), abs(x[:, 5]))))
        return np.maximum((clipped * np.tile(_TAILS, 2)).max(axis=1), coarse).tolist()

    @functools.cached_property
    def _kernel(self) -> Kernel:
        x = apply("minimum", _law_entry(LAW_HIGH), apply("maximum", _law_entry(LAW_LOW), self._transform))
        return self._generate(_passes(x))

    def _generate(self, passes: list[Node]) -> Kernel:
        """A kernel that, given a law, replaces each value Y in plane x with each of these in turn."""
        names = {node: _law_entry(LAW_PARAMETERS + j) for j, node in enumerate(self._declaration.symbols)}
        writer = Writer({**names, Y: code("b.x[row]", row=True)})
        return generated(module(line for each in passes for line in writer.lines([("b.x[row]", each)])))


def _laws(points: np.ndarray) -> np.ndarray:
    laws = np.zeros((len(points), LAW_PARAMETERS + points.shape[1]))
    laws[:, LAW_PARAMETERS:] = points
    return laws


def _law_entry(index: int) -> Node:
    return code(f"as_floats(argument)[{index}]")


def _passes(x: Node) -> list[Node]:
    """A chain of logs and exponentials, cut into one pass for each: short loops overlap their iterations."""
    costly = [each for each in walk([x]) if each.row and each.op in ("log", "log1p", "exp", "expm1")]
    for node in costly[:-1]:
        rest = substitute([x], {node: U})[0]
        if Y.value not in rest.symbols:
            return [node, *_passes(substitute([rest], {U: Y})[0])]
    return [x]


def load_table_kernels() -> None:
    """They serve every family, so a machine's first study compiles them, and each later family waits less."""
    for kernel in (*inversion.KERNELS, alias.BUILD, _INVERSION, _ALIAS):
        native.address(kernel, False)


def constant_sampler(value: float) -> Sampler:
    law = np.zeros(LAW_PARAMETERS)
    law[LAW_FIRST] = value
    return Sampler(builtin("noise.constant"), None, law)
