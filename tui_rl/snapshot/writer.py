"""From objects to a snapshot."""

import sys
from collections.abc import Mapping
from types import CellType
from typing import Any

import numpy as np

from tui_rl.jit.objects import Compiled
from tui_rl.snapshot.content import pack, pieces
from tui_rl.snapshot.kinds import (
    CONTAINERS,
    GENERATORS,
    PLAIN_KINDS,
    SIMPLE,
    class_name,
    constant_name,
    generator_state,
    is_experience,
    is_fixed,
    is_plain,
    rows_in_use,
    saved_attributes,
)

# The sizes from which an array is kept in buffers: one of experience, and any other.
LARGE_EXPERIENCE, LARGE_ARRAY = 2**20, 2**26


class NotSaveable(Exception):
    """Something like an open file."""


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
            return ["tuple", class_name(kind), [*map(self.outline, value)]]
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
        in_place, experience = is_fixed(part), is_experience(part)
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
        if name := constant_name(value):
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
        if is_plain(kind) and hasattr(value, "__dict__"):
            outlines = {name: self.outline(item) for name, item in vars(value).items()}
            return ["object", class_name(kind), outlines]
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
            self._buffers += pieces(data)
            return [array.dtype.str, array.shape, {"buffer": first}]
        place = [array.dtype.str, array.shape, self._size]
        self._chunks.append(data)
        self._size += array.nbytes
        return place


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
