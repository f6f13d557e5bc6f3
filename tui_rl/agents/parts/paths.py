"""Whether a greedy policy has found a short way to the goal of a deterministic task."""

from functools import lru_cache
from typing import Any

import numpy as np

from tui_rl.agents.parts.exploration import best_action
from tui_rl.arrays import Floats
from tui_rl.envs import Task, Transitions
from tui_rl.jit import Compiled
from tui_rl.maths.bellman import exact_values

NO_TASK = Transitions.listed([[[(1.0, 0, 0.0, True)]]], np.ones(1))


class BestPaths(Compiled):
    """From each start, the best policy's steps and its last reward, if `are_known`."""

    is_constant = True

    def __init__(self, task: Task, gamma: float) -> None:
        found = _paths(task.transitions, gamma) if task.transitions else None
        self.are_known = found is not None
        columns: Any = found or _paths(NO_TASK, gamma)
        self.next_state, self.reward, self.terminal, self.forbidden = columns[:4]
        self.starts, self.lengths, self.last_rewards = columns[4:]

    def are_matched(self, q: Floats, slack: float) -> bool:
        """Whether the greedy paths end as those do, and are longer by this share at most."""
        for i in range(len(self.starts)):
            state, is_matched = self.starts[i], False
            longest = min((1 + slack) * self.lengths[i] + 1e-9, len(q))  # a longer one is a circle
            for _ in range(int(longest)):
                action = best_action(q[state], self.forbidden[state])
                if self.terminal[state, action]:
                    is_matched = self.reward[state, action] == self.last_rewards[i]
                    break
                state = self.next_state[state, action]
            if not is_matched:
                return False
        return True


@lru_cache(maxsize=8)
def _paths(table: Transitions, gamma: float) -> tuple[Any, ...] | None:
    if (table.chance.max(axis=2) < 1).any() or (best := exact_values(table, gamma)) is None:
        return None
    outcome = table.chance.argmax(axis=2)[..., None]
    following, reward, terminal = (
        np.take_along_axis(column, outcome, axis=2)[..., 0].astype(kind)
        for column, kind in ((table.next_state, int), (table.reward, float), (table.terminal, bool))
    )
    values, starts = np.zeros(len(table.start)), np.flatnonzero(table.start)
    values[table.reachable] = best
    policy, states = table.action_values(values, gamma).argmax(axis=1), starts
    lengths = np.ones(len(starts), int)
    for _ in table.reachable:
        is_last = terminal[states, policy[states]]
        if is_last.all():
            last_rewards = reward[states, policy[states]]
            return following, reward, terminal, ~table.allowed, starts, lengths, last_rewards
        states = np.where(is_last, states, following[states, policy[states]])
        lengths += ~is_last
    return None
