"""From a snapshot, which may be damaged or forged, into newly made objects."""

import sys
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from tui_rl.errors import InputError
from tui_rl.jit.dependencies import methods_of, package_of
from tui_rl.jit.objects import Compiled
from tui_rl.snapshot.content import pieces, unpack
from tui_rl.snapshot.kinds import (
    CONTAINERS,
    PLAIN_KINDS,
    SIMPLE,
    class_name,
    constant_name,
    is_device,
    is_experience,
    is_fixed,
    is_plain,
    saved_attributes,
    set_generator_state,
)

NUMBERS = (int, float, np.number, np.bool_)


class Misfit(ValueError):
    """A snapshot that is not of these objects, or is not valid for them."""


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
            stored, self._data = unpack(content)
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
                if constant_name(fresh) != name and not is_device(fresh):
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
                if not is_plain(kind) or constant_name(fresh):
                    raise Misfit(f"a {name} is never saved as an object")
                made = self._keep(fresh if type(fresh) is kind else kind.__new__(kind))
                olds = vars(made)
                olds.update({k: self._value(item, olds.get(k)) for k, item in outlines.items()})
                return made
        return fresh if is_device(outline) and is_device(fresh) else outline

    def _part(self, outlines: dict[str, Any], part: Any) -> Compiled:
        """Where compiled code may use it, each value must be of the type and size that it has."""
        if not isinstance(part, Compiled):
            raise Misfit("a part was not put there by __init__")
        olds, in_place = saved_attributes(part), is_fixed(part)
        for name, outline in outlines.items():
            old, tag = olds.get(name), _tag(outline)
            if name not in olds and (in_place or name in vars(part) or tag == "optional part"):
                if tag == "constant":
                    self._seen.append(None)  # skipped, but it keeps its number for "same"
            elif isinstance(old, np.ndarray) and (in_place or tag == "buffer"):
                if not (self._acting and is_experience(part)):
                    self._fill(name, old, outline, part)
            elif isinstance(old, NUMBERS) and in_place:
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
            for number, piece in enumerate(pieces(data), start["buffer"]):
                piece[:] = self._buffers[number]
        else:
            data[:] = np.frombuffer(self._data, np.uint8, len(data), start)
        return array

    @cached_property
    def _classes(self) -> dict[str, Any]:
        return _classes_of(self._owner)

    def _class(self, name: str, fresh: Any) -> Any:
        for kind in (type(fresh), tuple, SimpleNamespace):
            if class_name(kind) == name:
                return kind
        if name in self._classes:
            return self._classes[name]
        module, _, qualname = name.partition(":")
        if "torch" in self._classes and module.startswith("torch."):
            return vars(sys.modules[module])[qualname]
        raise Misfit(f"a {name} was not put there by __init__")


def _tag(outline: Any) -> str | None:
    return outline[0] if isinstance(outline, list) else None


def _classes_of(kind: type) -> dict[str, Any]:
    """The classes that a class's own code can name, and torch if it uses that."""
    namespaces = {id(m.__globals__): m.__globals__ for m in methods_of(kind)}
    named = [value for names in namespaces.values() for value in names.values()]
    named += [
        member for value in named if isinstance(value, type) for member in vars(value).values()
    ]
    found = {
        class_name(value): value
        for value in named
        if isinstance(value, type)
        and package_of(value) != "tui_rl"
        and package_of(value) not in sys.stdlib_module_names
    }
    return found | {"torch": None} if "torch" in map(package_of, named) else found
