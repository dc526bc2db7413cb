"""Evaluates graphs with NumPy, which needs no compiling."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmle.codegen.graph import NUMPY_FUNCTIONS, Node, walk
from fastmle.codegen.special import lower

PIECE = 8192  # values to evaluate at once, so that a long formula's intermediate arrays stay in the cache


class Evaluator:
    """Graphs made ready to be evaluated many times."""

    def __init__(self, *roots: Node) -> None:
        self._roots = lower(roots)
        self._order = walk(self._roots)

    def __call__(self, values: Mapping[str, Any]) -> Sequence[Any]:
        done: dict[Node, Any] = {}
        with np.errstate(all="ignore"):
            for node in self._order:
                arguments = [done[each] for each in node.arguments]
                if node.op in NUMPY_FUNCTIONS:
                    done[node] = NUMPY_FUNCTIONS[node.op](*arguments)
                elif node.op == "polynomial":
                    done[node] = np.polyval(node.value[::-1], arguments[0])
                elif arguments:
                    done[node] = _by_scipy(node, *arguments)
                else:
                    done[node] = node.value if node.op == "const" else values[node.value]
        return [done[root] for root in self._roots]


def _by_scipy(node: Node, *arguments: Any) -> Any:
    from scipy import special

    if node.op == "ndtri":
        return special.ndtri(*arguments)
    assert node.value == 0, "only kernels differentiate the incomplete gamma function in its shape"
    a, x, front = arguments[:3]
    tail, fraction = special.gammaincc(a, x), np.inf
    # Where the tail underflows, a few terms of its continued fraction (DLMF 8.9.2) are exact to rounding.
    for i in range(12, 0, -1):
        fraction = x + (2 * i - 1) - a + i * (a - i) / fraction
    far = np.where(x < np.inf, front - np.log(fraction), -np.inf)
    return np.where(tail > 0.5, np.log1p(-special.gammainc(a, x)), np.where(tail < 1e-290, far, np.log(tail)))
