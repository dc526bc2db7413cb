"""Logistic, Poisson and linear regression. `designs`, `format` and `model` are Python; the rest are kernels."""
