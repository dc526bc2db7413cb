"""Targets and priors are interpreted, so that a new formula compiles nothing.

An instruction's cost is shared by all the lanes of a block.
"""

from fastmle.kernels import maths
from fastmle.kernels.jit import Block, Number, inline, kernel
from fastmle.kernels.lanes import fabs, sqrt, where
from fastmle.kernels.layout import (
    QUANTILE,
    TARGET_BEGIN,
    TARGET_GRADIENT_END,
    TARGET_HESSIAN_END,
    TARGET_PARAMETER,
    TARGET_WIDTH,
)
from fastmle.kernels.layout import Operation as Op
from fastmle.kernels.linalg import fill
from fastmle.kernels.memory import call, number, offset


@kernel
def _apply(operation: int, x: Number, y: Number, z: Number) -> Number:
    if operation == Op.MUL:
        return x * y
    if operation == Op.ADD:
        return x + y
    if operation == Op.SUB:
        return x - y
    if operation == Op.DIV:
        return x / y
    if operation == Op.NEG:
        return -x
    if operation == Op.EXP:
        return maths.exp(x)
    if operation == Op.EXPM1:
        return maths.expm1(x)
    if operation == Op.LOG:
        return maths.log(x)
    if operation == Op.LOG1P:
        return maths.log1p(x)
    if operation == Op.SQRT:
        return sqrt(x)
    if operation == Op.ABS:
        return fabs(x)
    if operation == Op.SIN or operation == Op.COS:
        sine, cosine = maths.sincos(x)
        return sine if operation == Op.SIN else cosine
    if operation == Op.ARCTAN:
        return maths.arctan(x)
    if operation == Op.WHERE:
        return where(x != 0.0, y, z)
    # Conditions are 0 or 1.
    if operation == Op.LESS:
        return where(x < y, 1.0, 0.0)
    if operation == Op.LESS_EQUAL:
        return where(x <= y, 1.0, 0.0)
    if operation == Op.EQUAL:
        return where(x == y, 1.0, 0.0)
    if operation == Op.AND:
        return x * y
    return x + y - x * y if operation == Op.OR else 1.0 - x


@inline
def _run(b: Block, begin: int, end: int) -> None:
    registers = b.registers
    for at in range(begin, end):
        operation, first, second, third = b.tape[4 * at], b.tape[4 * at + 1], b.tape[4 * at + 2], b.tape[4 * at + 3]
        if operation == Op.CONST:
            registers[at - begin] = b.tape_constants[first]
        elif operation == Op.PARAMETER:
            registers[at - begin] = b.theta[first]
        elif operation == Op.UNIT:
            registers[at - begin] = b.unit[first]
        elif operation == Op.SET_VALUE:
            b.value[0] = registers[first]
        elif operation == Op.SET_GRADIENT:
            b.target_gradient[second] = registers[first]
        elif operation == Op.SET_HESSIAN:
            b.target_hessian[second] = registers[first]
        else:
            registers[at - begin] = _apply(operation, registers[first], registers[second], registers[third])


@kernel
def target(b: Block, request: int) -> None:
    """At theta and unit, the value and local gradient of target `request // 2`; if `request` is odd, the Hessian."""
    row = offset(b.targets, request // 2 * TARGET_WIDTH)
    fill(b.target_gradient, number(b, 0.0), b.k)
    if request % 2:
        fill(b.target_hessian, number(b, 0.0), b.k * b.k)
    if row[TARGET_PARAMETER] == QUANTILE:
        call(b.quantile, b, request)
    else:
        _run(b, row[TARGET_BEGIN], row[TARGET_HESSIAN_END if request % 2 else TARGET_GRADIENT_END])


@kernel
def add_prior(b: Block, _: int) -> None:
    """The log prior is a target that is not reported."""
    k = b.k
    call(b.target, b, 2 * b.prior_target + 1)
    b.loglik[0] += b.value[0]
    for i in range(k):
        b.gradient[i] += b.target_gradient[i]
        for at in range(i * k, i * k + i + 1):
            b.hessian[at] += b.target_hessian[at]
