"""What the methods that estimate a table of state values share."""

import math

import numpy as np

from tui_rl.agents.base import Agent
from tui_rl.agents.parts.declarations import GAMMA
from tui_rl.arrays import Floats, zeros
from tui_rl.envs.task import Step, Task
from tui_rl.jit import Compiled, kernel
from tui_rl.maths.bellman import exact_values
from tui_rl.maths.traces import Traces
from tui_rl.settings import Settings

UNDISCOUNTED = GAMMA.at(1.0)


class Truth(Compiled):
    """The exact values of a task's non-terminal states, where it has a table to find them from."""

    def __init__(self, task: Task, gamma: float) -> None:
        table = task.transitions
        values = exact_values(table, gamma) if table else None
        self.states = table.reachable if table and values is not None else np.zeros(0, np.int64)
        self.values = np.zeros(0) if values is None else values

    @kernel
    def rms_error(self, w: Floats, actions: int) -> float:
        """Against the best of each state's `actions` consecutive weights. NaN with no table."""
        total = 0.0
        for i in range(len(self.states)):
            first = self.states[i] * actions
            best = w[first]
            for a in range(1, actions):
                best = max(best, w[first + a])
            total += (best - self.values[i]) ** 2
        return math.sqrt(total / len(self.states))


class Predictor(Agent):
    reports = ("rms_error",)
    default_env = "RandomWalk-v0"
    default_episodes = 100
    tabular = True
    predicts = True

    @classmethod
    def objection(cls, task: Task) -> str | None:
        if task.actions != 1 or task.transitions is None:
            return "predicts values, so it needs a table of states and no choice of actions"
        return None

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.alpha, self.gamma = settings.alpha, settings.gamma
        self.table = Traces(task.states)
        self._truth = Truth(task, settings.gamma)
        self._state = zeros(1, dtype=np.uint64)  # the one active feature

    @kernel
    def start(self, step: Step) -> None:
        self.table.clear()

    @kernel
    def next_value(self, step: Step) -> float:
        return 0.0 if step.terminated[0] else self.table.w[np.uint64(step.next_observations[0, 0])]

    @kernel
    def conclude(self, step: Step, diverged: bool) -> None:
        step.diverged = diverged
        if diverged or step.ended[0]:
            self.rms_error = self._truth.rms_error(self.table.w, 1)

    def state_values(self, observations: Floats) -> Floats:
        return self.table.w[observations[:, 0].astype(int)]
