"""A trial's whole state as named arrays, so that stop, checkpoint and resume are one thing."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from tui_rl.envs.task import Task
from tui_rl.jit import Compiled
from tui_rl.jit.objects import Link
from tui_rl.settings import Settings

Arrays = dict[str, Any]
NUMBERS = (bool, int, float, np.generic)
UNCHANGING = (str, type(None), Link, Settings, Task)


class NotSaveable(Exception):
    """A user's agent holds something that is not numbers. It resumes by training again."""


def _leaves(owner: Any, prefix: str, seen: set[int]) -> Iterator[tuple[str, Any, str, Any]]:
    """(full name, owner, attribute, value) for all that is not a container. `_names` are scratch."""
    for name, value in owner.attributes():
        if name.startswith("_") or isinstance(value, UNCHANGING) or callable(value):
            if not name.startswith("_") and hasattr(value, "state_dict"):  # a torch module
                raise NotSaveable(prefix + name)
            continue
        is_group = isinstance(value, list) and value and all(isinstance(v, Compiled) for v in value)
        if isinstance(value, Compiled) or is_group:
            for place, child in enumerate(value if is_group else [value]):
                if id(child) not in seen:
                    seen.add(id(child))
                    yield from _leaves(child, f"{prefix}{name}{place if is_group else ''}.", seen)
        else:
            yield prefix + name, owner, name, value


def capture(root: Compiled) -> Arrays:
    arrays = {}
    for key, owner, _, value in _leaves(root, "", set()):
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            used = owner.rows_in_use() if hasattr(type(owner), "rows_in_use") else None
            arrays[key] = np.ascontiguousarray(value[:used] if value.ndim else value)
        elif isinstance(value, NUMBERS):
            arrays[key] = np.array(value)
        elif isinstance(value, np.random.Generator):
            text = json.dumps(value.bit_generator.state, default=np.ndarray.tolist)
            arrays[key] = np.frombuffer(text.encode(), np.uint8)
        elif hasattr(value, "save_state"):
            arrays |= {f"{key}.{name}": array for name, array in value.save_state().items()}
        else:
            raise NotSaveable(key)
    return arrays


def restore(root: Compiled, arrays: Arrays, prefix: str = "") -> None:
    """Raises KeyError or ValueError if the arrays are not from an object like this one."""
    for key, owner, name, value in list(_leaves(root, prefix, set())):
        if isinstance(value, np.ndarray) and owner.compiles:
            value[: len(arrays[key])] = arrays[key]
        elif isinstance(value, np.ndarray):
            fits = value.shape == arrays[key].shape  # then in place, as a view may share it
            value.__setitem__(..., arrays[key]) if fits else setattr(
                owner, name, arrays[key].copy()
            )
        elif isinstance(value, np.random.Generator):
            value.bit_generator.state = json.loads(arrays[key].tobytes())
        elif hasattr(value, "load_state"):
            start = f"{key}."
            value.load_state(
                {k.removeprefix(start): v for k, v in arrays.items() if k.startswith(start)}
            )
        else:
            number = arrays[key][()]
            setattr(owner, name, number if isinstance(value, np.generic) else number.item())


def at_best(arrays: Arrays) -> Arrays:
    """The same state, with the policy as it was when its moving average was highest."""
    return arrays | {k.replace(".best_", ".", 1): v for k, v in arrays.items() if ".best_" in k}
