"""Objects as an outline in JSON and a block of bytes. Nothing is pickled, and nothing imported.

A snapshot is read back into newly made objects, which supply what is code rather than data. An
object that was in two places is in both again. Large arrays can be left out of the block, as
buffers: pieces of their own memory, which are written and read one at a time.

The outline of a number or a text is itself. Any other is a list that starts with a tag, such as
["array", [dtype, shape, start]]. `Writer.outline` writes these, and `Reader._value` reads them.
"""

import enum
import inspect
import json
import random
import re
import sys
import weakref
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import PurePath
from types import CellType, SimpleNamespace
from typing import Any

import numpy as np

from tui_rl.errors import InputError
from tui_rl.jit.dependencies import methods_of, package_of
from tui_rl.jit.objects import Compiled, Link, attributes, is_shared

SIMPLE = (type(None), bool, int, float, str)
NUMBERS = (int, float, np.number, np.bool_)
VALUES = (bytes, range, enum.Enum, PurePath, np.dtype)
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
CONTAINERS = {
    kind.__name__: kind for kind in (list, set, deque, dict, defaultdict, OrderedDict, Counter)
}
DEVICE = re.compile(r"(cpu|cuda|mps)(:\d+)?")
PLAIN_KINDS = "biufcSU"  # of arrays that hold no pointers
BUFFER_BYTES = 2**22
# The sizes from which an array is kept in buffers: one of experience, and any other.
LARGE_EXPERIENCE, LARGE_ARRAY = 2**20, 2**26


class NotSaveable(Exception):
    """Something like an open file."""


class Misfit(ValueError):
    """A snapshot that is not of these objects, or is not valid for them."""


def saved_attributes(instance: Compiled) -> dict[str, Any]:
    return {
        name: value
        for name, value in attributes(instance).items()
        if (instance.saves_private or name[0] != "_")
        and not isinstance(value, Link)
        and not getattr(type(value), "is_constant", False)
    }


def rows_in_use(instance: Compiled, array: Any) -> Any:
    """A buffer without the rows that its owner has not filled."""
    return array[: instance.rows_in_use()] if hasattr(type(instance), "rows_in_use") else array


def is_experience(instance: Compiled) -> bool:
    """Whether it is a replay buffer or the like, whose arrays a policy does not need."""
    return package_of(getattr(type(instance), "rows_in_use", None)) == "tui_rl"


def parts_of(instance: Compiled, seen: set[int]) -> Iterator[Compiled]:
    """The object, and those that are saved with it."""
    seen.add(id(instance))
    yield instance
    for value in saved_attributes(instance).values():
        for part in value if type(value) is list else [value]:
            if isinstance(part, Compiled) and id(part) not in seen:
                yield from parts_of(part, seen)


def _is_fixed(instance: Compiled) -> bool:
    """Whether its arrays only ever change in place. A user's Python agent may replace them."""
    return is_shared(instance) or not instance.saves_private or package_of(instance) == "tui_rl"


def _tag(outline: Any) -> str | None:
    return outline[0] if isinstance(outline, list) else None


def _constant_name(value: Any) -> str | None:
    """A name for what training cannot change, by which to recognise it in a new object."""
    torch = sys.modules.get("torch")
    if isinstance(value, VALUES) or (torch and isinstance(value, torch.dtype)):
        return repr(value)
    if inspect.isroutine(value) or inspect.ismodule(value) or isinstance(value, type | np.ufunc):
        return value.__name__
    is_constant = getattr(type(value), "is_constant", False) or _is_device(value)
    return type(value).__name__ if is_constant or isinstance(value, weakref.ref) else None


def _is_device(value: Any) -> bool:
    """A policy may play on another device than the one that it trained on."""
    if isinstance(value, str):
        return bool(DEVICE.fullmatch(value))
    return _class_name(type(value)) == "torch:device"


def _is_plain(kind: type) -> bool:
    """Whether an instance is no more than its `__dict__`: it has no slots, and no fields in C."""
    return kind is SimpleNamespace or kind.__basicsize__ == Writer.__basicsize__


def _class_name(kind: type) -> str:
    return f"{getattr(kind, '__module__', '')}:{kind.__qualname__}"  # SWIG's have none


