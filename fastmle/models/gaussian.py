"""What the structured Gaussian models share: ARMA, geometric Brownian motion and the multivariate normal."""

from collections.abc import Iterator

import numpy as np

from fastmle.codegen.native import Kernel
from fastmle.kernels.layout import LAW_PARAMETERS
from fastmle.models.model import Sampler

LARGEST_DATUM = 1e140  # a sum of squares of larger ones may overflow
MAXIMISE = Kernel("maximise_unless_degenerate", "fastmle.models.gaussian_kernels")


def find_too_large(samples: np.ndarray) -> tuple[int, str] | None:
    if samples.min() >= -LARGEST_DATUM and samples.max() <= LARGEST_DATUM:
        return None
    return int((np.abs(samples) <= LARGEST_DATUM).argmin()), f"the numbers within ±{LARGEST_DATUM:g}; rescale the data"


def samplers_of(noise: Kernel, points: np.ndarray, distortions: np.ndarray) -> Iterator[Sampler]:
    """For a kernel that reads the coordinates from its law."""
    laws = np.hstack([np.zeros((len(points), LAW_PARAMETERS)), points])
    return (Sampler(noise, None, law, None, float(each)) for law, each in zip(laws, distortions, strict=True))


def rounds_together(centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Whether normal draws would fall on only a few thousand floats."""
    return spread < 1e3 * np.spacing(np.abs(centre))
