"""The limit of the logistic MLE as n and p grow with p / n = kappa (Sur and Candès 2019)."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import interpolate, special

from fastmle.theory.separability import boundary, critical_gamma, normal_density, sinh_rule

_Z = np.linspace(-8, 8, 49)
_Z_WEIGHTS = normal_density(_Z) / normal_density(_Z).sum()
_STEP = 1e-5
_NEAREST = 1e-8  # of the boundary; nearer, rounding takes the solution's sixth digit
_TABLE_GAMMA, _TABLE_NODES, _TABLE_REACH = 100.0, 40, 5.0


class StateEvolution(NamedTuple):
    """With N(0, 1/n) covariates, an estimate is about N(alpha * truth, sigma^2).

    For a null coefficient, twice the log-likelihood ratio is about lr_factor = kappa sigma^2 / lam times chi-squared.
    """

    alpha: Any
    sigma: Any
    lam: Any
    lr_factor: Any


def _state(kappa: float, alpha: Any, sigma: Any, lam: Any) -> StateEvolution:
    return StateEvolution(alpha, sigma, lam, kappa * sigma**2 / lam)


def _misfit(logs: np.ndarray, kappa: float, gamma: float) -> np.ndarray:
    """The logs of the ratios of the three equations' sides.

    The outer integral is over t = prox(Q2), so no proximal map is solved; the inner is over Q1 given Q2.
    Stein's lemma has removed a factor gamma^2 from the equation for alpha, so that it holds at gamma = 0 too.
    """
    alpha, sigma, lam = np.exp(logs)
    noise = math.sqrt(kappa) * sigma
    spread = math.hypot(alpha * gamma, noise)
    t, weights = sinh_rule(-9 * spread - lam, 9 * spread, min(2.0, spread))
    pull = lam * special.expit(t)
    stiffness, q2 = pull * special.expit(-t), (t + pull) / spread
    weights *= 2 * normal_density(q2) * (1 + stiffness) / spread
    chance = special.expit(gamma / spread * (noise * _Z - alpha * gamma * q2[:, None]))
    mean, variance = weights * (chance @ _Z_WEIGHTS), weights * (chance * (1 - chance) @ _Z_WEIGHTS)
    sides = mean @ pull**2 / (kappa * sigma**2), variance @ pull / alpha, mean @ (stiffness / (1 + stiffness))
    return np.log(np.array(sides) / kappa)


def solve(kappa: float, gamma: float) -> StateEvolution:
    """Raises unless kappa is below the existence boundary."""
    edge = boundary(gamma)
    if kappa >= edge:
        raise ValueError(
            f"the MLE does not exist at kappa = {kappa:g}: with gamma = {gamma:g}, "
            f"the data are separable above kappa = {edge:.6g}"
        )
    # The classical limit, with E[expit'] good to 10%, times the growth towards the boundary.
    variance, growth = math.sqrt(16 + 2 * math.pi * gamma**2), 1 / math.sqrt(1 - kappa / edge)
    logs = np.log([growth, math.sqrt(variance) * growth, kappa * variance * growth**1.3])
    # Near the boundary the root lies in a long curved valley, where a line search stalls but capped steps do not.
    for _ in range(40 if kappa < edge * (1 - _NEAREST) else 0):
        slopes = [_misfit(logs + each, kappa, gamma) - _misfit(logs - each, kappa, gamma) for each in _STEP * np.eye(3)]
        step = np.linalg.solve(np.transpose(slopes), 2 * _STEP * _misfit(logs, kappa, gamma))
        logs -= step / max(1, 2 * np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            return _state(kappa, *np.exp(logs).tolist())
    raise ValueError(f"kappa = {kappa!r} is too near the existence boundary, {edge!r}, for the limit to be found")


class Table:
    """The solutions for one kappa, by splines. NaN beyond gamma = 100, and within about 0.1% of the boundary."""

    def __init__(self, kappa: float) -> None:
        self._kappa, self._end = kappa, math.asinh(min(critical_gamma(kappa), _TABLE_GAMMA))
        # The logs of the solution are even in this position, and linear in it towards the boundary.
        nodes = _TABLE_REACH * np.linspace(0, 1, _TABLE_NODES) ** 1.5
        logs = np.log([solve(kappa, gamma)[:3] for gamma in self._gamma(nodes).tolist()])
        self._logs = interpolate.CubicSpline(nodes, logs, bc_type=((1, np.zeros(3)), "not-a-knot"), extrapolate=False)
        self._gammas = self._gamma(np.linspace(0, _TABLE_REACH, 20_000, endpoint=False))
        state = self.at(self._gammas)
        self._variances = (state.alpha * self._gammas) ** 2 + kappa * state.sigma**2

    def _gamma(self, position: np.ndarray) -> np.ndarray:
        return np.sinh(self._end * np.tanh(position))

    def at(self, gamma: np.ndarray) -> StateEvolution:
        with np.errstate(invalid="ignore", divide="ignore"):
            return _state(self._kappa, *np.exp(self._logs(np.arctanh(np.arcsinh(gamma) / self._end))).T)

    def gamma_for(self, variance: np.ndarray) -> np.ndarray:
        """Given the variance of the fitted predictor on new rows; 0 if noise alone explains that."""
        return np.sqrt(np.interp(variance, self._variances, self._gammas**2, right=np.nan))


table = functools.lru_cache(16)(Table)
