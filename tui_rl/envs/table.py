"""Any finite environment, run from its table of transitions."""

from typing import Any

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.envs.base import Environment
from tui_rl.envs.task import Task
from tui_rl.jit import kernel


class TableEnvironment(Environment):
    """Gymnasium's toy-text environments, from the tables that they publish as `P`."""

    state_size = 1

    @classmethod
    def describe(cls, name: str, arguments: dict[str, Any]) -> Task:
        from tui_rl.envs.adapter import describe

        return describe(name, arguments)

    def __init__(self, task: Task, envs: int) -> None:
        super().__init__(task, envs)
        table = task.transitions
        assert table is not None
        self._numbered = task.numbered
        self._starts = np.flatnonzero(table.start)
        self._start_edges = _edges(table.start[self._starts])
        self._edges = _edges(table.chance)
        self._next_state, self._reward = table.next_state, table.reward
        self._terminal = table.terminal

    @kernel
    def begin(self, state: Floats) -> None:
        draw, choice = self.rng.uniform(), 0
        while draw >= self._start_edges[choice]:
            choice += 1
        state[0] = self._starts[choice]

    @kernel
    def advance(self, state: Floats, action: float) -> tuple[float, bool]:
        s, a, draw, outcome = np.uint64(state[0]), np.uint64(action), self.rng.uniform(), 0
        for k in range(self._edges.shape[2] - 1):
            outcome += draw >= self._edges[s, a, k]  # counting needs no unpredictable branch
        state[0] = self._next_state[s, a, outcome]
        return self._reward[s, a, outcome], self._terminal[s, a, outcome]

    @kernel
    def sense(self, state: Floats, observation: Floats) -> None:
        if self._numbered:
            observation[0] = state[0]
        else:
            for i in range(len(observation)):
                observation[i] = i == state[0]


def _edges(chances: Floats) -> Floats:
    """Where each outcome's share of [0, 1) ends."""
    totals = np.cumsum(chances, axis=-1)
    return totals / np.maximum(totals[..., -1:], np.finfo(float).tiny)
