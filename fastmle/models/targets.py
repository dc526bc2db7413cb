"""Targets: the functions of the parameters that are estimated, and the tables that kernels read them from."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastmle.codegen.assemble import Store, Tape
from fastmle.codegen.differentiate import gradient_and_hessian, local_slope
from fastmle.codegen.formula import parse
from fastmle.codegen.graph import ZERO, Node, factors, product, symbol
from fastmle.codegen.native import builtin
from fastmle.codegen.ranges import on_link_scale, value_range
from fastmle.codegen.trace import Traced, call_by_name, to_number
from fastmle.kernels.layout import DERIVED, QUANTILE, TARGET_LINKED, TARGET_WIDTH, Operation, Trait
from fastmle.models import arguments
from fastmle.models.family import Family
from fastmle.models.model import Fields, coordinate_symbol, element_labels


@dataclass(frozen=True)
class Quantile:
    """A target: the model's quantile at a probability."""

    probability: float

    def __repr__(self) -> str:
        return f"quantile({self.probability:.10g})"


def quantile(q: float) -> Quantile:
    """The target with probability q below it: a B10 life is `quantile(0.1)`, a 100-year level `quantile(0.99)`."""
    return Quantile(arguments.probability("the probability of a quantile", q))


@dataclass(frozen=True)
class Target:
    """`index` is a coordinate's, or DERIVED with a graph, or QUANTILE with a probability. Labels are not compared."""

    label: str = field(compare=False)
    index: int
    low: float
    high: float
    node: Node | None = None
    probability: float = 0.0
    irregular: bool = False  # it depends on a parameter that bounds the support, so it has no standard error
    degrees: int = 1  # of the likelihood ratio's chi-squared law: 2 if it depends on such parameters alone


def resolve(family: Family, given: Any, label: str | None = None) -> Target:
    model = family.model
    if isinstance(given, str):
        if given in model.parameters and model.parameters[given].shape:
            first = element_labels(given, model.parameters[given].shape)[0]
            raise ValueError(f"{given} is an array; name one of its elements, such as {first!r}")
        node = model.elements[given] if given in model.elements else parse(given, model.elements)
    elif isinstance(given, Quantile):
        found = model.quantile(given.probability)
        if not isinstance(found, Node):
            return _numerical_quantile(family, given, label or repr(given), found)
        node = found
    elif callable(given):
        node = to_number(call_by_name(given, {name: _traced(family, name) for name in model.parameters}))
        label = label or getattr(given, "__name__", "target").strip("<>")
    else:
        raise TypeError(f"a target must be a name, a formula, a function or fm.quantile(q), not {given!r}")
    return _from_graph(family, node, label or str(given))


def resolve_all(family: Family, given: Any) -> list[Target]:
    """From None (every parameter), one target, a list, or a mapping by label. An array's name gives its elements."""
    if given is None:
        given = family.labels
    if isinstance(given, Mapping):
        return [resolve(family, each, str(label)) for label, each in given.items()]
    found: list[Target] = []
    for each in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        whole = isinstance(each, str) and each in family.parameters
        names = [label for label in family.labels if label.partition("[")[0] == each] if whole else [each]
        found += [resolve(family, name) for name in names]
    return found


def _traced(family: Family, name: str) -> Any:
    shape = family.model.parameters[name].shape
    elements = np.empty(math.prod(shape), object)
    for at, label in enumerate(element_labels(name, shape)):
        elements[at] = Traced(family.model.elements[label])
    return elements.reshape(shape)[()]


def _indices(node: Node) -> list[int]:
    return sorted(int(name.removeprefix("theta")) for name in node.symbols)


def _irregularity(family: Family, indices: list[int]) -> dict[str, Any]:
    bounding = [bool(family.model.coordinates[j].traits & Trait.BOUNDS_SUPPORT) for j in indices]
    return {"irregular": any(bounding), "degrees": 1 + all(bounding)}


def _range(family: Family, node: Node) -> tuple[float, float]:
    ranges = {}
    for j in _indices(node):
        coordinate, known = family.model.coordinates[j], family.fixed_point[j]
        domain = coordinate.edges or coordinate.link
        ranges[coordinate_symbol(j).value] = (domain.low, domain.high) if math.isnan(known) else (known, known)
    return value_range(node, ranges)


