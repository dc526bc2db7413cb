"""The range of an expression, by interval arithmetic. It may be wider than the true one, never narrower."""

import math
from collections.abc import Mapping

import numpy as np

from fastmle.codegen.evaluate import Evaluator
from fastmle.codegen.graph import ZERO, Node, apply, symbol, walk

Range = tuple[float, float]
_ANY: Range = (-math.inf, math.inf)
_RISING = {
    "exp": _ANY,
    "expm1": _ANY,
    "log": (0.0, math.inf),
    "log1p": (-1.0, math.inf),
    "sqrt": (0.0, math.inf),
    "arctan": _ANY,
    "expit": _ANY,
    "softplus": _ANY,
}
_BOUNDED = {"sin": (-1.0, 1.0), "cos": (-1.0, 1.0), "log_ndtr": (-math.inf, 0.0)}
_BOUNDED |= dict.fromkeys(("expm1_ratio", "log1p_ratio"), (0.0, math.inf))


def value_range(root: Node, symbols: Mapping[str, Range]) -> Range:
    done: dict[Node, Range] = {}
    for node in walk([root]):
        if node.arguments:
            done[node] = _combine(node, [done[each] for each in node.arguments])
        else:
            done[node] = (node.value, node.value) if node.op == "const" else symbols.get(node.value, _ANY)
    return done[root]


def _times(a: Range, b: Range) -> Range:
    corners = [x * y if x and y else 0.0 for x in a for y in b]
    return min(corners), max(corners)


def _size(a: Range) -> Range:
    return max(a[0], -a[1], 0.0), max(-a[0], a[1])


def _combine(node: Node, ranges: list[Range]) -> Range:
    a, b = ranges[0], ranges[-1]
    match node.op:
        case "add":
            return a[0] + b[0], a[1] + b[1]
        case "sub":
            return a[0] - b[1], a[1] - b[0]
        case "neg":
            return -a[1], -a[0]
        case "abs":
            return _size(a)
        case "mul":
            return _times(_size(a), _size(a)) if node.arguments[0] is node.arguments[1] else _times(a, b)
        case "div" if b[0] >= 0 or b[1] <= 0:
            top, bottom = node.arguments
            if bottom.op == "add" and top in bottom.arguments and a[0] >= 0 and b[0] >= a[0]:
                return 0.0, 1.0  # a share, such as a / (a + b)
            return _times(a, (1 / b[1] if b[1] else -math.inf, 1 / b[0] if b[0] else math.inf))
        case "where":
            return min(ranges[1][0], b[0]), max(ranges[1][1], b[1])
    if node.op in _RISING:
        low, high = Evaluator(apply(node.op, symbol("end")))({"end": np.clip(a, *_RISING[node.op])})[0]
        return float(low), float(high)
    return _BOUNDED.get(node.op, _ANY)


def on_link_scale(node: Node, low: float, high: float) -> Node:
    """The log or logit that maps a range to the whole line, as `kernels.links` does."""
    above = apply("log", node - low) if low > -math.inf else ZERO
    below = apply("log", high - node) if high < math.inf else ZERO
    return node if above is below is ZERO else above - below
