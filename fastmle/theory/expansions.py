"""Terms beyond the normal limit, from one observation's score s and Hessian h, in any coordinates.

By Bartlett's identities, the expected third derivative is -E[sss] less three arrangements of E[s h], so those two
arrays hold all that Cox and Snell's (1968) bias and the Edgeworth term need. Leading axes are cases.
"""

import math
from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    covariance: np.ndarray  # the inverse of E[s_i s_j]
    skew: np.ndarray  # E[s_i s_j s_m]
    mixed: np.ndarray  # E[s_i h_jm]


def bias(moments: Moments, gradients: np.ndarray, hessians: np.ndarray) -> np.ndarray:
    """n times the first-order bias of each target, whose derivatives are given by case and target."""
    pull = np.einsum("cijm,cjm->ci", moments.skew + moments.mixed, moments.covariance)
    shift = np.einsum("cti,ci->ct", gradients, np.einsum("cij,cj->ci", moments.covariance, pull))
    return 0.5 * (np.einsum("ctij,cij->ct", hessians, moments.covariance) - shift)


def edgeworth_cdf(moments: Moments, gradient: np.ndarray, hessian: np.ndarray, n: int, z: np.ndarray) -> np.ndarray:
    """For one case and one target, whose derivatives keep both leading axes."""
    size = np.abs(gradient).max()
    gradient, hessian = gradient / size, hessian / size
    direction = moments.covariance[0] @ gradient[0, 0]
    deviation = math.sqrt(direction @ gradient[0, 0])
    mean = bias(moments, gradient, hessian)[0, 0] / deviation
    third = np.einsum("ijm,i,j,m->", -2 * moments.skew[0] - 3 * moments.mixed[0], direction, direction, direction)
    skewness = (third + 3 * direction @ hessian[0, 0] @ direction) / deviation**3
    near = np.clip(z, -40, 40)
    density = np.exp(-(near**2) / 2) / math.sqrt(2 * math.pi)
    normal = np.vectorize(math.erfc, otypes=[float])(-z / math.sqrt(2)) / 2
    # Far in a tail the series can leave [0, 1].
    return np.clip(normal - density * (mean + skewness * (near**2 - 1) / 6) / math.sqrt(n), 0, 1)
