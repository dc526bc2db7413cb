"""Changes of variable that map a scalar family's support to the whole line, for tables and for quadrature."""

import itertools
import math

from fastmle.codegen.corners import corners
from fastmle.codegen.differentiate import derivatives
from fastmle.codegen.graph import ONE, ZERO, Node, apply, const, row_symbol, substitute, walk
from fastmle.codegen.separate import X, split_logs
from fastmle.codegen.special import arcsinh, sinh
from fastmle.models.declaration import Declaration, U

# A variable on the whole line, which the support is mapped to.
Y = row_symbol("y")


def _logistic_density() -> Node:
    return -(apply("softplus", Y) + apply("softplus", -Y))


def _is_finite(bound: Node) -> bool:
    return not (bound.op == "const" and math.isinf(bound.value))


def unbounded_variable(declaration: Declaration) -> tuple[dict[Node, Node], Node]:
    """Replacements that put x in terms of Y, and the log of its derivative.

    The distances to the bounds are replaced whole, since x itself rounds to a bound while they still hold mass.
    """
    low, high = declaration.bounds
    if _is_finite(low) and _is_finite(high):
        above, below = ((high - low) * apply("expit", each) for each in (Y, -Y))
        gaps = {X - low: above, high - X: below}
        x, log_slope = low + above, apply("log", high - low) + _logistic_density()
    elif _is_finite(low):
        gaps, x, log_slope = {X - low: apply("exp", Y)}, low + apply("exp", Y), Y
    elif _is_finite(high):
        gaps, x, log_slope = {high - X: apply("exp", -Y)}, high - apply("exp", -Y), -Y
    else:
        gaps, x, log_slope = {}, Y, ZERO
    logs = {apply("log1p", each): apply("log", gaps[1 + each]) for each in (X, -X) if 1 + each in gaps}
    return {**gaps, **logs, X: x}, log_slope


def density_with_plain_logs(declaration: Declaration) -> Node:
    """With log(x) standing alone, so that it becomes Y exactly, even where x underflows."""
    return split_logs([declaration.density], declaration.positive, apply("log", X), ONE)[0]


def _stretched_variable(declaration: Declaration) -> tuple[dict[Node, Node], Node]:
    """As `unbounded_variable`, but power-law tails on the whole line too then fall exponentially."""
    replacements, log_slope = unbounded_variable(declaration)
    if replacements[X] is Y:
        return {X: sinh(Y)}, apply("softplus", 2 * Y) - Y - math.log(2)
    return replacements, log_slope


def _place_on_line(declaration: Declaration, x: Node) -> Node:
    """The inverse of `_stretched_variable`; 0 for a value outside the support."""
    low, high = declaration.bounds
    logs = [apply("log", gap) if _is_finite(end) else ZERO for end, gap in ((low, x - low), (high, high - x))]
    y = logs[0] - logs[1] if _is_finite(low) or _is_finite(high) else arcsinh(x)
    return apply("where", apply("abs", y) < math.inf, y, 0)


def _pausing_at(places: list[Node]) -> Node:
    """A rising function of Y, flat to fifth order at each place, so that the trapezoid rule sees no corner there."""
    ordered = list(places)
    for i, j in itertools.combinations(range(len(ordered)), 2):
        a, b = ordered[i], ordered[j]
        ordered[i], ordered[j] = apply("where", a < b, a, b), apply("where", a < b, b, a)

    def leaving(place: Node) -> Node:
        fourth = math.prod([Y - place] * 4, start=ONE)
        return place + (Y - place) * (fourth / (1 + fourth))

    y = leaving(ordered[0])
    for a, b in itertools.pairwise(ordered):
        near, far = (math.prod([each / (b - a)] * 5, start=ONE) for each in (Y - a, b - Y))
        y = apply("where", b < Y, leaving(b), apply("where", a < Y, a + (b - a) * (near / (near + far)), y))
    return y


def integration_variable(declaration: Declaration) -> tuple[dict[Node, Node], Node]:
    """Replacements that put x in terms of Y, and the log-density of Y."""
    density = density_with_plain_logs(declaration)
    if declaration.support.discrete:
        low, high = declaration.bounds
        mass = substitute([density], {X: Y})[0]
        return {X: Y}, apply("where", apply("or", low > Y, high < Y), -math.inf, mass)
    if declaration.quantile is not None and {const(math.inf), const(-math.inf)} & set(walk([density])):
        # The density has an edge that the support does not declare; the quantile smooths it away.
        return {X: substitute([declaration.quantile], {U: apply("expit", Y)})[0]}, _logistic_density()
    replacements, log_slope = _stretched_variable(declaration)
    if places := list(dict.fromkeys(_place_on_line(declaration, each) for each in corners(declaration.density))):
        y = _pausing_at(places)
        log_slope, *moved = substitute([log_slope, *replacements.values()], {Y: y})
        log_slope += apply("log", apply("abs", derivatives([y], {Y: ONE})[0]))
        replacements = dict(zip(replacements, moved, strict=True))
    return replacements, substitute([density], replacements)[0] + log_slope
