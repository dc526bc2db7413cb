"""What the high-dimensional theory needs of one logistic sample: its design's geometry and its left-out fits."""

import numpy as np
from scipy import special

# A sample from the theory's own model fails a check about this often.
_FALSE_ALARM = 1e-9


def _quadratic_forms(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows @ matrix, rows)


def conditional_deviations(X: np.ndarray) -> np.ndarray:
    """Each covariate's standard deviation given the rest. Raises if the rows are plainly not centred Gaussian ones."""
    n, p = X.shape
    inverse, sums = np.linalg.inv(X.T @ X), X.sum(axis=0)

    # For such rows, the share of any fixed vector that the columns explain is Beta(p / 2, (n - p) / 2).
    def chance(share: float) -> float:
        return special.betainc((n - p) / 2, p / 2, max(0.0, 1 - share))

    if chance(sums @ inverse @ sums / n) < _FALSE_ALARM:
        raise ValueError(
            "the design has an intercept, or covariates whose means are not zero, and the theory here covers neither; "
            "if the true intercept is zero, drop the constant column and centre the rest"
        )
    leverages = _quadratic_forms(X, inverse)
    if n * chance(leverages.max()) < _FALSE_ALARM:
        raise ValueError(
            f"row {leverages.argmax()} of the design has a leverage of {leverages.max():.3g} against a mean of "
            f"{p / n:.3g}; the theory is for Gaussian rows, and does not cover heavy-tailed or sparse covariates"
        )
    return 1 / np.sqrt(inverse.diagonal() * (n - p + 1))


def require_balanced(y: np.ndarray) -> None:
    """Centred Gaussian rows and no intercept make each response a fair coin."""
    ones = int(y.sum())
    if 2 * special.bdtr(min(ones, len(y) - ones), len(y), 0.5) < _FALSE_ALARM:
        raise ValueError(f"{ones} of {len(y)} responses are 1, so the truth has an intercept, which the theory lacks")


def left_out_variance(X: np.ndarray, y: np.ndarray, beta: np.ndarray) -> float:
    """SLOE (Yadlowsky and others 2021): each row's predictor after one Newton step that leaves the row out."""
    predictor = X @ beta
    mean = special.expit(predictor)
    variance = mean * (1 - mean)
    scaled = X * np.sqrt(variance)[:, None]
    reach = _quadratic_forms(X, np.linalg.inv(scaled.T @ scaled))
    return float(np.mean((predictor - reach * (y - mean) / (1 - variance * reach)) ** 2))
