"""What the methods that estimate the values of a given policy share."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tui_rl.agents.base import Agent, Settings
from tui_rl.agents.parts import FeatureVector, add, dot, features_for, weight_limit
from tui_rl.agents.parts.feature_choice import objection_to_features
from tui_rl.agents.parts.policy import Policy, target_values, time_shares
from tui_rl.agents.parts.return_errors import ReturnErrors
from tui_rl.agents.parts.value_errors import ValueErrors
from tui_rl.arrays import Flags, Floats
from tui_rl.envs import Step, Task
from tui_rl.errors import InputError
from tui_rl.runs.scores import ERROR_SCORES


class Predictor(Agent):
    """v̂(s) = wᵀx(s), for the env's target policy, or else for the uniform one."""

    reports: ClassVar[tuple[str, ...]] = ("rms_error",)
    report_digits: ClassVar[Mapping[str, int]] = {"rms_error": 6}
    scores = ERROR_SCORES
    default_env = "RandomWalk-v0"
    default_episodes = 100
    tabular = True
    off_policy: ClassVar[bool] = False  # acts by the env's behaviour policy, or the uniform one
    is_batch: ClassVar[bool] = False  # uses BatchUpdates, whose limit is then checked in planning

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.gamma, self.features = settings.gamma, features_for(settings, task, 1)
        self.w = self.features.first_weights(getattr(settings, "initial_value", 0.0))
        if task.first_weights is not None and getattr(settings, "features", "env") == "env":
            self.w[: self.features.size] += task.first_weights
        self.target = Policy(task, task.target_policy)
        self.behaviour = Policy(task, task.behaviour_policy) if self.off_policy else self.target
        self.errors = ValueErrors(settings, task, self.features, self.off_policy)
        self.return_errors, self.has_model = ReturnErrors(self.gamma), task.transitions is not None

    def x(self, observation: Floats) -> FeatureVector:
        """x(S), valid until the next call."""
        return self.features.of(observation, 0)

    def next_value(self, step: Step) -> float:
        """v̂(S′), which is 0 at a terminal state."""
        if step.terminated[0]:
            return 0.0
        return dot(self.w, self.features.of_next(step.next_observations[0], 0))

    def move(self, x: FeatureVector, change: float, step: Step) -> None:
        """w ← w + change·x, where the tilings share the change."""
        step.diverged |= add(self.w, x, change / self.features.tilings, weight_limit(step))

    def ratio(self, observation: Floats, action: int, forbidden: Flags) -> float:
        """ρ = π(A|S) / b(A|S)"""
        wanted = self.target.chance(observation, action, forbidden)
        return wanted / self.behaviour.chance(observation, action, forbidden)

    def act(self, step: Step) -> None:
        if not self.has_model:
            value = dot(self.w, self.x(step.observations[0]))
            self.return_errors.visit(value, step.elapsed[0], step.rewards[0])
        if self.target.actions > 1:
            policy = self.behaviour if step.learning else self.target
            step.actions[0, 0] = policy.sample(step.observations[0], step.forbidden[0], self.rng)

    def update_reports(self, step: Step) -> None:
        if self.has_model:
            self.rms_error = self.errors.rms(self.w)
        else:
            last_return = step.rewards[0] + self.gamma * self.next_value(step)
            self.rms_error = self.return_errors.rms(step.elapsed[0], last_return)

    def state_values(self, observations: Floats) -> Floats:
        return self.features.estimates(self.w, observations)[:, 0]

    def weights(self) -> Floats:
        return self.w[: self.features.size]

    def policy_parts(self) -> dict[str, Any] | None:
        raise InputError("A predictor learns only values: it has no policy to export.")

    @classmethod
    def objection(cls, task: Task) -> str | None:
        if not task.actions:
            return "predicts the values of a policy over discrete actions"
        if task.transitions is None and (cls.off_policy or task.continuing):  # no returns to go by
            return "is scored against exact values, so it needs an env with a table of transitions"
        return objection_to_features(task)

    @classmethod
    def caveat(cls, task: Task) -> str | None:
        if task.transitions is not None:
            return None
        return (
            "With no exact values here, the RMS error is against the returns, which are noisy. "
            "If only the time limit ends the episodes, gamma must be below 1."
        )

    @classmethod
    def true_values(cls, settings: Mapping[str, Any], task: Task) -> Floats | None:
        if (values := target_values(task, settings["gamma"])) is None and task.transitions:
            raise InputError("This policy may never end an episode, so lower gamma.", "gamma")
        return values

    @classmethod
    def time_shares(cls, settings: Mapping[str, Any], task: Task) -> Floats | None:
        is_weighted = settings.get("error_weights") == "time" and task.transitions
        return time_shares(task, cls.off_policy) if is_weighted else None
