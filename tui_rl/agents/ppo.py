import math
from typing import Any

import numpy as np

from tui_rl.agents.base import Agent
from tui_rl.agents.parts.actor import Actor
from tui_rl.agents.parts.critic import Critic
from tui_rl.agents.parts.declarations import (
    BATCH_SIZE,
    ENTROPY,
    GAMMA,
    LR,
    MAX_GRAD_NORM,
    NORMALISE,
    SCHEDULE,
)
from tui_rl.agents.parts.experience import Experience
from tui_rl.arrays import Floats, Ints, zeros
from tui_rl.envs.task import Step, Task
from tui_rl.jit import kernel
from tui_rl.maths.policies import clipped_objective
from tui_rl.maths.returns import generalised_advantages
from tui_rl.maths.scaling import Normaliser
from tui_rl.maths.schedules import Schedule
from tui_rl.maths.vectors import copy, copy_row, dot, pick, pick_rows, standardise, subtract
from tui_rl.nets.network import ACTIVATION, BACKEND_SETTINGS, HIDDEN
from tui_rl.settings import Count, Number, Settings


class PPO(Agent):
    """Proximal policy optimisation: reuse each rollout, but keep the policy near where it was."""

    name = "ppo"
    settings = (
        LR.at(0.001),
        GAMMA,
        Count(
            "n_envs",
            8,
            "Copies of the environment that run side by side.",
            high=1024,
            search=(1, 16),
        ),
        Count(
            "rollout", 128, "Steps taken in each env between updates.", high=1e6, search=(16, 1024)
        ),
        BATCH_SIZE.at(128),
        Count("epochs", 10, "Passes over each rollout.", high=1000, search=(1, 20)),
        Number(
            "gae_lambda",
            0.95,
            "Advantages from one step (0) to the whole return (1).",
            low=0,
            high=1,
            step=0.05,
            search=(0.8, 1),
        ),
        Number(
            "clip",
            0.2,
            "An action's chance gains nothing by changing more than this share.",
            low=0,
            high=10,
            step=0.05,
            search=(0.05, 0.4),
        ),
        HIDDEN,
        ACTIVATION.at("tanh"),
        ENTROPY,
        MAX_GRAD_NORM.at(0.5),
        NORMALISE.at(True),
        Number(
            "reward_scale",
            1.0,
            "The learner sees rewards times this.",
            low=1e-9,
            high=1e9,
            log=True,
            search=(0.01, 1),
        ),
        *SCHEDULE,
        *BACKEND_SETTINGS,
    )
    reports = ("rms_error", "entropy", "policy_loss", "value_loss", "grad_norm")

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        size = settings.n_envs * settings.rollout
        self.envs, self.epochs = settings.n_envs, settings.epochs
        self.batch_size = batch_size = min(settings.batch_size, size)
        self.lr, self.gamma, self.gae_lambda = settings.lr, settings.gamma, settings.gae_lambda
        self.clip, self.bonus = settings.clip, settings.entropy
        self.reward_scale = settings.reward_scale
        self.max_norm = settings.max_grad_norm or math.inf
        self.schedule = Schedule(
            settings.schedule, 1.0, settings.schedule_end, settings.schedule_steps
        )

        rows = max(batch_size, settings.n_envs)
        self.actor = Actor(settings, task, rows)
        self.critic = Critic(settings, task.observation_size, rows)
        self.normaliser = Normaliser(settings.normalise, task.observation_size, settings.n_envs)
        self.rollout = Experience(task, size)
        self.old_logs = zeros(size, dtype=np.float64)  # log π(a|s) when each action was taken
        self._outputs = zeros(settings.n_envs, self.actor.policy.outputs)
        self._values = zeros(size, dtype=np.float64)
        self._errors = zeros(size, dtype=np.float64)
        self._advantages = zeros(size, dtype=np.float64)
        self._targets = zeros(size, dtype=np.float64)
        self._order = zeros(size, dtype=np.int64)
        self._observations = zeros(batch_size, task.observation_size)
        self._actions = zeros(batch_size, task.action_size)
        self._weights = zeros(batch_size, dtype=np.float64)
        self._picked = zeros(batch_size, dtype=np.float64)

    @kernel
    def start(self, step: Step) -> None:
        self.actor.network.start(self.rng)
        self.critic.start(self.rng)

    @kernel
    def act(self, step: Step) -> None:
        outputs = self.actor.act(self.normaliser.apply(step.observations), step, self.rng)
        for env in range(len(outputs)):
            copy_row(outputs, env, self._outputs, env)

    @kernel
    def observe(self, step: Step) -> None:
        first = self.rollout.added
        self.rollout.add(step)
        logs, _entropies = self.actor.policy.assess(self._outputs, step.actions)
        copy(logs, self.old_logs[first:])
        if self.normaliser.enabled:  # keep the observations as the actor saw them
            self.normaliser.rescale(step.observations, self.rollout.observations[first:])
            self.normaliser.include(step.next_observations)
        if self.rollout.added < len(self._order):
            return
        self.look_back()
        lr = self.lr * self.schedule.at(step.count)
        for _ in range(self.epochs):
            self.rng.permute(self._order)
            for first in range(0, len(self._order), self.batch_size):
                step.diverged |= self.learn(self._order[first : first + self.batch_size], lr)
        self.rollout.added = 0

    @kernel
    def look_back(self) -> None:
        """Find the rollout's advantages and value targets."""
        rollout, values, size = self.rollout, self._values, len(self._values)
        for first in range(0, size, self.batch_size):
            observations = rollout.observations[first : first + self.batch_size]
            copy(self.critic.value(observations), values[first:])

        next_values = self._targets
        copy(values[self.envs :], next_values)
        for row in range(size):
            rollout.rewards[row] *= self.reward_scale
            # There, the env's next row is missing, or belongs to another episode.
            if (rollout.ended[row] or row + self.envs >= size) and not rollout.terminated[row]:
                reached = self.normaliser.apply(rollout.next_observations[row : row + 1])
                next_values[row] = self.critic.value(reached)[0]
        rollout.td_targets(self.gamma, next_values, self._errors)
        subtract(self._errors, values)

        advantages = self._advantages
        generalised_advantages(self._errors, rollout.ended, self.envs, self.gamma, advantages)
        self.rms_error = math.sqrt(dot(advantages, advantages) / size)  # λ = 1 gives G − V
        decay = self.gamma * self.gae_lambda
        generalised_advantages(self._errors, rollout.ended, self.envs, decay, advantages)
        for row in range(size):
            self._targets[row] = values[row] + advantages[row]

    @kernel
    def learn(self, rows: Ints, lr: float) -> bool:
        observations = pick_rows(self.rollout.observations, rows, self._observations)
        actions = pick_rows(self.rollout.actions, rows, self._actions)

        weights = pick(self._advantages, rows, self._weights)
        standardise(weights)
        logs = self.actor.assess(observations, actions)
        old_logs = pick(self.old_logs, rows, self._picked)
        self.entropy = self.actor.entropy
        objective = clipped_objective(logs, old_logs, self.clip, weights)
        self.policy_loss = -objective - self.bonus * self.entropy
        bonus = self.bonus / len(rows)
        self.grad_norm = self.actor.improve(
            observations, actions, weights, bonus, lr, self.max_norm
        )

        self.critic.value(observations)
        targets = pick(self._targets, rows, self._picked)
        diverged = self.critic.fit(observations, targets, lr, self.max_norm)
        self.value_loss = self.critic.loss
        return diverged or not math.isfinite(self.grad_norm)

    @kernel
    def keep_best(self, step: Step) -> None:
        self.actor.network.keep_best()
        self.normaliser.keep_best()

    def state_values(self, observations: Floats) -> Floats:
        return self.critic.value(self.normaliser.apply(observations)) / self.reward_scale

    def policy_parts(self) -> dict[str, Any]:
        return self.actor.policy_parts() | {"normaliser": self.normaliser}
