"""The exact Gaussian likelihood of an ARMA process. `model` and `layout` do not load Numba; the rest are kernels."""
