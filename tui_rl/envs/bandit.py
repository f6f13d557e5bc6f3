from typing import Any

import numpy as np

from tui_rl.envs import Count, Discrete, Environment, Number, quick_normal


class Bandit(Environment):
    """Pull one of several arms, again and again, to find the one that pays the most.

    The book's testbed (§2.3). Each trial draws its arms' means, and with `drift` they wander
    (exercise 2.5). A seed gives every algorithm the same means and the same noise.
    """

    id = "Bandit-v0"
    settings = (
        Count("arms", 10, "How many arms there are.", low=2, high=1000),
        Number("mean", 0.0, "What the arms' means are drawn around.", low=-1e6, high=1e6, step=1),
        Number(
            "spread", 1.0, "The deviation of the means at the start.", low=0, high=1e6, log=True
        ),
        Number("noise", 1.0, "The deviation of a reward from its mean.", low=0, high=1e6, log=True),
        Number(
            "drift",
            0.0,
            "The deviation of the change in each mean at each step.",
            low=0,
            high=1e6,
            log=True,
            step=0.01,
        ),
    )
    step_reports = ("best_action_share",)
    continuing = drawn_at_reset = True
    observation_space = Discrete(1)
    scene = {"kind": "arms"}

    def __init__(self, settings: Any) -> None:
        self.action_space = Discrete(settings.arms)
        self.mean, self.spread = float(settings.mean), float(settings.spread)
        self.noise, self.drift = float(settings.noise), float(settings.drift)
        self.means, self.best_mean = np.zeros(settings.arms), 0.0
        self.best_action_share = 0.0

    def reset(self) -> int:
        for arm in range(len(self.means)):
            self.means[arm] = self.mean
        self.scatter(self.spread)
        return 0

    def step(self, action: int) -> tuple[int, float, bool]:
        reward = self.means[action] + self.noise * quick_normal(self.rng)
        self.best_action_share = float(self.means[action] == self.best_mean)
        if self.drift:
            self.scatter(self.drift)
        return 0, reward, False

    def scatter(self, deviation: float) -> None:
        means, best = self.means, -np.inf
        for arm in range(len(means)):
            means[arm] += deviation * quick_normal(self.rng)
            best = max(best, means[arm])
        self.best_mean = best

    def scene_changes(self) -> dict[str, Any]:
        return {"means": self.means.round(4).tolist()}
