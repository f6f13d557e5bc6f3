"""What the policy-gradient methods that update once per episode share."""

import math
from typing import Any

import numpy as np

from tui_rl.agents.base import Agent
from tui_rl.agents.parts.actor import Actor
from tui_rl.agents.parts.episode import Episode
from tui_rl.arrays import Floats, zeros
from tui_rl.envs.task import Step, Task
from tui_rl.jit import kernel
from tui_rl.maths.vectors import dot
from tui_rl.settings import Settings


class EpisodicActor(Agent):
    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.lr, self.gamma, self.bonus = settings.lr, settings.gamma, settings.entropy
        self.actor = Actor(settings, task, rows=task.time_limit)
        self.episode = Episode(task)
        self._returns = zeros(task.time_limit, dtype=np.float64)

    @kernel
    def act(self, step: Step) -> None:
        self.actor.act(step.observations, step, self.rng)

    @kernel
    def improve_actor(self, weights: Floats) -> bool:
        """One step on −Σ_t log π(a_t|s_t)·weight_t, less the bonus. Return whether it diverged."""
        steps = len(weights)
        observations, actions = self.episode.observations[:steps], self.episode.actions
        log_probabilities = self.actor.assess(observations, actions)
        self.entropy = self.actor.entropy
        self.policy_loss = -dot(weights, log_probabilities) - self.bonus * self.entropy * steps
        self.grad_norm = self.actor.improve(
            observations, actions, weights, self.bonus, self.lr, math.inf
        )
        return not math.isfinite(self.grad_norm)

    @kernel
    def keep_best(self, step: Step) -> None:
        self.actor.network.keep_best()

    def policy_parts(self) -> dict[str, Any]:
        return self.actor.policy_parts()
