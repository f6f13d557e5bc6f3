"""How far a table of estimates is from the exact values."""

import math

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.envs import Task
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.maths.bellman import exact_values, policy_values
from tui_rl.maths.vectors import require


class Truth(Compiled):
    """The exact values of a task's non-terminal states, where it has a table to find them from."""

    is_constant = True

    def __init__(self, task: Task, gamma: float, policy: Floats | None = None) -> None:
        """Those of `policy`, which has each action's chance in each state, or else of the best."""
        table, values = task.transitions, None
        if table and policy is None:
            values = exact_values(table, gamma)
        elif table and policy is not None:
            values = policy_values(table, policy, gamma)
        self.states = table.reachable if table and values is not None else np.zeros(0, np.int64)
        self.values = np.zeros(0) if values is None else values
        is_masked = table is not None and table.mask is not None
        self.forbidden = ~table.allowed.ravel() if table and is_masked else np.zeros(0, bool)

    @unchecked_kernel
    def rms_error(self, w: Floats, actions: int) -> float:
        """Against the best of each state's `actions` consecutive weights. NaN with no table."""
        total, is_masked = 0.0, actions > 1 and len(self.forbidden) > 0
        end = (self.states[-1] + 1) * actions if len(self.states) else 0  # they are in order
        require(actions > 0 and end <= len(w) and (end <= len(self.forbidden) or not is_masked))
        for i in range(len(self.states)):
            best = -math.inf
            for action in range(actions):
                k = np.uint64(self.states[i] * actions + action)
                best = best if is_masked and self.forbidden[k] else max(w[k], best)
            total += (best - self.values[i]) ** 2
        return math.sqrt(total / len(self.states))
