"""The episode under way, and the returns that follow from it."""

import numpy as np

from tui_rl.arrays import Floats, zeros
from tui_rl.envs import Step, Task
from tui_rl.jit import Compiled, kernel, unchecked_kernel
from tui_rl.maths.returns import discounted_returns, n_step_returns
from tui_rl.maths.vectors import copy_row, require


class Episode(Compiled):
    """S_0, A_0, R_1, S_1, … S_T, where T is `length`. `rewards[t]` is R_{t+1}."""

    def __init__(self, task: Task) -> None:
        self.observations = zeros(task.time_limit + 1, task.observation_size, dtype=task.dtype)
        self.actions = zeros(task.time_limit, task.action_size)
        self.forbidden = zeros(task.time_limit, task.mask_size, dtype=bool)
        self.rewards = zeros(task.time_limit, dtype=np.float64)
        self.length = 0

    @kernel
    def add(self, step: Step, reward: float) -> None:
        t = step.elapsed[0] - 1
        if t == 0:
            copy_row(step.observations, 0, self.observations, 0)
        copy_row(step.next_observations, 0, self.observations, t + 1)
        copy_row(step.actions, 0, self.actions, t)
        copy_row(step.was_forbidden, 0, self.forbidden, t)
        self.rewards[t] = reward
        self.length = t + 1

    def rows_in_use(self) -> int:
        return self.length + 1


class Returns(Compiled):
    """Room to work out an episode's returns. What a method returns is valid until its next call."""

    def __init__(self, task: Task) -> None:
        self._rewards = zeros(task.time_limit, dtype=np.float64)
        self._returns = zeros(task.time_limit, dtype=np.float64)
        self._advantages = zeros(task.time_limit, dtype=np.float64)

    @unchecked_kernel
    def rewards(self, episode: Episode, scale: float) -> Floats:
        require(episode.length <= min(len(episode.rewards), len(self._rewards)))
        for t in range(episode.length):
            self._rewards[t] = scale * episode.rewards[t]
        return self._rewards[: episode.length]

    def n_step(self, rewards: Floats, values: Floats, gamma: float, n: int, last: float) -> Floats:
        """G_{t:t+n}, where `last` is the value of S_T."""
        return n_step_returns(rewards, values, gamma, n, last, self._returns)

    def bootstrapped(self, rewards: Floats, gamma: float, last: float) -> Floats:
        """G_t, where `last` is the value of S_T: 0, unless time ran out."""
        return discounted_returns(rewards, gamma, last, self._returns)

    def discounted(self, rewards: Floats, gamma: float) -> Floats:
        """G_t"""
        return self.bootstrapped(rewards, gamma, 0.0)

    @unchecked_kernel
    def advantages(self, returns: Floats, values: Floats) -> Floats:
        """G − V(S_t)"""
        require(len(returns) <= min(len(values), len(self._advantages)))
        for t in range(len(returns)):
            self._advantages[t] = returns[t] - values[t]
        return self._advantages[: len(returns)]
