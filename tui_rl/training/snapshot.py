"""A user's agent's attributes as an outline in JSON and a block of bytes. Nothing is pickled.

A snapshot is read back into a newly made agent, which supplies what is code rather than data. An
object that was in two places is in both again.
"""

import enum
import inspect
import json
import random
import sys
import weakref
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import PurePath
from types import CellType, SimpleNamespace
from typing import Any

import numpy as np

from tui_rl.envs.task import Task
from tui_rl.jit.objects import Link
from tui_rl.settings import Settings

SIMPLE = (type(None), bool, int, float, str)
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
CONTAINERS = {
    kind.__name__: kind for kind in (list, set, deque, dict, defaultdict, OrderedDict, Counter)
}


class NotSaveable(Exception):
    """The agent holds something like an open file. It resumes by training again."""


def _constant(value: Any) -> str | None:
    """A name for what training cannot change, by which to recognise it in a new agent."""
    torch = sys.modules.get("torch")
    values = (bytes, range, enum.Enum, PurePath, np.dtype)
    if isinstance(value, (*values, *((torch.device, torch.dtype) if torch else ()))):
        return repr(value)
    if inspect.isroutine(value) or inspect.ismodule(value) or isinstance(value, type | np.ufunc):
        return value.__name__
    return type(value).__name__ if isinstance(value, Link | Settings | Task | weakref.ref) else None


def _is_plain(kind: type) -> bool:
    """Whether an instance is no more than its `__dict__`: it has no slots, and no fields in C."""
    return kind is SimpleNamespace or kind.__basicsize__ == Writer.__basicsize__


def _class_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _memory(array: Any) -> int:
    """The same number for an array and all its views."""
    return id(array.base if isinstance(array.base, np.ndarray) else array)


