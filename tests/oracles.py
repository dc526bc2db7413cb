"""Each built-in scalar family as SciPy has it, its log-density in mpmath, and settings to test it at."""

from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np
from scipy import stats

import fastmle as fm


class Oracle(NamedTuple):
    scipy: Callable  # the parameters by name -> a frozen SciPy distribution
    log_density: Callable  # (x, the parameters by name), in mpmath
    settings: list  # three ordinary ones, as tuples in the family's order
    extremes: list


def _lgamma(x):
    return mp.loggamma(x).real


def _gev(x, loc, scale, shape):
    z = (x - loc) / scale
    t = mp.log1p(shape * z) / shape if shape else z
    return -(1 + shape) * t - mp.exp(-t) - mp.log(scale)


def _gpd(x, scale, shape):
    return -(1 + shape) * (mp.log1p(shape * x / scale) / shape if shape else x / scale) - mp.log(scale)


def _negative_binomial(x, mean, size):
    ways = _lgamma(x + size) - _lgamma(size) - _lgamma(x + 1)
    return ways + size * mp.log(size / (size + mean)) + x * mp.log(mean / (size + mean))


def _student_t(x, df, loc, scale):
    constant = _lgamma((df + 1) / 2) - _lgamma(df / 2) - mp.log(mp.pi * df) / 2 - mp.log(scale)
    return constant - (df + 1) / 2 * mp.log1p(((x - loc) / scale) ** 2 / df)


def _normal(x, mu, sigma):
    return -(((x - mu) / sigma) ** 2) / 2 - mp.log(sigma * mp.sqrt(2 * mp.pi))


_LOCATIONS = [(1.0, 2.0), (-40.0, 0.3), (0.0, 500.0)], [(1e9, 1.0), (0.0, 1e-150), (-1e150, 1e149)]

