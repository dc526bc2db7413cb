"""How kernels reach memory: the block's fields, its function table, and vector loads."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, register_model

from fastmle.kernels import layout
from fastmle.kernels.lanes import REALS, WORDS, shuffle
from fastmle.kernels.layout import LANES

_WORD, _DOUBLE, _INDEX = ir.IntType(64), ir.DoubleType(), ir.IntType(32)
_SLOTS = {name: slot for slot, name in enumerate(layout.FIELDS)}
# No kernel sets these, so LLVM need not read them again after each store.
_CONSTANT = frozenset(("k", "stride", "fixed", "low", "high", "traits", "planes", *layout.NUMBERS))


class BlockType(types.Type):
    """A pointer to the fields of `layout`, eight bytes each."""

    def __init__(self, number: types.Type) -> None:
        self.number = number
        self.fields = {
            name: kind
            for names, kind in (
                (layout.INTEGERS + layout.FUNCTIONS, types.int64),
                (layout.FLOATS, types.float64),
                (layout.FLOAT_ARRAYS, types.CPointer(types.float64)),
                (layout.INTEGER_ARRAYS, types.CPointer(types.int64)),
                (layout.PLANES, types.CPointer(REALS)),
                (layout.BIT_VECTORS, types.CPointer(WORDS)),
                (layout.NUMBERS, types.CPointer(number)),
            )
            for name in names
        }
        super().__init__(f"Block({number})")


@register_model(BlockType)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block: BlockType) -> None:
        super().__init__(manager, block, _WORD.as_pointer())


@infer_getattr
class _BlockAttributes(AttributeTemplate):
    key = BlockType

    def generic_resolve(self, block: BlockType, name: str) -> types.Type | None:
        return block.fields.get(name)


def _field(context: Any, builder: ir.IRBuilder, block: BlockType, value: ir.Value, name: str) -> ir.Value:
    slot = builder.gep(value, [_WORD(_SLOTS[name])])
    return builder.bitcast(slot, context.get_value_type(block.fields[name]).as_pointer())


@lower_getattr_generic(BlockType)
def _get_field(context: Any, builder: ir.IRBuilder, block: BlockType, value: ir.Value, name: str) -> ir.Value:
    field = builder.load(_field(context, builder, block, value, name))
    if name in _CONSTANT:
        field.set_metadata("invariant.load", builder.module.add_metadata([]))
    return field


@lower_setattr_generic(BlockType)
def _set_field(context: Any, builder: ir.IRBuilder, call: Any, values: Any, name: str) -> None:
    assert name not in _CONSTANT
    block, given = call.args
    value = context.cast(builder, values[1], given, block.fields[name])
    builder.store(value, _field(context, builder, block, values[0], name))


def kernel_signature(split: bool) -> tuple[types.Type, ...]:
    return BlockType(types.float64 if split else REALS), types.int64


@intrinsic
def call(typing: Any, address: Any, block: Any, argument: Any) -> Any:
    """Run the kernel at an address, by Numba's own calling convention."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        arguments = signature.args[1:]
        kind = context.call_conv.get_function_type(types.none, arguments)
        function = builder.inttoptr(values[0], kind.as_pointer())
        unused = [cgutils.alloca_once(builder, each.pointee) for each in kind.args[:2]]
        builder.call(function, [*unused, *values[1:]])
        return context.get_dummy_value()

    return types.none(types.int64, block, types.int64), generate


@intrinsic
def number(typing: Any, block: Any, x: Any) -> Any:
    """x for each replicate of the block."""
    return block.number(block, block.number), lambda context, builder, signature, values: values[1]


@intrinsic
def width(typing: Any, block: Any) -> Any:
    """The replicates in a block, known when compiling."""
    return types.int64(block), lambda *_: _WORD(LANES if block.number == REALS else 1)


@intrinsic
def offset(typing: Any, pointer: Any, count: Any) -> Any:
    return pointer(pointer, types.int64), lambda context, builder, _, values: builder.gep(values[0], [values[1]])


