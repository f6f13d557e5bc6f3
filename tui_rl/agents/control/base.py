"""What the methods that learn linear action values share."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from tui_rl.agents.base import Agent, Settings
from tui_rl.agents.common import epsilon_decay
from tui_rl.agents.parts import epsilon_greedy, features_for
from tui_rl.agents.parts.exploration import best_value
from tui_rl.agents.parts.feature_choice import objection_to_features
from tui_rl.agents.parts.truth import Truth
from tui_rl.arrays import Flags, Floats
from tui_rl.envs import Step, Task
from tui_rl.maths.bellman import best_of
from tui_rl.maths.vectors import copy


class LinearController(Agent):
    """Q(s, a) = wᵀx(s, a), with an ε-greedy policy."""

    schedules: ClassVar[tuple[Any, ...]] = (epsilon_decay,)
    reports: ClassVar[tuple[str, ...]] = ("rms_error", "epsilon")
    report_digits = {"rms_error": 6, "epsilon": 3}
    tabular = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.task, self.gamma = task, getattr(settings, "gamma", 1.0)
        self.epsilon = self.rms_error = np.nan  # whether a subclass reports them or not
        self.features = features_for(settings, task, task.actions)
        self.w, self.best_w = (self.features.first_weights(0.0) for _ in range(2))
        is_measured = "rms_error" in self.reports  # which takes a pass over all the states
        self.truth = Truth(task if is_measured else replace(task, transitions=None), self.gamma)

    def action_values(self, observation: Floats) -> Floats:
        """Q(s, ·), valid until the next call."""
        return self.features.values(self.w, observation)

    def best_next_value(self, step: Step) -> float:
        """max_a Q(S′, a), which is 0 at a terminal state."""
        if step.terminated[0]:
            return 0.0
        return best_value(self.action_values(step.next_observations[0]), step.forbidden[0])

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

    def estimates(self, observations: Floats) -> Floats:
        """Q, with a row for each observation. It is −∞ where the env's table forbids an action."""
        q, table = self.features.estimates(self.w, observations), self.task.transitions
        return np.where(table.allowed[observations[:, 0].astype(int)], q, -np.inf) if table else q

    def state_values(self, observations: Floats) -> Floats | None:
        return self.estimates(observations).max(axis=1)

    def greedy_actions(self, observations: Floats) -> Flags:
        return best_of(self.estimates(observations))

    def policy_parts(self) -> dict[str, Any]:
        return self.features.policy_parts(self.w)

    @classmethod
    def objection(cls, task: Task) -> str | None:
        if task.actions < 2:
            return "needs a choice of discrete actions"
        return objection_to_features(task)


class SarsaController(LinearController):
    """Its target needs the next action, so `observe` chooses that, by calling `next_value`."""

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.next_action = 0

    def next_value(self, step: Step) -> float:
        """Choose A′, and return Q(S′, A′), which is 0 at a terminal state."""
        if step.terminated[0]:
            return 0.0
        values = self.action_values(step.next_observations[0])
        self.next_action = self.choose(values, step)
        return values[self.next_action]

    def act(self, step: Step) -> None:
        if step.learning and step.elapsed[0] > 0:
            step.actions[0, 0] = self.next_action
        else:
            super().act(step)
