"""Logistic studies in fastmle, and as one would write them in NumPy, on all cores.

Each function gives the share of 95% Wald intervals that cover, over all coefficients and replicates.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import linalg, special
from threadpoolctl import threadpool_limits

import fastmle as fm
from fastmle.models import arguments

Z = special.ndtri(0.975)
PASSES = 50
DECREMENT = 1e-12  # where a fastmle study stops too
BATCH = 256


def problem(n, p):
    """A fixed design, and coefficients that give the predictor a variance of 1."""
    return np.random.default_rng(0).standard_normal((n, p)), np.resize([1.0, -1.0], p) / np.sqrt(p)


def _on_threads(count_covered, pieces, workers):
    """A thread for each core with serial BLAS, which beats one thread with parallel BLAS at these sizes."""
    with threadpool_limits(1), ThreadPoolExecutor(arguments.workers(workers)) as pool:
        return sum(pool.map(count_covered, pieces))


def fastmle_study(n, p, reps, workers=None):
    X, beta = problem(n, p)
    study = fm.simulate(fm.logistic_regression(X)(beta), reps=reps, rng=1, workers=workers, progress=False)
    return float(np.mean([record["coverage"] for record in study.records()]))


def batched_newton(n, p, reps, workers=None):
    """For a small p: each batch's Hessians are one matrix product with the columns' pairwise products."""
    X, beta = problem(n, p)
    truth, rows, columns = special.expit(X @ beta), *np.tril_indices(p)
    pairs = X[:, rows] * X[:, columns]

    def count_covered(first):
        size = min(BATCH, reps - first)
        totals = (np.random.default_rng(first).random((size, n)) < truth) @ X
        estimate, hessian = np.zeros((size, p)), np.empty((size, p, p))
        for _ in range(PASSES):
            mean = np.exp(estimate @ -X.T)
            mean += 1
            np.reciprocal(mean, out=mean)
            score = totals - mean @ X
            hessian[:, rows, columns] = hessian[:, columns, rows] = (mean * (1 - mean)) @ pairs
            step = np.linalg.solve(hessian, score[..., None])[..., 0]
            estimate += step
            if (step * score).sum(axis=1).max() < DECREMENT:
                break
        return (np.abs(estimate - beta) <= Z * np.sqrt(np.linalg.inv(hessian).diagonal(0, 1, 2))).sum()

    return _on_threads(count_covered, range(0, reps, BATCH), workers) / (reps * p)


def blas_newton(n, p, reps, workers=None):
    """For a large p: a symmetric rank-n update and a Cholesky solve in each pass."""
    X, beta = problem(n, p)
    truth = special.expit(X @ beta)

    def count_covered(replicate):
        y, estimate = np.random.default_rng(replicate).random(n) < truth, np.zeros(p)
        for _ in range(PASSES):
            mean = special.expit(X @ estimate)
            scaled, score = X * np.sqrt(mean * (1 - mean))[:, None], (y - mean) @ X
            root = np.linalg.cholesky(scaled.T @ scaled).T
            step = linalg.cho_solve((root, False), score, check_finite=False)
            estimate += step
            if step @ score < DECREMENT:
                break
        return (np.abs(estimate - beta) <= Z * np.linalg.norm(linalg.lapack.dtrtri(root)[0], axis=1)).sum()

    return _on_threads(count_covered, range(reps), workers) / (reps * p)
