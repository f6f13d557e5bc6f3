"""Teaches numba to use `Compiled` objects: their attributes, their methods and their links."""

import hashlib
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import NativeValue, box, intrinsic, models, overload, register_model, unbox

from tui_rl.jit.arrays import WORD, contiguous
from tui_rl.jit.binding import AFTER
from tui_rl.jit.dependencies import class_key
from tui_rl.jit.kernels import Kernel, as_kernel, flat
from tui_rl.jit.objects import Compiled, Layout, is_shared, layout_of
from tui_rl.jit.refusals import refusal

POINTER = cgutils.voidptr_t
NUMBER = (types.Number, types.Boolean)
NUMBERS = {bool: types.boolean, int: types.int64, float: types.float64}
ADVICE_BY_TYPE = {  # for an attribute that compiled code cannot use
    "Generator": "draw from self.rng",
    "RandomState": "draw from self.rng",
    "Random": "draw from self.rng",
    "str": "compare it in __init__, and keep True or False",
    "NoneType": "start it as a number or an array",
    "tuple": "keep an array, or each number by itself",
    "ndarray": "keep a contiguous array of numbers",
}

_object_types: dict[str, "ObjectType"] = {}


class ObjectType(types.Type):
    """A pointer to an object's slots. The first holds the Python object."""

    def __init__(self, layout: Layout) -> None:
        self.owner = layout.owner
        self.fields: dict[str, tuple[int, Any]] = {}  # each one's slot and type
        self.unusable = {name: kind for name, kind in layout.fields if isinstance(kind, str)}
        slot = 1
        for name, kind in layout.fields:
            if name not in self.unusable:
                self.fields[name] = (slot, _field_type(kind))
                slot += slot_count(kind)
        # The name is numba's key for a type, in the cache and in the symbols that it emits.
        facts = repr((layout.code, self.fields, self.unusable))
        super().__init__(f"object_{hashlib.sha1(facts.encode()).hexdigest()[:16]}")

    def __reduce__(self) -> Any:
        return _named_type, (self.name,)

    def member(self, name: str) -> Any:
        """A method or a constant of its class, or of a base class for what was `super().name`."""
        name, _, passed_over = name.partition(AFTER)
        classes = self.owner.__mro__
        first = [*map(class_key, classes)].index(passed_over) + 1 if passed_over else 0
        return next((vars(c)[name] for c in classes[first:] if name in vars(c)), None)


def _named_type(name: str) -> ObjectType:
    """Cached code is only looked for with its arguments' types in hand, so this one exists."""
    return _object_types[name]


class _CallableType(types.Callable):
    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True


class MethodType(_CallableType):
    """A kernel bound to an object. Its value is the object."""

    def __init__(self, instance: ObjectType, name: str) -> None:
        self.instance = instance
        self.kernel = as_kernel(instance.member(name))._numba_type_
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
    kind = ObjectType(layout)  # numba returns an earlier one of the same name, if there is one
    return _object_types.setdefault(kind.name, kind)


def type_of(value: Any) -> Any:
    """Unlike numba's, this does not move a `Compiled` object's attributes into slots."""
    if not isinstance(value, Compiled):
        return numba.typeof(value)
    return value._numba_type_ if is_shared(value) else object_type(layout_of(value))


def slot_count(kind: Any) -> int:
    match kind:
        case str():
            return 0
        case ("array", _, dimensions):
            return 1 + dimensions
        case ("list" | "link", _):
            return 2
    return 1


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


@box(ObjectType)
def _box(instance: ObjectType, slots: Any, c: Any) -> Any:
    python_object = c.builder.load(_slot(c.builder, slots, 0, c.pyapi.pyobj))
    c.pyapi.incref(python_object)
    return python_object


@infer_getattr
class _Attributes(AttributeTemplate):
    key = ObjectType

    def generic_resolve(self, instance: ObjectType, name: str) -> Any:
        if name in instance.fields:
            return instance.fields[name][1]
        if kind := instance.unusable.get(name):
            advice = ADVICE_BY_TYPE.get(kind, "keep numbers and arrays")
            raise refusal(f"compiled code cannot use `{name}` ({kind}): {advice}")
        member = instance.member(name)
        if isinstance(member, Kernel | FunctionType):
            return MethodType(instance, name)
        if isinstance(member, staticmethod):
            return as_kernel(member.__func__)._numba_type_
        if type(member) in NUMBERS:
            return NUMBERS[type(member)]
        raise refusal(f"`{name}` is neither a method nor set in __init__: give it a value there")


def _slot(builder: Any, slots: Any, index: int, content: Any) -> Any:
    return builder.bitcast(builder.gep(slots, [WORD(8 * index)]), content.as_pointer())


def _constant(builder: Any, slots: Any, index: int, content: Any) -> Any:
    """Read a slot that never changes, so that LLVM may move the read out of loops."""
    value = builder.load(_slot(builder, slots, index, content))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@lower_getattr_generic(ObjectType)
def _get(context: Any, builder: Any, instance: ObjectType, slots: Any, name: str) -> Any:
    if name not in instance.fields:
        member = instance.member(name)
        is_constant = type(member) in NUMBERS  # otherwise it is a method
        return context.get_constant(NUMBERS[type(member)], member) if is_constant else slots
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
    """Its slots hold its address, then its shape. The Python object owns the memory."""
    data = _constant(builder, slots, index, context.get_data_type(field.dtype).as_pointer())
    shape = [_constant(builder, slots, index + 1 + axis, WORD) for axis in range(field.ndim)]
    return contiguous(builder, field, data, shape)


@lower_setattr_generic(ObjectType)
def _set(context: Any, builder: Any, call: Any, args: Any, name: str) -> None:
    index, field = call.args[0].fields[name]
    if isinstance(field, types.Array):
        return  # `+=` has changed it in place, and `checks` refuses all else
    value = context.cast(builder, args[1], call.args[1], field)
    stored = _slot(builder, args[0], index, context.get_data_type(field))
    context.pack_value(builder, field, value, stored)


def link_target(builder: Any, slots: Any, function_type: Any) -> tuple[Any, Any]:
    """The function that a link leads to, and the object whose method it is."""
    function = _constant(builder, slots, 0, function_type.as_pointer())
    return function, _constant(builder, slots, 1, POINTER)


@intrinsic
def _as_floats(typing_context: Any, numbers: Any) -> Any:
    result = types.UniTuple(types.float64, len(numbers))

    def generate(context: Any, builder: Any, call: Any, args: Any) -> Any:
        items = zip(cgutils.unpack_tuple(builder, args[0]), numbers, strict=True)
        floats = [context.cast(builder, item, kind, types.float64) for item, kind in items]
        return context.make_tuple(builder, result, floats)

    return result(numbers), generate


@overload(flat, jit_options={"forceinline": True})
def _flat(value):  # type: ignore[no-untyped-def]  # numba wants the signatures to match exactly
    if isinstance(value, types.BaseTuple):
        return lambda value: _as_floats(value)
    if isinstance(value, types.Integer):  # a state's number is quicker to check as it is
        return lambda value: (value,)
    if isinstance(value, NUMBER):
        return lambda value: _as_floats((value,))
    return lambda value: np.asarray(value).ravel()
