"""A family given by its density alone, and the Numba loop that one would write for it by hand."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

import fastmle as fm
from benches.peers import Z

SHAPE, SCALE = 2.2, 7.0


@fm.family(support=fm.positive, parameters={"shape": fm.positive, "scale": fm.positive})
def log_logistic(x, shape, scale):
    z = shape * np.log(x / scale)
    return np.log(shape / x) + z - 2 * np.logaddexp(0, z)


@numba.njit(fastmath=True, error_model="numpy", nogil=True)
def _covered(rng, n, reps):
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


def numba_loop(n, reps):
    cores = os.cpu_count()
    with ThreadPoolExecutor(cores) as pool:
        return np.mean(list(pool.map(lambda i: _covered(np.random.default_rng(i), n, reps // cores), range(cores))))
