"""When Gaussian logistic data without an intercept can be separated, in the limit (Candès and Sur 2020)."""

import math

import numpy as np
from scipy import optimize, special

MAX_GAMMA = 1000.0


def sinh_rule(low: float, high: float, finest: float) -> tuple[np.ndarray, np.ndarray]:
    """Trapezoid nodes and weights for an integrand that has died at both ends and has its detail near 0."""
    u, step = np.linspace(math.asinh(low / finest), math.asinh(high / finest), 400, retstep=True)
    return finest * np.sinh(u), finest * np.cosh(u) * step


def normal_density(z: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)


def boundary(gamma: float) -> float:
    """The least E[max(Z - t V, 0)^2] over t, for normal Z, and V of density 2 expit(gamma v) phi(v)."""
    v, weights = sinh_rule(-9, 9, 1 / (1 + gamma))
    weights *= 2 * special.expit(gamma * v) * normal_density(v)

    def excess(t: float) -> np.ndarray:
        return normal_density(t * v) - t * v * special.ndtr(-t * v)

    t = optimize.brentq(lambda t: weights @ (v * excess(t)), -1, 1 + gamma)
    return min(0.5, float(weights @ (special.ndtr(-t * v) - t * v * excess(t))))


def critical_gamma(kappa: float) -> float:
    """The inverse of `boundary`, within 0 and MAX_GAMMA."""
    if kappa >= boundary(0):
        return 0.0
    if kappa <= boundary(MAX_GAMMA):
        return MAX_GAMMA
    return optimize.brentq(lambda gamma: boundary(gamma) - kappa, 0, MAX_GAMMA)
