"""Symbolic derivatives, in the solver's local coordinates."""

import math
from collections.abc import Callable, Mapping, Sequence

from fastmle.codegen.graph import CONDITIONS, ONE, ZERO, Node, apply, const, rewrite, walk


def derivatives(roots: Sequence[Node], seeds: Mapping[Node, Node]) -> list[Node]:
    """The derivative of each root along a direction; `seeds` holds those of the symbols that move.

    A product of powers also tracks its *relative* derivative. With a log link that is a constant, so the
    derivative is a multiple of the node itself: exact, free of units, and already computed.
    """
    moving = frozenset(each.value for each in seeds)
    slope: dict[Node, Node] = {}
    relative: dict[Node, Node | None] = {}

    def still(node: Node) -> bool:
        return node.op == "hold" or node.op in CONDITIONS or not node.symbols & moving

    def ratio(node: Node) -> Node:
        known = relative[node]
        return slope[node] / node if known is None else known

    for node in walk(roots, still):
        if still(node):
            slope[node] = relative[node] = ZERO
        elif node in seeds:
            slope[node], quotient = seeds[node], seeds[node] / node
            relative[node] = None if quotient.op == "div" else quotient
        else:
            relative[node] = rate = _relative(node, [relative[each] for each in node.arguments], slope)
            if rate is not None and rate.op == "const":
                slope[node] = rate * node
            else:
                slope[node] = _chain(node, [slope[each] for each in node.arguments], ratio)
    return [slope[root] for root in roots]


def _relative(node: Node, rates: list[Node | None], slope: Mapping[Node, Node]) -> Node | None:
    if node.op == "exp":
        return slope[node.arguments[0]]
    known = [rate for rate in rates if rate is not None]
    if len(known) < len(rates):
        return None
    if node.op in ("mul", "div"):
        return known[0] + known[1] if node.op == "mul" else known[0] - known[1]
    if node.op in ("add", "sub"):
        return known[0] if known[0] is known[1] else None
    return {"neg": known[0], "abs": known[0], "sqrt": known[0] / 2}.get(node.op)


def _chain(node: Node, d: list[Node], ratio: Callable[[Node], Node]) -> Node:
    a, b = node.arguments[0], node.arguments[-1]
    match node.op:
        case "add" | "sub" | "neg":
            return apply(node.op, *d)
        case "mul":
            return d[0] * b + a * d[1]
        case "div":
            return (d[0] - node * d[1]) / b
        case "where":
            return apply("where", a, d[1], d[2])
        case "log":
            return ratio(a)
        case "log1p":
            return d[0] / (1 + a)
        case "lgamma":
            return (a * apply("log", a) - 0.5 + apply("stirling", a, value=1)) * ratio(a)
        case "stirling":
            return apply("stirling", a, value=node.value + 1) * ratio(a)
        case "log_gamma_tail":
            return _gamma_tail(node, ratio(a), ratio(node.arguments[1]))
    return _outer(node, a) * d[0]


def _outer(node: Node, a: Node) -> Node:
    match node.op:
        case "exp":
            return node
        case "expm1":
            return apply("exp", a)
        case "sqrt":
            return 0.5 / node
        case "abs":
            return apply("where", a > 0, 1, apply("where", a < 0, -1, 0))
        case "floor":
            return ZERO
        case "sin":
            return apply("cos", a)
        case "cos":
            return -apply("sin", a)
        case "arctan":
            return 1 / (1 + a * a)
        case "softplus":
            return apply("expit", a)
        case "expit":
            return node * apply("expit", -a)
        case "log_ndtr":
            return apply("normal_hazard", a)
        case "normal_hazard":
            # The sum cancels far out; the product is 1 - 1/a^2 there, so either branch keeps seven digits.
            return -apply("where", a < -1e4, 1, node * (a + node))
        case "log1p_ratio" | "expm1_ratio":
            return apply(node.op, a, value=node.value + 1)
        case "polynomial":
            return apply("polynomial", a, value=tuple(j * each for j, each in enumerate(node.value))[1:])
    raise TypeError(f"{node.op.removeprefix('sample_')} of a parameter cannot be differentiated")


def _gamma_tail(node: Node, rate_a: Node, rate_x: Node) -> Node:
    """The node's value counts the derivatives in log(a). Those in log(x) follow from the density."""
    front, front_slope = node.arguments[2:4]
    hazard = apply("exp", front - apply(node.op, *node.arguments, value=0))
    if node.value:
        hazard = hazard * (front_slope - node)
    return apply(node.op, *node.arguments, value=node.value + 1) * rate_a - hazard * rate_x


def local_slope(value: Node, low: float, high: float, unit: Node = ONE) -> Node:
    """d value / d local coordinate, as `kernels.links` moves it. A real parameter's unit stays as it is."""
    if math.isinf(low) and math.isinf(high):
        return unit if unit.op == "const" else apply("hold", unit)
    above, below = value - low, high - value
    return above if math.isinf(high) else below if math.isinf(low) else above * below / const(high - low)


def release(roots: Sequence[Node]) -> list[Node]:
    """Removes the marks that kept units constant, so that they cancel."""
    return rewrite(roots, lambda node: node.arguments[0] if node.op == "hold" else node)


def gradient_and_hessian(
    root: Node, slopes: Mapping[int, tuple[Node, Node]], second: bool = True
) -> tuple[dict[int, Node], dict[tuple[int, int], Node]]:
    """By the index of each (symbol, slope). The Hessian holds its lower triangle."""
    gradient = {j: derivatives([root], {value: slope})[0] for j, (value, slope) in slopes.items()}
    hessian: dict[tuple[int, int], Node] = {}
    for i, (value, slope) in slopes.items() if second else ():
        earlier = [j for j in slopes if j <= i]
        row = derivatives([gradient[j] for j in earlier], {value: slope})
        hessian.update(((i, j), entry) for j, entry in zip(earlier, row, strict=True))
    released = iter(release([*gradient.values(), *hessian.values()]))
    return {j: next(released) for j in gradient}, {pair: next(released) for pair in hessian}
