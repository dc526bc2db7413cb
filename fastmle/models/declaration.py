"""A scalar family's declaration, traced into graphs."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmle.codegen.evaluate import Evaluator
from fastmle.codegen.formula import suggestion
from fastmle.codegen.graph import Node, const, row_symbol, walk
from fastmle.codegen.separate import X, split_logs
from fastmle.codegen.trace import Traced, TraceError, call_by_name, to_number
from fastmle.models.arguments import count
from fastmle.models.domains import Domain, real
from fastmle.models.model import coordinate_symbol

MAX_PARAMETERS = 16
U = row_symbol("u")

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Declaration:
    """Graphs of X (the quantile, of U) and of the parameters' symbols. Unlike functions, they pickle."""

    name: str
    support: Domain
    domains: dict[str, Domain]
    density: Node
    survival: Node | None
    quantile: Node | None
    information: dict[tuple[int, int], Node] | None
    starts: list[dict[int, Node]]
    has_mle: bool  # the first start claims to be the estimate
    has_cluster_start: bool  # the last start is also tried with its location at each observation
    interior: dict[str, Domain] | None
    least_n: int
    built_in: bool

    @property
    def symbols(self) -> list[Node]:
        return [coordinate_symbol(j) for j in range(len(self.domains))]

    @property
    def bounds(self) -> tuple[Node, Node]:
        names = list(self.domains)
        low, high = (
            coordinate_symbol(names.index(each)) if isinstance(each, str) else const(each)
            for each in (self.support.low, self.support.high)
        )
        return low, high

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {
            node.value: (each.low, each.high) for node, each in zip(self.symbols, self.domains.values(), strict=True)
        }

    @property
    def positive(self) -> bool:
        low = self.support.low
        low = self.domains[low].low if isinstance(low, str) else low
        return bool(low > 0 or (low == 0 and not self.support.discrete))

    @functools.cached_property
    def _density_evaluator(self) -> Evaluator:
        return Evaluator(*split_logs([self.density], positive=False))

    def log_density(self, x: Any, point: Any) -> np.ndarray:
        """By NumPy, for x in the support. The point's entries may be arrays."""
        return self._density_evaluator({**self.values(point), X.value: x})[0]

    def values(self, point: Any) -> dict[str, Any]:
        return {node.value: value for node, value in zip(self.symbols, point, strict=True)}

    def describe(self, point: Any) -> str:
        return ", ".join(f"{name}={value:g}" for name, value in zip(self.domains, point, strict=True))


def declare(
    density: Function,
    support: Domain,
    domains: Mapping[str, Domain],
    functions: Mapping[str, Function | None],
    interior: Mapping[str, Domain] | None,
    least_n: int,
) -> Declaration:
    name = getattr(density, "__name__", "family").strip("<>")
    _check_domains(name, support, domains)
    if interior:
        _check_domains(name, real, interior)
    names = list(domains)
    for each in (interior or {}).keys() - domains.keys():
        raise ValueError(f"`interior` of {name} names {each!r}; {suggestion(each, names)}")
    traced = {each: Traced(coordinate_symbol(j)) for j, each in enumerate(names)}

    def trace_law(function: Function | None, variable: Node) -> Node | None:
        if function is None:
            return None
        node = to_number(call_by_name(function, traced, variable))
        if any(each.op.startswith("sample_") for each in walk([node])):
            raise TraceError(f"{name} must be written for one observation, with no sum or mean; fastmle adds them up")
        return node

    if next(iter(inspect.signature(density).parameters), None) in (None, *names):
        raise TypeError(f"the first argument of {name} must be the observation, as in {name}(x, {', '.join(names)})")
    log_density = trace_law(density, X)
    assert log_density is not None
    for j, each in enumerate(names):
        if coordinate_symbol(j).value not in log_density.symbols and each not in (support.low, support.high):
            raise ValueError(f"the density of {name} does not depend on {each!r}; remove it from `parameters`")
    known = {each: traced[each] for each in names if domains[each].discrete}
    starters = (functions[each] for each in ("mle", "start", "cluster_start"))
    guesses = [call_by_name(function, known, X) for function in starters if function is not None]
    information = functions["information"]
    return Declaration(
        name=name,
        support=support,
        domains=dict(domains),
        density=log_density,
        survival=trace_law(functions["log_survival"], X),
        quantile=trace_law(functions["quantile"], U),
        information=None if information is None else _matrix(call_by_name(information, traced), domains),
        starts=[_start(each, names) for guess in guesses for each in _alternatives(guess)],
        has_mle=functions["mle"] is not None,
        has_cluster_start=functions["cluster_start"] is not None,
        interior=None if interior is None else dict(interior),
        least_n=count("least_n", least_n),
        built_in=str(getattr(density, "__module__", "")).startswith("fastmle.catalogue."),
    )


def _check_domains(name: str, support: Domain, domains: Mapping[str, Domain]) -> None:
    if not isinstance(domains, Mapping) or not 1 <= len(domains) <= MAX_PARAMETERS:
        raise ValueError(f"the parameters of {name} must map 1 to {MAX_PARAMETERS} names to domains")
    for label, domain in [("the support", support), *domains.items()]:
        if not isinstance(domain, Domain):
            raise TypeError(f"{label} of {name} needs a domain such as fm.positive or fm.between(0, 1), not {domain!r}")
        for bound in (domain.low, domain.high):
            if isinstance(bound, str) and domain is not support:
                raise ValueError(f"only a support's bounds may name parameters; reparametrise {label!r} of {name}")
            if isinstance(bound, str) and bound not in domains:
                raise ValueError(f"the support of {name} names {bound!r}; {suggestion(bound, domains)}")
    if support.discrete and support.low == -math.inf:
        raise ValueError(f"the support of {name} is discrete, so it needs a lower bound")


def _alternatives(guess: Any) -> list[Any]:
    several = isinstance(guess, list) and all(isinstance(each, Mapping | tuple) for each in guess)
    return guess if several else [guess]


def _start(guess: Any, names: list[str]) -> dict[int, Node]:
    if not isinstance(guess, Mapping):
        values = guess if isinstance(guess, tuple | list) else [guess]
        if len(values) != len(names):
            raise ValueError(f"`start` and `mle` must give a value for each of {', '.join(names)}, or a dict by name")
        guess = dict(zip(names, values, strict=True))
    for name, value in guess.items():
        if name not in names:
            raise ValueError(f"`start` or `mle` gives the unknown parameter {name!r}; {suggestion(name, names)}")
        if _varies_by_row(to_number(value)):
            raise ValueError(f"the start of {name!r} must be a summary of the sample, such as x.mean()")
    return {names.index(name): to_number(value) for name, value in guess.items()}


def _varies_by_row(node: Node) -> bool:
    return X in walk([node], lambda each: each.op.startswith("sample_"))


def _matrix(given: Any, domains: Mapping[str, Domain]) -> dict[tuple[int, int], Node]:
    estimated = [j for j, domain in enumerate(domains.values()) if not domain.discrete]
    rows = given if isinstance(given, list | tuple | np.ndarray) else [[given]]
    lengths = [len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows]
    if lengths != [len(estimated)] * len(estimated):
        raise ValueError(f"`information` must give a {len(estimated)} by {len(estimated)} matrix, as nested lists")
    return {(i, j): to_number(rows[a][b]) for a, i in enumerate(estimated) for b, j in enumerate(estimated) if j <= i}
