"""Finds the sufficient statistics: writes a sum over the sample as a sum of (parameters' part) * (sum over rows).

Data enter through a pivot and a spread, x = pivot + spread * t and log(x) = log(pivot) + log(x / pivot), so that
sums of powers and logs survive large offsets, tight samples and extreme units.
"""

from collections.abc import Iterable, Mapping, Sequence

from fastmle.codegen.graph import (
    ONE,
    ZERO,
    Node,
    apply,
    factors,
    product,
    rewrite,
    row_symbol,
    substitute,
    symbol,
    walk,
)

X = row_symbol("x")
TOTAL = symbol("total")

# Which observations a sum takes.
ALL, EVENTS, CENSORED = "all", "events", "censored"

_LEAST, _MOST = apply("min", X, value=ALL), apply("max", X, value=ALL)
_MEAN = apply("sum", X, value=ALL) / TOTAL
PIVOT = apply("where", _LEAST < _MOST, _MEAN, _LEAST)
_SPREAD = apply("where", _LEAST < _MOST, _MOST - _LEAST, 0)
_T = apply("opaque", (X - PIVOT) * apply("where", _LEAST < _MOST, 1 / (_MOST - _LEAST), 0))
LOG_X = apply("log_ratio", X, PIVOT)

_MOST_TERMS = 9

# A product of row nodes, and a sum of such products, each with its coefficient.
Term = tuple[tuple[Node, int], ...]
Form = dict[Term, Node]


def _without_cancelling(node: Node) -> Node:
    if node.op == "sub" and ONE in node.arguments and (other := _beside_one(node)).op == "exp":
        return apply("expm1", *other.arguments) * (-1 if node.arguments[0] is ONE else 1)
    if node.op != "log":
        return node
    inner = node.arguments[0]
    if inner.op == "add" and ONE in inner.arguments:
        return apply("log1p", _beside_one(inner))
    return apply("log1p", -inner.arguments[1]) if inner.op == "sub" and inner.arguments[0] is ONE else node


def _beside_one(node: Node) -> Node:
    return node.arguments[node.arguments[0] is ONE]


def split_logs(roots: Sequence[Node], positive: bool, log_x: Node = LOG_X, pivot: Node = PIVOT) -> list[Node]:
    """Takes exponentials out of the log of a product, and powers of x too if x is positive.

    It also turns the textbook log(1 + y) and exp(y) - 1 into forms that neither cancel nor overflow.
    """

    def rule(node: Node) -> Node:
        node = _without_cancelling(node)
        if node.op == "log1p" and node.arguments[0].op == "exp":
            return apply("softplus", node.arguments[0].arguments[0])
        if node.op != "log" or not node.row:
            return node
        argument, taken = node.arguments[0], ZERO
        powers = factors(argument)
        if any(factor.op == "exp" for factor in powers):
            for factor in [each for each in powers if each.op == "exp"]:
                taken = taken + powers.pop(factor) * factor.arguments[0]
            argument = product(powers)
        if positive and X in powers:
            taken = taken + powers.pop(X) * log_x
            # As written if x is the only data in it, so that the same rounded value is used everywhere.
            alone = not any(factor.row for factor in powers)
            argument = (
                substitute([argument], {X: pivot})[0] if alone else product({**powers, pivot: factors(argument)[X]})
            )
        return taken + apply("log", argument)

    return rewrite(roots, rule)


