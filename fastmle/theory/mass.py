"""Finding and checking the mass of a law known only by its log-density: shared by the sampler table builders."""

from collections.abc import Callable

import numpy as np

from fastmle.codegen import native
from fastmle.codegen.evaluate import PIECE
from fastmle.kernels.table_layout import PEAK_COUNT, PEAK_LOGS, PEAK_PLACES, PEAK_SAMPLES, PEAK_WORDS

LogDensity = Callable[[np.ndarray], np.ndarray]

MASS_TOLERANCE = 1e-6
PEAKS = native.builtin("panels.peaks")


class NotNormalised(ValueError):
    """A density or mass function whose total is not 1."""


def check_mass(mass: float, tolerance: float = MASS_TOLERANCE) -> None:
    if not abs(mass - 1) <= tolerance:
        hint = ", and any narrow, isolated peak may have been missed" if mass < 1 else ""
        raise NotNormalised(
            f"the total mass found is {mass:.9g}, not 1: the log-density must include all its constants{hint}"
        )


def without_poles(logs: np.ndarray) -> np.ndarray:
    """NaN and +inf (overflow far out, or a pole at one point) are read as no mass."""
    return np.where(logs < np.inf, logs, -np.inf)


def evaluate(log_density: LogDensity, points: np.ndarray) -> np.ndarray:
    logs = np.empty(points.shape)
    for at in range(0, len(points), PIECE):
        logs[at : at + PIECE] = log_density(points[at : at + PIECE])
    return without_poles(logs)


def gaps_beside_peaks(logs: np.ndarray) -> np.ndarray:
    """The i for which a much higher value may hide between samples i and i + 1."""
    logs, record = np.ascontiguousarray(logs, float), np.zeros(PEAK_WORDS, np.int64)
    record[PEAK_LOGS], record[PEAK_SAMPLES] = logs.ctypes.data, len(logs)
    native.entry(PEAKS, False)(0, record.ctypes.data)
    peaks = record[PEAK_PLACES:][: record[PEAK_COUNT]]
    return np.concatenate([peaks - 1, peaks])
