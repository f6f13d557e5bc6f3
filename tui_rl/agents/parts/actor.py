"""A stochastic policy that learns by the policy gradient, for either kind of action."""

import math
from typing import Any

from tui_rl.arrays import Floats, zeros
from tui_rl.envs.task import Step, Task
from tui_rl.jit import Compiled, kernel
from tui_rl.maths.policies import Categorical, Gaussian
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import total
from tui_rl.nets.network import Network
from tui_rl.settings import Settings


class Actor(Compiled):
    def __init__(self, settings: Settings, task: Task, rows: int) -> None:
        self.policy = (
            Categorical(task.actions, rows)
            if task.actions
            else Gaussian(task.action_low, task.action_high, rows)
        )
        self.network = Network(settings, task.observation_size, self.policy.outputs, rows)
        self.entropy = math.nan  # the mean at the latest `assess`
        self._gradient = zeros(rows, self.policy.outputs)

    @kernel
    def act(self, observations: Floats, step: Step, rng: Random) -> Floats:
        """Fill in the step's actions. Return the network's outputs."""
        outputs = self.network.forward(observations)
        self.policy.sample(outputs, step.actions, rng, step.greedy)
        return outputs

    @kernel
    def assess(self, observations: Floats, actions: Floats) -> Floats:
        """log π(a|s) for each row."""
        logs, entropies = self.policy.assess(self.network.forward(observations), actions)
        self.entropy = total(entropies) / len(entropies)
        return logs

    @kernel
    def improve(
        self,
        observations: Floats,
        actions: Floats,
        weights: Floats,
        bonus: float,
        lr: float,
        max_norm: float,
    ) -> float:
        """After `assess`: a step on −Σ (weight·log π(a|s) + bonus·H). Return the gradient norm."""
        self.policy.differentiate(actions, weights, bonus, self._gradient)
        return self.network.descend(observations, self._gradient[: len(weights)], lr, max_norm)

    def policy_parts(self) -> dict[str, Any]:
        policy = self.policy
        if isinstance(policy, Categorical):
            return {"kind": "categorical", "network": self.network}
        stretch = {"action_centre": policy.centre, "action_reach": policy.reach}
        return {"kind": "gaussian", "network": self.network, **stretch}
