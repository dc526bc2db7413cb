"""The memory that regression models share with their kernels. This module does not load Numba."""

from fastmle.kernels.layout import LANES, LAW_PARAMETERS

LOGISTIC, POISSON, LINEAR = range(3)

# `constants` is this header, each column's unit (padded to whole vectors), and then the design in those units:
# a fixed one column by column (padded likewise), or a Gaussian one's covariance and its Cholesky factor.
KIND, COLUMNS, RANDOM, CORRELATED, OUTLYING = range(5)
UNITS = LANES

# Scratch planes with one value for each observation. A random design's columns follow, then Firth's whitened ones.
RESPONSE, FREQUENCY, LOG_RESPONSE, PREDICTOR, RESIDUAL, VARIANCE, STRIP = range(7)
TILE = 3  # columns in the strip
SCRATCH_PLANES = STRIP + TILE

# `statistics` is a flag for weights other than 1, a flag for a kept X'X, the coefficients in the columns' units, and
# X'X itself: as it stands for the linear kind, and factorised for the logistic.
WEIGHTED, GRAM_KEPT, COEFFICIENTS = range(3)

# A law ends with the response's mean at each row of a fixed design, or the coefficients of a Gaussian one.
LAW_SIGMA, LAW_VALUES = LAW_PARAMETERS, LAW_PARAMETERS + 1
