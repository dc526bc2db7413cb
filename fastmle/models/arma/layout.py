"""How the ARMA kernels divide their scratch space. The constants are p, q, then the start of each region."""

import itertools
from enum import IntEnum

import numpy as np

from fastmle.kernels.layout import LANES

TILE = 512  # values filtered at once, over all lanes: few enough to stay in the cache, and over p steps of each lane
BUFFERS = 5  # for each stream
MOST_GRID_POINTS = 64
PEAKS, ENDS = 3, 2  # of the scan, that are climbed


class Region(IntEnum):
    """Positions among the constants. The regions lie in `statistics`, after its flag."""

    SUMMARY = 2  # the sample's mean and variance
    GRID = 3  # for each point of the scan: its height, then its coordinates
    AR = 4  # polynomials, from the constant term on
    MA = 5
    MIRROR = 6
    POLYNOMIAL = 7
    PRESAMPLES = 8
    GRAM = 9
    FIRST = 10
    SECOND = 11
    GRADIENT = 12
    JACOBIAN = 13
    WORK = 14
    SERIES = 15


def scratch(p: int, q: int, split: bool) -> tuple[np.ndarray, int]:
    """The constants, and the length of `statistics`."""
    m, streams = p + q, q + 2
    lengths = {
        Region.SUMMARY: 2,
        Region.GRID: MOST_GRID_POINTS * (m + 3),
        Region.AR: p + 2,
        Region.MA: q + 2,
        Region.MIRROR: p + 2,
        Region.POLYNOMIAL: m + 2,
        Region.PRESAMPLES: streams * q,
        Region.GRAM: streams**2,
        Region.FIRST: streams**2 * m,
        Region.SECOND: m * m,
        Region.GRADIENT: m,
        Region.JACOBIAN: m * m,
        Region.WORK: 5 * m * m + m + 1,
        Region.SERIES: streams * BUFFERS * (TILE // (1 if split else LANES) + m + q + 1),
    }
    *starts, end = itertools.accumulate((lengths[each] for each in Region), initial=1)
    return np.array([p, q, *starts], float), end
