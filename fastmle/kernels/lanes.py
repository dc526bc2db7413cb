"""Vector types for Numba: arithmetic on `LANES` values at once, written as for one.

A scalar widens to a vector wherever the two meet, and each function here takes either, so one
kernel serves both layouts. Nothing depends on LLVM's loop vectoriser.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

from fastmle.kernels.layout import LANES

_INDEX = ir.IntType(32)
_CONTRACT = ("contract",)


class Vector(types.Type):
    """`LANES` values of one scalar type."""

    def __init__(self, element: types.Type) -> None:
        self.element = element
        super().__init__(f"Vector({element})")

    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if _fits(other, self.element) else None

    def unify(self, context: Any, other: types.Type) -> "Vector | None":
        return self if _fits(other, self.element) else None


def _fits(scalar: types.Type, element: types.Type) -> bool:
    if element == types.boolean:
        return isinstance(scalar, types.Boolean)
    return isinstance(scalar, (types.Integer, types.Float) if element == types.float64 else types.Integer)


REALS, WORDS, MASKS = Vector(types.float64), Vector(types.int64), Vector(types.boolean)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.element).get_value_type(), LANES))


def shuffle(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, order: list[int]) -> ir.Value:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


@lower_cast(types.Number, Vector)
@lower_cast(types.Boolean, Vector)
@lower_cast(types.IntegerLiteral, Vector)
@lower_cast(types.BooleanLiteral, Vector)
def _widen(context: Any, builder: ir.IRBuilder, source: types.Type, vector: Vector, value: ir.Value) -> ir.Value:
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, source, vector.element), _INDEX(0))
    return shuffle(builder, first, empty, [0] * LANES)


def _define_operator(functions: tuple[Any, ...], builders: dict[Vector, Callable[..., Any]], mask: bool) -> None:
    class Template(AbstractTemplate):
        def generic(self, arguments: tuple[types.Type, ...], keywords: dict[str, Any]) -> Any:
            vector = next((each for each in arguments if isinstance(each, Vector)), None)
            if vector in builders and all(each == vector or _fits(each, vector.element) for each in arguments):
                return signature(MASKS if mask else vector, *[vector] * len(arguments))
            return None

    def lower(context: Any, builder: ir.IRBuilder, call: Any, arguments: list[ir.Value]) -> ir.Value:
        return builders[call.args[0]](builder, *arguments)

    for function in functions:
        infer_global(function)(type(Template.__name__, (Template,), {"key": function}))
        lower_builtin(function, *[Vector] * (1 if function in (operator.neg, operator.invert) else 2))(lower)


def _fused(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=_CONTRACT)


def _define_comparison(function: Any, symbol: str) -> None:
    compare = ir.IRBuilder.fcmp_unordered if symbol == "!=" else ir.IRBuilder.fcmp_ordered
    builders = {
        REALS: lambda builder, a, b: compare(builder, symbol, a, b),
        WORDS: lambda builder, a, b: builder.icmp_signed(symbol, a, b),
    }
    _define_operator((function,), builders, mask=True)


_B = ir.IRBuilder
for _functions, _builders in {
    (operator.add, operator.iadd): {REALS: _fused("fadd"), WORDS: _B.add},
    (operator.sub, operator.isub): {REALS: _fused("fsub"), WORDS: _B.sub},
    (operator.mul, operator.imul): {REALS: _fused("fmul"), WORDS: _B.mul},
    (operator.truediv, operator.itruediv): {REALS: _B.fdiv},
    (operator.neg,): {REALS: _B.fneg},
    (operator.and_, operator.iand): {WORDS: _B.and_, MASKS: _B.and_},
    (operator.or_, operator.ior): {WORDS: _B.or_, MASKS: _B.or_},
    (operator.xor, operator.ixor): {WORDS: _B.xor, MASKS: _B.xor},
    (operator.invert,): {MASKS: lambda builder, a: builder.xor(a, ir.Constant(a.type, [1] * LANES))},
    (operator.lshift,): {WORDS: _B.shl},
}.items():
    _define_operator(_functions, _builders, mask=False)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define_comparison(getattr(operator, _name), _symbol)


def _common(*arguments: types.Type, element: types.Type = types.float64) -> types.Type:
    return Vector(element) if any(isinstance(each, Vector) for each in arguments) else element


def _call_llvm(builder: ir.IRBuilder, name: str, arguments: list[ir.Value]) -> ir.Value:
    kind = arguments[0].type
    suffix = f"v{LANES}f64" if isinstance(kind, ir.VectorType) else "f64"
    declared = ir.FunctionType(kind, [kind] * len(arguments))
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, f"llvm.{name}.{suffix}"), arguments)


def _unary(name: str) -> Any:
    @intrinsic
    def function(typing: Any, x: Any) -> Any:
        return _common(x)(_common(x)), lambda context, builder, call, values: _call_llvm(builder, name, values)

    return function


sqrt, fabs, floor = _unary("sqrt"), _unary("fabs"), _unary("floor")


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c with one rounding."""
    kind = _common(a, b, c)
    return kind(kind, kind, kind), lambda context, builder, call, values: _call_llvm(builder, "fma", values)


