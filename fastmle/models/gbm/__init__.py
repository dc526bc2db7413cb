"""Geometric Brownian motion, observed at equal steps."""
