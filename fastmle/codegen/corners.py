"""Finds the data values at which a piecewise expression changes its formula."""

from fastmle.codegen.graph import ZERO, Node, apply, walk
from fastmle.codegen.separate import X

_INVERSES = {"neg": "neg", "log": "exp", "exp": "log", "log1p": "expm1", "expm1": "log1p"}


def corners(root: Node) -> list[Node]:
    """In terms of the parameters. A condition that holds x more than once is not solved, and gives none."""
    found: list[Node] = []
    for node in walk([root]):
        if node.row and node.op == "abs":
            found += _solve(node.arguments[0], ZERO)
        elif node.row and node.op in ("less", "less_equal"):
            found += _solve(apply("sub", *node.arguments), ZERO)
    return list(dict.fromkeys(found))


def _solve(node: Node, value: Node) -> list[Node]:
    if node is X:
        return [value]
    if not node.row:
        return []
    a, b = node.arguments[0], node.arguments[-1]
    if node.op in _INVERSES:
        return _solve(a, apply(_INVERSES[node.op], value))
    if node.op == "abs" or (node.op == "mul" and a is b):
        size = value if node.op == "abs" else apply("sqrt", value)
        return _solve(a, size) + _solve(a, -size)
    if node.op not in ("add", "sub", "mul", "div") or (a.row and b.row):
        return []
    inner, other = (a, b) if a.row else (b, a)
    if node.op in ("sub", "div") and b.row:
        return _solve(inner, apply(node.op, other, value))
    return _solve(inner, apply({"add": "sub", "sub": "add", "mul": "div", "div": "mul"}[node.op], value, other))
