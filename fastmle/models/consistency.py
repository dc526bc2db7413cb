"""Checks a user's quantile, log_survival and information against the density, at generic parameter values.

Nothing else would notice a slip in one of them, and each feeds published figures.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmle.codegen.evaluate import Evaluator
from fastmle.codegen.graph import Node, substitute
from fastmle.codegen.separate import X, split_logs
from fastmle.models.declaration import Declaration, U
from fastmle.models.variables import Y, density_with_plain_logs, unbounded_variable
from fastmle.theory.alias import mass_function
from fastmle.theory.inversion import inversion_table, invert

# Evenly spaced in the logit, so that the tails, where scores are large, are covered.
_LEVELS = 1 / (1 + np.exp(-np.linspace(-25, 25, 10_000)))


def check_options(declaration: Declaration, point: Sequence[float]) -> None:
    if declaration.built_in or declaration.quantile is declaration.survival is declaration.information is None:
        return
    values = declaration.values(point)
    try:
        x, weights, above = _tabulate(declaration, values)
    except ValueError:
        return  # these values may break a constraint between parameters; a sampler checks the user's own
    bulk = (above > 1e-3) & (above < 1 - 1e-3)

    def at(node: Node) -> np.ndarray:
        return Evaluator(node)({**values, X.value: x[bulk], U.value: 1 - above[bulk]})[0]

    agrees = {}
    with np.errstate(all="ignore"):
        if declaration.survival is not None:
            agrees["log_survival"] = np.allclose(at(declaration.survival), np.log(above[bulk]), 0, 1e-4)
        if declaration.quantile is not None and not declaration.support.discrete:
            agrees["quantile"] = np.allclose(at(declaration.quantile), x[bulk], 1e-4, 1e-4 * np.ptp(x[bulk]))
        if declaration.information is not None:
            agrees["information"] = _information_agrees(declaration, values, x, weights)
    for option in (name for name, fine in agrees.items() if not fine):
        raise ValueError(
            f"the `{option}` of {declaration.name} does not match its density, as at {declaration.describe(point)}. "
            f"Check both, or leave `{option}` out"
        )


def _tabulate(declaration: Declaration, values: dict[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values of x, their weights in an expectation, and the probability above each."""
    if declaration.support.discrete:
        log_pmf, bounds = Evaluator(declaration.density), Evaluator(*declaration.bounds)(values)
        x, masses = mass_function(lambda x: log_pmf({**values, X.value: x})[0], *bounds)
        return x, masses, 1 - masses.cumsum()
    replacements, log_slope = unbounded_variable(declaration)
    log_mass = Evaluator(substitute([density_with_plain_logs(declaration)], replacements)[0] + log_slope)
    y = invert(inversion_table(lambda y: log_mass({**values, Y.value: y})[0]), _LEVELS)
    return Evaluator(replacements[X])({**values, Y.value: y})[0], np.gradient(_LEVELS), 1 - _LEVELS


def _information_agrees(declaration: Declaration, values: dict[str, Any], x: np.ndarray, weights: np.ndarray) -> bool:
    """Entries that are declared NaN, or whose integrals do not visibly converge, pass."""
    assert declaration.information is not None
    density, scores = Evaluator(*split_logs([declaration.density], positive=False)), {}
    for j in {j for j, _ in declaration.information if declaration.symbols[j] not in declaration.bounds}:
        name = declaration.symbols[j].value
        up, down = (density({**values, X.value: x, name: values[name] + step})[0] for step in (1e-7, -1e-7))
        terms = np.sqrt(weights) * (up - down) / 2e-7
        terms[~np.isfinite(terms)] = 0
        if declaration.support.discrete or (terms[weights < 1e-9] ** 2).sum() < 1e-3 * (terms @ terms):
            scores[j] = terms
    return not any(
        abs(Evaluator(entry)(values)[0] - scores[i] @ scores[j])
        > 0.01 * np.linalg.norm(scores[i]) * np.linalg.norm(scores[j])
        for (i, j), entry in declaration.information.items()
        if i in scores and j in scores
    )
