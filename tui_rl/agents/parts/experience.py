"""A store of transitions: PPO's rollout, and the replay memory of DQN and SAC."""

import numpy as np

from tui_rl.arrays import Floats, Ints, zeros
from tui_rl.envs.task import Step, Task
from tui_rl.jit import Compiled, kernel
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import copy_row
from tui_rl.settings import Settings


class Experience(Compiled):
    """Once it is full, each new transition replaces the oldest."""

    def __init__(self, task: Task, capacity: int) -> None:
        self.observations = zeros(capacity, task.observation_size)
        self.actions = zeros(capacity, task.action_size)
        self.rewards = zeros(capacity)
        self.next_observations = zeros(capacity, task.observation_size)
        self.terminated = zeros(capacity, dtype=bool)
        self.ended = zeros(capacity, dtype=bool)
        self.added = 0

    @kernel
    def add(self, step: Step) -> None:
        for env in range(len(step.rewards)):
            row = self.added % len(self.rewards)
            copy_row(step.observations, env, self.observations, row)
            copy_row(step.actions, env, self.actions, row)
            copy_row(step.next_observations, env, self.next_observations, row)
            self.rewards[row] = step.rewards[env]
            self.terminated[row], self.ended[row] = step.terminated[env], step.ended[env]
            self.added += 1

    @kernel
    def gather(self, rows: Ints, batch: "Experience") -> None:
        for i in range(len(rows)):
            row = rows[i]
            copy_row(self.observations, row, batch.observations, i)
            copy_row(self.actions, row, batch.actions, i)
            copy_row(self.next_observations, row, batch.next_observations, i)
            batch.rewards[i], batch.terminated[i] = self.rewards[row], self.terminated[row]

    @kernel
    def td_targets(self, gamma: float, next_values: Floats, targets: Floats) -> None:
        """r + γ·V(s′). Only termination drops V(s′): a time limit does not end the task."""
        for row in range(len(targets)):
            following = 0.0 if self.terminated[row] else next_values[row]
            targets[row] = self.rewards[row] + gamma * following

    def rows_in_use(self) -> int:
        return self.added


class Replay(Compiled):
    """Random batches of past experience, and the timetable for learning from them."""

    def __init__(self, settings: Settings, task: Task) -> None:
        self.memory = Experience(task, settings.buffer_size)
        self.starts, self.every = settings.learning_starts, settings.train_every
        self.updates = settings.gradient_steps
        self._rows = zeros(settings.batch_size, dtype=np.int64)

    @kernel
    def is_filling(self, step: Step) -> bool:
        return step.learning and step.count < self.starts

    @kernel
    def remember(self, step: Step) -> int:
        """Store a step, and return how many updates are now due."""
        self.memory.add(step)
        return self.updates if step.count > self.starts and step.count % self.every == 0 else 0

    @kernel
    def draw(self, rng: Random, batch: Experience) -> None:
        stored = min(self.memory.added, len(self.memory.rewards))
        for i in range(len(self._rows)):
            self._rows[i] = rng.below(stored)
        self.memory.gather(self._rows, batch)