def without_pole(family: Family, target: Target, value: float) -> Target | None:
    """For a ratio whose denominator can change sign: a target that is 0 where the ratio has this value.

    A restricted fit could not pass through the pole to reach a value on its far side.
    """
    powers = {} if target.node is None else factors(target.node)
    poles = {each: -power for each, power in powers.items() if power < 0 and math.prod(_range(family, each)) < 0}
    if not poles:
        return None
    numerator = product({each: power for each, power in powers.items() if each not in poles})
    return replace(_from_graph(family, numerator - value * product(poles), target.label), low=-math.inf, high=math.inf)


def _from_graph(family: Family, node: Node, label: str) -> Target:
    free = [j for j in _indices(node) if math.isnan(family.fixed_point[j])]
    if not free:
        raise ValueError(f"the target {label!r} does not depend on a free parameter of {family!r}")
    low, high = _range(family, node)
    return Target(label, free[0] if node.op == "symbol" else DERIVED, low, high, node, **_irregularity(family, free))


def _numerical_quantile(family: Family, given: Quantile, label: str, fields: Fields) -> Target:
    low, high = fields["quantile_range"]
    return Target(label, QUANTILE, low, high, None, given.probability, **_irregularity(family, family.free))


def target_fields(
    family: Family, targets: Sequence[Target], *, second_order: bool, linked: bool, prior: bool
) -> Fields:
    """The rows of the targets, then (if asked) of derived ones on their link scales, and of the log prior."""
    coordinates = family.model.coordinates
    k = len(coordinates)
    inputs = {coordinate_symbol(j).value: (Operation.PARAMETER, j) for j in range(k)}
    tape = Tape(inputs | {f"unit{j}": (Operation.UNIT, j) for j in range(k)})
    rows: list[list[int]] = []
    probabilities: list[float] = []
    fields: Fields = {}

    def add(index: int, node: Node | None, second: bool, irregular: bool = False, probability: float = 0.0) -> int:
        marks = tape.add(_sections(family, node, second)) if node is not None and index == DERIVED else [0, 0, 0]
        rows.append([index, *marks, irregular, len(rows)])
        probabilities.append(probability)
        return len(rows) - 1

    for each in targets:
        add(each.index, each.node, second_order, each.irregular, each.probability)
        if each.index == QUANTILE:
            found = family.model.quantile(each.probability)
            assert not isinstance(found, Node)
            fields |= {name: value for name, value in found.items() if name != "quantile_range"}
    for row, each in enumerate(targets if linked else ()):
        if each.index < 0:
            node = each.node and on_link_scale(each.node, each.low, each.high)
            # A negative probability asks for a numerical quantile on its link scale.
            rows[row][TARGET_LINKED] = add(each.index, node, True, probability=-each.probability)
    if prior:
        fields |= {"prior_target": add(DERIVED, family.log_prior, True), "prior": builtin("tape.add_prior")}
    if any(row[0] < 0 for row in rows):
        fields |= {**tape.fields(), "target": builtin("tape.target"), "registers": tape.registers}
    edges: list[Any] = [each.edges or each.link for each in coordinates]
    edges += targets
    return fields | {
        "targets": np.array(rows, np.int64).reshape(-1, TARGET_WIDTH),
        "target_count": len(targets),
        "probabilities": np.array(probabilities),
        "edge_low": np.array([each.low for each in edges]),
        "edge_high": np.array([each.high for each in edges]),
    }


@functools.lru_cache(1024)
def _sections(family: Family, node: Node, second: bool) -> list[list[Store]]:
    coordinates, slopes = family.model.coordinates, {}
    for j in _indices(node):
        if math.isnan(family.fixed_point[j]):
            value, link = coordinate_symbol(j), coordinates[j].link
            slopes[j] = value, local_slope(value, link.low, link.high, symbol(f"unit{j}"))
    gradient, hessian = gradient_and_hessian(node, slopes, second)
    first = [(Operation.SET_GRADIENT, j, each) for j, each in gradient.items()]
    entries = [(Operation.SET_HESSIAN, i * len(coordinates) + j, each) for (i, j), each in hessian.items()]
    return [[(Operation.SET_VALUE, 0, node), *first], [entry for entry in entries if entry[2] is not ZERO]]
