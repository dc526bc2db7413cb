"""The expression graph. Equal expressions are one object, and arithmetic stays in the order written."""

import operator
import weakref
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

# Reductions turn a value for each observation (a *row* node) into one for the sample.
REDUCTIONS = frozenset({"sum", "sum_log1p", "min", "max", "keep"})
CONDITIONS = frozenset({"less", "less_equal", "equal", "and", "or", "not"})

NUMPY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
    "arctan": np.arctan,
    "less": np.less,
    "less_equal": np.less_equal,
    "equal": np.equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
    "where": np.where,
}


class Node:
    """An operation on other nodes."""

    __slots__ = ("__weakref__", "arguments", "digest", "op", "row", "symbols", "value")

    def __init__(self, op: str, arguments: tuple["Node", ...], value: Any) -> None:
        self.op, self.arguments, self.value = op, arguments, value
        self.row: bool = op == "row" or (op not in REDUCTIONS and any(each.row for each in arguments))
        own = [value] if op in ("symbol", "row") else []
        self.symbols: frozenset[str] = frozenset(own).union(*(each.symbols for each in arguments))
        # The same in every process, so that the order of operands, and with it the generated source, is too.
        self.digest: int = hash((zlib.crc32(f"{op}{value!r}".encode()), *(each.digest for each in arguments)))

    def __reduce__(self) -> Any:
        return make, (self.op, self.arguments, self.value)

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(map(repr, self.arguments))})" if self.arguments else str(self.value)

    def __add__(self, other: Any) -> "Node":
        return apply("add", self, other)

    def __radd__(self, other: Any) -> "Node":
        return apply("add", other, self)

    def __sub__(self, other: Any) -> "Node":
        return apply("sub", self, other)

    def __rsub__(self, other: Any) -> "Node":
        return apply("sub", other, self)

    def __mul__(self, other: Any) -> "Node":
        return apply("mul", self, other)

    def __rmul__(self, other: Any) -> "Node":
        return apply("mul", other, self)

    def __truediv__(self, other: Any) -> "Node":
        return apply("div", self, other)

    def __rtruediv__(self, other: Any) -> "Node":
        return apply("div", other, self)

    def __neg__(self) -> "Node":
        return apply("neg", self)

    def __lt__(self, other: Any) -> "Node":
        return apply("less", self, other)

    def __gt__(self, other: Any) -> "Node":
        return apply("less", other, self)


Operand = Node | float
_interned: weakref.WeakValueDictionary[Any, Node] = weakref.WeakValueDictionary()


def make(op: str, arguments: tuple[Node, ...] = (), value: Any = None) -> Node:
    key = (op, repr(value), *map(id, arguments))
    found = _interned.get(key)
    return found if found is not None else _interned.setdefault(key, Node(op, arguments, value))


def const(value: Operand) -> Node:
    return value if isinstance(value, Node) else make("const", value=float(value) + 0.0)


def symbol(name: str) -> Node:
    return make("symbol", value=name)


def row_symbol(name: str) -> Node:
    return make("row", value=name)


ZERO, ONE = const(0), const(1)


def apply(op: str, *operands: Operand, value: Any = None) -> Node:
    """The node for an operation, simplified only in ways that add no rounding error."""
    arguments = tuple(map(const, operands))
    if op in NUMPY_FUNCTIONS and all(each.op == "const" for each in arguments):
        with np.errstate(all="ignore"):
            return const(NUMPY_FUNCTIONS[op](*(each.value for each in arguments)))
    simpler = _RULES[op](*arguments) if op in _RULES else None
    if simpler is not None:
        return simpler
    if op in ("add", "mul"):
        arguments = tuple(sorted(arguments, key=operator.attrgetter("digest")))
    return make(op, arguments, value)


def as_number(node: Node) -> Node:
    return apply("where", node, 1, 0) if node.op in CONDITIONS else node


def _negated(node: Node) -> Node | None:
    """What the node is the negative of, if it is written with a sign."""
    if node.op == "const" and node.value < 0:
        return const(-node.value)
    return node.arguments[0] if node.op == "neg" else None


def _add(a: Node, b: Node) -> Node | None:
    if a is b:
        return 2 * a
    for first, second in ((a, b), (b, a)):
        if second is ZERO:
            return first
        if (positive := _negated(second)) is not None:
            return first - positive
    return None


