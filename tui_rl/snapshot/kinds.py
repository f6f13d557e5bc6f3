"""The kinds of object that a snapshot tells apart, and what it keeps of each."""

import enum
import inspect
import json
import random
import re
import sys
import weakref
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import numpy as np

from tui_rl.jit.dependencies import package_of
from tui_rl.jit.objects import Compiled, Link, attributes, is_shared

SIMPLE = (type(None), bool, int, float, str)
VALUES = (bytes, range, enum.Enum, PurePath, np.dtype)
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
CONTAINERS = {
    kind.__name__: kind for kind in (list, set, deque, dict, defaultdict, OrderedDict, Counter)
}
DEVICE = re.compile(r"(cpu|cuda|mps)(:\d+)?")
PLAIN_KINDS = "biufcSU"  # of arrays that hold no pointers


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


def is_fixed(instance: Compiled) -> bool:
    """Whether its arrays only ever change in place. A user's Python agent may replace them."""
    return is_shared(instance) or not instance.saves_private or package_of(instance) == "tui_rl"


def constant_name(value: Any) -> str | None:
    """A name for what training cannot change, by which to recognise it in a new object."""
    torch = sys.modules.get("torch")
    if isinstance(value, VALUES) or (torch and isinstance(value, torch.dtype)):
        return repr(value)
    if inspect.isroutine(value) or inspect.ismodule(value) or isinstance(value, type | np.ufunc):
        return value.__name__
    is_constant = getattr(type(value), "is_constant", False) or is_device(value)
    return type(value).__name__ if is_constant or isinstance(value, weakref.ref) else None


def is_device(value: Any) -> bool:
    """A policy may play on another device than the one that it trained on."""
    if isinstance(value, str):
        return bool(DEVICE.fullmatch(value))
    return class_name(type(value)) == "torch:device"


class _Plain:
    pass


def is_plain(kind: type) -> bool:
    """Whether an instance is no more than its `__dict__`: it has no slots, and no fields in C."""
    return kind is SimpleNamespace or kind.__basicsize__ == _Plain.__basicsize__


def class_name(kind: type) -> str:
    return f"{getattr(kind, '__module__', '')}:{kind.__qualname__}"  # SWIG's have none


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
