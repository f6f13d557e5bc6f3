"""What the methods that learn linear action values share."""

from typing import Any

import numpy as np

from tui_rl.agents.base import Agent, Settings
from tui_rl.agents.common import epsilon_decay
from tui_rl.agents.parts import epsilon_greedy, features_for
from tui_rl.agents.parts.truth import Truth
from tui_rl.arrays import Floats, Ints
from tui_rl.envs import Step, Task
from tui_rl.maths.vectors import copy


class LinearController(Agent):
    """Q(s, a) = wᵀx(s, a), with an ε-greedy policy."""

    schedules = (epsilon_decay,)
    reports = ("rms_error", "epsilon")
    report_digits = {"rms_error": 6, "epsilon": 3}
    tabular = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.gamma = settings.gamma
        self.features = features_for(settings, task, task.actions)
        self.w, self.best_w = (self.features.first_weights(0.0) for _ in range(2))
        self.truth = Truth(task, settings.gamma)

    def action_values(self, observation: Floats) -> Floats:
        """Q(s, ·), valid until the next call."""
        return self.features.values(self.w, observation)

    def step_size(self) -> float:
        """α is shared among the tilings."""
        return self.live.alpha / self.features.tilings

    def choose(self, action_values: Floats, step: Step) -> int:
        self.epsilon = self.live.epsilon
        return epsilon_greedy(action_values, self.epsilon, step, self.rng)

    def act(self, step: Step) -> None:
        step.actions[0, 0] = self.choose(self.action_values(step.observations[0]), step)

    def update_reports(self, step: Step) -> None:
        self.rms_error = self.truth.rms_error(self.features.tabulate(self.w), self.features.actions)

    def keep_best(self, step: Step) -> None:
        copy(self.w, self.best_w)

    def state_values(self, observations: Floats) -> Floats:
        return self.features.estimates(self.w, observations).max(axis=1)

    def greedy_actions(self, observations: Floats) -> Ints:
        return self.features.estimates(self.w, observations).argmax(axis=1)

    def policy_parts(self) -> dict[str, Any]:
        return self.features.policy_parts(self.w)

    @classmethod
    def objection(cls, task: Task) -> str | None:
        if task.actions < 2:
            return "needs a choice of discrete actions"
        if not task.states and not np.all(task.observation_high - task.observation_low < 1e30):
            return "needs observations that are finite in number, or bounded so as to be tiled"
        return None
