"""Gymnasium's spaces as ours, and their elements as rows of numbers."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from tui_rl import limits
from tui_rl.arrays import Floats, Ints
from tui_rl.envs import spaces as ours
from tui_rl.envs.task import Task
from tui_rl.errors import InputError, TrialError, quoted

BOUNDS_CHECKED = 64  # only so many observations are checked, as a check costs as much as a step


def _children(space: spaces.Tuple | spaces.Dict) -> dict[Any, Space[Any]]:
    """The spaces directly inside, by key or by position."""
    return space.spaces if isinstance(space, spaces.Dict) else dict(enumerate(space.spaces))


def leaves(space: Space[Any]) -> list[Space[Any]]:
    """The simple spaces inside any Tuples and Dicts, in Gymnasium's flattening order."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return [part for child in _children(space).values() for part in leaves(child)]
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
    digits = [_digits(part) for part in leaves(space)]
    if any(found is None for found in digits):
        return 0
    sizes = [int(size) for found in digits if found for size in found[1].flat]
    fits = sum(map(math.log, sizes)) <= math.log(limit + 0.5)
    return math.prod(sizes) if fits else 0


def numbering(space: Space[Any]) -> Callable[[Any], int]:
    """A function that gives each element of a finite space its own number, from 0."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        children = [
            (key, numbering(child), count(child, limits.FINITE_STATES))
            for key, child in _children(space).items()
        ]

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
        children = _children(space).values()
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


def _flat_bounds(space: Space[Any], role: str) -> tuple[Floats, Floats]:
    with contextlib.suppress(NotImplementedError):  # a space that Gymnasium does not know
        if isinstance(flat := spaces.flatten_space(space), spaces.Box):
            return flat.low.astype(float), flat.high.astype(float)
    if role == "observations" and isinstance(space, spaces.Dict):
        fixed = [key for key, part in space.items() if _has_fixed_size(part)]
        if fixed:
            others = ", ".join(repr(key) for key in space if key not in fixed)
            raise InputError(
                f"Its observations have no fixed size, because of {others}. A wrapper can encode "
                f'that, or leave it out: --wrapper "FilterObservation({fixed})"',
                "env",
            )
    raise InputError(f"Its {role}, {space}, have no fixed size.", "env")


def _has_fixed_size(space: Space[Any]) -> bool:
    with contextlib.suppress(NotImplementedError):
        return space.is_np_flattenable
    return False


def _action_bounds(space: Space[Any]) -> tuple[Floats, Floats]:
    """The bounds of a space that is continuous throughout."""
    if not all(isinstance(p, spaces.Box) and p.dtype.kind == "f" for p in leaves(space)):
        raise InputError(
            f"Its actions, {space}, are neither all continuous nor at most "
            f"{limits.FINITE_ACTIONS:,} choices.",
            "env",
        )
    return _flat_bounds(space, "actions")


def observation_space(space: Space[Any]) -> ours.Space:
    """A Box keeps its shape and type. A Tuple or a Dict becomes what Gymnasium flattens it to."""
    states = count(space, limits.FINITE_STATES)
    if isinstance(space, spaces.Discrete) and states:
        return ours.Discrete(states)
    if isinstance(space, spaces.Box):
        return ours.Box(space.low, space.high, space.shape, space.dtype, states)
    return ours.Box(*_flat_bounds(space, "observations"), count=states)


def heads(space: Space[Any]) -> tuple[int, ...]:
    """How many values each entry has, if an action is several choices."""
    kinds = spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    if not all(isinstance(part, kinds) for part in leaves(space)):
        return ()
    sizes = [int(n) for found in map(_digits, leaves(space)) if found for n in found[1].flat]
    return tuple(sizes) if len(sizes) > 1 and sum(sizes) <= limits.HEAD_VALUES else ()


def _from_heads(space: Space[Any], numbers: Iterator[int]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _from_heads(part, numbers) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_from_heads(part, numbers) for part in space)
    if isinstance(space, spaces.Discrete):
        return next(numbers) + int(space.start)
    shape = space.shape or ()
    entries = np.fromiter(numbers, space.dtype, math.prod(shape)).reshape(shape)
    return entries + space.start if isinstance(space, spaces.MultiDiscrete) else entries


def action_space(space: Space[Any]) -> ours.Space | ours.Heads:
    if actions := count(space, limits.FINITE_ACTIONS):
        return ours.Discrete(actions)
    if sizes := heads(space):
        return ours.Heads(sizes)
    return ours.Box(*_action_bounds(space))


def from_ours(space: ours.Space) -> Space[Any]:
    if isinstance(space, ours.Discrete):
        return spaces.Discrete(space.n)
    dtype: Any = space.dtype
    return spaces.Box(space.low.astype(dtype), space.high.astype(dtype), dtype=dtype)


def observation_encoder(space: Space[Any], numbered: bool) -> Callable[[Any], Any]:
    """From an observation to its row. One that cannot be of the space is the env's fault."""
    if isinstance(space, spaces.Box) and not numbered:
        shape, seen = space.shape, itertools.count()
        whole = space.dtype if space.dtype.kind in "iub" else None

        def encode(observation: Any) -> Any:
            if (array := np.asarray(observation)).shape != shape or array.dtype.kind not in "fiub":
                raise ValueError
            if whole is not None and array.dtype != whole and (array != array.astype(whole)).any():
                raise ValueError
            if next(seen) < BOUNDS_CHECKED and _is_far_outside(array, space):
                raise ValueError
            return array.ravel()

    else:
        convert = numbering(space) if numbered else partial(spaces.flatten, space)
        fits = _membership(space)

        def encode(observation: Any) -> Any:
            if not fits(observation):
                raise ValueError
            return convert(observation)

    def checked(observation: Any) -> Any:
        try:
            return encode(observation)
        except (ValueError, TypeError, LookupError):
            shape = f", of shape {observation.shape}," if hasattr(observation, "ndim") else ""
            raise TrialError(
                f"The env returned the observation {quoted(observation)}{shape} but its "
                f"observation_space is {str(space)[:200]}."
            ) from None

    return checked


