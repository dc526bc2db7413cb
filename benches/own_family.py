"""Families given by their densities alone, and the Numba loops that one would write for them by hand."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

import fastmle as fm
from benches.peers import Z

SHAPE, SCALE = 2.2, 7.0
A, B = 1.8, 3.5


@fm.family(support=fm.positive, parameters={"shape": fm.positive, "scale": fm.positive})
def log_logistic(x, shape, scale):
    z = shape * np.log(x / scale)
    return np.log(shape / x) + z - 2 * np.logaddexp(0, z)


@numba.njit(fastmath=True, error_model="numpy", nogil=True)
def _log_logistic_coverage(rng, n, reps):
    """Newton's method in z = a * log(x) + b, where the likelihood is concave, from the logs' moments."""
    y, hits = np.empty(n), 0
    for _ in range(reps):
        for i in range(n):
            u = rng.random()
            y[i] = math.log(SCALE * (u / (1 - u)) ** (1 / SHAPE))
        y -= y.mean()
        a, b, variance = math.pi / math.sqrt(3 * (y * y).mean()), 0.0, 0.0
        for _ in range(50):
            ga, gb, haa, hab, hbb = n / a, 0.0, n / a**2, 0.0, 0.0
            for i in range(n):
                p = 1 / (1 + math.exp(-a * y[i] - b))
                w = 2 * p * (1 - p)
                ga, gb = ga + (1 - 2 * p) * y[i], gb + 1 - 2 * p
                haa, hab, hbb = haa + w * y[i] ** 2, hab + w * y[i], hbb + w
            determinant = haa * hbb - hab**2
            da, db = (hbb * ga - hab * gb) / determinant, (haa * gb - hab * ga) / determinant
            a, b, variance = a + da, b + db, hbb / determinant
            if da * ga + db * gb < 1e-8:
                break
        hits += abs(a - SHAPE) <= Z * math.sqrt(variance)
    return hits / reps


@fm.family(support=fm.unit, parameters={"a": fm.positive, "b": fm.positive})
def kumaraswamy(x, a, b):
    return np.log(a * b) + (a - 1) * np.log(x) + (b - 1) * np.log1p(-(x**a))


@numba.njit(fastmath=True, error_model="numpy", nogil=True)
def _kumaraswamy_coverage(rng, n, reps):
    """Newton's method in log(a), with b profiled out."""
    y, hits = np.empty(n), 0
    for _ in range(reps):
        for i in range(n):
            y[i] = math.log1p(-(rng.random() ** (1 / B))) / A
        total, a, variance = y.sum(), 1.2 / y.std(), 0.0
        for _ in range(50):
            s0 = s1 = s2 = 0.0
            for i in range(n):
                power = math.exp(a * y[i])
                odds = power / (1 - power)
                s0, s1, s2 = s0 - math.log(1 - power), s1 + odds * y[i], s2 + odds * (1 + odds) * y[i] ** 2
            score = n / a + total - (n / s0 - 1) * s1
            variance = 1 / (n / a**2 + (n / s0 - 1) * s2 - n * (s1 / s0) ** 2)
            a *= math.exp(max(-1.0, min(1.0, score * variance / a)))
            if score * score * variance < 1e-8:
                break
        hits += abs(a - A) <= Z * math.sqrt(variance)
    return hits / reps


PAIRS = {log_logistic(SHAPE, SCALE): _log_logistic_coverage, kumaraswamy(A, B): _kumaraswamy_coverage}


def on_every_core(loop, n, reps):
    cores = os.cpu_count()
    with ThreadPoolExecutor(cores) as pool:
        return np.mean(list(pool.map(lambda i: loop(np.random.default_rng(i), n, reps // cores), range(cores))))
