"""Takes a sum of logs as the log of one product, which spares a pass its costliest step."""

from collections.abc import Container, Mapping, Sequence

from fastmle.codegen.graph import Node, apply, rewrite, walk
from fastmle.codegen.ranges import Range, value_range
from fastmle.codegen.separate import ALL
from fastmle.codegen.special import decay


def as_products(roots: Sequence[Node], ranges: Mapping[str, Range], stored: Container[Node]) -> list[Node]:
    """For unweighted sums of log1p(u) with u >= 0, where nothing can cancel. `stored` sums stay as they are."""
    # These take the log of each observation anyway.
    logged = {node.arguments[0] for node in walk(roots) if node.op == "log1p_ratio"}

    def rule(node: Node) -> Node:
        if (
            node.op != "sum"
            or node in stored
            or node.value != ALL
            or (term := node.arguments[0]).op not in ("softplus", "log1p")
        ):
            return node
        u = term.arguments[0]
        if term.op == "softplus":
            return apply("sum", apply("where", u > 0, u, 0), value=ALL) + apply("sum_log1p", decay(u), value=ALL)
        return apply("sum_log1p", u, value=ALL) if u not in logged and value_range(u, ranges)[0] >= 0 else node

    return rewrite(roots, rule)
