"""Checks a user's quantile, log_survival and information against the density.

Nothing else would notice a slip in one of them, and each feeds published figures.
"""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmle.codegen.differentiate import derivatives
from fastmle.codegen.evaluate import Evaluator
from fastmle.codegen.graph import ONE, Node, apply, substitute
from fastmle.codegen.separate import X
from fastmle.codegen.special import HALF_LOG_2_PI
from fastmle.models.declaration import Declaration, U
from fastmle.models.variables import Y, density_with_plain_logs, unbounded_variable
from fastmle.theory.alias import mass_function
from fastmle.theory.inversion import inversion_table, invert

# Evenly spaced in the logit, so that the tails, where scores are large, are covered.
_LEVELS = 1 / (1 + np.exp(-np.linspace(-25, 25, 10_000)))


def check_options(declaration: Declaration, point: Sequence[float]) -> None:
    """At one generic point."""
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
        bounds = Evaluator(*declaration.bounds)(values)
        x, masses = mass_function(lambda x: declaration.log_density(x, values.values()), *bounds)
        return x, masses, 1 - masses.cumsum()
    replacements, log_slope = unbounded_variable(declaration)
    log_mass = Evaluator(substitute([density_with_plain_logs(declaration)], replacements)[0] + log_slope)
    y = invert(inversion_table(lambda y: log_mass({**values, Y.value: y})[0]), _LEVELS)
    return Evaluator(replacements[X])({**values, Y.value: y})[0], np.gradient(_LEVELS), 1 - _LEVELS


def _information_agrees(declaration: Declaration, values: dict[str, Any], x: np.ndarray, weights: np.ndarray) -> bool:
    """Entries that are declared NaN, or whose integrals do not visibly converge, pass."""
    assert declaration.information is not None
    point, scores = np.array(list(values.values())), {}
    for j in {j for j, _ in declaration.information if declaration.symbols[j] not in declaration.bounds}:
        up, down = (declaration.log_density(x, point + step * np.eye(len(point))[j]) for step in (1e-7, -1e-7))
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


class QuantileCheck:
    """At the values that are sampled. `transform` makes a draw from Y, which is standard normal or else uniform."""

    def __init__(self, declaration: Declaration, transform: Node, normal: bool) -> None:
        self._declaration, self._ends = declaration, Evaluator(transform, *declaration.bounds)
        density, slope = substitute([declaration.density], {X: transform})[0], derivatives([transform], {Y: ONE})[0]
        # The log-density that the quantile and the density together imply for Y, less Y's own.
        self._excess = Evaluator(density + apply("log", slope) + (0.5 * Y * Y + HALF_LOG_2_PI if normal else 0))
        self._inner = np.linspace(-2.5, 2.5, 24) if normal else np.linspace(0.01, 0.99, 24)
        levels = [1e-12, 1 - 1e-12, 0.25, 0.75]
        self._outer = np.array([*map(statistics.NormalDist().inv_cdf, levels)] if normal else levels)

    def mismatches(self, points: np.ndarray) -> np.ndarray:
        """Where the two disagree, or the density has mass beyond the furthest draws."""
        columns, rows = points.T[..., None], np.zeros((len(points), 1))
        values = self._declaration.values(columns)
        excess = self._excess({**values, Y.value: self._inner})[0] + rows
        x, low, high = (each + rows for each in self._ends({**values, Y.value: self._outer}))
        with np.errstate(all="ignore"):
            step = 1e-3 * (x[:, 3:] - x[:, 2:3]) + 4 * np.spacing(abs(x[:, :2]))
            beyond = x[:, :2] + step * [-1, 1]
            mass = step * np.exp(self._declaration.log_density(beyond, columns))
        return ~(np.abs(excess) < 1e-4).all(axis=1) | ((low < beyond) & (beyond < high) & (mass > 1e-8)).any(axis=1)