class Writer:
    """Instances of `skipped` are neither saved nor looked into: the new objects keep their own.

    Given a list of `buffers`, it adds large arrays to that. Given a list `lent`, it makes a copy
    that is only to act: without experience, and sharing the attributes that cannot be saved.
    """

    def __init__(
        self,
        skipped: tuple[type, ...] = (),
        buffers: list[Any] | None = None,
        lent: list[Any] | None = None,
    ) -> None:
        self._skipped, self._buffers, self._lent = skipped, buffers, lent
        self.exact = True  # if not, the objects can still act, but cannot go on training
        self._chunks: list[Any] = []
        self._size = 0
        self._seen: dict[int, tuple[int, Any]] = {}
        self._parts: set[int] = set()
        self._memories: set[int] = set()

    def content(self, outline: Any) -> bytes:
        return pack(outline, *self._chunks)

    def outline(self, value: Any) -> Any:
        kind = type(value)
        if kind in SIMPLE:
            return value
        if isinstance(value, self._skipped):
            return ["skipped", kind.__name__]
        if isinstance(value, Compiled) and not getattr(kind, "is_constant", False):
            return self._part(value)
        if isinstance(value, np.generic):
            return ["scalar", self._store(np.asarray(value))]
        if isinstance(value, tuple):
            return ["tuple", _class_name(kind), [*map(self.outline, value)]]
        if kind is frozenset:
            return ["frozenset", [*map(self.outline, value)]]
        if kind is list and value and all(isinstance(item, Compiled) for item in value):
            return ["parts", [*map(self._part, value)]]
        if hasattr(kind, "save_state"):
            return ["state", {k: self._state(v) for k, v in value.save_state().items()}]
        if id(value) in self._seen:
            return ["same", self._seen[id(value)][0]]
        self._seen[id(value)] = len(self._seen), value  # kept, so that its id is not reused
        return self._mutable(value)

    def _state(self, value: Any) -> Any:
        return ["buffer", self._store(value)] if isinstance(value, np.ndarray) else value

    def _part(self, part: Compiled) -> Any:
        if id(part) in self._parts:
            return ["part", {}]
        self._parts.add(id(part))
        in_place, experience = _is_fixed(part), is_experience(part)
        outlines = {}
        for name, value in saved_attributes(part).items():
            if type(value) in SIMPLE:
                outlines[name] = value
            elif in_place and type(value) is np.ndarray:
                if not experience or self._lent is None:
                    large = LARGE_EXPERIENCE if experience else LARGE_ARRAY
                    outlines[name] = ["buffer", self._store(rows_in_use(part, value), large)]
            else:
                outlines[name] = self._attribute(value)
        return ["part", outlines]

    def _attribute(self, value: Any) -> Any:
        """Its outline. If it cannot be saved, it is added to `lent`, where there is that list."""
        seen_before = len(self._seen)
        try:
            return self.outline(value)
        except (NotSaveable, RecursionError, TypeError):
            if self._lent is None:
                raise
        while len(self._seen) > seen_before:
            self._seen.popitem()
        self._lent.append(value)
        return ["lent", len(self._lent) - 1]

    def _mutable(self, value: Any) -> Any:
        kind, torch = type(value), sys.modules.get("torch")
        if name := _constant_name(value):
            return ["constant", name, self.outline(getattr(value, "__closure__", None))]
        if kind is CellType:
            return ["cell", self.outline(value.cell_contents)]
        if kind is np.ndarray:
            self._note_memory(id(value.base if isinstance(value.base, np.ndarray) else value))
            return ["array", self._store(value)]
        if torch and kind in (torch.Tensor, torch.nn.Parameter):
            self._note_memory(value.untyped_storage().data_ptr())
            self.exact &= value.is_leaf  # the graph behind it is lost
            gradient = self.outline(value.grad if value.is_leaf else None)
            facts = [kind is not torch.Tensor, value.requires_grad, str(value.device)]
            return ["tensor", self._store(value.numpy(force=True)), *facts, gradient]
        if kind in GENERATORS or (torch and kind is torch.Generator):
            return ["generator", kind.__name__, generator_state(value)]
        if kind in CONTAINERS.values():
            pairs = value.items() if isinstance(value, dict) else ((None, v) for v in value)
            items = [[self.outline(key), self.outline(item)] for key, item in pairs]
            # A set's order depends on its history, so a copy might be walked in another order.
            self.exact &= kind is not set or list(value) == list(set(iter(value)))
            return ["container", kind.__name__, getattr(value, "maxlen", None), items]
        if _is_plain(kind) and hasattr(value, "__dict__"):
            outlines = {name: self.outline(item) for name, item in vars(value).items()}
            return ["object", _class_name(kind), outlines]
        raise NotSaveable(f"a {kind.__name__}")

    def _note_memory(self, memory: int) -> None:
        self.exact &= not memory or memory not in self._memories  # a view comes back as a copy
        self._memories.add(memory)

    def _store(self, array: Any, large: int = LARGE_ARRAY) -> list[Any]:
        if array.dtype.kind not in PLAIN_KINDS:
            raise NotSaveable(f"an array of {array.dtype}")
        data = array.ravel().view(np.uint8)
        if self._buffers is not None and len(data) >= large:
            first = len(self._buffers)
            self._buffers += _pieces(data)
            return [array.dtype.str, array.shape, {"buffer": first}]
        place = [array.dtype.str, array.shape, self._size]
        self._chunks.append(data)
        self._size += array.nbytes
        return place


