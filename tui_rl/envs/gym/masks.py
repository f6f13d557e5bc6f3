"""Which actions an env forbids, from `info["action_mask"]` or from its `action_masks()`."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from gymnasium import spaces

from tui_rl.arrays import Flags
from tui_rl.envs.task import Task
from tui_rl.errors import TrialError, quoted

HINT = "To ignore masks, give env.obey_mask=false."


def mask_method(env: Any) -> Any:
    found = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None
    return found if callable(found) else None


def mask_in(info: Any) -> Any:
    return info.get("action_mask") if isinstance(info, dict) else None


def forbidden_by(mask: Any, space: Any, task: Task, is_last: bool = False) -> Flags | bool:
    """A mask has a flag for each action, or for each value of each head. True or 1 allows it."""
    if mask is None:
        return False
    try:
        forbidden = _flags(mask, space) == 0
    except (LookupError, TypeError, ValueError):
        forbidden = np.zeros(0, bool)
    is_by_head = len(forbidden) == sum(task.heads) > 0
    is_by_action = len(forbidden) == task.actions > 0
    if not (is_by_head or is_by_action):
        wanted = " or ".join(map(str, filter(None, {sum(task.heads), task.actions})))
        raise TrialError(
            f"The env's action mask must be {wanted} flags, not {quoted(mask)}. {HINT}"
        )
    if is_by_head:
        starts = np.cumsum([0, *task.heads[:-1]])
        allows_nothing = np.logical_and.reduceat(forbidden, starts).any()
    else:
        allows_nothing = forbidden.all()
    if allows_nothing:
        if is_last:
            return False
        raise TrialError(f"The env's action mask allows nothing, yet its episode goes on. {HINT}")
    if not (is_by_head and task.actions):
        return forbidden
    # The heads' combinations are numbered as actions. One is forbidden if any of its values is.
    return reduce(np.logical_or.outer, np.split(forbidden, starts[1:])).ravel()


def _flags(mask: Any, space: Any) -> Any:
    if isinstance(mask, Mapping) and isinstance(space, spaces.Dict):
        return np.concatenate([_flags(mask[key], part) for key, part in space.items()])
    if isinstance(mask, tuple | list) and not np.isscalar(mask[0]):
        parts = space.spaces if isinstance(space, spaces.Tuple) else [None] * len(mask)
        return np.concatenate([_flags(*pair) for pair in zip(mask, parts, strict=True)])
    flags = np.asarray(mask).ravel()
    if flags.dtype != bool and not (flags == flags.astype(bool)).all():
        raise ValueError
    return flags
