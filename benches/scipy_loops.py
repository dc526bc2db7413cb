"""The loops that most people write: one core, and point estimates only."""

import warnings

import numpy as np
from scipy import optimize, stats

# By family: fastmle's parameters, SciPy's law, what its fit holds fixed, and whether that fit is the generic optimiser.
# For counts the third entry is the bounds that `scipy.stats.fit` needs.
LAWS = {
    "bernoulli": ((0.3,), stats.bernoulli(0.3), {}, True),
    "binomial": ((12, 0.3), stats.binom(12, 0.3), {"n": (12, 12)}, True),
    "poisson": ((3.0,), stats.poisson(3), {"mu": (0, 30)}, True),
    "geometric": ((0.2,), stats.geom(0.2), {}, True),
    "negative_binomial": ((6.0, 3.0), stats.nbinom(3, 1 / 3), {"n": (1, 100)}, True),
    "exponential": ((2.0,), stats.expon(scale=0.5), {"floc": 0}, False),
    "gamma": ((2.5, 1.0), stats.gamma(2.5), {"floc": 0}, False),
    "normal": ((1.0, 2.0), stats.norm(1, 2), {}, False),
    "lognormal": ((0.0, 0.8), stats.lognorm(0.8), {"floc": 0}, False),
    "weibull": ((1.7, 2.0), stats.weibull_min(1.7, scale=2), {"floc": 0}, True),
    "lomax": ((2.5, 2.0), stats.lomax(2.5, scale=2), {"floc": 0}, True),
    "beta": ((2.0, 5.0), stats.beta(2, 5), {"floc": 0, "fscale": 1}, False),
    "power": ((2.0,), stats.powerlaw(2), {"floc": 0, "fscale": 1}, False),
    "inverse_gaussian": ((2.0, 4.0), stats.invgauss(0.5, scale=4), {"floc": 0}, False),
    "cauchy": ((0.5, 1.5), stats.cauchy(0.5, 1.5), {}, True),
    "logistic": ((0.5, 1.5), stats.logistic(0.5, 1.5), {}, False),
    "laplace": ((0.5, 1.5), stats.laplace(0.5, 1.5), {}, False),
    "gumbel": ((0.5, 1.5), stats.gumbel_r(0.5, 1.5), {}, False),
    "student_t": ((5.0, 0.0, 1.0), stats.t(5), {}, True),
    "gev": ((0.0, 1.0, 0.1), stats.genextreme(-0.1), {}, True),
    "gpd": ((1.0, 0.2), stats.genpareto(0.2), {"floc": 0}, True),
    "uniform": ((3.0,), stats.uniform(0, 3), {"floc": 0}, False),
    "pareto": ((2.5, 1.0), stats.pareto(2.5), {"floc": 0}, False),
}


def fit_one(name, x):
    _, law, held, _ = LAWS[name]
    return stats.fit(law.dist, x, held) if hasattr(law.dist, "pmf") else law.dist.fit(x, **held)


def fit_loop(name, n, reps):
    with warnings.catch_warnings(action="ignore"):
        for x in LAWS[name][1].rvs((reps, n), random_state=np.random.default_rng(0)):
            fit_one(name, x)


def weibull_profile_loop(n, reps):
    """Both parameters' likelihood-ratio limits, by root-finding on profiles; the scale's given shape is explicit."""
    for x in LAWS["weibull"][1].rvs((reps, n), random_state=np.random.default_rng(0)):
        _weibull_limits(x)


def _weibull_limits(x):
    logs = np.log(x)

    def loglik(shape, scale):
        z = shape * (logs - np.log(scale))
        return len(x) * np.log(shape) + z.sum() - np.exp(z).sum()

    shape, _, scale = fit_one("weibull", x)
    cut = loglik(shape, scale) - stats.chi2.ppf(0.95, 1) / 2
    profiles = {
        shape: lambda k: loglik(k, np.mean(x**k) ** (1 / k)) - cut,
        scale: lambda s: -optimize.minimize_scalar(lambda k: -loglik(k, s), bounds=(shape / 9, shape * 3)).fun - cut,
    }
    return [optimize.brentq(f, at, at * reach, rtol=1e-7) for at, f in profiles.items() for reach in (0.3, 3)]
