"""The delta method, on stacks of matrices, scaled so that extreme units neither overflow nor look singular."""

from typing import Any, NamedTuple

import numpy as np


class Delta(NamedTuple):
    """Estimates and standard errors of targets; for a list of targets, also their covariance."""

    estimate: Any
    se: Any
    cov: Any = None


def inverse(matrices: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Of the rows and columns `kept`, with zeros elsewhere. NaN where that block is not positive definite."""
    result: np.ndarray = np.zeros(matrices.shape)
    block: Any = (..., *np.ix_(kept, kept))
    with np.errstate(all="ignore"):
        root = np.sqrt(np.diagonal(matrices[block], axis1=-2, axis2=-1))
        scale = 1 / (root[..., :, None] * root[..., None, :])
        unit = matrices[block] * scale
        finite = np.isfinite(unit).all(axis=(-2, -1), keepdims=True)
        values, vectors = np.linalg.eigh(np.where(finite, unit, 0.0))
        values = np.where(values > 1e-14, values, np.nan)
        result[block] = (vectors / values[..., None, :]) @ vectors.swapaxes(-2, -1) * scale
    return result


def propagate(gradients: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The standard errors and correlations of functions whose gradients are the rows."""
    with np.errstate(all="ignore"):
        size = np.abs(gradients).max(axis=-1, keepdims=True) + 1e-300
        scaled = gradients / size
        product = scaled @ covariance @ scaled.swapaxes(-2, -1)
        root = np.sqrt(np.abs(np.diagonal(product, axis1=-2, axis2=-1)))
        return size[..., 0] * root, np.where(product == 0, 0.0, product / root[..., :, None] / root[..., None, :])


def covariance_from(errors: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        covariance = correlations * (errors[..., :, None] * errors[..., None, :])
        covariance[np.isinf(covariance) & (np.abs(correlations) < 1e-6)] = 0  # orthogonal, but for rounding
        diagonal = np.arange(errors.shape[-1])
        covariance[..., diagonal, diagonal] = errors**2
    return (covariance + covariance.swapaxes(-2, -1)) / 2