def _pieces(data: Any) -> list[memoryview]:
    return [data[start : start + BUFFER_BYTES].data for start in range(0, len(data), BUFFER_BYTES)]


def pack(outline: Any, *chunks: Any) -> bytes:
    """As safetensors, with two arrays of bytes. The library would copy them three times."""
    text, size = json.dumps(outline).encode(), sum(map(len, chunks))
    ends = {"data": (0, size), "outline": (size, size + len(text))}
    places = {
        k: {"dtype": "U8", "shape": [b - a], "data_offsets": [a, b]} for k, (a, b) in ends.items()
    }
    header = json.dumps(places).encode()
    return b"".join([len(header).to_bytes(8, "little"), header, *chunks, text])


def _unpack(content: bytes) -> tuple[Any, memoryview]:
    body = 8 + int.from_bytes(content[:8], "little")
    places, rest = json.loads(content[8:body]), memoryview(content)[body:]
    text, data = (rest[slice(*places[name]["data_offsets"])] for name in ("outline", "data"))
    return json.loads(bytes(text)), data


def dumps(
    values: Mapping[str, Any],
    skipped: tuple[type, ...] = (),
    buffers: list[Any] | None = None,
    lent: list[Any] | None = None,
    **facts: Any,
) -> bytes:
    """`facts` are plain JSON values to keep with them. `Writer` explains the rest."""
    writer = Writer(skipped, buffers, lent)
    try:
        outlines = {name: writer.outline(value) for name, value in values.items()}
    except (RecursionError, TypeError) as error:  # a deep tree, or a tensor that NumPy cannot hold
        raise NotSaveable(str(error)) from error
    return writer.content({"exact": writer.exact, "values": outlines, "facts": facts})


