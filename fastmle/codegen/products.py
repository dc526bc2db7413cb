"""Takes a sum of logs as the log of one product, which spares a pass its costliest step."""

from collections.abc import Container, Mapping, Sequence

from fastmle.codegen.graph import Node, apply, rewrite, walk
from fastmle.codegen.ranges import Range, value_range
from fastmle.codegen.separate import ALL
from fastmle.codegen.special import decay, falling_odds


def as_products(roots: Sequence[Node], ranges: Mapping[str, Range], stored: Container[Node]) -> list[Node]:
    """For unweighted sums of log(1 + u) with u of one sign, where nothing can cancel. `stored` sums stay."""
    # These take the log of each observation anyway.
    logged = {node.arguments[0] for node in walk(roots) if node.op == "log1p_ratio"}

    def rule(node: Node) -> Node:
        if node.op != "sum" or node in stored or node.value != ALL or not (term := node.arguments[0]).arguments:
            return node
        u = term.arguments[0]
        if term.op == "softplus":
            return apply("sum", apply("where", u > 0, u, 0), value=ALL) + apply("sum_log1p", decay(u), value=ALL)
        if term.op == "log1p":
            low, high = value_range(u, ranges)
            if u in logged or low < 0 < high:
                return node
            if low >= 0:
                return apply("sum_log1p", u, value=ALL)
        # A product that falls towards 0 would lose digits, so its inverse is taken.
        odds = falling_odds(term)
        return node if odds is None else -apply("sum_log1p", odds, value=ALL)

    return rewrite(roots, rule)
