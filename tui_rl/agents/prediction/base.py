"""What the methods that estimate a table of state values share."""

from collections.abc import Mapping
from typing import Any

from tui_rl.agents.base import Agent, Settings
from tui_rl.agents.parts import dot, features_for
from tui_rl.agents.parts.truth import Truth
from tui_rl.arrays import Floats
from tui_rl.envs import Step, Task
from tui_rl.maths.bellman import exact_values
from tui_rl.runs.scores import ERROR_SCORES


class Predictor(Agent):
    """v̂(s) is `w[s]`."""

    reports = ("rms_error",)
    report_digits = {"rms_error": 6}
    scores = ERROR_SCORES
    default_env = "RandomWalk-v0"
    default_episodes = 100
    tabular = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.gamma = settings.gamma
        self.features = features_for(settings, task, 1)
        self.w = self.features.first_weights(0.0)
        self.truth = Truth(task, settings.gamma)

    def next_value(self, step: Step) -> float:
        """v̂(S′), which is 0 at a terminal state."""
        return (
            0.0
            if step.terminated[0]
            else dot(self.w, self.features.of_next(step.next_observations[0], 0))
        )

    def update_reports(self, step: Step) -> None:
        self.rms_error = self.truth.rms_error(self.w, 1)

    def state_values(self, observations: Floats) -> Floats:
        return self.w[observations[:, 0].astype(int)]

    @classmethod
    def objection(cls, task: Task) -> str | None:
        if task.actions != 1 or task.transitions is None:
            return "predicts values, so it needs a table of states and no choice of actions"
        return None

    @classmethod
    def true_values(cls, settings: Mapping[str, Any], task: Task) -> Floats | None:
        return exact_values(task.transitions, settings["gamma"]) if task.transitions else None
