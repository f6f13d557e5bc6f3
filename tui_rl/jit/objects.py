"""Ordinary objects that compiled code can read and change in place.

When `__init__` returns, the object's attributes are laid out in one array of 8-byte slots: numbers
by value, arrays and other objects by address. Compiled code gets a single pointer to the slots.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from tui_rl.jit.kernels import Kernel
from tui_rl.user_code import is_ours

Method = TypeVar("Method", bound=Callable[..., Any])


class Field(NamedTuple):
    name: str
    slot: int
    kind: Any  # bool, int, float, or a tuple that starts with "array", "object", "list" or "link"


class Layout(NamedTuple):
    owner: type
    fields: tuple[Field, ...]


class Link:
    """A compiled method, called by its address."""

    def __init__(self, method: Any, examples: tuple[Any, ...]) -> None:
        from tui_rl.jit.compiler import compile_address

        self.method = method
        self.address, self.signature = compile_address(
            method.__func__.entry, (method.__self__, *examples)
        )

    def __call__(self, *args: Any) -> Any:
        return self.method(*args)


def link(method: Method, *examples: Any) -> Method:
    """`method`, for keeping in an attribute and calling with arguments typed like `examples`.

    The caller is then compiled once, whichever object's method it is later given. A method that
    cannot be compiled is returned as it is, and makes its caller run as Python.
    """
    if isinstance(getattr(method, "__func__", None), Kernel):
        return cast(Method, Link(method, examples))
    return method


class _LaidOutAfterInit(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        instance = super().__call__(*args, **kwargs)
        instance._lay_out()
        return instance


class Compiled(metaclass=_LaidOutAfterInit):
    """An object whose `@kernel` methods run compiled if all its attributes can be compiled.

    Those are numbers, contiguous arrays, links, other such objects and lists of them. If it holds
    anything else, or its class is defined outside this package, the same methods run as Python.
    A number keeps the type that `__init__` gave it, and an array is changed in place only.
    """

    compiles = False
    _numbers: dict[str, tuple[int, type]] = {}  # noqa: RUF012 (replaced, never changed)
    _BOOKKEEPING = frozenset(
        ("compiles", "_numbers", "_slots", "_floats", "_layout", "_address", "_numba_type_")
    )

    def _shared_numbers(self) -> tuple[str, ...]:
        """The floats that compiled code must see even if this object runs as Python."""
        return ()

    def _lay_out(self) -> None:
        attributes = vars(self)
        packed = {name: _pack(value) for name, value in attributes.items()}
        compiles = is_ours(type(self)) and all(packed.values())
        if not compiles:
            attributes.update({name: float(attributes[name]) for name in self._shared_numbers()})
            packed = {name: (float, [0]) for name in self._shared_numbers()}

        fields: list[Field] = []
        words: list[int] = []
        for name, (kind, content) in cast(dict[str, tuple[Any, list[int]]], packed).items():
            fields.append(Field(name, len(words), kind))
            words += content
        slots = np.array(words, np.int64)
        numbers = {name: (slot, kind) for name, slot, kind in fields if isinstance(kind, type)}
        attributes.update(
            _numbers=numbers,
            _slots=memoryview(slots.data),
            _floats=slots.view(np.float64),
            _layout=Layout(type(self), tuple(fields)),
            _address=slots.ctypes.data,
            compiles=compiles,
        )
        for name in numbers:
            setattr(self, name, attributes.pop(name))

    @cached_property
    def _numba_type_(self) -> Any:
        from tui_rl.jit.lowering import object_type

        return object_type(self._layout)

    def __getattr__(self, name: str) -> Any:
        if name not in self._numbers:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        slot, kind = self._numbers[name]
        return kind((self._floats if kind is float else self._slots)[slot])

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._numbers:
            slot, kind = self._numbers[name]
            (self._floats if kind is float else self._slots)[slot] = kind(value)
        elif self.compiles and value is not vars(self).get(name):
            raise AttributeError(f"{name} is shared with compiled code: change it in place")
        else:
            vars(self)[name] = value

    def attributes(self) -> Iterator[tuple[str, Any]]:
        yield from ((name, getattr(self, name)) for name in self._numbers)
        yield from (item for item in vars(self).items() if item[0] not in self._BOOKKEEPING)

    def locate_floats(self, names: tuple[str, ...]) -> tuple[Any, Any]:
        """An array that always holds these attributes' current values, and their places in it."""
        return self._floats, np.array([self._numbers[name][0] for name in names], np.int64)


def _pack(value: Any) -> tuple[Any, list[int]] | None:
    """A value's kind and the content of its slots, or None if compiled code cannot use it."""
    if type(value) in (bool, int, float):
        return type(value), [0]
    if isinstance(value, np.ndarray) and value.flags.c_contiguous:
        return ("array", value.dtype, value.ndim), [value.ctypes.data, *value.shape]
    if isinstance(value, Compiled) and value.compiles:
        return ("object", value._layout), [value._address]
    if isinstance(value, Link):
        return ("link", value.signature), [value.address, value.method.__self__._address]
    if isinstance(value, list) and value and all(getattr(v, "compiles", False) for v in value):
        layout, *others = {item._layout for item in value}
        return None if others else (("list", layout), [len(value), *(v._address for v in value)])
    return None
