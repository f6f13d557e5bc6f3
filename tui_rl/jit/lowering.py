"""Teaches numba to use `Compiled` objects: their attributes, their methods and their links."""

import hashlib
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import NativeValue, models, register_model, unbox
from numba.np.arrayobj import populate_array

from tui_rl.jit.kernels import Kernel
from tui_rl.jit.objects import Layout

WORD = ir.IntType(64)
POINTER = cgutils.voidptr_t
NUMBERS = {bool: types.boolean, int: types.int64, float: types.float64}


class ObjectType(types.Type):
    """A pointer to an object's slots."""

    def __init__(self, owner: type, fields: dict[str, tuple[int, Any]]) -> None:
        self.owner = owner
        self.fields = fields
        # The name is numba's key for a type, in its cache and in the symbols that it emits.
        digest = hashlib.sha1(repr((owner.__module__, fields)).encode()).hexdigest()[:10]
        super().__init__(f"{owner.__name__}_{digest}")


class _CallableType(types.Callable):
    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True


class MethodType(_CallableType):
    """A kernel bound to an object. Its value is the object."""

    def __init__(self, instance: ObjectType, name: str) -> None:
        self.instance = instance
        self.kernel = getattr(instance.owner, name)._numba_type_
        super().__init__(f"{instance}.{name}")

    def get_call_type(self, context: Any, args: Any, keywords: Any) -> Any:
        args = (self.instance, *map(types.unliteral, args))
        return self.kernel.get_call_type(context, args, keywords).as_method()

    def get_impl_key(self, call: Any) -> Any:
        return self.kernel.get_impl_key(call.as_function())


class LinkType(_CallableType):
    """A link. Its value points at two slots: the method's address and its object's."""

    def __init__(self, call: tuple[Any, ...]) -> None:
        self.result, *self.arguments = call
        super().__init__(f"link{call}")

    def get_call_type(self, context: Any, args: Any, keywords: Any) -> Any:
        return signature(self.result, *self.arguments, recvr=self)

    def get_impl_key(self, call: Any) -> Any:
        return LinkType


for _type in (ObjectType, MethodType, LinkType):
    register_model(_type)(models.OpaqueModel)


@cache
def object_type(layout: Layout) -> ObjectType:
    return ObjectType(layout.owner, {f.name: (f.slot, _field_type(f.kind)) for f in layout.fields})


def _field_type(kind: Any) -> Any:
    match kind:
        case ("array", dtype, dimensions):
            return types.Array(numba.from_dtype(dtype), dimensions, "C")
        case ("object", layout):
            return object_type(layout)
        case ("list", layout):
            return types.Array(object_type(layout), 1, "C")
        case ("link", call):
            return LinkType(call)
    return NUMBERS[kind]


@unbox(ObjectType)
def _unbox(instance: ObjectType, python_object: Any, c: Any) -> NativeValue:
    address = c.pyapi.object_getattr_string(python_object, "_address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = ObjectType

    def generic_resolve(self, instance: ObjectType, name: str) -> Any:
        if name in instance.fields:
            return instance.fields[name][1]
        if isinstance(getattr(instance.owner, name, None), Kernel):
            return MethodType(instance, name)
        return None


def _slot(builder: Any, slots: Any, index: int, content: Any) -> Any:
    word = builder.gep(builder.bitcast(slots, WORD.as_pointer()), [WORD(index)])
    return builder.bitcast(word, content.as_pointer())


def _constant(builder: Any, slots: Any, index: int, content: Any) -> Any:
    """Read a slot that never changes, so that LLVM may move the read out of loops."""
    value = builder.load(_slot(builder, slots, index, content))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@lower_getattr_generic(ObjectType)
def _get(context: Any, builder: Any, instance: ObjectType, slots: Any, name: str) -> Any:
    if name not in instance.fields:
        return slots  # a method
    index, field = instance.fields[name]
    if isinstance(field, ObjectType):
        return _constant(builder, slots, index, POINTER)
    if isinstance(field, LinkType):
        return _slot(builder, slots, index, POINTER.pointee)
    if isinstance(field, types.Array):
        return _get_array(context, builder, field, slots, index)
    stored = _slot(builder, slots, index, context.get_data_type(field))
    return context.unpack_value(builder, field, stored)


def _get_array(context: Any, builder: Any, field: Any, slots: Any, index: int) -> Any:
    item = context.get_data_type(field.dtype)
    if isinstance(field.dtype, ObjectType):  # a list: its length, then its items
        shape = [_constant(builder, slots, index, WORD)]
        data = _slot(builder, slots, index + 1, item)
    else:  # an array: its address, then its shape
        data = _constant(builder, slots, index, item.as_pointer())
        shape = [_constant(builder, slots, index + 1 + axis, WORD) for axis in range(field.ndim)]
    strides = [WORD(context.get_abi_sizeof(item))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(field)(context, builder)
    # No meminfo: the Python object owns the memory, so nothing counts references.
    populate_array(array, data, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


@lower_setattr_generic(ObjectType)
def _set(context: Any, builder: Any, call: Any, args: Any, name: str) -> None:
    index, field = call.args[0].fields[name]
    if field not in NUMBERS.values():
        raise TypeError(f"{name} is shared with Python: change it in place")
    value = context.cast(builder, args[1], call.args[1], field)
    stored = _slot(builder, args[0], index, context.get_data_type(field))
    context.pack_value(builder, field, value, stored)


@lower_builtin(LinkType, LinkType, types.VarArg(types.Any))
def _call_link(context: Any, builder: Any, call: Any, args: Any) -> Any:
    slots, *arguments = args
    argument_types = (types.voidptr, *call.args[1:])
    function_type = context.call_conv.get_function_type(call.return_type, argument_types)
    function = _constant(builder, slots, 0, function_type.as_pointer())
    instance = _constant(builder, slots, 1, POINTER)
    status, result = context.call_conv.call_function(
        builder, function, call.return_type, argument_types, (instance, *arguments)
    )
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return result