@intrinsic
def polynomial(typing: Any, x: Any, coefficients: Any) -> Any:
    """The sum of coefficients[j] * x**j, as two interleaved Horner chains so that they overlap."""
    kind = _common(x, coefficients.dtype)

    def generate(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> ir.Value:
        scalars = cgutils.unpack_tuple(builder, values[1])
        terms = [context.cast(builder, each, coefficients.dtype, kind) for each in scalars]

        def horner(variable: ir.Value, chain: list[ir.Value]) -> ir.Value:
            result = chain[-1]
            for term in reversed(chain[:-1]):
                result = _call_llvm(builder, "fma", [result, variable, term])
            return result

        if len(terms) < 7:
            return horner(values[0], terms)
        square = builder.fmul(values[0], values[0])
        rest = horner(values[0], [horner(square, terms[1::2]), horner(square, terms[2::2])])
        return horner(values[0], [terms[0], rest])

    return kind(kind, coefficients), generate


@intrinsic
def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    elements = {getattr(each, "element", types.unliteral(each)) for each in (yes, no)}
    element = elements.pop() if len(elements) == 1 else types.float64
    kind = _common(condition, yes, no, element=element)
    test = _common(condition, element=types.boolean)
    return kind(test, kind, kind), lambda context, builder, call, values: builder.select(*values)


def _extreme(symbol: str) -> Any:
    @intrinsic
    def function(typing: Any, bound: Any, x: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> ir.Value:
            return builder.select(builder.fcmp_ordered(symbol, *values), *values)

        kind = _common(bound, x)
        return kind(kind, kind), generate

    return function


# One instruction each. If either argument is NaN, the result is the second.
minimum, maximum = _extreme("<"), _extreme(">")


def _reinterpret(source: types.Type, result: types.Type) -> Any:
    @intrinsic
    def function(typing: Any, x: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> ir.Value:
            return builder.bitcast(values[0], context.get_value_type(call.return_type))

        return _common(x, element=result)(_common(x, element=source)), generate

    return function


to_bits, from_bits = _reinterpret(types.float64, types.int64), _reinterpret(types.int64, types.float64)


@intrinsic
def shift_right(typing: Any, word: Any, places: Any) -> Any:
    """Shift in zeros."""
    kind = _common(word, element=types.int64)
    return kind(kind, kind), lambda context, builder, call, values: builder.lshr(*values)


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> ir.Value:
        if mask != MASKS:
            return values[0]
        packed = builder.bitcast(values[0], ir.IntType(LANES))
        return builder.icmp_unsigned("!=", packed, packed.type(0))

    return types.boolean(_common(mask, element=types.boolean)), generate


@intrinsic
def rarely(typing: Any, condition: Any) -> Any:
    """The condition, with a hint that keeps its branch from taking a loop's registers."""

    def generate(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> ir.Value:
        kind = values[0].type
        expect = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind, kind]), "llvm.expect.i1")
        return builder.call(expect, [values[0], kind(0)])

    return types.boolean(types.boolean), generate


@intrinsic
def vector(typing: Any, x: Any) -> Any:
    """x in every lane."""
    return REALS(REALS), lambda context, builder, call, values: values[0]


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """The integers 0, 1, ..., LANES - 1."""
    return WORDS(), lambda context, builder, call, values: context.get_value_type(WORDS)(list(range(LANES)))


def _folding(combine: Callable[..., ir.Value]) -> Any:
    @intrinsic
    def function(typing: Any, partial: Any, like: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> ir.Value:
            result, width = values[0], LANES
            if like == REALS:
                return result
            while width > 1:
                width //= 2
                halves = [shuffle(builder, result, result, list(range(at, at + width))) for at in (0, width)]
                result = combine(builder, *halves)
            return builder.extract_element(result, _INDEX(0))

        return _common(like)(REALS, like), generate

    return function


# Finish a reduction over rows: across the lanes if `like` is a float, and not at all if it is a vector.
fold_sum = _folding(_B.fadd)
fold_min = _folding(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
fold_max = _folding(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
