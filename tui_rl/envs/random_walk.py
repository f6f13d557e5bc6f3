"""RandomWalk-v0: a row of states between two ends that pay −1 and +1 (the book's example 7.1)."""

from typing import Any

import numpy as np

from tui_rl.envs.table import TableEnvironment
from tui_rl.envs.task import Task
from tui_rl.maths.bellman import Transitions
from tui_rl.settings import Count

STATES = Count("states", 19, "How many states lie between the two ends.", high=3001)


def walk_transitions(states: int) -> Transitions:
    """Position 0 and position `states` + 1 are the ends. There is one action: wait."""
    position = np.arange(states + 2).reshape(-1, 1, 1)
    is_end = (position == 0) | (position > states)
    following = np.where(is_end, position, position + np.array([-1, 1]))
    return Transitions(
        chance=np.full(following.shape, 0.5),
        next_state=following,
        reward=np.where(is_end, 0.0, (following > states) * 1.0 - (following == 0)),
        terminal=(following == 0) | (following > states),
        start=(position.ravel() == (states + 1) // 2) * 1.0,
    )


class RandomWalk(TableEnvironment):
    arguments = (STATES,)

    @classmethod
    def describe(cls, name: str, arguments: dict[str, Any]) -> Task:
        positions = arguments.get("states", STATES.default) + 2
        return Task(
            np.zeros(positions),
            np.ones(positions),
            time_limit=5 * positions**2,  # fewer than one walk in 10¹⁰ lasts this long
            actions=1,
            states=positions,
            transitions=walk_transitions(positions - 2),
            scene={"kind": "walk", "states": positions - 2},
        )
