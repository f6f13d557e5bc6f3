"""What the one-step off-policy methods share: they learn from samples, or sweep the model."""

from typing import NamedTuple

import numpy as np

from tui_rl.agents.base import Settings
from tui_rl.agents.parts import FeatureVector, copy, dot
from tui_rl.agents.parts.policy import chances_in, time_shares
from tui_rl.agents.parts.value_errors import projected_bellman_error
from tui_rl.agents.prediction.base import Predictor
from tui_rl.arrays import Floats, zeros
from tui_rl.envs import Step, Task
from tui_rl.jit import Compiled


class Transition(NamedTuple):
    x: FeatureVector
    next_x: FeatureVector
    gamma: float  # 0 if the next state is terminal
    delta: float  # the TD error, by the weights from before this step
    rho: float  # in a sweep, times the share of all transitions that are this one


class Experience(Compiled):
    """The transitions that a step learns from: the one just made, or all that the policy can."""

    is_constant = True

    def __init__(self, task: Task, updates: str) -> None:
        table, self.is_sweep = task.transitions, updates != "sampled"
        self.observations, self.next_observations = (
            zeros(1, task.observation_size) for _ in range(2)
        )
        self.rewards, self.terminated, self.rhos = np.zeros(1), np.zeros(1, bool), np.zeros(1)
        # Which emphasis each uses and passes on to, and the ρ with which it does. A sample has one.
        self.states, self.next_states = np.zeros(1, np.int64), np.zeros(1, np.int64)
        self.arrivals = np.zeros(1)
        if table and self.is_sweep:
            even = np.bincount(table.reachable, minlength=task.states) / len(table.reachable)
            shares = time_shares(task, True) if updates == "expected" else even
            rhos = shares[:, None, None] * chances_in(task, False)[:, :, None] * table.chance
            made = rhos > 0
            self.states = np.nonzero(made)[0].copy()
            self.next_states = table.next_state[made].astype(np.int64)
            self.observations = self.states[:, None].astype(np.float32)
            self.next_observations = self.next_states[:, None].astype(np.float32)
            self.rewards, self.terminated = table.reward[made].astype(float), table.terminal[made]
            self.rhos, there = rhos[made], shares[self.next_states]
            self.arrivals = self.rhos / np.where(there > 0, there, np.inf)

    def take(self, step: Step, rho: float) -> None:
        copy(step.observations[0], self.observations[0])
        copy(step.next_observations[0], self.next_observations[0])
        self.rewards[0], self.terminated[0] = step.rewards[0], step.terminated[0]
        self.rhos[0], self.arrivals[0] = rho, 0.0 if step.ended[0] else rho


class OneStepPredictor(Predictor):
    """`updates` says what a step learns from. A sweep's updates all read the same weights."""

    reports = ("rms_error", "rms_pbe")
    report_digits = {"rms_error": 6, "rms_pbe": 6}
    default_env = "Baird-v0"
    off_policy = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.experience = Experience(task, settings.updates)
        self.old_w = np.zeros(len(self.w) if self.experience.is_sweep else 0)
        self.pbe = projected_bellman_error(settings, task, self.features)

    def begin_updates(self, step: Step) -> int:
        """Return how many transitions there are to learn from."""
        if self.experience.is_sweep:
            copy(self.w, self.old_w)
        else:
            action = int(step.actions[0, 0])
            self.experience.take(
                step, self.ratio(step.observations[0], action, step.was_forbidden[0])
            )
        return len(self.experience.rhos)

    def transition(self, i: int) -> Transition:
        made = self.experience
        w: Floats = self.old_w if made.is_sweep else self.w
        x = self.x(made.observations[i])
        next_x = self.features.of_next(made.next_observations[i], 0)
        gamma = 0.0 if made.terminated[i] else self.gamma
        delta = made.rewards[i] + gamma * dot(w, next_x) - dot(w, x)
        return Transition(x, next_x, gamma, delta, made.rhos[i])

    def update_reports(self, step: Step) -> None:
        self.rms_error, self.rms_pbe = self.errors.rms(self.w), self.pbe.at(self.w)
