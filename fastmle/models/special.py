"""Special functions for declarations. They work on traced values only, and need no SciPy."""

from fastmle.codegen import special
from fastmle.codegen.trace import FUNCTIONS, traceable

gammaln = traceable(FUNCTIONS["gammaln"])
betaln = traceable(FUNCTIONS["betaln"])
log_ndtr = traceable(FUNCTIONS["log_ndtr"])
ndtri = traceable(FUNCTIONS["ndtri"])

log1p_ratio = traceable(special.log1p_ratio)
expm1_ratio = traceable(special.expm1_ratio)
typical = traceable(special.typical)
stirling = traceable(special.stirling)
trigamma_excess = traceable(special.trigamma_excess)
log_rising_ratio = traceable(special.log_rising_ratio)
log_gamma_tail = traceable(special.log_gamma_tail)
