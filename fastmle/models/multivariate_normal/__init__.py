"""The multivariate normal law."""
