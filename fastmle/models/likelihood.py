"""Generates the kernels of a scalar family's likelihood, for one variant of data."""

import functools
import math
from collections.abc import Callable, Mapping

from fastmle.codegen.differentiate import gradient_and_hessian, release
from fastmle.codegen.emit import Writer, code, module
from fastmle.codegen.graph import REDUCTIONS, ZERO, Node, apply, substitute, symbol, walk
from fastmle.codegen.native import Kernel, builtin, generated
from fastmle.codegen.products import as_products
from fastmle.codegen.separate import ALL, CENSORED, EVENTS, LOG_X, PIVOT, TOTAL, Separator, X, split_logs
from fastmle.codegen.special import typical
from fastmle.kernels.layout import Packing
from fastmle.models.declaration import Declaration
from fastmle.models.model import Fields
from fastmle.models.roles import Roles
from fastmle.models.starts import Start, find_starts

# By the index of each parameter that can be estimated: its symbol, and its derivative in the local coordinate.
Slopes = Mapping[int, tuple[Node, Node]]


def unit_assignments(slopes: Slopes) -> list[tuple[str, Node]]:
    return [(f"b.unit[{j}]", release([slope])[0]) for j, (_, slope) in slopes.items()]


class Likelihood:
    """`prepare` computes what depends on the data alone; `evaluate` passes over the data only if it must."""

    def __init__(self, declaration: Declaration, roles: Roles, slopes: Slopes, weighted: bool, censored: bool) -> None:
        self._declaration, self._roles, self._slopes = declaration, roles, slopes
        self._weighted, self._censored = weighted, censored
        self._events = EVENTS if censored else ALL
        self._k = len(declaration.domains)
        if censored and declaration.survival is None:
            raise ValueError(
                f"{declaration.name} cannot take censored data, since it declares no log_survival; "
                "choose a family that does, or declare your own with fm.family(..., log_survival=...)"
            )
        laws = substitute([declaration.density, declaration.survival or ZERO], {typical(X): PIVOT})
        laws = split_logs(laws, declaration.positive)
        self._laws = dict(zip((EVENTS, CENSORED), laws, strict=True)) if censored else {ALL: laws[0]}
        self._derivatives = {subset: gradient_and_hessian(law, slopes) for subset, law in self._laws.items()}
        unknown = [value.value for value, _ in slopes.values()]
        self._separator = Separator(unknown, not declaration.support.discrete, self._laws.values())
        self._names = {X: code("b.x[row]", row=True), TOTAL: code("b.total[0]"), symbol("events"): code("b.events[0]")}
        for j, node in enumerate(declaration.symbols):
            self._names[node] = code(f"b.theta[{j}]" if j in slopes else f"b.fixed[{j}]")

        outputs = [("b.loglik[0]", self._total(self._laws.__getitem__, part=0)), *unit_assignments(slopes)]
        for i in slopes:
            outputs.append((f"b.gradient[{i}]", self._total(lambda subset, i=i: self._derivatives[subset][0][i])))
        outputs += self._matrix("hessian", lambda subset, i, j: self._derivatives[subset][1][i, j])
        self._outputs = outputs
        passes = {
            each.value for each in walk(n for _, n in outputs) if each.op == "sum" and self._separator.varies(each)
        }
        self.passes_over_data = bool(passes)
        self._packed = passes == {CENSORED} or (passes == {ALL} and declaration.support.discrete)
        self._prepare, self._statistics, self._planes = self._hoist()
        if not (weighted or censored or self._packed):
            ranges = declaration.ranges | ({X.value: (0, math.inf)} if declaration.positive else {})
            places, nodes = zip(*outputs, strict=True)
            self._outputs = list(zip(places, as_products(nodes, ranges, self._names), strict=True))

    def _total(self, term: Callable[..., Node], part: int | None = None) -> Node:
        """The sum over the sample of a term for each subset: its varying part (0), its constant one (1), or both."""
        parts = [self._separator.total(term(subset), subset) for subset in self._laws]
        return sum((each[0] + each[1] if part is None else each[part] for each in parts), ZERO)

    def _matrix(self, field: str, entry: Callable[..., Node]) -> list[tuple[str, Node]]:
        pairs = [(i, j) for i in self._slopes for j in self._slopes if j <= i]
        return [(f"b.{field}[{i * self._k + j}]", self._total(functools.partial(entry, i=i, j=j))) for i, j in pairs]

    def _writer(self, first_plane: int = 0) -> Writer:
        return Writer(self._names, weighted=self._weighted, first_plane=first_plane)

    def _hoist(self) -> tuple[list[str], int, int]:
        """The lines of `prepare`. What they store is then known to the other kernels by name."""
        varies, roots = self._separator.varies, [node for _, node in self._outputs]
        counts = [
            ("b.total[0]", apply("sum", code("1.0", row=True), value=ALL) if self._weighted else code("float(b.n)"))
        ]
        counts.append(
            ("b.events[0]", apply("sum", code("1.0", row=True), value=EVENTS) if self._censored else counts[0][1])
        )
        lines = self._writer().lines(counts)

        frontier = [each for each in walk(roots, lambda node: not varies(node)) if not varies(each)]
        frontier = [each for each in frontier if X.value in each.symbols and each is not X]
        inner = [each for each in walk(frontier) if each.op in REDUCTIONS]
        stored = [each for each in dict.fromkeys(frontier + inner) if not (each.row and self._packed)]
        places = {node: f"b.statistics[{at}]" for at, node in enumerate(each for each in stored if not each.row)}
        statistics = len(places)
        places |= {node: f"b.planes[{at} * b.rows + row]" for at, node in enumerate(n for n in stored if n.row)}
        lines += self._writer().lines([(place, node) for node, place in places.items()] + self._bounds())
        self._names |= {node: code(place, node.row) for node, place in places.items()}
        if not self._packed:
            return lines, statistics, len(places) - statistics
        bits = zip(Packing, (self._weighted, self._censored, self._declaration.support.discrete), strict=True)
        return [*lines, f"call(b.pack, b, {sum(bit for bit, wanted in bits if wanted)})"], statistics, 2

    def _bounds(self) -> list[tuple[str, Node]]:
        support, names, bounds = self._declaration.support, list(self._declaration.domains), []
        if support.low in names and names.index(support.low) in self._slopes:
            least = apply("min", X, value=self._events)
            bounds.append((f"b.ceiling[{names.index(support.low)}]", least))
        if support.high in names and names.index(support.high) in self._slopes:
            bounds.append((f"b.floor[{names.index(support.high)}]", apply("max", X, value=ALL)))
        return bounds

    def _evaluate_lines(self) -> list[str]:
        writer = (
            Writer(self._names | {X: code("b.planes[row]", row=True)}, packed=True) if self._packed else self._writer()
        )
        if self.passes_over_data or not self._declaration.has_mle:
            return writer.lines(self._outputs)
        loglik, *derivatives = self._outputs
        return [*writer.lines(derivatives), "if argument:", "    return", *writer.lines([loglik])]

    def _start_lines(self, starts: list[Start], first: int) -> tuple[list[str], int]:
        chosen = starts[-1]
        for index in reversed(range(len(starts) - 1)):
            wanted = apply("equal", code("argument"), first + index)
            chosen = [apply("where", wanted, *pair) for pair in zip(starts[index], chosen, strict=True)]
        nodes = self._separator.summaries(split_logs(chosen, self._declaration.positive), self._events)
        writer = self._writer(self._planes)
        return writer.lines([(f"b.theta[{j}]", nodes[j]) for j in self._slopes]), writer.planes

    @functools.cached_property
    def fields(self) -> Fields:
        uses_logs = LOG_X in walk(self._laws.values())
        starts, always = find_starts(self._declaration, self._roles, self.passes_over_data, uses_logs)
        lines, planes = self._start_lines(starts[:1], 0)
        if len(starts) > 1:
            others, more_planes = self._start_lines(starts[1:], 1)
            planes = max(planes, more_planes)
            lines = ["if argument == 0:", *(f"    {line}" for line in [*lines, "return"]), *others]
        return {
            "pack": builtin("packing.pack") if self._packed else None,
            "prepare": generated(module(self._prepare)),
            "start": generated(module(lines)),
            "evaluate": generated(module(self._evaluate_lines())),
            "starts": always,
            "spare_starts": len(starts) - always,
            "statistics": self._statistics,
            "planes": planes,
        }

    @functools.cached_property
    def constant(self) -> Kernel:
        total = code("b.loglik[0]") + self._total(self._laws.__getitem__, part=1)
        return generated(module(self._writer().lines([("b.loglik[0]", total)])))

    @property
    def constant_passes_over_data(self) -> bool:
        return any(each.row for each in walk(substitute([self._total(self._laws.__getitem__, part=1)], self._names)))

    @functools.cached_property
    def outer_product(self) -> Kernel:
        def entry(subset: str, i: int, j: int) -> Node:
            scores = self._derivatives[subset][0]
            return apply("opaque", scores[i] * scores[j])

        return generated(module(self._writer().lines(self._matrix("fisher", entry))))
