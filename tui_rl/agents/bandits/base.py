"""What the bandit methods share: one number for each arm."""

import math
from typing import Any

import numpy as np

from tui_rl.agents.base import Agent, Settings
from tui_rl.agents.parts import copy
from tui_rl.arrays import Floats
from tui_rl.envs import Step, Task


class BanditAgent(Agent):
    """`w` holds each arm's estimated value, or its preference. The greedy arm has the largest."""

    default_env = "Bandit-v0"
    tabular = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.w, self.best_w, self.pulls = (np.zeros(task.actions) for _ in range(3))

    def estimate(self, step: Step) -> None:
        """Q(A) ← Q(A) + α·[R − Q(A)], where α = 1/N(A) gives the sample average (§2.4)."""
        arm = int(step.actions[0, 0])
        self.pulls[arm] += 1
        alpha = 1 / self.pulls[arm] if math.isinf(self.live.alpha) else self.live.alpha
        self.w[arm] += alpha * (step.rewards[0] - self.w[arm])

    def keep_best(self, step: Step) -> None:
        copy(self.w, self.best_w)

    def weights(self) -> Floats:
        return self.w

    def policy_parts(self) -> dict[str, Any]:
        return {"kind": "table", "table": self.w.reshape(1, -1)}

    @classmethod
    def objection(cls, task: Task) -> str | None:
        if task.actions < 2:
            return "needs a choice of discrete actions"
        return None if task.states == 1 else "is for bandits, which have only one state"
