"""Ordinary objects that compiled code can read and change in place.

When compiled code first needs one, its attributes are laid out in an array of 8-byte slots: numbers
by value, arrays and other objects by address. Compiled code gets a single pointer to the slots.
"""

import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

import numpy as np

from tui_rl.arrays import address_of, zeros
from tui_rl.jit.dependencies import fingerprint

Method = TypeVar("Method", bound=Callable[..., Any])
BOOKKEEPING = ("_address", "_layout", "_lists", "_numba_type_", "_numbers", "_slots")
NUMBER_KINDS = {"b": bool, "i": int, "u": int, "f": float}
SMALL_ARRAY = 2**16  # bytes


class Layout(NamedTuple):
    owner: type
    code: str  # the class's fingerprint
    # By name: bool, int or float; a tuple that starts with "array", "object", "list" or "link";
    # or the name of a type that compiled code cannot use.
    fields: tuple[tuple[str, Any], ...]


class Compiled:
    """Compiled code sees its numbers, contiguous arrays, links, such objects and lists of them.

    Once it has, a number keeps its type, and an array can only be changed in place.
    """

    __slots__ = ("__dict__", "__weakref__", *BOOKKEEPING)
    saves_private: ClassVar[bool] = False  # otherwise `_names` are scratch, and never checkpointed
    _address: int
    _layout: Layout | None
    _numbers: dict[str, tuple[Any, int, type]]  # each one's memory, place in it, and type
    _slots: Any

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        instance = super().__new__(cls)
        object.__setattr__(instance, "_numbers", {})
        object.__setattr__(instance, "_layout", None)
        return instance

    def __getattr__(self, name: str) -> Any:
        if name in self._numbers:
            memory, slot, kind = self._numbers[name]
            return kind(memory[slot])
        if name not in ("_address", "_numba_type_", "_slots"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        share(self, layout_of(self))
        return getattr(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._layout is None:
            object.__setattr__(self, name, value)
        elif name in self._numbers:
            memory, slot, kind = self._numbers[name]
            memory[slot] = kind(value)
        else:
            field = dict(self._layout.fields).get(name)
            is_held_by_address = isinstance(field, tuple)
            if is_held_by_address and value is not vars(self).get(name):
                raise AttributeError(f"{name} is shared with compiled code: change it in place")
            object.__setattr__(self, name, value)

    def __reduce__(self) -> Any:
        return type(self).__new__, (type(self),), attributes(self)


def attributes(instance: Compiled) -> dict[str, Any]:
    """As `vars`, with the numbers that have moved into slots."""
    numbers = {name: kind(memory[slot]) for name, (memory, slot, kind) in instance._numbers.items()}
    return vars(instance) | numbers


def is_shared(instance: Compiled) -> bool:
    """Whether its attributes have been laid out for compiled code."""
    return instance._layout is not None


def locate(instance: Compiled, names: list[str]) -> tuple[Any, Any]:
    """An array of words that always holds these numbers, and their places in it."""
    return instance._slots, np.array([instance._numbers[name][1] for name in names], np.int64)


class Link:
    """A function that compiled code calls by its address, whichever function it turns out to be."""

    def __init__(self, function: Any, examples: tuple[Any, ...], returns: Any) -> None:
        self.function, self.examples, self.returns = function, examples, returns
        self._address = 0

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)

    @cached_property
    def signature(self) -> tuple[Any, ...]:
        from tui_rl.jit.object_types import type_of

        return tuple(map(type_of, (self.returns, *self.examples)))

    def target(self) -> tuple[Any, Compiled, tuple[Any, ...]]:
        """The function to compile, its object, and the types of its other parameters."""
        return self.function.__func__, self.function.__self__, self.signature[1:]

    def compile(self, layout: Layout | None = None) -> int:
        """The address. If this raises NotCompilable, the method's object is still a plain one."""
        if not self._address:
            from tui_rl.jit.compiler import address
            from tui_rl.jit.object_types import object_type

            function, instance, parameters = self.target()
            owner = object_type(layout or layout_of(instance))
            self._address = address(function, self.signature[0], (owner, *parameters))
        return self._address


class PythonLink(Link):
    """A link to a Python function, through a compiled method that takes the GIL and calls it."""

    @cached_property
    def _callback(self) -> Any:
        from tui_rl.jit.intrinsics import Callback

        return Callback(self.function, self.returns)

    def target(self) -> tuple[Any, Compiled, tuple[Any, ...]]:
        """Machine code passes a tuple's items one by one, so one tuple takes any arguments."""
        from numba.core.types import BaseTuple

        arguments = BaseTuple.from_types(self.signature[1:])
        return type(self._callback).call, self._callback, (arguments,)


def link(method: Method, *examples: Any, returns: Any = None) -> Method:
    """A `Compiled` object's method, to keep in an attribute and call with values like `examples`.

    The caller is then compiled once, whichever object's method it is given. An array that the
    method returns must be a view of one that its object keeps.
    """
    return cast(Method, Link(method, examples, returns))


def python_link(function: Method, *examples: Any, returns: Any = None) -> Method:
    """As `link`, but the function runs as Python. Its caller cannot tell the difference."""
    return cast(Method, PythonLink(function, examples, returns))


def layout_of(instance: Compiled, outer: tuple[int, ...] = ()) -> Layout:
    if instance._layout:
        return instance._layout
    outer = (*outer, id(instance))
    fields = tuple((name, _kind(value, outer)) for name, value in vars(instance).items())
    return Layout(type(instance), fingerprint(type(instance)), fields)


def _kind(value: Any, outer: tuple[int, ...]) -> Any:
    """As `Layout.fields` has it. `outer` holds the ids of the objects that contain the value."""
    kind = type(value)
    if kind in (bool, float) or (kind is int and -(2**63) <= value < 2**63):
        return kind
    if isinstance(value, np.generic) and value.dtype.kind in NUMBER_KINDS:
        return NUMBER_KINDS[value.dtype.kind]
    if kind is np.ndarray and value.dtype.kind in NUMBER_KINDS and value.flags.c_contiguous:
        return "array", value.dtype, value.ndim
    if isinstance(value, Compiled) and id(value) not in outer:
        return "object", layout_of(value, outer)
    if isinstance(value, Link):
        return "link", value.signature
    if kind is list and value and all(isinstance(item, Compiled) for item in value):
        first, *others = {_kind(item, outer) for item in value}
        if not others and not isinstance(first, str):
            return "list", first[1]
    return kind.__name__


def _references(values: dict[str, Any], name: str) -> int:
    return sys.getrefcount(values[name])


def _move_small_arrays_apart(values: dict[str, Any]) -> None:
    """Two threads whose arrays lie on one cache line can train several times more slowly.

    An array stays where it is if anything else refers to it, such as a view or a second attribute.
    """
    alone = _references({"new": np.zeros(0)}, "new")
    for name in values:
        if type(values[name]) is np.ndarray and _references(values, name) == alone:
            old = values[name]
            is_plain = old.flags.owndata and old.flags.carray and old.dtype.kind in NUMBER_KINDS
            if is_plain and old.nbytes <= SMALL_ARRAY:
                values[name] = zeros(*old.shape, dtype=old.dtype)
                values[name][...] = old


def share(instance: Compiled, layout: Layout) -> int:
    """Move its numbers into slots, and return their address."""
    if instance._layout:
        return instance._address
    from tui_rl.jit.object_types import object_type, slot_count

    values = vars(instance)
    _move_small_arrays_apart(values)
    slots = zeros(1 + sum(slot_count(kind) for _, kind in layout.fields), dtype=np.int64)
    words, numbers = [id(instance)], {}
    views = {bool: slots.data, int: slots.data, float: slots.view(np.float64).data}
    lists = []
    for name, kind in layout.fields:
        value = values[name]
        match kind:
            case type():
                numbers[name] = (views[kind], len(words), kind)
                words.append(0)
            case ("array", *_):
                words += [address_of(value), *value.shape]
            case ("object", inner):
                words.append(share(value, inner))
            case ("list", inner):
                lists.append(np.array([share(item, inner) for item in value], np.int64))
                words += [lists[-1].ctypes.data, len(value)]
            case ("link", _):
                owner = value.target()[1]._address
                words += [value.compile(), owner]
    slots[:] = words
    for name, (memory, slot, kind) in numbers.items():
        memory[slot] = kind(values.pop(name))
    shared = {"_slots": slots, "_address": slots.ctypes.data, "_numbers": numbers, "_lists": lists}
    shared |= {"_numba_type_": object_type(layout), "_layout": layout}
    for name, value in shared.items():
        object.__setattr__(instance, name, value)
    return instance._address