class Reader:
    """It may make instances of the classes that `owner`'s code can name, besides the types that the
    new objects already have in the same places. For `acting`, experience is not read."""

    def __init__(
        self,
        content: bytes,
        owner: type = object,
        buffers: Sequence[Any] = (),
        acting: bool = False,
        lent: Sequence[Any] = (),
    ) -> None:
        try:
            stored, self._data = _unpack(content)
            self.exact, self.outlines = bool(stored["exact"]), dict(stored["values"])
            self.facts = dict(stored["facts"])
        except Exception as error:
            raise Misfit("it is not a checkpoint") from error
        self._owner, self._buffers, self._acting, self._lent = owner, buffers, acting, lent
        self._seen: list[Any] = []
        self._refilled: set[int] = set()

    def read(self, name: str, fresh: Any = None) -> Any:
        """In the order in which they were saved. `fresh` is refilled where it can be."""
        try:
            return self._value(self.outlines[name], fresh)
        except (Misfit, InputError):  # an InputError says that the buffers cannot be read now
            raise
        except Exception as error:  # the file may be damaged or forged in any way
            raise Misfit(f"{type(error).__name__}: {error}") from error

    def state_of(self, name: str) -> dict[str, Any]:
        """What an object's `save_state` gave."""
        found: dict[str, Any] = {}
        self.read(name, SimpleNamespace(load_state=found.update))
        return found

    def _value(self, outline: Any, fresh: Any = None) -> Any:
        if id(fresh) in self._refilled:
            fresh = None
        match outline:
            case ["part" | "optional part", outlines]:  # the second, from format version 1
                return self._part(outlines, fresh)
            case ["parts", outlines]:
                for item, part in zip(outlines, fresh, strict=True):
                    self._value(item, part)
                return fresh
            case ["state", outlines]:
                fresh.load_state({name: self._value(item) for name, item in outlines.items()})
                return fresh
            case ["buffer", place]:
                return self._array(*place)
            case ["scalar", place]:
                return self._array(*place)[()]
            case ["tuple", name, items]:
                olds = dict(enumerate(fresh)) if isinstance(fresh, tuple) else {}
                values = [self._value(item, olds.get(i)) for i, item in enumerate(items)]
                kind = self._class(name, fresh)
                if not issubclass(kind, tuple):  # calling any other class could run its code
                    raise Misfit(f"a {name} is never saved as a tuple")
                return getattr(kind, "_make", kind)(values)
            case ["frozenset", items]:
                return frozenset(map(self._value, items))
            case ["same", number]:
                return self._seen[number]
            case ["lent", number]:
                return self._lent[number]
            case ["skipped", name]:
                if type(fresh).__name__ != name:
                    raise Misfit(f"a {name} was not put there by __init__")
                return fresh
            case ["constant", name, closure]:
                if _constant_name(fresh) != name and not _is_device(fresh):
                    raise Misfit(f"{name} was not put there by __init__")
                self._seen.append(fresh)
                self._value(closure, getattr(fresh, "__closure__", None))
                return fresh
            case ["cell", content]:
                self._keep(fresh)  # before its content, as it was numbered
                fresh.cell_contents = self._value(content, fresh.cell_contents)
                return fresh
            case ["array", place]:
                return self._keep(self._array(*place))
            case ["tensor", place, is_parameter, requires_grad, device, gradient]:
                torch = sys.modules["torch"]
                device = getattr(fresh, "device", device if torch.cuda.is_available() else "cpu")
                tensor = torch.from_numpy(self._array(*place)).to(device)
                tensor = self._keep(torch.nn.Parameter(tensor, False) if is_parameter else tensor)
                tensor.requires_grad_(requires_grad).grad = self._value(gradient)
                return tensor
            case ["generator", name, state]:
                if type(fresh).__name__ != name:
                    raise Misfit(f"a {name} was not put there by __init__")
                set_generator_state(fresh, state)
                return self._keep(fresh)
            case ["container", name, length, items]:
                return self._container(CONTAINERS[name], length, items, fresh)
            case ["object", name, outlines]:
                kind = self._class(name, fresh)
                if not _is_plain(kind) or _constant_name(fresh):
                    raise Misfit(f"a {name} is never saved as an object")
                made = self._keep(fresh if type(fresh) is kind else kind.__new__(kind))
                olds = vars(made)
                olds.update({k: self._value(item, olds.get(k)) for k, item in outlines.items()})
                return made
        return fresh if _is_device(outline) and _is_device(fresh) else outline

    def _part(self, outlines: dict[str, Any], part: Any) -> Compiled:
        """Where compiled code may use it, each value must be of the type and size that it has."""
        if not isinstance(part, Compiled):
            raise Misfit("a part was not put there by __init__")
        olds, is_fixed = saved_attributes(part), _is_fixed(part)
        for name, outline in outlines.items():
            old, tag = olds.get(name), _tag(outline)
            if name not in olds and (is_fixed or name in vars(part) or tag == "optional part"):
                if tag == "constant":
                    self._seen.append(None)  # skipped, but it keeps its number for "same"
            elif isinstance(old, np.ndarray) and (is_fixed or tag == "buffer"):
                if not (self._acting and is_experience(part)):
                    self._fill(name, old, outline, part)
            elif isinstance(old, NUMBERS) and is_fixed:
                setattr(part, name, type(old)(self._value(outline)))
            elif (value := self._value(outline, old)) is not old or name not in olds:
                if not (part.saves_private or type(old) in SIMPLE):
                    raise Misfit(f"{name} is not what a {type(part).__name__} holds")
                setattr(part, name, value)
        if hasattr(type(part), "is_valid") and not part.is_valid():
            raise Misfit(f"its {type(part).__name__} is out of range")
        return part

    def _fill(self, name: str, array: Any, outline: Any, owner: Compiled) -> None:
        """Read into an array in place, as compiled code may hold its address."""
        if _tag(outline) == "buffer":
            saved = None
            dtype, shape, start = outline[1]
        else:
            saved = self._value(outline)
            dtype, shape, start = saved.dtype, saved.shape, None
        partly = hasattr(type(owner), "rows_in_use") and shape[0] < len(array)
        target = array[: shape[0]] if partly else array
        if (tuple(shape), np.dtype(dtype)) != (target.shape, target.dtype):
            raise Misfit(f"{name} has another shape or type")
        if saved is None and array.flags.writeable and array.flags.c_contiguous:
            self._read_into(target, start)
        elif array.flags.writeable:
            target[...] = self._value(outline) if saved is None else saved

    def _container(self, kind: Any, length: int | None, items: list[Any], fresh: Any) -> Any:
        if type(fresh) is not kind or getattr(fresh, "maxlen", None) != length:
            if kind is defaultdict:  # only __init__ knows its default
                raise Misfit("a defaultdict was not put there by __init__")
            fresh = deque(maxlen=length) if kind is deque else kind()
        olds = dict(fresh if isinstance(fresh, dict) else enumerate(fresh))
        self._keep(fresh).clear()
        for place, (key, item) in enumerate(items):
            if isinstance(fresh, dict):
                key = self._value(key)
                fresh[key] = self._value(item, olds.get(key))
            elif kind is set:
                fresh.add(self._value(item, olds.get(place)))
            else:
                fresh.append(self._value(item, olds.get(place)))
        return fresh

    def _keep(self, value: Any) -> Any:
        """Number it as the writer did, for a later "same", and never refill it again."""
        self._seen.append(value)
        self._refilled.add(id(value))
        return value

    def _array(self, dtype: str, shape: list[int], start: Any) -> Any:
        if np.dtype(dtype).kind not in PLAIN_KINDS:
            raise Misfit(f"an array of {dtype} is never saved")
        return self._read_into(np.empty(shape, dtype), start)

    def _read_into(self, array: Any, start: Any) -> Any:
        data = array.reshape(-1).view(np.uint8)
        if isinstance(start, dict):
            for number, piece in enumerate(_pieces(data), start["buffer"]):
                piece[:] = self._buffers[number]
        else:
            data[:] = np.frombuffer(self._data, np.uint8, len(data), start)
        return array

    @cached_property
    def _classes(self) -> dict[str, Any]:
        return _classes_of(self._owner)

    def _class(self, name: str, fresh: Any) -> Any:
        for kind in (type(fresh), tuple, SimpleNamespace):
            if _class_name(kind) == name:
                return kind
        if name in self._classes:
            return self._classes[name]
        module, _, qualname = name.partition(":")
        if "torch" in self._classes and module.startswith("torch."):
            return vars(sys.modules[module])[qualname]
        raise Misfit(f"a {name} was not put there by __init__")


