"""LLVM instructions that make and index numba's arrays, with the same results as numba's own.

numba copies an array's struct to the stack for every access, and leaves LLVM to undo that. Here
the struct stays in registers, which takes a quarter of the instructions.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target

WORD, INT = ir.IntType(64), ir.IntType(32)
ZERO, ONE = WORD(0), WORD(1)
MEMINFO, PARENT, SIZE, ITEM_BYTES, DATA, SHAPE, STRIDES = range(7)  # an array's struct
ATTRIBUTES = {"size": SIZE, "itemsize": ITEM_BYTES, "shape": SHAPE, "strides": STRIDES}
NO_EFFECT = {
    ir.InsertValue,
    ir.ExtractValue,
    ir.GEPInstr,
    ir.CastInstr,
    ir.LoadInstr,
    ir.SelectInstr,
    ir.ICMPInstr,
}


class Builder(ir.IRBuilder):
    def __init__(self, block: Any) -> None:
        super().__init__(block)
        self.naturals: set[Any] = set()  # values that are known not to be negative

    def is_natural(self, value: Any) -> bool:
        if isinstance(value, ir.Constant):
            return isinstance(value.constant, int) and value.constant >= 0
        return value in self.naturals

    def drop_unused(self) -> None:
        """Remove instructions whose results are unused, which is quicker than LLVM parsing them."""
        blocks = self.function.blocks
        waiting = [i for block in blocks for i in block.instructions if type(i) not in NO_EFFECT]
        used = set(waiting)
        while waiting:
            instruction = waiting.pop()
            is_phi = type(instruction) is ir.PhiInstr
            for value in [v for v, _ in instruction.incomings] if is_phi else instruction.operands:
                if type(value) in NO_EFFECT and value not in used:
                    used.add(value)
                    waiting.append(value)
        for block in blocks:
            block.instructions[:] = [i for i in block.instructions if i in used]

    def extract_value(self, aggregate: Any, index: Any, name: str = "") -> Any:
        """No instruction is needed to read back what was put into a struct or a tuple."""
        while isinstance(aggregate, ir.InsertValue) and len(aggregate.indices) == 1:
            if aggregate.indices[0] == index:
                return aggregate.value
            if not isinstance(index, int):
                break
            aggregate = aggregate.aggregate
        return super().extract_value(aggregate, index, name)


class Fields:
    """An array's `data`, `shape` and `strides`, for an intrinsic to read."""

    def __init__(self, builder: Any, array: Any) -> None:
        self.data = builder.extract_value(array, DATA)
        self.shape = builder.extract_value(array, SHAPE)
        self.strides = builder.extract_value(array, STRIDES)


def pack(builder: Any, aggregate: Any, fields: dict[int, Any]) -> Any:
    for index, value in fields.items():
        aggregate = builder.insert_value(aggregate, value, index)
    return aggregate


@cache
def _blank(kind: Any) -> tuple[Any, Any]:
    """An array's struct with nothing in it but the size of an item, and that size."""
    context = cpu_target.target_context
    item_bytes = WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    struct = context.get_value_type(kind)
    fields = [item_bytes if k == ITEM_BYTES else t(None) for k, t in enumerate(struct.elements)]
    return struct(fields), item_bytes


def _filled(builder: Any, array: Any, data: Any, shape: list[Any], strides: list[Any]) -> Any:
    empty = array.type.elements[SHAPE](None)
    fields = {SIZE: reduce(builder.mul, shape) if shape else ONE, DATA: data}
    for index, values in ((SHAPE, shape), (STRIDES, strides)):
        fields[index] = pack(builder, empty, dict(enumerate(values)))
    return pack(builder, array, fields)


