"""Generates the integrands that `kernels.quadrature` takes expectations of."""

import itertools
import math

from fastmle.codegen.differentiate import derivatives, gradient_and_hessian, release
from fastmle.codegen.emit import Writer, code, module
from fastmle.codegen.graph import ONE, ZERO, apply, factors, product, substitute
from fastmle.codegen.native import Kernel, builtin, generated
from fastmle.codegen.ranges import on_link_scale
from fastmle.codegen.separate import ALL, X
from fastmle.models.declaration import Declaration
from fastmle.models.likelihood import Slopes, unit_assignments
from fastmle.models.model import Fields
from fastmle.models.roles import Roles
from fastmle.models.variables import Y, density_with_plain_logs, integration_variable


def _theta_writer(declaration: Declaration) -> Writer:
    return Writer({node: code(f"b.theta[{j}]") for j, node in enumerate(declaration.symbols)})


def closed_form_information(declaration: Declaration, slopes: Slopes) -> Kernel:
    assert declaration.information is not None
    k, lines = len(declaration.domains), unit_assignments(slopes)
    for (i, j), entry in declaration.information.items():
        local = product(factors(release([entry * slopes[i][1] * slopes[j][1]])[0]))
        lines.append((f"b.fisher[{i * k + j}]", code("b.total[0]") * local))
    return generated(module(_theta_writer(declaration).lines(lines)))


def quadrature(declaration: Declaration, roles: Roles, slopes: Slopes, regular: Slopes, order: int) -> Fields:
    """The fields that integrate moments of the `regular` parameters' scores s and second derivatives h.

    Order 2 gives s[i], then s[i] s[j] for j <= i. Order 3 adds s[i] s[j] s[m] and s[i] h[j, m].
    """
    k = len(declaration.domains)
    roles.require_continuous()
    replacements, log_mass = integration_variable(declaration)
    gradient, hessian = gradient_and_hessian(density_with_plain_logs(declaration), regular, second=order == 3)
    s = [gradient.get(j, ZERO) for j in range(k)]
    size = sum((each * each for each in s), ZERO)
    terms = [ONE, size * apply("sqrt", size) if order == 3 else size]
    terms += s + [s[i] * s[j] for i in range(k) for j in range(i + 1)]
    if order == 3:
        triples = list(itertools.product(range(k), repeat=3))
        terms += [math.prod((s[each] for each in sorted(triple)), start=ONE) for triple in triples]
        terms += [s[i] * hessian.get((max(j, m), min(j, m)), ZERO) for i, j, m in triples]
    terms = substitute(terms, replacements)
    weight = code("b.node_weights[row]", row=True) * apply("exp", log_mass)
    usable = apply("and", weight > 0, terms[1] < math.inf)
    sums = [apply("sum", apply("where", usable, weight * term, 0), value=ALL) for term in terms]

    names = {node: code(f"b.standard[{j}]") for j, node in enumerate(declaration.symbols)}
    writer = Writer({**names, Y: code("b.nodes[row]", row=True)}, nodes=True)
    totals = [(f"b.moments[{at}]", code(f"b.moments[{at}]") + each) for at, each in enumerate(sums)]
    standard = [(f"b.standard[{j}]", node) for j, node in enumerate(roles.standard())]
    return {
        "standardise": generated(module(_theta_writer(declaration).lines(standard + unit_assignments(slopes)))),
        "log_mass": generated(module(writer.lines([("b.node_weights[row]", log_mass)]))),
        "integrand": generated(module(writer.lines(totals))),
        "integrate": builtin("quadrature.integrate"),
        "moment_count": len(terms),
        "lattice": int(declaration.support.discrete),
    }


def numerical_quantile(declaration: Declaration, roles: Roles) -> Fields:
    """With the fields of `quadrature`, what `kernels.quantiles` needs; and the quantile's range."""
    y = code("b.nodes[0]")
    standard = dict(zip(declaration.symbols, roles.standard(), strict=True))
    x = roles.location + roles.scale * substitute([integration_variable(declaration)[0][X]], {**standard, Y: y})[0]
    low, high = (
        each.value if each.op == "const" else sign * math.inf
        for each, sign in zip(declaration.bounds, (-1, 1), strict=True)
    )
    value = apply("where", code("argument") > 0, on_link_scale(x, low, high), x)
    outputs = [("b.node_weights[0]", value), ("b.node_weights[1]", derivatives([value], {y: ONE})[0])]
    locate = generated(module(_theta_writer(declaration).lines(outputs)))
    return {"locate": locate, "quantile": builtin("quantiles.quantile"), "quantile_range": (low, high)}
