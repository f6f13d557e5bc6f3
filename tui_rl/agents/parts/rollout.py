"""The latest steps of every env, for an on-policy update."""

from typing import Any, NamedTuple

import numpy as np

from tui_rl.agents.parts.critic import Critic
from tui_rl.agents.parts.encoder import Encoder
from tui_rl.arrays import Flags, Floats, zeros
from tui_rl.envs import Step, Task
from tui_rl.jit import Compiled, kernel
from tui_rl.maths.random import Random
from tui_rl.maths.returns import generalised_advantages
from tui_rl.maths.vectors import copy, copy_row, rms
from tui_rl.nets.architecture import Inputs


class Minibatch(NamedTuple):
    inputs: Floats
    actions: Floats
    forbidden: Flags
    log_probs: Floats  # log π(a|s) when each action was taken
    advantages: Floats
    returns: Floats


class RolloutBuffer(Compiled):
    """Row t·envs + i is step t of env i."""

    def __init__(self, task: Task, inputs: Inputs, envs: int, steps: int, batch_size: int) -> None:
        size, self._envs, width = envs * steps, envs, Inputs.of(inputs).size
        self.inputs = zeros(size, width)  # the observations, encoded as the actor saw them
        self.actions = zeros(size, task.action_size)
        self.next_observations = zeros(size, task.observation_size, dtype=task.dtype)
        self.forbidden = zeros(size, task.mask_size, dtype=bool)
        self.next_forbidden = zeros(size, task.mask_size, dtype=bool)
        self.rewards = zeros(size)
        self.terminated, self.ended = zeros(size, dtype=bool), zeros(size, dtype=bool)
        self.log_probs = zeros(size, dtype=np.float64)
        self.added = 0
        # For the agent to fill, once the buffer is full.
        self.td_errors, self.advantages, self.returns = (zeros(size, dtype=float) for _ in range(3))

        self._values, self._next_values = zeros(size, dtype=float), zeros(size, dtype=float)
        self._errors = zeros(size, dtype=float)
        self._order = zeros(size, dtype=np.int64)
        self._inputs, self._actions = zeros(batch_size, width), zeros(batch_size, task.action_size)
        self._forbidden = zeros(batch_size, task.mask_size, dtype=bool)
        self._columns = zeros(3, batch_size, dtype=np.float64)

    @kernel
    def add(self, step: Step, inputs: Floats) -> None:
        for env in range(len(step.rewards)):
            row = self.added
            copy_row(inputs, env, self.inputs, row)
            copy_row(step.actions, env, self.actions, row)
            copy_row(step.next_observations, env, self.next_observations, row)
            copy_row(step.was_forbidden, env, self.forbidden, row)
            copy_row(step.forbidden, env, self.next_forbidden, row)
            self.rewards[row] = step.rewards[env]
            self.terminated[row], self.ended[row] = step.terminated[env], step.ended[env]
            self.added += 1

    def is_full(self) -> bool:
        return self.added == len(self.rewards)

    def clear(self) -> None:
        self.added = 0

    def values(self, critic: Critic, encoder: Encoder) -> tuple[Floats, Floats]:
        """V(s) and V(s′) for every row."""
        values = self._values
        for first in range(0, len(values), len(self._inputs)):
            copy(critic.value(self.inputs[first : first + len(self._inputs)]), values[first:])
        return values, self.next_values(values, critic, encoder)

    def next_values(self, values: Floats, critic: Any, encoder: Encoder) -> Floats:
        """V(s′) from V(s). It is 0 at a termination, but not at a time limit."""
        next_values, size = self._next_values, len(self._next_values)
        for row in range(size):
            if self.terminated[row]:
                next_values[row] = 0.0
            elif self.ended[row] or row + self._envs >= size:  # s′ is in no later row
                reached = encoder.encode(self.next_observations[row : row + 1])
                next_values[row] = critic.state_value(reached, self.next_forbidden[row])
            else:
                next_values[row] = values[row + self._envs]
        return next_values

    def rms_error(self, gamma: float) -> float:
        """The RMS of G − V(s), which is what the advantage comes to with λ = 1."""
        errors = generalised_advantages(self.td_errors, self.ended, self._envs, gamma, self._errors)
        return rms(errors)

    def shuffle(self, rng: Random) -> int:
        """Return the number of minibatches."""
        rng.permute(self._order)
        return -(-len(self._order) // len(self._inputs))

    @kernel
    def minibatch(self, number: int) -> Minibatch:
        """A copy, valid until the next call."""
        rows = self._order[number * len(self._inputs) : (number + 1) * len(self._inputs)]
        size, columns = len(rows), self._columns
        log_probs, advantages, returns = columns[0, :size], columns[1, :size], columns[2, :size]
        for i, row in enumerate(rows):
            copy_row(self.inputs, row, self._inputs, i)
            copy_row(self.actions, row, self._actions, i)
            copy_row(self.forbidden, row, self._forbidden, i)
            log_probs[i], advantages[i] = self.log_probs[row], self.advantages[row]
            returns[i] = self.returns[row]
        inputs, actions = self._inputs[:size], self._actions[:size]
        return Minibatch(inputs, actions, self._forbidden[:size], log_probs, advantages, returns)

    def rows_in_use(self) -> int:
        return self.added