def contiguous(builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """An array whose references nothing counts, so something else must keep its memory alive."""
    array, stride = _blank(kind)
    strides = [stride] if shape else []
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    return _filled(builder, array, data, shape, strides)


def uncounted(builder: Any, kind: Any, value: Any) -> Any:
    """The same array, but with its references not counted. Any other value is left as it is."""
    if not isinstance(kind, types.Array):
        return value
    return pack(builder, value, {k: value.type.elements[k](None) for k in (MEMINFO, PARENT)})


def with_known_stride(builder: Any, kind: Any, value: Any) -> Any:
    """The same array, where LLVM can see that its last axis is contiguous, if it is."""
    if not (type(kind) is types.Array and kind.layout == "C" and kind.ndim):
        return value
    strides = builder.extract_value(value, STRIDES)
    return pack(builder, value, {STRIDES: pack(builder, strides, {kind.ndim - 1: _blank(kind)[1]})})


def loop_hints(module: Any, *hints: list[Any]) -> Any:
    """The metadata for a loop's backward jump. LLVM needs its first operand to be itself."""
    node = ir.MDValue(module, [], name=str(len(module.metadata)))
    node.operands = (node, *map(module.add_metadata, hints))
    return node


def axes_of(builder: Any, array: Any, field: int = SHAPE) -> list[Any]:
    return cgutils.unpack_tuple(builder, builder.extract_value(array, field))


def index_kinds(array: Any, index: Any) -> Sequence[Any]:
    """The type of the index on each axis. Nothing, for an access that is left to numba."""
    if type(array) is not types.Array or array.layout == "F" or not array.aligned:
        return ()
    kinds = index.types if isinstance(index, types.BaseTuple) else (index,)
    is_simple = all(isinstance(kind, types.Integer) or kind == types.slice2_type for kind in kinds)
    return kinds if is_simple and isinstance(array.dtype, types.Number | types.Boolean) else ()


def _from_the_end(builder: Any, index: Any, length: Any) -> Any:
    """As in Python, −1 is the last."""
    if builder.is_natural(index):
        return index
    is_negative = builder.icmp_signed("<", index, ZERO)
    return builder.select(is_negative, builder.add(index, length), index)


def at_least_zero(builder: Any, number: Any) -> Any:
    return builder.select(builder.icmp_signed(">", number, ZERO), number, ZERO)


def _slice_bound(builder: Any, index: Any, length: Any) -> Any:
    if index is ZERO:
        return index
    index = at_least_zero(builder, _from_the_end(builder, index, length))
    return builder.select(builder.icmp_signed("<", index, length), index, length)


def select(
    context: Any,
    builder: Any,
    kind: Any,
    array: Any,
    indices: list[tuple[Any, Any]],
    require: Callable[[Any], None] | None,
) -> tuple[Any, dict[int, Any]]:
    """Where array[indices] starts, and the length of each axis that it keeps.

    Each index comes with its type. `require` is given the condition that one is within its axis.
    """
    shape, starts = axes_of(builder, array), []
    kept = dict(enumerate(shape))
    for axis, (index_kind, index) in enumerate(indices):
        length = shape[axis]
        if isinstance(index_kind, types.Integer):
            start = context.cast(builder, index, index_kind, types.intp)
            start = _from_the_end(builder, start, length) if index_kind.signed else start
            if require:
                require(builder.icmp_unsigned("<", start, length))
            del kept[axis]
        else:
            bounds = (builder.extract_value(index, k) for k in range(2))
            start, stop = (_slice_bound(builder, bound, length) for bound in bounds)
            kept[axis] = stop if start is ZERO else at_least_zero(builder, builder.sub(stop, start))
        starts.append(start)

    data = builder.extract_value(array, DATA)
    if kind.layout == "C":  # in items, so that LLVM sees that a row's are adjacent
        terms = [reduce(builder.mul, shape[k + 1 :], start) for k, start in enumerate(starts)]
        return builder.gep(data, [reduce(builder.add, terms)]), kept
    terms = [*map(builder.mul, axes_of(builder, array, STRIDES), starts)]
    return cgutils.pointer_add(builder, data, reduce(builder.add, terms)), kept


def view(builder: Any, struct: Any, array: Any, data: Any, kept: dict[int, Any]) -> Any:
    """The part of `array` that `select` found."""
    strides = axes_of(builder, array, STRIDES)
    shared = {k: builder.extract_value(array, k) for k in (MEMINFO, PARENT, ITEM_BYTES)}
    blank = pack(builder, struct(None), shared)
    return _filled(builder, blank, data, [*kept.values()], [strides[axis] for axis in kept])


def transposed(builder: Any, array: Any) -> Any:
    kept = dict(reversed([*enumerate(axes_of(builder, array))]))
    return view(builder, array.type, array, builder.extract_value(array, DATA), kept)
