from dataclasses import replace

import numpy as np

from tui_rl.agents import OneStepPredictor, Settings, Step, Task, common
from tui_rl.agents.parts import add, copy, dot, weight_limit

BETA = replace(common.SMALL_ALPHA, name="beta", default=0.05, help="Step size of the weights v.")


class TDC(OneStepPredictor):
    """TD with gradient correction: it descends the projected Bellman error (§11.7)."""

    name = "tdc"
    settings = (
        common.SMALL_ALPHA.at(0.005),
        BETA,
        common.FIXED_GAMMA,
        common.UPDATES,
        *common.PREDICTION,
    )
    default_env = "Baird-v0"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.v = self.features.first_weights(0.0)  # vᵀx estimates a state's mean TD error
        self.old_v = np.zeros(len(self.old_w))

    def observe(self, step: Step) -> None:
        alpha, beta, v = self.live.alpha, self.live.beta / self.features.tilings, self.v
        if self.experience.is_sweep:
            copy(self.v, self.old_v)
            v = self.old_v
        for i in range(self.begin_updates(step)):
            t = self.transition(i)
            expected = dot(v, t.x)
            # w ← w + αρ(δx − γx′·xᵀv), and v ← v + βρ(δ − vᵀx)x
            self.move(t.x, alpha * t.rho * t.delta, step)
            self.move(t.next_x, -alpha * t.rho * t.gamma * expected, step)
            add(self.v, t.x, beta * t.rho * (t.delta - expected), weight_limit(step))
