import math
from dataclasses import replace

import numpy as np

from tui_rl.agents import (
    UNLIMITED,
    Floats,
    Number,
    PolicyGradientAgent,
    Settings,
    Step,
    Switch,
    Task,
    common,
)
from tui_rl.agents.parts import (
    Actor,
    Critic,
    Dual,
    Episode,
    Returns,
    RewardScaler,
    Trajectory,
    encoder_for,
    rms_difference,
)


class A2C(PolicyGradientAgent):
    """Advantage actor-critic: favour the actions that did better than a critic expected."""

    name = "a2c"
    settings = (
        common.LR,
        common.GAMMA,
        replace(common.N_STEPS, live=True),
        common.HIDDEN.at("32x16"),
        common.CONV,
        Switch("twin", False, "Train two critics, and trust the lower of their values."),
        replace(common.TAU, live=False),  # at 1 there is no target network
        Switch(
            "bootstrap",
            True,
            "At the time limit, add the value of the state that was reached.",
            live=True,
        ),
        Number(
            "terminal_reward",
            None,
            "The reward that the learner sees at a real ending. Charts show the true one.",
            step=1,
            words=(None,),
            live=True,
        ),
        common.ACTION_HEADS,
        common.ENTROPY,
        common.ACTIVATION,
        common.REWARD_SCALE,
        *common.BACKEND,
    )
    reports = ("rms_error", *common.LOSSES)
    needs_episodes = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        rows = task.time_limit + 1
        self.encoder = encoder_for(task, rows)
        self.actor = Actor(settings, task, self.encoder.inputs(), rows, mean=False)
        self.critic = Critic(
            settings, self.encoder.inputs(), rows, twin=settings.twin, targets=settings.tau < 1
        )
        self.episode, self.returns = Episode(task), Returns(task)
        self.tau = settings.tau
        self.scaler, self.scale = RewardScaler(), 1.0

    def start(self, step: Step) -> None:
        self.actor.network.initialise(self.rng)
        self.critic.initialise(self.rng)

    def actor_loss(self, log_prob: Dual, episode: Trajectory, t: int) -> Dual:
        """−log π(A_t|S_t)·(G_{t:t+n} − V(S_t)) (Sutton and Barto, §13.5)."""
        return -log_prob * episode.advantages[t]

    def critic_loss(self, value: Dual, target: float) -> Dual:
        return (value - target) * (value - target)

    def observe(self, step: Step) -> None:
        replaced = step.terminated[0] and math.isfinite(self.live.terminal_reward)
        self.episode.add(step, self.live.terminal_reward if replaced else step.rewards[0])
        self.scaler.count(step)
        if step.ended[0]:
            self.scale = self.scaler.scale(self.live.reward_scale)
            self.update(step)
            step.diverged = self.actor.diverged or self.critic.diverged

    def update(self, step: Step) -> None:
        live, episode, steps = self.live, self.episode, self.episode.length
        inputs = self.encoder.encode(episode.observations[: steps + 1])  # S_0 … S_T
        rewards = self.returns.rewards(episode, self.scale)
        replaced = step.terminated[0] and math.isfinite(live.terminal_reward)
        for t in range(steps - 1 if replaced else steps):
            rewards[t] = self.scaler.limited(rewards[t])

        # The critic moves towards the n-step returns.
        prediction = self.critic.forward(inputs)
        full_returns = self.targets(rewards, prediction.values, UNLIMITED, step)
        self.rms_error = rms_difference(prediction.values, full_returns)
        values = self.critic.target_value(inputs) if self.tau < 1 else prediction.values
        targets = self.targets(rewards, values, live.n_steps, step)
        self.value_loss = self.critic.minimise(
            self.critic_loss, prediction, targets, live.lr, math.inf
        )
        self.critic.soft_update(self.tau)

        # The actor follows the advantages that the improved critic gives.
        values = self.critic.value(inputs)
        targets = self.targets(rewards, values, live.n_steps, step)
        advantages = self.returns.advantages(targets, values)
        trajectory = Trajectory(inputs[:steps], episode.actions, episode.forbidden, advantages)
        self.policy_loss, self.entropy, self.grad_norm = self.actor.minimise(
            self.actor_loss, trajectory, live.entropy, live.lr, math.inf
        )

    def targets(self, rewards: Floats, values: Floats, n: int, step: Step) -> Floats:
        """G_{t:t+n}. A time limit is not the end of the task, so V(S_T) counts there."""
        goes_on = self.live.bootstrap and not step.terminated[0]
        last_value = values[len(rewards)] if goes_on else 0.0
        return self.returns.n_step(rewards, values, self.live.gamma, n, last_value)

    def state_values(self, observations: Floats) -> Floats:
        batches = self.encoder.in_batches(observations)
        return np.concatenate([self.critic.value(inputs) / self.scale for inputs in batches])