class Separator:
    """`unknown` names the parameters. Nodes of `written` are computed anyway, so products are not taken past them."""

    def __init__(self, unknown: Iterable[str], pivoted: bool, written: Iterable[Node] = ()) -> None:
        self._unknown, self._pivoted, self._written = frozenset(unknown), pivoted, set(walk(written))
        self._forms: dict[Node, Form] = {}

    def varies(self, node: Node) -> bool:
        return bool(node.symbols & self._unknown)

    def total(self, node: Node, subset: str = ALL) -> tuple[Node, Node]:
        """The weighted sum of a node: the part that depends on the parameters, and the rest."""
        varying = constant = ZERO
        for term, coefficient in self._form(node).items():
            part = coefficient * self._sum(product(dict(term)), subset)
            if self.varies(part):
                varying = varying + part
            else:
                constant = constant + part
        return varying, constant

    def summaries(self, roots: Sequence[Node], events: str) -> list[Node]:
        """Replaces the sample summaries of a traced `start` with reductions that the likelihood may share."""
        return rewrite(roots, lambda node: self._summary(node, events) if node.op.startswith("sample_") else node)

    @staticmethod
    def _sum(row: Node, subset: str) -> Node:
        if row is ONE:
            return {ALL: TOTAL, EVENTS: symbol("events"), CENSORED: TOTAL - symbol("events")}[subset]
        return apply("sum", row, value=subset)

    def _summary(self, node: Node, events: str) -> Node:
        row = node.arguments[0]
        extremes = [apply(op, row, value=ALL) for op in ("min", "max")]
        match node.op:
            case "sample_sum":
                return self._sum(X, ALL) if row is X else apply("add", *self.total(row))
            case "sample_event_sum":
                return apply("add", *self.total(row, events))
            case "sample_min" | "sample_max":
                return extremes[node.op == "sample_max"]
            case "sample_quantile":
                return apply("quantile", apply("keep", row), node.value * TOTAL, *extremes)
        terms = [(term, coefficient) for term, coefficient in self._form(row).items() if term]
        if len(terms) == 1 and terms[0][0] in (((_T, 1),), ((LOG_X, 1),)):
            centred, scale = terms[0][0][0][0], apply("abs", terms[0][1])
        else:
            centred, scale = row - self._sum(row, ALL) / TOTAL, ONE
        mean = self._sum(centred, ALL) / TOTAL
        return scale * apply("sqrt", apply("abs", self._sum(centred * centred, ALL) / TOTAL - mean * mean))

    def _form(self, root: Node) -> Form:
        for node in walk([root], lambda node: node in self._forms or not node.row):
            if node not in self._forms:
                self._forms[node] = {term: each for term, each in self._expand(node).items() if each is not ZERO}
        return self._forms[root]

    def _expand(self, node: Node) -> Form:
        if not node.row:
            return {(): node}
        if node is X and self._pivoted:
            return {(): PIVOT, ((_T, 1),): _SPREAD}
        forms = [self._forms[each] for each in node.arguments]
        if node.op == "neg":
            return {term: -each for term, each in forms[0].items()}
        # Sums of counts, such as trials - x, are exact as they stand.
        if node.op in ("add", "sub") and (self._pivoted or self.varies(node)):
            terms = forms[0] | forms[1]
            return {term: apply(node.op, forms[0].get(term, ZERO), forms[1].get(term, ZERO)) for term in terms}
        if node.op not in ("mul", "div"):
            return {((node, 1),): ONE}
        a, b = node.arguments
        if not b.row:
            return {term: apply(node.op, each, b) for term, each in forms[0].items()}
        if not a.row and node.op == "mul":
            return {term: a * each for term, each in forms[1].items()}
        if node.op == "div":
            forms[1] = self._monomial({factor: -power for factor, power in factors(b, lambda f: not f.row).items()})
        if all(map(self._sufficient, forms)) and len(forms[0]) * len(forms[1]) <= _MOST_TERMS:
            return self._distribute(*forms)
        return self._monomial(factors(node, lambda each: each is not node and (each in self._written or not each.row)))

    def _sufficient(self, form: Form) -> bool:
        return not any(self.varies(factor) for term in form for factor, _ in term)

    @staticmethod
    def _monomial(powers: Mapping[Node, int]) -> Form:
        rows = {factor: power for factor, power in powers.items() if factor.row}
        return {_term(rows): product({factor: power for factor, power in powers.items() if not factor.row})}

    @staticmethod
    def _distribute(first: Form, second: Form) -> Form:
        result: Form = {}
        for left, a in first.items():
            for right, b in second.items():
                powers = dict(left)
                for factor, power in right:
                    powers[factor] = powers.get(factor, 0) + power
                result[_term(powers)] = result.get(_term(powers), ZERO) + a * b
        return result


def _term(powers: Mapping[Node, int]) -> Term:
    return tuple(sorted((pair for pair in powers.items() if pair[1]), key=lambda pair: pair[0].digest))
