"""A trial's whole state as named arrays, so that stop, checkpoint and resume are one thing."""

import json
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tui_rl.envs.task import Task
from tui_rl.jit import Compiled
from tui_rl.jit.objects import Link
from tui_rl.settings import Settings
from tui_rl.training import snapshot
from tui_rl.training.snapshot import NotSaveable as NotSaveable
from tui_rl.user_code import is_ours

Arrays = dict[str, Any]
NUMBERS = (bool, int, float, np.generic)
UNCHANGING = (str, type(None), Link, Settings, Task)
SMALL_STATE = 2**18  # bytes
AGENT, AT_BEST, GENERATORS = "agent.", "at best", "global generators"


class Part(NamedTuple):
    key: str
    owner: Any
    name: str
    value: Any


def _is_users(thing: Any) -> bool:
    return isinstance(thing, Compiled) and not is_ours(type(thing))


def _parts(owner: Any, prefix: str, seen: set[int]) -> Iterator[Part]:
    """Our objects, and all that is in them but scratch. A user's other things go in a snapshot."""
    yield Part(prefix, None, "", owner)
    users = _is_users(owner)
    for name, value in owner.attributes():
        if isinstance(value, UNCHANGING) or callable(value) or (name[0] == "_" and not users):
            continue
        is_group = isinstance(value, list) and value and all(isinstance(v, Compiled) for v in value)
        if isinstance(value, Compiled) or is_group:
            for place, child in enumerate(value if is_group else [value]):
                if id(child) not in seen:
                    seen.add(id(child))
                    yield from _parts(child, f"{prefix}{name}{place if is_group else ''}.", seen)
        elif not users:
            yield Part(prefix + name, owner, name, value)


def _in_use(owner: Any, array: Any) -> Any:
    """A buffer without the rows that its owner has not filled."""
    return array[: owner.rows_in_use()] if hasattr(type(owner), "rows_in_use") else array


def _agents_parts(parts: list[Part]) -> dict[str, Any]:
    """What a snapshot may point to, as it is saved anyway."""
    return {part.key: part.value for part in parts if part.key.startswith(AGENT)}


def capture(root: Compiled) -> Arrays:
    arrays: Arrays = {}
    parts = list(_parts(root, "", set()))
    for key, owner, _, value in parts:
        if _is_users(value):
            others = [part.value for part in parts if isinstance(part.value, np.ndarray)]
            arrays |= _take_snapshot(value, key, snapshot.Writer(_agents_parts(parts), others))
        elif isinstance(value, np.ndarray):
            arrays[key] = np.ascontiguousarray(_in_use(owner, value))
        elif isinstance(value, NUMBERS):
            arrays[key] = np.array(value)
        elif hasattr(value, "save_state"):
            arrays |= {f"{key}.{name}": array for name, array in value.save_state().items()}
        elif owner is not None:
            raise NotSaveable(key)
    if not root.compiles:
        states = {name: snapshot.generator_state(g) for name, g in _global_generators().items()}
        arrays[GENERATORS] = _as_bytes(states)
    return arrays


def restore(root: Compiled, arrays: Arrays, prefix: str = "") -> None:
    """A whole trial, to train on, or with a prefix only its agent, to act.

    Raises KeyError or ValueError if the arrays are not from an object like this one.
    """
    parts = list(_parts(root, prefix, set()))
    for key, owner, name, value in parts:
        if _is_users(value):
            _read_snapshot(value, key, arrays, _agents_parts(parts), to_train=not prefix)
        elif isinstance(value, np.ndarray):
            value[: len(arrays[key])] = arrays[key]
        elif hasattr(value, "load_state"):
            start = f"{key}."
            value.load_state(
                {k.removeprefix(start): v for k, v in arrays.items() if k.startswith(start)}
            )
        elif owner is not None:
            number = arrays[key][()]
            setattr(owner, name, number if isinstance(value, np.generic) else number.item())
    if not prefix and not root.compiles:  # last, as restoring may have drawn from them
        states = json.loads(arrays[GENERATORS].tobytes())
        for name, generator in _global_generators().items():
            if name in states:
                snapshot.set_generator_state(generator, states[name])


def rewinder(root: Compiled) -> Callable[[], None] | None:
    """A function that puts a compiled object back as it is now, if it is small enough to copy."""
    parts = [part for part in _parts(root, "", set()) if part.owner is not None]
    arrays = [_in_use(p.owner, p.value) for p in parts if isinstance(p.value, np.ndarray)]
    if sum(array.nbytes for array in arrays) > SMALL_STATE:
        return None
    copies = [array.copy() for array in arrays]
    numbers = [part for part in parts if not isinstance(part.value, np.ndarray)]

    def rewind() -> None:
        for array, copy in zip(arrays, copies, strict=True):
            array[:] = copy
        for _, owner, name, value in numbers:
            setattr(owner, name, value)

    return rewind


def at_best(arrays: Arrays) -> Arrays:
    """The same state, with the policy as it was when its moving average was highest."""
    best = {k.replace(".best_", ".", 1): v for k, v in arrays.items() if ".best_" in k}
    return arrays | best | {AT_BEST: True}


def _take_snapshot(agent: Compiled, key: str, writer: snapshot.Writer) -> Arrays:
    try:
        outline = writer.attributes(agent.attributes())
    except (RecursionError, TypeError) as error:  # a deep tree, or a tensor that NumPy cannot hold
        raise NotSaveable(key) from error
    return {
        f"{key}outline": _as_bytes(outline),
        f"{key}data": np.frombuffer(writer.data, np.uint8),
        f"{key}exact": np.array(writer.exact),
    }


def _read_snapshot(
    agent: Compiled, key: str, arrays: Arrays, elsewhere: dict[str, Any], to_train: bool
) -> None:
    if to_train and not arrays[f"{key}exact"]:
        raise ValueError("training would not go on exactly as it was")
    reader = snapshot.Reader(arrays[f"{key}data"], elsewhere, type(agent).__module__)
    outline = json.loads(arrays[f"{key}outline"].tobytes())
    values = reader.attributes(outline, dict(agent.attributes()))
    if AT_BEST in arrays:
        values |= {k.removeprefix("best_"): v for k, v in values.items() if k.startswith("best_")}
    for name, value in values.items():
        setattr(agent, name, value)


def _as_bytes(value: Any) -> Any:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _global_generators() -> dict[str, Any]:
    """A user's code may draw from these, as dropout does."""
    generators: dict[str, Any] = {"random": random, "numpy": np.random}
    if torch := sys.modules.get("torch"):
        generators["torch"] = torch.default_generator
        generators |= {f"cuda:{i}": g for i, g in enumerate(torch.cuda.default_generators)}
    return generators


def seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