class Writer:
    def __init__(self, saved_elsewhere: dict[str, Any], other_arrays: Iterable[Any]) -> None:
        self.data = bytearray()
        self.exact = True  # if not, the snapshot can still act, but cannot go on training
        self._elsewhere = {id(value): key for key, value in saved_elsewhere.items()}
        self._seen: dict[int, tuple[int, Any]] = {}
        self._memories = set(map(_memory, other_arrays))

    def outline(self, value: Any) -> Any:
        kind, torch = type(value), sys.modules.get("torch")
        if kind in SIMPLE:
            return value
        if isinstance(value, np.generic):
            return ["scalar", self._store(np.asarray(value))]
        if isinstance(value, tuple):
            return ["tuple", _class_name(kind), [*map(self.outline, value)]]
        if kind is frozenset:
            return ["frozenset", [*map(self.outline, value)]]
        if id(value) in self._elsewhere:
            return ["elsewhere", self._elsewhere[id(value)]]
        if id(value) in self._seen:
            return ["same", self._seen[id(value)][0]]
        self._seen[id(value)] = len(self._seen), value  # kept, so that its id is not reused

        if name := _constant(value):
            return ["constant", name, self.outline(getattr(value, "__closure__", None))]
        if kind is CellType:
            return ["cell", self.outline(value.cell_contents)]
        if kind is np.ndarray:
            self._note_memory(_memory(value))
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
            return ["object", _class_name(kind), self.attributes(vars(value).items())]
        raise NotSaveable(f"a {kind.__name__}")

    def attributes(self, items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        return {name: self.outline(value) for name, value in items}

    def _note_memory(self, memory: int) -> None:
        self.exact &= not memory or memory not in self._memories  # a view comes back as a copy
        self._memories.add(memory)

    def _store(self, array: Any) -> list[Any]:
        if array.dtype.kind not in "biufcSU":
            raise NotSaveable(f"an array of {array.dtype}")
        place = [array.dtype.str, array.shape, len(self.data)]
        self.data += array.tobytes()
        return place


class Reader:
    """Raises KeyError or ValueError if the new agent lacks something that the snapshot needs."""

    def __init__(self, data: Any, saved_elsewhere: dict[str, Any], module: str) -> None:
        self._data, self._elsewhere, self._module = data, saved_elsewhere, module
        self._seen: list[Any] = []
        self._refilled: set[int] = set()

    def attributes(self, outlines: dict[str, Any], fresh: dict[str, Any]) -> dict[str, Any]:
        return {name: self.value(outline, fresh.get(name)) for name, outline in outlines.items()}

    def value(self, outline: Any, fresh: Any = None) -> Any:
        """`fresh` is what the new agent has in the same place. It is refilled where it can be."""
        if id(fresh) in self._refilled:
            fresh = None
        match outline:
            case ["scalar", place]:
                return self._array(*place)[()]
            case ["tuple", name, items]:
                olds = dict(enumerate(fresh)) if isinstance(fresh, tuple) else {}
                values = [self.value(item, olds.get(i)) for i, item in enumerate(items)]
                kind = self._class(name, fresh)
                return getattr(kind, "_make", kind)(values)
            case ["frozenset", items]:
                return frozenset(map(self.value, items))
            case ["elsewhere", key]:
                return self._elsewhere[key]
            case ["same", number]:
                return self._seen[number]
            case ["constant", name, closure]:
                if _constant(fresh) != name:
                    raise ValueError(f"{name} was not put there by __init__")
                self._seen.append(fresh)
                self.value(closure, getattr(fresh, "__closure__", None))
                return fresh
            case ["cell", content]:
                self._keep(fresh).cell_contents = self.value(content, fresh.cell_contents)
                return fresh
            case ["array", place]:
                return self._keep(self._array(*place))
            case ["tensor", place, is_parameter, requires_grad, device, gradient]:
                import torch

                tensor = torch.from_numpy(self._array(*place)).to(getattr(fresh, "device", device))
                tensor = self._keep(torch.nn.Parameter(tensor, False) if is_parameter else tensor)
                tensor.requires_grad_(requires_grad).grad = self.value(gradient)
                return tensor
            case ["generator", name, state]:
                if type(fresh).__name__ != name:
                    raise ValueError(f"a {name} was not put there by __init__")
                set_generator_state(fresh, state)
                return self._keep(fresh)
            case ["container", name, length, items]:
                return self._container(CONTAINERS[name], length, items, fresh)
            case ["object", name, attributes]:
                kind = self._class(name, fresh)
                made = self._keep(fresh if type(fresh) is kind else kind.__new__(kind))
                vars(made).update(self.attributes(attributes, vars(made)))
                return made
        return outline

    def _container(self, kind: Any, length: int | None, items: list[Any], fresh: Any) -> Any:
        if type(fresh) is not kind or getattr(fresh, "maxlen", None) != length:
            if kind is defaultdict:  # only __init__ knows its default
                raise ValueError("a defaultdict was not put there by __init__")
            fresh = deque(maxlen=length) if kind is deque else kind()
        olds = dict(fresh if isinstance(fresh, dict) else enumerate(fresh))
        self._keep(fresh).clear()
        for place, (key, item) in enumerate(items):
            if isinstance(fresh, dict):
                key = self.value(key)
                fresh[key] = self.value(item, olds.get(key))
            else:
                (fresh.add if kind is set else fresh.append)(self.value(item, olds.get(place)))
        return fresh

    def _keep(self, value: Any) -> Any:
        self._seen.append(value)
        self._refilled.add(id(value))
        return value

    def _array(self, dtype: str, shape: list[int], start: int) -> Any:
        return np.frombuffer(self._data, dtype, int(np.prod(shape)), start).reshape(shape).copy()

    def _class(self, name: str, fresh: Any) -> Any:
        """Never an import: only the user's classes and torch's, among those already loaded."""
        for kind in (type(fresh), tuple, SimpleNamespace):
            if _class_name(kind) == name:
                return kind
        if name not in self._loaded_classes:
            raise ValueError(f"a {name} was not put there by __init__")
        return self._loaded_classes[name]

    @cached_property
    def _loaded_classes(self) -> dict[str, type]:
        named = {_class_name(kind): kind for kind in _subclasses(object)}
        return {k: v for k, v in named.items() if k.startswith((f"{self._module}:", "torch."))}


def _subclasses(kind: type) -> Iterator[type]:
    children: list[type] = type.__subclasses__(kind)
    for child in children:
        yield child
        yield from _subclasses(child)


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