ORACLES = {
    "bernoulli": Oracle(
        lambda p: stats.bernoulli(p),
        lambda x, p: x * mp.log(p) + (1 - x) * mp.log(1 - p),
        [(0.3,), (0.5,), (0.92,)],
        [(2e-5,), (1 - 2e-5,)],
    ),
    "binomial": Oracle(
        lambda trials, p: stats.binom(int(trials), p),
        lambda x, trials, p: mp.log(mp.binomial(trials, x) * p**x * (1 - p) ** (trials - x)),
        [(12, 0.3), (1, 0.5), (400, 0.97)],
        [(1e7, 1e-7), (1e9, 0.5), (50, 1 - 1e-6)],
    ),
    "poisson": Oracle(
        lambda rate: stats.poisson(rate),
        lambda x, rate: x * mp.log(rate) - rate - _lgamma(x + 1),
        [(3.5,), (0.2,), (250.0,)],
        [(2e-5,), (1e6,), (1e9,)],
    ),
    "geometric": Oracle(
        lambda p: stats.geom(p),
        lambda x, p: mp.log(p) + (x - 1) * mp.log(1 - p),
        [(0.3,), (0.01,), (0.9,)],
        [(1e-12,), (1 - 2e-5,)],
    ),
    "negative_binomial": Oracle(
        lambda mean, size: stats.nbinom(size, size / (size + mean)),
        _negative_binomial,
        [(6.0, 2.0), (0.8, 0.4), (300.0, 15.0)],
        [(5.0, 1e-3), (5.0, 1e7), (1e4, 3.0), (1e7, 3.0), (1e7, 0.1)],
    ),
    "exponential": Oracle(
        lambda rate: stats.expon(scale=1 / rate),
        lambda x, rate: mp.log(rate) - rate * x,
        [(1.5,), (0.002,), (70.0,)],
        [(1e-200,), (1e200,)],
    ),
    "gamma": Oracle(
        lambda shape, rate: stats.gamma(shape, scale=1 / rate),
        lambda x, shape, rate: shape * mp.log(rate * x) - rate * x - mp.log(x) - _lgamma(shape),
        [(2.5, 1.5), (0.3, 0.01), (80.0, 40.0)],
        [(0.03, 1.0), (1e5, 1e-100), (1e10, 1.0)],
    ),
    "normal": Oracle(lambda mu, sigma: stats.norm(mu, sigma), _normal, *_LOCATIONS),
    "lognormal": Oracle(
        lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
        lambda x, mu, sigma: _normal(mp.log(x), mu, sigma) - mp.log(x),
        [(0.5, 0.8), (-6.0, 0.05), (10.0, 3.0)],
        [(0.0, 100.0), (400.0, 1e-6)],
    ),
    "weibull": Oracle(
        lambda shape, scale: stats.weibull_min(shape, scale=scale),
        lambda x, shape, scale: mp.log(shape / x) + shape * mp.log(x / scale) - (x / scale) ** shape,
        [(1.7, 2.0), (0.4, 1000.0), (25.0, 0.01)],
        [(0.03, 1.0), (1e6, 1e150)],
    ),
    "lomax": Oracle(
        lambda shape, scale: stats.lomax(shape, scale=scale),
        lambda x, shape, scale: mp.log(shape / scale) - (shape + 1) * mp.log1p(x / scale),
        [(1.5, 2.0), (0.5, 300.0), (4.0, 0.1)],
        [(0.03, 1.0), (1e9, 1e-100)],
    ),
    "beta": Oracle(
        lambda a, b: stats.beta(a, b),
        lambda x, a, b: (a - 1) * mp.log(x) + (b - 1) * mp.log(1 - x) - mp.log(mp.beta(a, b)),
        [(2.0, 5.0), (0.5, 0.7), (120.0, 3.0)],
        [(0.03, 2.0), (1e7, 2e7), (0.5, 1e9)],
    ),
    "power": Oracle(
        lambda theta: stats.powerlaw(theta),
        lambda x, theta: mp.log(theta) + (theta - 1) * mp.log(x),
        [(2.5,), (0.2,), (60.0,)],
        [(0.03,), (1e8,)],
    ),
    "inverse_gaussian": Oracle(
        lambda mean, shape: stats.invgauss(mean / shape, scale=shape),
        lambda x, mean, shape: mp.log(shape / (2 * mp.pi * x**3)) / 2 - shape * (x - mean) ** 2 / (2 * mean**2 * x),
        [(1.5, 4.0), (200.0, 30.0), (0.01, 2.0)],
        [(1.0, 1e-6), (1e-100, 1e-94)],
    ),
    "cauchy": Oracle(
        lambda loc, scale: stats.cauchy(loc, scale),
        lambda x, loc, scale: -mp.log(mp.pi * scale * (1 + ((x - loc) / scale) ** 2)),
        *_LOCATIONS,
    ),
    "logistic": Oracle(
        lambda loc, scale: stats.logistic(loc, scale),
        lambda x, loc, scale: -mp.log(4 * scale * mp.cosh((x - loc) / scale / 2) ** 2),
        *_LOCATIONS,
    ),
    "laplace": Oracle(
        lambda loc, scale: stats.laplace(loc, scale),
        lambda x, loc, scale: -abs(x - loc) / scale - mp.log(2 * scale),
        *_LOCATIONS,
    ),
    "gumbel": Oracle(
        lambda loc, scale: stats.gumbel_r(loc, scale), lambda x, loc, scale: _gev(x, loc, scale, 0), *_LOCATIONS
    ),
    "student_t": Oracle(
        lambda df, loc, scale: stats.t(df, loc, scale),
        _student_t,
        [(3.0, 1.0, 2.0), (0.8, -40.0, 0.3), (8.0, 0.0, 500.0)],
        [(0.15, 0.0, 1.0), (1e9, 1e9, 1.0)],
    ),
    "gev": Oracle(
        lambda loc, scale, shape: stats.genextreme(-shape, loc, scale),
        _gev,
        [(1.0, 2.0, 0.2), (-40.0, 0.3, 0.0), (0.0, 500.0, -0.2)],
        [(0.0, 1.0, 1e-12), (0.0, 1.0, -1.2), (1e9, 10.0, 3.0)],
    ),
    "gpd": Oracle(
        lambda scale, shape: stats.genpareto(shape, scale=scale),
        _gpd,
        [(2.0, 0.3), (0.01, 0.0), (500.0, -0.2)],
        [(1.0, -1e-12), (1.0, -1.2), (1e-100, 10.0)],
    ),
    "uniform": Oracle(
        lambda upper: stats.uniform(0, upper),
        lambda x, upper: -mp.log(upper),
        [(2.0,), (0.003,), (700.0,)],
        [(1e-200,), (1e200,)],
    ),
    "pareto": Oracle(
        lambda shape, minimum: stats.pareto(shape, scale=minimum),
        lambda x, shape, minimum: mp.log(shape / x) + shape * mp.log(minimum / x),
        [(2.5, 3.0), (0.4, 0.01), (30.0, 1000.0)],
        [(0.03, 1.0), (1e8, 1e100)],
    ),
}
DISCRETE = ("bernoulli", "binomial", "poisson", "geometric", "negative_binomial")
CONTINUOUS = tuple(name for name in ORACLES if name not in DISCRETE)
IRREGULAR = ("uniform", "pareto")


def pair(name, setting=None):
    """fastmle's distribution and SciPy's, by default at the family's first setting."""
    values = dict(zip(fm.families[name].parameters, setting or ORACLES[name].settings[0], strict=True))
    return fm.families[name](**values), ORACLES[name].scipy(**values)


def scipy_log_density(law, x):
    return law.logpmf(x) if hasattr(law.dist, "pmf") else law.logpdf(x)


def goodness_of_fit(draws, law):
    """The p-value of Pearson's test against a SciPy law, on 200 cells and finer ones far into both tails."""
    tails = np.array([20, 60, 200, 600, 2000]) / draws.size
    levels = np.unique(np.concatenate([tails, np.arange(1, 200) / 200, 1 - tails]))
    # The edges are the sample's own values, so that only the law's distribution function is needed.
    ordered = np.sort(draws, axis=None)
    edges = np.unique(ordered[(levels * draws.size).astype(int)])
    edges = edges[edges < ordered[-1]] if edges[0] < ordered[-1] else edges - 1
    observed = np.diff(np.concatenate([[0], ordered.searchsorted(edges, "right"), [draws.size]]))
    expected = draws.size * np.diff(np.concatenate([[0], law.cdf(edges), [1]]))
    return stats.chi2.sf(((observed - expected) ** 2 / expected).sum(), len(edges))
