"""Gymnasium's spaces as rows of floats, and back."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from tui_rl import limits
from tui_rl.arrays import Floats, Ints
from tui_rl.errors import InputError


def _parts(space: Space[Any]) -> list[Space[Any]]:
    """The simple spaces inside any Tuples and Dicts, in Gymnasium's flattening order."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        inner = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
        return [part for child in inner for part in _parts(child)]
    return [space]


def _digits(space: Space[Any]) -> tuple[Any, Any] | None:
    """For a simple finite space: each entry's lowest value, and how many values it has."""
    if isinstance(space, spaces.Discrete):
        return np.asarray(space.start, np.int64), np.asarray(space.n, np.int64)
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.astype(np.int64), space.nvec.astype(np.int64)
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape, int), np.full(space.shape, 2)
    if isinstance(space, spaces.Box) and space.dtype.kind in "iub" and space.is_bounded():
        return space.low.astype(np.int64), space.high.astype(float) - space.low + 1
    return None


def _place_values(sizes: Any) -> Ints:
    """What one step in each digit adds to the number. The last digit counts ones."""
    flat = sizes.astype(np.int64).ravel()
    return flat.prod() // flat.cumprod()


def count(space: Space[Any], limit: int) -> int:
    """How many elements a space has, or 0 if they are more than `limit` or not finite."""
    digits = [_digits(part) for part in _parts(space)]
    if any(found is None for found in digits):
        return 0
    sizes = [int(size) for found in digits if found for size in found[1].flat]
    fits = sum(map(math.log, sizes)) <= math.log(limit + 0.5)
    return math.prod(sizes) if fits else 0


def numbering(space: Space[Any]) -> Callable[[Any], int]:
    """A function that gives each element of a finite space its own number, from 0."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        keys = space.spaces if isinstance(space, spaces.Dict) else range(len(space))
        children = [(k, numbering(space[k]), count(space[k], limits.FINITE_STATES)) for k in keys]  # type: ignore[index]

        def number(element: Any) -> int:
            total = 0
            for key, child, size in children:
                total = total * size + child(element[key])
            return total

        return number
    digits = _digits(space)
    assert digits is not None
    low, sizes = digits
    if isinstance(space, spaces.Discrete):
        first = int(low)
        return lambda element: int(element) - first
    places = _place_values(sizes)
    return lambda element: int((np.asarray(element, np.int64) - low).ravel() @ places)


def element(space: Space[Any], number: int) -> Any:
    """The inverse of `numbering`."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        children = list(space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces)
        numbers = np.unravel_index(number, [count(c, limits.FINITE_STATES) for c in children])
        found = [element(child, int(n)) for child, n in zip(children, numbers, strict=True)]
        is_dict = isinstance(space, spaces.Dict)
        return dict(zip(space.spaces, found, strict=True)) if is_dict else tuple(found)
    digits = _digits(space)
    assert digits is not None
    low, sizes = digits
    if isinstance(space, spaces.Discrete):
        return number + int(low)
    offsets = number // _place_values(sizes).reshape(low.shape) % sizes.astype(np.int64)
    return np.asarray(low + offsets, space.dtype)


def flat_bounds(space: Space[Any], role: str) -> tuple[Floats, Floats]:
    with contextlib.suppress(NotImplementedError):  # a space that Gymnasium does not know
        if isinstance(flat := spaces.flatten_space(space), spaces.Box):
            return flat.low.astype(float), flat.high.astype(float)
    raise InputError(f"Its {role}, {space}, have no fixed size.", "env")


def action_bounds(space: Space[Any]) -> tuple[Floats, Floats]:
    """The bounds of a space that is continuous throughout."""
    if not all(isinstance(p, spaces.Box) and p.dtype.kind == "f" for p in _parts(space)):
        raise InputError(
            f"Its actions, {space}, are neither all continuous nor at most "
            f"{limits.FINITE_ACTIONS:,} choices.",
            "env",
        )
    return flat_bounds(space, "actions")


def observation_encoder(space: Space[Any], numbered: bool) -> Callable[[Any], Any]:
    if numbered:
        return numbering(space)
    if isinstance(space, spaces.Box):
        return np.asarray if len(space.shape) == 1 else np.ravel
    return lambda observation: spaces.flatten(space, observation)


def action_decoder(space: Space[Any]) -> Callable[[Floats], Any]:
    if isinstance(space, spaces.Discrete):
        first = int(space.start)
        return lambda row: int(row[0]) + first
    if count(space, limits.FINITE_ACTIONS):
        return lambda row: element(space, int(row[0]))
    low, high = action_bounds(space)
    return lambda row: spaces.unflatten(space, np.minimum(np.maximum(row, low), high))
