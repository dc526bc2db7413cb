"""Numba kernels that know no family. Only `layout` may be imported without loading Numba."""
