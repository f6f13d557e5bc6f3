import math
from typing import Any

import numpy as np

from tui_rl.agents.base import Agent
from tui_rl.agents.parts.critic import Critic
from tui_rl.agents.parts.declarations import BATCH_SIZE, GAMMA, LR, REPLAY, TAU
from tui_rl.agents.parts.experience import Experience, Replay
from tui_rl.arrays import Floats, zeros
from tui_rl.envs.task import Step, Task
from tui_rl.jit import kernel
from tui_rl.maths.policies import SquashedGaussian
from tui_rl.maths.vectors import fill, join_columns, total
from tui_rl.nets.adam import Adam
from tui_rl.nets.network import ACTIVATION, BACKEND_SETTINGS, HIDDEN, Network
from tui_rl.settings import Number, Settings


class SAC(Agent):
    """Soft actor-critic: climb the critics' estimate of reward plus entropy, off-policy."""

    name = "sac"
    settings = (
        LR.at(0.001),
        GAMMA,
        HIDDEN,
        BATCH_SIZE.at(100),
        TAU.at(0.005),
        Number(
            "temperature",
            "auto",
            "The weight of entropy against reward. auto tunes it to hold −1 nat per action.",
            low=1e-9,
            high=1000,
            log=True,
            words=("auto",),
            search=(0.01, 0.5),
        ),
        *REPLAY,
        ACTIVATION,
        *BACKEND_SETTINGS,
    )
    reports = ("entropy", "policy_loss", "value_loss", "grad_norm", "entropy_weight")
    default_env = "Pendulum-v1"
    default_episodes = 100

    @classmethod
    def objection(cls, task: Task) -> str | None:
        bounded = np.all(task.action_high - task.action_low < 1e30)
        return "needs continuous, bounded actions" if task.actions or not bounded else None

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        rows, inputs = settings.batch_size, task.observation_size + task.action_size
        self.lr, self.gamma = settings.lr, settings.gamma
        self.policy = SquashedGaussian(task.action_low, task.action_high, rows)
        self.network = Network(settings, task.observation_size, self.policy.outputs, rows)
        self.critic = Critic(settings, inputs, rows, twin=True, tau=settings.tau)
        self.replay = Replay(settings, task)
        self.tunes = settings.temperature == "auto"
        temperature = 1.0 if self.tunes else settings.temperature
        self.log_temperature = np.array([math.log(temperature)], np.float32)
        self.tuner = Adam(1)

        self._batch = Experience(task, rows)
        self._inputs, self._targets = zeros(rows, inputs), zeros(rows, dtype=np.float64)
        self._actions = zeros(rows, task.action_size)
        self._action_gradient = zeros(rows, task.action_size)
        self._gradient, self._temperature_gradient = zeros(rows, self.policy.outputs), zeros(1)

    @kernel
    def start(self, step: Step) -> None:
        self.network.start(self.rng)
        self.critic.start(self.rng)

    @kernel
    def act(self, step: Step) -> None:
        if self.replay.is_filling(step):
            for j in range(self.policy.size):
                step.actions[0, j] = self.rng.between(-1.0, 1.0)
        else:
            outputs = self.network.forward(step.observations)
            self.policy.draw(outputs, step.actions, self.rng, step.greedy)
        self.policy.stretch(step.actions)

    @kernel
    def observe(self, step: Step) -> None:
        for _ in range(self.replay.remember(step)):
            self.replay.draw(self.rng, self._batch)
            self.entropy_weight = math.exp(self.log_temperature[0])
            step.diverged |= self.fit_critics(self._batch)
            step.diverged |= self.improve_actor(self._batch)

    @kernel
    def imagine(self, observations: Floats) -> Floats:
        """Put the policy's own actions beside these states, for the critics. Return log π."""
        logs = self.policy.draw(self.network.forward(observations), self._actions, self.rng, False)
        join_columns(observations, self._actions, self._inputs)
        return logs

    @kernel
    def fit_critics(self, batch: Experience) -> bool:
        """Towards r + γ·(Q_copy(s′, a′) − α·log π(a′|s′))."""
        logs, targets = self.imagine(batch.next_observations), self._targets
        soften(self.critic.copy_value(self._inputs), logs, self.entropy_weight, targets)
        batch.td_targets(self.gamma, targets, targets)
        self.policy.shrink(batch.actions)
        join_columns(batch.observations, batch.actions, self._inputs)
        self.critic.value(self._inputs)
        diverged = self.critic.fit(self._inputs, targets, self.lr, math.inf)
        self.value_loss = self.critic.loss
        return diverged

    @kernel
    def improve_actor(self, batch: Experience) -> bool:
        """Minimise the mean of α·log π(a|s) − Q(s, a), through the sampled action."""
        logs, share = self.imagine(batch.observations), 1.0 / len(batch.rewards)
        self.entropy = -share * total(logs)
        mean_value = share * total(self.critic.value(self._inputs))
        self.policy_loss = -self.entropy_weight * self.entropy - mean_value

        slope = self._action_gradient
        self.critic.input_gradient(-share, batch.observations.shape[1], slope)
        self.policy.differentiate_draw(
            self._actions, slope, share * self.entropy_weight, self._gradient
        )
        self.grad_norm = self.network.descend(batch.observations, self._gradient, self.lr, math.inf)
        if self.tunes:  # α falls while the entropy is above its target, and rises while below
            fill(self._temperature_gradient, self.entropy + self.policy.size)
            self.tuner.step(self.log_temperature, self._temperature_gradient, self.lr, math.inf)
        return not math.isfinite(self.grad_norm)

    @kernel
    def keep_best(self, step: Step) -> None:
        self.network.keep_best()

    def policy_parts(self) -> dict[str, Any]:
        stretch = {"action_centre": self.policy.centre, "action_reach": self.policy.reach}
        return {"kind": "tanh-gaussian", "network": self.network, **stretch}


@kernel
def soften(values: Floats, logs: Floats, temperature: float, out: Floats) -> None:
    for row in range(len(out)):
        out[row] = values[row] - temperature * logs[row]