def _viewing(element: types.Type) -> Any:
    @intrinsic
    def function(typing: Any, source: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
            convert = builder.inttoptr if isinstance(source, types.Integer) else builder.bitcast
            return convert(values[0], context.get_value_type(signature.return_type))

        return types.CPointer(element)(source), generate

    return function


# A pointer or an address, seen as a pointer to floats or to integers.
as_floats, as_integers = _viewing(types.float64), _viewing(types.int64)
as_vectors = _viewing(REALS)  # it must lie on a vector's boundary


@intrinsic
def as_numbers(typing: Any, block: Any, plane: Any) -> Any:
    """A plane, indexed by observation in either layout."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return builder.bitcast(values[1], context.get_value_type(call.return_type))

    return block.fields["theta"](block, plane), generate


@intrinsic
def read(typing: Any, floats: Any, index: Any, like: Any) -> Any:
    """The float or the vector, as `like` is, that starts at floats[index]. It need not be aligned."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        address = builder.gep(values[0], [values[1]])
        return builder.load(builder.bitcast(address, values[2].type.as_pointer()), align=8)

    return like(floats, types.int64, like), generate


@intrinsic
def write(typing: Any, floats: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        address = builder.gep(values[0], [values[1]])
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.none(floats, types.int64, value), generate


def _lane_addresses(builder: ir.IRBuilder, pointer: ir.Value, indices: ir.Value) -> list[ir.Value]:
    # Through memory: a store and scalar loads cost less than moving each lane to a register.
    spilled = cgutils.alloca_once(builder, indices.type)
    builder.store(indices, spilled)
    words = builder.bitcast(spilled, _WORD.as_pointer())
    loads = [builder.load_atomic(builder.gep(words, [_WORD(lane)]), "monotonic", 8) for lane in range(LANES)]
    return [builder.gep(pointer, [each]) for each in loads]


@intrinsic
def gather(typing: Any, pointer: Any, indices: Any) -> Any:
    """pointer[indices], lane by lane."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        result = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        for lane, address in enumerate(_lane_addresses(builder, *values)):
            result = builder.insert_element(result, builder.load(address), _INDEX(lane))
        return result

    return (REALS if pointer.dtype == types.float64 else WORDS)(pointer, WORDS), generate


@intrinsic
def scatter(typing: Any, floats: Any, indices: Any, vector: Any) -> Any:
    """floats[indices] = vector, lane by lane."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        for lane, address in enumerate(_lane_addresses(builder, *values[:2])):
            builder.store(builder.extract_element(values[2], _INDEX(lane)), address)
        return context.get_dummy_value()

    return types.none(floats, WORDS, REALS), generate


@intrinsic
def gather_eight(typing: Any, floats: Any, indices: Any) -> Any:
    """The eight vectors floats[indices + j]: contiguous loads and a transpose, which beat eight gathers."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        addresses = _lane_addresses(builder, *values)
        four = ir.VectorType(_DOUBLE, 4).as_pointer()
        columns = []
        for half in (0, 4):
            rows = [builder.load(builder.bitcast(builder.gep(at, [_WORD(half)]), four), align=8) for at in addresses]
            # stacked[r] holds the rows of lanes r, r + 4, ...; then each 4 by 4 tile is transposed in place.
            stacked = [_concatenate(builder, rows[first::4]) for first in range(4)]
            pairs = [
                _tile_shuffle(builder, stacked[r], stacked[r + 1], (j, 4 + j, j + 2, 6 + j))
                for r in (0, 2)
                for j in (0, 1)
            ]
            columns += [
                _tile_shuffle(builder, pairs[j], pairs[j + 2], (at, at + 1, at + 4, at + 5))
                for at in (0, 2)
                for j in (0, 1)
            ]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(REALS, 8)(floats, WORDS), generate


def _concatenate(builder: ir.IRBuilder, parts: list[ir.Value]) -> ir.Value:
    while len(parts) > 1:
        order = list(range(2 * parts[0].type.count))
        parts = [shuffle(builder, a, b, order) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _tile_shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, picks: tuple[int, ...]) -> ir.Value:
    """In each group of four lanes, pick from a's group (0 to 3) and b's (4 to 7)."""
    return shuffle(builder, a, b, [at + pick % 4 + pick // 4 * LANES for at in range(0, LANES, 4) for pick in picks])
