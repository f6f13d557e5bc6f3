"""The table of transitions that one of Gymnasium's envs publishes, ready to draw from."""

from typing import Any

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.jit import Compiled


class Outcomes(Compiled):
    is_constant = True

    def __init__(self, env_id: str, arguments: dict[str, Any]) -> None:
        from tui_rl.envs.gym.describe import describe

        self.task = describe(env_id, arguments)
        if (table := self.task.transitions) is None:
            raise NotImplementedError("with these arguments, it has no table")
        self.starts = np.flatnonzero(table.start)
        self.start_edges = edges(table.start[self.starts])
        self.edges = edges(table.chance)
        self.next_state, self.reward, self.terminal = table.next_state, table.reward, table.terminal


def edges(chances: Floats) -> Floats:
    """Where each outcome's share of [0, 1) ends."""
    totals = np.cumsum(chances, axis=-1)
    return totals / np.maximum(totals[..., -1:], np.finfo(float).tiny)
