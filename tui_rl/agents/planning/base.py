"""What the methods that plan share: with the env's own model, or with one that they learn."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tui_rl.agents.base import Agent, Settings
from tui_rl.agents.parts import LearnedModel, Model, best_action, epsilon_greedy, weight_limit
from tui_rl.agents.parts.paths import BestPaths
from tui_rl.agents.parts.policy import chances_in
from tui_rl.agents.parts.truth import Truth
from tui_rl.arrays import Flags, Floats, zeros
from tui_rl.envs import Step, Task
from tui_rl.maths.bellman import TIE, best_of, exact_values
from tui_rl.maths.vectors import argmax, copy, copy_row
from tui_rl.runs.scores import MEAN_LENGTH, REWARD_SCORES, Score


class Planner(Agent):
    """Plans with the env's `model`, into tables `v` and `q`, and acts greedily on `q`."""

    tabular = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        assert task.transitions
        self.model = Model(task.transitions, settings.gamma)
        self.v, self.q = np.zeros(task.states), np.where(self.model.allowed, 0.0, -math.inf)

    def act(self, step: Step) -> None:
        values = self.q[int(step.observations[0, 0])]
        step.actions[0, 0] = epsilon_greedy(values, 0.0, step, self.rng)

    def preferences(self) -> Floats:
        """By state and action. The greedy policy takes the highest."""
        return self.q

    def state_values(self, observations: Floats) -> Floats:
        states = observations[:, 0].astype(int)
        return np.where(np.isin(states, self.model.transitions.reachable), self.v[states], np.nan)

    def greedy_actions(self, observations: Floats) -> Flags:
        return best_of(self.preferences()[observations[:, 0].astype(int)])

    def policy_parts(self) -> dict[str, Any]:
        return {"kind": "table", "table": self.preferences()}

    @classmethod
    def objection(cls, task: Task) -> str | None:
        if task.transitions is None or not task.actions:
            return "plans with a model, so it needs an env that gives its table of transitions"
        return None

    @classmethod
    def true_values(cls, settings: Mapping[str, Any], task: Task) -> Floats | None:
        return exact_values(task.transitions, settings["gamma"]) if task.transitions else None


class Sweeper(Planner):
    """Dynamic programming: each step is a sweep of the `states` that can be reached."""

    step_name = "sweep"
    step_reports = ("largest_change", "rms_error", "changed_states")
    scores = (Score("final_rms", "train/rms_error", "final", lower_is_better=True), *REWARD_SCORES)

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.states, self.before = self.model.transitions.reachable.copy(), np.zeros(task.states)
        self.truth = Truth(task, settings.gamma, self.measured_policy(task))
        self.largest_change = self.changed_states = 0.0

    @classmethod
    def first_policy(cls, task: Task) -> Floats:
        """The env's own, or else every allowed action with the same chance."""
        return np.array(chances_in(task, off_policy=False), float, order="C")

    @classmethod
    def measured_policy(cls, task: Task) -> Floats | None:
        """The one whose values are sought, if not the best."""
        return None

    @classmethod
    def true_values(cls, settings: Mapping[str, Any], task: Task) -> Floats | None:
        truth = Truth(task, settings["gamma"], cls.measured_policy(task))
        return truth.values if len(truth.values) else None

    def begin_sweep(self) -> Floats:
        """Return the values to update from."""
        self.largest_change = 0.0
        copy(self.v, self.before)
        return self.v if self.live.in_place else self.before

    def update(self, state: int, value: float) -> None:
        self.largest_change = max(self.largest_change, abs(value - self.v[state]))
        self.v[state] = value

    def look_ahead(self, state: int, values: Floats) -> float:
        """Renew q(s, ·) from these values, and count any change of action. Return the maximum."""
        action = argmax(self.q[state])
        best = self.model.action_values(values, state, self.q[state])
        self.changed_states += self.falls_short(self.q[state, action], best)
        return best

    def falls_short(self, value: float, best: float) -> bool:
        """By more than rounding, or ties would change sides for ever (exercise 4.4)."""
        return value < best - TIE * abs(best)

    def update_reports(self, step: Step) -> None:
        self.rms_error = self.truth.rms_error(self.v, 1)


class ModelLearner(Agent):
    """Learns a `model` and a table `q` together, and acts ε-greedily."""

    # The last counts updates until the greedy path is first within `slack` of the best, and stays.
    reports = ("rms_error", "updates", "updates_to_solve")
    report_digits = {"rms_error": 6}
    scores = (*REWARD_SCORES, MEAN_LENGTH)
    tabular = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.gamma, self.model = settings.gamma, LearnedModel(task)
        self.q, self.best_q = (zeros(task.states, task.actions, dtype=float) for _ in range(2))
        self.truth, self.paths = Truth(task, self.gamma), BestPaths(task, self.gamma)
        self.updates, self.is_seeking, self.slack = 0.0, self.paths.are_known, settings.slack

    def start(self, step: Step) -> None:
        self.model.start(self.rng)

    def act(self, step: Step) -> None:
        values = self.q[int(step.observations[0, 0])]
        step.actions[0, 0] = epsilon_greedy(values, self.live.epsilon, step, self.rng)

    def error(self, state: int, action: int) -> float:
        """R + γ·max_a Q(S′, a) − Q(S, A), with R and S′ from the model."""
        model, ahead = self.model, 0.0
        if not model.terminal[state, action]:
            after = model.next_state[state, action]
            ahead = self.q[after, best_action(self.q[after], model.forbidden[after])]
        return model.reward[state, action] + self.gamma * ahead - self.q[state, action]

    def update(self, state: int, action: int, error: float, step: Step) -> None:
        self.q[state, action] += self.live.alpha * error
        self.updates += 1
        step.diverged |= not abs(self.q[state, action]) <= weight_limit(step)

    def update_reports(self, step: Step) -> None:
        self.rms_error = self.truth.rms_error(self.q.ravel(), self.q.shape[1])
        if self.is_seeking and step.ended[0]:
            self.updates_to_solve = self.updates
            self.is_seeking = not self.paths.are_matched(self.q, self.slack)

    def keep_best(self, step: Step) -> None:
        for state in range(len(self.q)):
            copy_row(self.q, state, self.best_q, state)

    def allowed_values(self, observations: Floats) -> Floats:
        q = np.where(self.model.forbidden, -np.inf, self.q) if self.model.forbidden.size else self.q
        return q[observations[:, 0].astype(int)]

    def state_values(self, observations: Floats) -> Floats:
        return self.allowed_values(observations).max(axis=1)

    def greedy_actions(self, observations: Floats) -> Flags:
        return best_of(self.allowed_values(observations))

    def policy_parts(self) -> dict[str, Any]:
        return {"kind": "table", "table": self.q}

    @classmethod
    def objection(cls, task: Task) -> str | None:
        return super().objection(task) if task.actions else "needs discrete actions"

    @classmethod
    def caveat(cls, task: Task) -> str | None:
        if task.transitions is None or not task.transitions.is_random:
            return None
        return (
            "This env is random, and the model keeps only each action's last outcome. "
            "dyna-q with an alpha near 0.005 averages over that; rtdp plans with the true chances."
        )
