"""The memory of the episode under way."""

import numpy as np

from tui_rl.arrays import zeros
from tui_rl.envs.task import Step, Task
from tui_rl.jit import Compiled, kernel
from tui_rl.maths.vectors import copy_row


class Episode(Compiled):
    def __init__(self, task: Task) -> None:
        self.observations = zeros(task.time_limit + 1, task.observation_size)
        self.actions = zeros(task.time_limit, task.action_size)
        self.rewards = zeros(task.time_limit, dtype=np.float64)
        self.length = 0

    @kernel
    def add(self, step: Step) -> None:
        t = step.elapsed[0] - 1
        if t == 0:
            copy_row(step.observations, 0, self.observations, 0)
        copy_row(step.next_observations, 0, self.observations, t + 1)
        copy_row(step.actions, 0, self.actions, t)
        self.rewards[t] = step.rewards[0]
        self.length = t + 1

    def rows_in_use(self) -> int:
        return self.length + 1
