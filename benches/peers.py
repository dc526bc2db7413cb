"""What a skilled user would write instead of fastmle: the same coverage study, specialised by hand.

Every peer draws `reps` full samples of size `n`, solves for the MLE to about 1e-8, and returns
the coverage of the 95% Wald interval for the family's first parameter. All use every core.
"""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from scipy import special

Z = 1.959963984540054
TRUTH = {
    "bernoulli": {"p": 0.27},
    "poisson": {"rate": 2.3},
    "normal": {"mu": -4.0, "sigma": 0.7},
    "gamma": {"shape": 3.4, "rate": 0.6},
    "weibull": {"shape": 0.9, "scale": 12.0},
    "cauchy": {"loc": 3.0, "scale": 0.4},
}
WEIBULL_SD = math.sqrt(6) / math.pi


def array_fit(xp, sp, loop, family, x):
    """Estimate and standard error of the first parameter for each row of x."""
    n = x.shape[1]
    if family == "bernoulli":
        p = x.mean(1)
        return p, xp.sqrt(p * (1 - p) / n)
    if family == "poisson":
        rate = x.mean(1)
        return rate, xp.sqrt(rate / n)
    if family == "normal":
        return x.mean(1), x.std(1) / math.sqrt(n)
    if family == "gamma":
        s = xp.log(x.mean(1)) - xp.log(x).mean(1)
        a = (3 - s + xp.sqrt((s - 3) ** 2 + 24 * s)) / (12 * s)
        a = loop(2, lambda a: 1 / (1 / a + (xp.log(a) - sp.digamma(a) - s) / (a - a * a * sp.polygamma(1, a))), a)
        return a, xp.sqrt(a / (n * (a * sp.polygamma(1, a) - 1)))
    if family == "weibull":
        y = xp.log(x)
        y = y - y.mean(1, keepdims=True)

        def step(k):
            w = xp.exp(k[:, None] * y)
            s0, wy = w.sum(1), w * y
            m1, m2 = wy.sum(1) / s0, (wy * y).sum(1) / s0
            return k - (m1 - 1 / k) / (m2 - m1 * m1 + 1 / k**2)

        k = loop(4, step, 1 / (WEIBULL_SD * y.std(1)))
        return k, k * WEIBULL_SD / math.sqrt(n)
    ordered = xp.sort(x, axis=1)

    def scoring(state):
        m, s = state
        z = (x - m[:, None]) / s[:, None]
        w = 1 / (1 + z * z)
        return m + 4 * s * (z * w).mean(1), s * xp.exp(2 - 4 * w.mean(1))

    m, s = loop(10, scoring, (ordered[:, n // 2], (ordered[:, 3 * n // 4] - ordered[:, n // 4]) / 2))
    return m, s * math.sqrt(2 / n)


def repeat(count, step, state):
    for _ in range(count):
        state = step(state)
    return state


def numpy_peer(family, n, reps):
    a, b = (*TRUTH[family].values(), 0.0)[:2]
    size = (max(1, 100_000 // n), n)
    draw = {
        "bernoulli": lambda g: g.random(size) < a,
        "poisson": lambda g: g.poisson(a, size),
        "normal": lambda g: g.normal(a, b, size),
        "gamma": lambda g: g.gamma(a, 1 / b, size),
        "weibull": lambda g: b * g.weibull(a, size),
        "cauchy": lambda g: a + b * g.standard_cauchy(size),
    }[family]

    def chunk(seed):
        estimate, se = array_fit(np, special, repeat, family, draw(np.random.default_rng(seed)))
        return np.mean(abs(estimate - a) <= Z * se)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.mean(list(pool.map(chunk, range(-(-reps // size[0])))))


_jax_compiled = {}


def jax_peer(family, n, reps):
    import jax
    import jax.numpy as jnp
    import jax.scipy.special as jsp

    jax.config.update("jax_enable_x64", True)
    a, b = (*TRUTH[family].values(), 0.0)[:2]
    size = (max(1, 250_000 // n), n)
    r = jax.random
    draw = {
        "bernoulli": lambda k: r.bernoulli(k, a, size).astype(float),
        "poisson": lambda k: r.poisson(k, a, size).astype(float),
        "normal": lambda k: a + b * r.normal(k, size),
        "gamma": lambda k: r.gamma(k, a, size) / b,
        "weibull": lambda k: r.weibull_min(k, b, a, size),
        "cauchy": lambda k: a + b * r.cauchy(k, size),
    }[family]

    def chunk(seed):
        estimate, se = array_fit(jnp, jsp, repeat, family, draw(r.key(seed)))
        return jnp.mean(abs(estimate - a) <= Z * se)

    compiled = _jax_compiled.setdefault((family, n), jax.jit(chunk))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.mean(list(pool.map(lambda seed: float(compiled(seed)), range(-(-reps // size[0])))))


@numba.njit(fastmath=True, error_model="numpy")
def _polygammas(a):
    digamma = trigamma = 0.0
    while a < 8:
        digamma -= 1 / a
        trigamma += 1 / (a * a)
        a += 1
    r = 1 / (a * a)
    digamma += math.log(a) - 0.5 / a - r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r / 240)))
    return digamma, trigamma + (1 + 0.5 / a + r * (1 / 6 - r * (1 / 30 - r * (1 / 42 - r / 30)))) / a


@numba.njit(fastmath=True, error_model="numpy", nogil=True)
def _numba_chunk(g, family, a, b, n, reps):
    x = np.empty(n)
    hits = 0
    for _ in range(reps):
        s1 = s2 = 0.0
        if family == 0:
            for _ in range(n):
                s1 += g.random() < a
            est = s1 / n
            se = math.sqrt(est * (1 - est) / n)
        elif family == 1:
            for _ in range(n):
                s1 += g.poisson(a)
            est = s1 / n
            se = math.sqrt(est / n)
        elif family == 2:
            for _ in range(n):
                v = g.normal(a, b)
                s1 += v
                s2 += v * v
            est = s1 / n
            se = math.sqrt((s2 / n - est * est) / n)
        elif family == 3:
            for _ in range(n):
                v = g.gamma(a, 1 / b)
                s1 += v
                s2 += math.log(v)
            s = math.log(s1 / n) - s2 / n
            est = (3 - s + math.sqrt((s - 3) ** 2 + 24 * s)) / (12 * s)
            for _ in range(2):
                d, t = _polygammas(est)
                est = 1 / (1 / est + (math.log(est) - d - s) / (est - est * est * t))
            se = math.sqrt(est / (n * (est * _polygammas(est)[1] - 1)))
        elif family == 4:
            for i in range(n):
                x[i] = math.log(b * g.weibull(a))
                s1 += x[i]
            for i in range(n):
                x[i] -= s1 / n
                s2 += x[i] * x[i]
            est = 1 / (WEIBULL_SD * math.sqrt(s2 / n))
            for _ in range(50):
                s0 = s1 = s2 = 0.0
                for i in range(n):
                    w = math.exp(est * x[i])
                    s0 += w
                    s1 += w * x[i]
                    s2 += w * x[i] * x[i]
                step = (s1 / s0 - 1 / est) / (s2 / s0 - (s1 / s0) ** 2 + 1 / est**2)
                est -= step
                if abs(step) < 1e-4 * est:
                    break
            se = est * WEIBULL_SD / math.sqrt(n)
        else:
            for i in range(n):
                x[i] = a + b * math.tan(math.pi * (g.random() - 0.5))
            x.sort()
            est, scale = x[n // 2], (x[3 * n // 4] - x[n // 4]) / 2
            for _ in range(100):
                s1 = s2 = 0.0
                for i in range(n):
                    z = (x[i] - est) / scale
                    w = 1 / (1 + z * z)
                    s1 += z * w
                    s2 += w
                est += 4 * scale * s1 / n
                scale *= math.exp(2 - 4 * s2 / n)
                if abs(4 * s1 / n) + abs(2 - 4 * s2 / n) < 1e-7:
                    break
            se = scale * math.sqrt(2 / n)
        hits += abs(est - a) <= Z * se
    return hits / reps


def numba_peer(family, n, reps):
    a, b = (*TRUTH[family].values(), 0.0)[:2]
    index, cores = list(TRUTH).index(family), os.cpu_count()

    def chunk(seed):
        return _numba_chunk(np.random.default_rng(seed), index, a, b, n, reps // cores)

    with ThreadPoolExecutor(cores) as pool:
        return np.mean(list(pool.map(chunk, range(cores))))


PEERS = {"numpy": numpy_peer, "numba": numba_peer, "jax": jax_peer}