def _classes_of(kind: type) -> dict[str, Any]:
    """The classes that a class's own code can name, and torch if it uses that."""
    namespaces = {id(m.__globals__): m.__globals__ for m in methods_of(kind)}
    named = [value for names in namespaces.values() for value in names.values()]
    named += [
        member for value in named if isinstance(value, type) for member in vars(value).values()
    ]
    found = {
        _class_name(value): value
        for value in named
        if isinstance(value, type)
        and package_of(value) != "tui_rl"
        and package_of(value) not in sys.stdlib_module_names
    }
    return found | {"torch": None} if "torch" in map(package_of, named) else found


def generator_state(generator: Any) -> Any:
    """As JSON's values. The modules `random` and `numpy.random` count as generators."""
    if hasattr(generator, "getstate"):
        return generator.getstate()
    if hasattr(generator, "manual_seed"):
        return generator.get_state().tolist()
    is_new = isinstance(generator, np.random.Generator)
    state = generator.bit_generator.state if is_new else generator.get_state(legacy=False)
    return json.loads(json.dumps(state, default=np.ndarray.tolist))


def set_generator_state(generator: Any, state: Any) -> None:
    if hasattr(generator, "setstate"):
        version, words, spare = state
        generator.setstate((version, tuple(words), spare))
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(state, dict):
        generator.set_state(state)
    else:
        generator.set_state(sys.modules["torch"].ByteTensor(state))
