"""Finding and checking the mass of a law known only by its log-density: shared by the sampler table builders."""

from collections.abc import Callable

import numpy as np

LogDensity = Callable[[np.ndarray], np.ndarray]

MASS_TOLERANCE = 1e-6
_PIECE = 8192  # points evaluated at once, so that a long formula's intermediate arrays stay in the cache
_MAX_PEAKS = 64  # rounding noise far out in a tail can fake any number of low peaks


class NotNormalised(ValueError):
    """A density or mass function whose total is not 1."""


def check_mass(mass: float, tolerance: float = MASS_TOLERANCE) -> None:
    if not abs(mass - 1) <= tolerance:
        hint = ", and any narrow, isolated peak may have been missed" if mass < 1 else ""
        raise NotNormalised(
            f"the total mass found is {mass:.9g}, not 1: the log-density must include all its constants{hint}"
        )


def evaluate(log_density: LogDensity, points: np.ndarray) -> np.ndarray:
    """The log-density, with NaN and +inf (overflow far out, or a pole at one point) read as no mass."""
    logs = np.empty(points.shape)
    for at in range(0, len(points), _PIECE):
        logs[at : at + _PIECE] = log_density(points[at : at + _PIECE])
    return np.where(logs < np.inf, logs, -np.inf)


def gaps_beside_peaks(logs: np.ndarray) -> np.ndarray:
    """The i for which a much higher value may hide between samples i and i + 1.

    These flank a sharp local maximum. Its height says nothing: a narrow peak shows only by the slope of its log.
    """
    before, middle, after = logs[:-2], logs[1:-1], logs[2:]
    peaks = np.flatnonzero((middle > before) & (middle >= after) & (middle - np.minimum(before, after) > 0.5))
    peaks = peaks[np.argsort(middle[peaks])[-_MAX_PEAKS:]]
    return np.concatenate([peaks, peaks + 1])
