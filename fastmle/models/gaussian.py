"""What the structured Gaussian models share: ARMA, geometric Brownian motion and the multivariate normal."""

from collections.abc import Iterator

import numpy as np

from fastmle.codegen.native import Kernel
from fastmle.kernels.layout import LAW_PARAMETERS
from fastmle.models.model import Sampler

_SMALLEST, _LARGEST = 1e-140, 1e140  # beyond these, sums of squares may underflow or overflow
MAXIMISE = Kernel("maximise_unless_degenerate", "fastmle.models.gaussian_kernels")


def find_out_of_range(samples: np.ndarray) -> tuple[int, str] | None:
    """By replicate, observation and variable. Small values are at fault only if a variable has no others."""
    sizes = np.abs(samples)
    peaks = sizes.max(axis=1, keepdims=True)
    if ((peaks == 0) | ((peaks >= _SMALLEST) & (peaks <= _LARGEST))).all():
        return None
    bad = ~(sizes <= _LARGEST) | ((peaks < _SMALLEST) & (sizes > 0))
    return int(bad.argmax()), f"finite numbers on a scale from {_SMALLEST:g} to {_LARGEST:g}; rescale the data"


def samplers_of(noise: Kernel, points: np.ndarray, distortions: np.ndarray) -> Iterator[Sampler]:
    """For a kernel that reads the coordinates from its law."""
    laws = np.hstack([np.zeros((len(points), LAW_PARAMETERS)), points])
    return (Sampler(noise, None, law, None, float(each)) for law, each in zip(laws, distortions, strict=True))


def unrepresentable(centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Whether normal draws would fall on only a few thousand floats, or on a scale that a fit refuses."""
    return (spread < np.maximum(_SMALLEST, 1e3 * np.spacing(np.abs(centre)))) | (spread > _LARGEST)
