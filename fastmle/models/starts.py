"""Starts for a scalar family, from the data alone: the declared ones, then ones derived from the parameters' roles."""

import math

from fastmle.codegen.graph import Node, apply, const
from fastmle.codegen.separate import X
from fastmle.codegen.trace import Traced
from fastmle.models.declaration import Declaration
from fastmle.models.domains import Domain
from fastmle.models.roles import Roles

Start = list[Node]

# The spare starts try shapes on either side of the first guess.
_SHAPES = (1.0, 4.0, 0.25)


def _centre_and_spread(declaration: Declaration, roles: Roles, robust: bool, uses_logs: bool) -> tuple[Node, Node]:
    """Moments if the family has sufficient statistics; otherwise it may have heavy tails."""
    x = Traced(X)
    centre = x.median() if robust else x.mean()
    if declaration.positive:
        return centre.node, apply("exp", Traced(apply("log", X)).mean().node) if robust and uses_logs else centre.node
    size = abs(x - centre if any(roles.shifts) else x)
    if not robust:
        return centre.node, x.std().node if any(roles.shifts) else size.mean().node
    return centre.node, apply("where", size.median().node > 0, size.median().node, size.mean().node)


def _shape(domain: Domain, value: Node, lean: float) -> Node:
    if math.isinf(domain.low):
        return lean + 0.2 * apply("log", value) if math.isinf(domain.high) else domain.high - value
    return domain.low + (value if math.isinf(domain.high) else (domain.high - domain.low) * value / (1 + value))


def find_starts(declaration: Declaration, roles: Roles, robust: bool, uses_logs: bool) -> tuple[list[Start], int]:
    """All the starts, and how many of them are always tried."""
    roles.require_continuous()
    centre, spread = _centre_and_spread(declaration, roles, robust, uses_logs)
    x, support = Traced(X), declaration.support

    def derived(shape: Node, inset: bool, lean: float = 0.1, place: tuple[Node, Node] = (centre, spread)) -> Start:
        start = []
        for j, (name, domain) in enumerate(declaration.domains.items()):
            if name in (support.low, support.high):
                # The density may vanish or diverge on the bound itself, and the starts then keep off it.
                edge, sign = (x.min().node, -1) if name == support.low else (x.max().node, 1)
                gap = edge if domain.low == 0 else x.max().node - x.min().node
                start.append(edge + sign * 0.1 * (inset or roles.fades_at_bound(j)) * gap)
            elif roles.is_shape(j):
                start.append(_shape(domain, shape, lean))
            else:
                start.append(roles.guess(j, *place))
        return start

    first = plain = derived(const(1), inset=False)
    if not declaration.starts and robust and uses_logs:
        moments = roles.exponent_start([node.value if node.op == "const" else 1.0 for node in plain])
        first = [moments.get(j, node) for j, node in enumerate(plain)]
    always = [[given.get(j, node) for j, node in enumerate(first)] for given in declaration.starts]
    if not always:
        # A shape on the whole line may have a stationary point at 0, as the skew-normal's has: try both sides.
        leaning = [derived(const(1), False, lean) for lean in (2.5, -2.5)]
        always = [first, *(each for each in leaning if each != plain and robust)]
    shapes = [const(each) for each in _SHAPES]
    if all(map(roles.is_shape, range(len(first)))):
        # With no scale parameter to go by, the parameters may still be of the data's size, or of its inverse.
        shapes += [abs(x).mean().node, 1 / abs(x).mean().node]
    spares = [derived(shape, inset=True) for shape in shapes]
    # With a small scale known, the likelihood may overflow everywhere but near an extreme observation.
    ends = x.min().node, x.max().node
    for end in ends if robust and (declaration.positive or any(roles.shifts)) else ():
        spares.append(derived(const(1), True, place=(end, ends[1] - ends[0] if any(roles.shifts) else end)))
    return always + [each for at, each in enumerate(spares) if each not in always + spares[:at]], len(always)
