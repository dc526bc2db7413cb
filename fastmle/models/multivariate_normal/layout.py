"""The kernels' scratch space: a flag, squares of side d + 1, then a tile for each variable and one more."""

SQUARES = 7
TILE = 256  # values of a variable that are handled at once, over all lanes


def scratch_length(d: int) -> int:
    return 1 + SQUARES * (d + 1) ** 2 + TILE * (d + 1)