def observation_writer(
    space: Space[Any], numbered: bool
) -> Callable[[Sequence[Any], Floats], Sequence[Any]]:
    """Writes every copy's observation in its row, and returns them in their own types."""
    encode, seen = observation_encoder(space, numbered), itertools.count()

    def one_by_one(observations: Sequence[Any], rows: Floats) -> Sequence[Any]:
        encoded = list(map(encode, observations))
        for i, row in enumerate(encoded):
            rows[i] = row
        return encoded

    if numbered or not isinstance(space, spaces.Box):
        return one_by_one
    shape = space.shape
    exact = {space.dtype, *(map(np.dtype, "fd") if space.dtype.kind == "f" else ())}

    def at_once(observations: Sequence[Any], rows: Floats) -> Sequence[Any]:
        try:
            batch = np.array(observations)
        except ValueError:
            return one_by_one(observations, rows)
        if next(seen) < BOUNDS_CHECKED or batch.shape[1:] != shape or batch.dtype not in exact:
            return one_by_one(observations, rows)
        rows[...] = batch.reshape(rows.shape)
        return observations

    return at_once


def _is_far_outside(array: Any, box: spaces.Box) -> bool:
    """Many real envs stray a little past their bounds, but not by ten times their range."""
    low, high = box.low.astype(float), box.high.astype(float)
    slack = 10 * np.where(high > low, high - low, np.inf)
    is_far = (array < low - slack) | (array > high + slack)
    return bool((is_far & np.isfinite(array)).any())  # infinity has its own message


def _membership(space: Space[Any]) -> Callable[[Any], bool]:
    """A quick `contains`. A continuous value may stray past its bounds, as in many real envs."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        tests = [(key, _membership(child)) for key, child in _children(space).items()]
        return lambda x: len(x) >= len(tests) and all(test(x[key]) for key, test in tests)
    if isinstance(space, spaces.Discrete):
        first, end = int(space.start), int(space.start + space.n)
        return lambda x: first <= x < end and x == int(x)
    if (digits := _digits(space)) is None:
        return lambda x: space.shape is None or np.shape(x) == space.shape
    low, end = digits[0], digits[0] + digits[1]
    return lambda x: np.shape(x) == space.shape and bool(((low <= x) & (x < end)).all())


def action_decoder(space: Space[Any], task: Task) -> Callable[[Floats], Any]:
    """From an agent's row of numbers to the action that the env takes."""
    if isinstance(task.action_space, ours.Heads):

        def decode_heads(row: Floats) -> Any:
            numbers = row.tolist()
            if not all(0 <= n < size for n, size in zip(numbers, task.heads, strict=True)):
                raise TrialError(f"The agent chose {quoted(numbers)}, which the env does not have.")
            return _from_heads(space, map(int, numbers))

        return decode_heads
    if not (actions := count(space, limits.FINITE_ACTIONS)):
        low, high = _action_bounds(space)
        return lambda row: spaces.unflatten(space, np.fmin(np.fmax(row, low), high))
    first = int(space.start) if isinstance(space, spaces.Discrete) else None

    def decode(row: Floats) -> Any:
        if not 0 <= (number := row.item(0)) < actions:
            raise TrialError(f"The agent chose action {number:g}, but the env has {actions}.")
        return element(space, int(number)) if first is None else int(number) + first

    return decode


def actions_decoder(space: Space[Any], task: Task) -> Callable[[Floats], Iterable[Any]]:
    """As `action_decoder`, for every copy's row at once."""
    decode = action_decoder(space, task)
    if isinstance(space, spaces.Discrete) and count(space, limits.FINITE_ACTIONS):
        by_number = {float(k): k + int(space.start) for k in range(space.n)}.__getitem__

        def numbers(rows: Floats) -> Iterable[Any]:
            try:
                return list(map(by_number, rows.ravel().tolist()))
            except KeyError:
                return list(map(decode, rows))

        return numbers
    if isinstance(space, spaces.Box) and space.dtype in ("f", "d") and len(space.shape) == 1:
        low, high = space.low[None], space.high[None]
        return lambda rows: np.fmin(np.fmax(rows, low), high)
    return lambda rows: list(map(decode, rows))
