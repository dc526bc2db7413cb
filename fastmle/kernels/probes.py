"""Stages that report what the model computes at given parameter values, without fitting.

The first k columns are the slopes of the local coordinates.
"""

from fastmle.kernels.jit import Block, Pointer, inline, kernel
from fastmle.kernels.memory import call, number, read
from fastmle.kernels.pipeline import put


@inline
def _put_vector(b: Block, column: int, values: Pointer) -> None:
    for j in range(b.k):
        put(b, column + j, values[j])


@inline
def _put_symmetric(b: Block, column: int, matrix: Pointer) -> None:
    for i in range(b.k):
        for j in range(b.k):
            put(b, column + i * b.k + j, matrix[max(i, j) * b.k + min(i, j)])


@kernel
def derivatives(b: Block, _: int) -> None:
    """Then the gradient, the Hessian and the log-likelihood."""
    k = b.k
    call(b.prepare, b, 0)
    call(b.evaluate, b, 0)
    if b.constant:
        call(b.constant, b, 0)
    _put_vector(b, 0, b.unit)
    _put_vector(b, k, b.gradient)
    _put_symmetric(b, 2 * k, b.hessian)
    put(b, 2 * k + k * k, b.loglik[0])


@kernel
def information(b: Block, _: int) -> None:
    """Then the expected information of n observations."""
    b.total[0] = float(b.n)
    call(b.information, b, 0)
    _put_vector(b, 0, b.unit)
    _put_symmetric(b, b.k, b.fisher)


@kernel
def outer_product(b: Block, _: int) -> None:
    """Only the sum of the scores' outer products."""
    call(b.prepare, b, 0)
    call(b.evaluate, b, 0)
    call(b.outer_product, b, 0)
    _put_symmetric(b, 0, b.fisher)


@kernel
def targets(b: Block, _: int) -> None:
    """The points are followed by their slopes. Only each target's value, gradient and (if wanted) Hessian."""
    k, column = b.k, 0
    for index in range(b.target_count):
        for j in range(k):
            b.unit[j] = read(b.points, (k + j) * b.stride + b.done, number(b, 0.0))
        call(b.target, b, 2 * index + b.second_order)
        put(b, column, b.value[0])
        _put_vector(b, column + 1, b.target_gradient)
        column += 1 + k
        if b.second_order:
            _put_symmetric(b, column, b.target_hessian)
            column += k * k
