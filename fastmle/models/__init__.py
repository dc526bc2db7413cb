"""What a family, a distribution and a target are, and how they are set before the kernels."""