def _sub(a: Node, b: Node) -> Node | None:
    if a is b or b is ZERO or a is ZERO:
        return ZERO if a is b else a if b is ZERO else -b
    if (positive := _negated(a)) is not None:
        return -(positive + b)
    if (positive := _negated(b)) is not None:
        return a + positive
    return apply("expit", -b.arguments[0]) if a is ONE and b.op == "expit" else None


def _signs_outside(op: str, a: Node, b: Node) -> Node | None:
    if (positive := _negated(a)) is not None:
        return -apply(op, positive, b)
    return None if (positive := _negated(b)) is None else -apply(op, a, positive)


def _mul(a: Node, b: Node) -> Node | None:
    if a is ZERO or b is ZERO:
        return ZERO
    return b if a is ONE else a if b is ONE else _signs_outside("mul", a, b)


def _div(a: Node, b: Node) -> Node | None:
    if a is ZERO or b is ONE or a is b:
        return ONE if a is b else a
    if a.op == "mul" and b in a.arguments:
        return a.arguments[a.arguments[0] is b]
    return _signs_outside("div", a, b)


def _log(a: Node) -> Node | None:
    if a.op == "expit":
        return -apply("softplus", -a.arguments[0])
    return a.arguments[0] if a.op == "exp" else None


def _log1p(a: Node) -> Node | None:
    return apply("log", 1 + a) if a.op == "neg" and a.arguments[0].op == "expit" else None


def _where(condition: Node, yes: Node, no: Node) -> Node | None:
    if condition.op == "const":
        return yes if condition.value else no
    return yes if yes is no else None


_RULES: dict[str, Callable[..., Node | None]] = {
    "add": _add,
    "sub": _sub,
    "mul": _mul,
    "div": _div,
    "neg": lambda a: a.arguments[0] if a.op == "neg" else None,
    "log": _log,
    "log1p": _log1p,
    "where": _where,
}


def walk(roots: Iterable[Node], stop: Callable[[Node], bool] = lambda node: False) -> list[Node]:
    """Every node once, after its arguments. It does not look beneath a node at which `stop` holds."""
    order: dict[Node, None] = {}
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        node, expanded = pending.pop()
        if expanded or node in order or stop(node):
            order.setdefault(node)
        else:
            pending += [(node, True), *((each, False) for each in reversed(node.arguments))]
    return list(order)


def rewrite(roots: Iterable[Node], rule: Callable[[Node], Node]) -> list[Node]:
    """Applies the rule to each node, once its arguments have been rewritten."""
    roots, done = list(roots), dict[Node, Node]()
    for node in walk(roots):
        done[node] = rule(_rebuilt(node, done))
    return [done[root] for root in roots]


def substitute(roots: Iterable[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    roots, done = list(roots), dict[Node, Node]()
    for node in walk(roots, replacements.__contains__):
        done[node] = replacements[node] if node in replacements else _rebuilt(node, done)
    return [done[root] for root in roots]


def _rebuilt(node: Node, done: Mapping[Node, Node]) -> Node:
    arguments = tuple(done[each] for each in node.arguments)
    return node if arguments == node.arguments else apply(node.op, *arguments, value=node.value)


def factors(node: Node, whole: Callable[[Node], bool] = lambda node: False) -> dict[Node, int]:
    """The node as a product of integer powers. Nodes at which `whole` holds are not taken apart."""
    found: dict[Node, int] = {}
    pending = [(node, 1)]
    while pending:
        node, power = pending.pop()
        if node.op == "neg":
            pending += [(const(-1), 1), (node.arguments[0], power)]
        elif node.op in ("mul", "div") and not whole(node):
            pending += [(node.arguments[1], power if node.op == "mul" else -power), (node.arguments[0], power)]
        else:
            found[node] = found.get(node, 0) + power
    return {factor: power for factor, power in found.items() if power}


def product(powers: Mapping[Node, int]) -> Node:
    """Alternates multiplying and dividing, so that factors in the data's units cancel before they overflow."""
    above = [factor for factor, power in powers.items() for _ in range(power) if factor.op != "const"]
    below = [factor for factor, power in powers.items() for _ in range(-power) if factor.op != "const"]
    result = ONE
    while above or below:
        result = result * ((above.pop() if above else ONE) / (below.pop() if below else ONE))
    scale = ONE
    for factor, power in powers.items():
        for _ in range(abs(power) if factor.op == "const" else 0):
            scale = scale * factor if power > 0 else scale / factor
    return scale * result
