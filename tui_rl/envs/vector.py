"""Several copies of an `Environment`, as the training loop sees them."""

import math
from typing import Any

from tui_rl.arrays import Floats, zeros
from tui_rl.envs.base import Environment
from tui_rl.envs.spaces import Discrete
from tui_rl.envs.task import Step, Task
from tui_rl.errors import TrialError
from tui_rl.jit import Compiled, flat
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import require


class VectorEnv(Compiled):
    def __init__(self, envs: list[Environment], task: Task) -> None:
        self.rng, self.envs = Random(), envs
        for env in envs:
            env.rng = self.rng
        self._states = task.states if isinstance(task.observation_space, Discrete) else 0
        self._one_hot = self._states > 0 and not task.numbered
        self._actions = task.actions

    def reset(self, step: Step, i: int) -> None:
        self.write(flat(self.envs[i].reset()), step.observations, i)
        for j in range(step.observations.shape[1]):
            if not math.isfinite(step.observations[i, j]):
                raise TrialError("The env's reset returned an observation that is NaN or infinite.")

    def step(self, step: Step) -> None:
        for i in range(len(self.envs)):
            outcome = self.envs[i].step(self.action(step, i))
            if outcome is None or len(outcome) != 3:
                raise TrialError("The env's step must return (observation, reward, terminated).")
            observation, reward, terminated = outcome
            if reward is None or isinstance(terminated, float):
                raise TrialError(
                    "The env's step must return a number as reward, then True or False."
                )
            self.write(flat(observation), step.next_observations, i)
            step.rewards[i], step.terminated[i] = reward, terminated

    def action(self, step: Step, i: int) -> Any:
        if not 0 <= step.actions[i, 0] < self._actions:
            raise TrialError("The agent chose an action that the env does not have.")
        return int(step.actions[i, 0])

    def is_state(self, number: Any) -> bool:
        return 0 <= number < self._states and number == int(number)

    def write(self, observation: Any, rows: Floats, i: int) -> None:
        if self._states and not (len(observation) == 1 and self.is_state(observation[0])):
            raise TrialError(
                "The env returned a state that is outside its observation_space. "
                "It must be one whole number from 0 to n − 1, with no info beside it."
            )
        if self._one_hot:
            for j in range(rows.shape[1]):
                rows[i, j] = j == observation[0]
            return
        if len(observation) != rows.shape[1]:
            raise TrialError("The env's observation is not the size of its observation_space.")
        for j in range(len(observation)):
            rows[i, j] = observation[j]


class TabularEnv(VectorEnv):
    """One copy, with numbered states. Once the compiler knows that, it leaves out the loops."""

    def step(self, step: Step) -> None:
        require(len(self.envs) == step.next_observations.shape[1] == step.actions.shape[1] == 1)
        super().step(step)


class MaskedVectorEnv(VectorEnv):
    def reset(self, step: Step, i: int) -> None:
        super().reset(step, i)
        self.read_mask(step, i, False)

    def step(self, step: Step) -> None:
        super().step(step)
        for i in range(len(self.envs)):
            for action in range(self._actions):
                step.was_forbidden[i, action] = step.forbidden[i, action]
            self.read_mask(step, i, step.terminated[i])

    def read_mask(self, step: Step, i: int, is_over: bool) -> None:
        mask, allows_any = flat(self.envs[i].action_masks()), is_over
        if len(mask) != self._actions:
            raise TrialError("The env's action_masks must return a flag for each action.")
        for action in range(self._actions):
            step.forbidden[i, action] = not (mask[action] or is_over)
            allows_any |= not step.forbidden[i, action]
        if not allows_any:
            raise TrialError("The env's action mask allows nothing, yet its episode goes on.")


class ContinuousVectorEnv(VectorEnv):
    def __init__(self, envs: list[Environment], task: Task) -> None:
        super().__init__(envs, task)
        self._low, self._high = task.action_low, task.action_high
        self._action = zeros(task.action_size, dtype=float)

    def action(self, step: Step, i: int) -> Any:
        for j in range(len(self._action)):
            chosen = step.actions[i, j]
            if math.isnan(chosen):
                step.diverged, chosen = True, 0.0
            self._action[j] = min(max(chosen, self._low[j]), self._high[j])
        return self._action


def vectorised(envs: list[Environment], task: Task) -> VectorEnv:
    if task.masked:
        return MaskedVectorEnv(envs, task)
    if task.numbered and task.actions and len(envs) == 1:
        return TabularEnv(envs, task)
    return (VectorEnv if task.actions else ContinuousVectorEnv)(envs, task)
