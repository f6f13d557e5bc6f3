"""Past transitions, to learn from in random batches."""

from typing import Any

import numpy as np

from tui_rl.arrays import zeros
from tui_rl.envs import Step, Task
from tui_rl.jit import Compiled, kernel, unchecked_kernel
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import copy_row


class Transitions(Compiled):
    def __init__(self, task: Task, rows: int) -> None:
        self.observations, self.next_observations = (self.room(task, rows) for _ in range(2))
        self.actions = zeros(rows, task.action_size)
        self.next_forbidden = zeros(rows, task.mask_size, dtype=bool)
        self.rewards = zeros(rows)
        self.terminated = zeros(rows, dtype=bool)  # only this drops V(s′): a time limit does not
        self.ended = zeros(rows, dtype=bool)

    def room(self, task: Task, rows: int) -> Any:
        return zeros(rows, task.observation_size, dtype=task.dtype)


class Batch(Transitions):
    def __init__(self, task: Task, rows: int) -> None:
        super().__init__(task, rows)
        self.rows = zeros(rows, dtype=np.int64)  # where each one is in the buffer
        self.discounts = zeros(rows, dtype=np.float64)  # of the next observation's value
        self.targets = zeros(rows, dtype=np.float64)  # for the agent to fill


class ReplayBuffer(Transitions):
    """Once it is full, each new transition replaces the oldest."""

    def __init__(self, task: Task, capacity: int, batch_size: int) -> None:
        super().__init__(task, capacity)
        self.added = 0
        self._batch = Batch(task, batch_size)

    @kernel
    def add(self, step: Step) -> None:
        for env in range(len(step.rewards)):
            row = self.added % len(self.rewards)
            self.keep_observations(step, env, row)
            copy_row(step.actions, env, self.actions, row)
            copy_row(step.forbidden, env, self.next_forbidden, row)
            self.rewards[row] = step.rewards[env]
            self.terminated[row], self.ended[row] = step.terminated[env], step.ended[env]
            self.added += 1

    def keep_observations(self, step: Step, env: int, row: int) -> None:
        copy_row(step.observations, env, self.observations, row)
        copy_row(step.next_observations, env, self.next_observations, row)

    def sample(self, rng: Random, gamma: float) -> Batch:
        """A batch, valid until the next call."""
        self.fill(self._batch, rng, gamma)
        return self._batch

    @unchecked_kernel  # copy_row checks both rows
    def fill(self, batch: Batch, rng: Random, gamma: float) -> None:
        for i in range(len(batch.rows)):
            batch.rows[i] = rng.below(min(self.added, len(self.rewards)))
        for i, row in enumerate(batch.rows):
            self.fetch_observations(row, batch, i)
            copy_row(self.actions, row, batch.actions, i)
            copy_row(self.next_forbidden, row, batch.next_forbidden, i)
            batch.rewards[i], batch.discounts[i] = self.rewards[row], gamma
            batch.terminated[i], batch.ended[i] = self.terminated[row], self.ended[row]

    def fetch_observations(self, row: int, batch: Batch, i: int) -> None:
        copy_row(self.observations, row, batch.observations, i)
        copy_row(self.next_observations, row, batch.next_observations, i)

    def rows_in_use(self) -> int:
        return self.added
