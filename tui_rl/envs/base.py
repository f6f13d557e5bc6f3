"""What all compiled environments share."""

from typing import Any, ClassVar

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.envs.task import Step, Task
from tui_rl.jit import Compiled, kernel
from tui_rl.maths.random import Random
from tui_rl.settings import Setting


class Environment(Compiled):
    """Several copies of one environment. A subclass describes a single copy."""

    arguments: ClassVar[tuple[Setting, ...]] = ()
    state_size: ClassVar[int]

    @classmethod
    def describe(cls, name: str, arguments: dict[str, Any]) -> Task:
        raise NotImplementedError

    def __init__(self, task: Task, envs: int) -> None:
        self.states = np.zeros((envs, self.state_size))
        self.rng = Random()

    def begin(self, state: Floats) -> None:
        """Draw the state in which an episode starts."""
        raise NotImplementedError

    def advance(self, state: Floats, action: float) -> tuple[float, bool]:
        """Move the state on. Return the reward, and whether the episode has terminated."""
        raise NotImplementedError

    @kernel
    def sense(self, state: Floats, observation: Floats) -> None:
        for i in range(len(observation)):
            observation[i] = state[i]

    @kernel
    def reset(self, step: Step) -> None:
        self.begin(self.states[step.env])
        self.sense(self.states[step.env], step.observations[step.env])

    @kernel
    def move(self, step: Step) -> None:
        for i in range(len(self.states)):
            step.rewards[i], step.terminated[i] = self.advance(self.states[i], step.actions[i, 0])
            self.sense(self.states[i], step.next_observations[i])
