import math

import numpy as np

from tui_rl.agents import Floats, Number, PolicyGradientAgent, Settings, Step, Switch, Task, common
from tui_rl.agents.parts import (
    Actor,
    Critic,
    Dual,
    Minibatch,
    ReturnScaler,
    RewardScaler,
    RolloutBuffer,
    clip,
    copy,
    encoder_for,
    exp,
    generalised_advantages,
    standardise,
    zeros,
)


class PPO(PolicyGradientAgent):
    """Proximal policy optimisation: reuse each rollout, but keep the policy near where it was."""

    name = "ppo"
    settings = (
        common.LR.at(0.001),
        common.GAMMA,
        common.N_ENVS,
        common.ROLLOUT,
        common.BATCH_SIZE.at(128),
        common.EPOCHS,
        Number(
            "gae_lambda",
            0.95,
            "Advantages from one step (0) to the whole return (1).",
            low=0,
            high=1,
            step=0.05,
            search=(0.8, 1),
            live=True,
        ),
        Number(
            "clip",
            0.2,
            "An action's chance gains nothing by changing more than this share.",
            low=0,
            high=10,
            step=0.05,
            search=(0.05, 0.4),
            live=True,
        ),
        common.HIDDEN,
        common.CONV,
        common.ACTIVATION.at("tanh"),
        common.LAYER_NORM,
        common.ORTHOGONAL,
        Number(
            "log_std",
            "state",
            "Where log σ starts, as a parameter of its own. With state, the network gives it.",
            low=-10,
            high=2,
            step=0.5,
            words=("state",),
            search=(-3, 0),
            when=("continuous", True),
        ),
        common.NOISE_CORRELATION,
        common.ACTION_HEADS,
        common.ENTROPY,
        common.MAX_GRAD_NORM.at(0.5),
        common.NORMALISE.at(True),
        Switch(
            "normalise_reward",
            False,
            "Divide rewards by the running deviation of their discounted sum.",
        ),
        common.REWARD_SCALE,
        *common.LR_DECAY,
        *common.BACKEND,
    )
    schedules = (common.lr_decay,)
    reports = ("rms_error", *common.LOSSES)
    step_reports = common.LOSSES

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.envs = settings.n_envs
        self.scaler, self.scale = RewardScaler(), 1.0
        self.normalises_reward = settings.normalise_reward
        self.return_scaler = ReturnScaler(self.envs)
        batch_size = min(settings.batch_size, self.envs * settings.rollout)
        self.encoder = encoder_for(task, self.envs, settings.normalise)
        inputs, rows = self.encoder.inputs(), max(batch_size, self.envs)
        self.actor = Actor(settings, task, inputs, rows, mean=True)
        self.critic = Critic(settings, inputs, rows)
        self.rollout = RolloutBuffer(task, inputs, self.envs, settings.rollout, batch_size)
        self.log_probs = zeros(self.envs)  # of the actions just taken

    def start(self, step: Step) -> None:
        self.actor.network.initialise(self.rng)
        self.critic.initialise(self.rng)

    def actor_loss(self, log_prob: Dual, batch: Minibatch, i: int) -> Dual:
        """The clipped objective (Schulman et al., 2017, eq. 7). `minimise` adds the entropy."""
        ratio, advantage = exp(log_prob - batch.log_probs[i]), batch.advantages[i]
        clipped = clip(ratio, 1.0 - self.live.clip, 1.0 + self.live.clip)
        return -min(ratio * advantage, clipped * advantage)

    def critic_loss(self, value: Dual, target: float) -> Dual:
        return (value - target) * (value - target)

    def act(self, step: Step) -> None:
        outputs = self.actor.act(self.encoder.encode(step.observations), step, self.rng)
        copy(self.actor.log_prob(outputs, step.actions), self.log_probs)

    def observe(self, step: Step) -> None:
        copy(self.log_probs, self.rollout.log_probs[self.rollout.added :])
        self.rollout.add(step, self.encoder.encode(step.observations))
        self.encoder.update(step.next_observations)
        self.scaler.count(step)
        if self.normalises_reward:
            self.return_scaler.count(step, self.live.gamma)
        if self.rollout.is_full():
            self.scale_rewards()
            self.compute_advantages()
            for _ in range(self.live.epochs):
                for number in range(self.rollout.shuffle(self.rng)):
                    self.update(self.rollout.minibatch(number))
            self.rollout.clear()
            step.diverged = self.actor.diverged or self.critic.diverged

    def scale_rewards(self) -> None:
        rewards, setting = self.rollout.rewards, self.live.reward_scale
        if self.normalises_reward:
            scaler = self.return_scaler
            factor = setting if math.isfinite(setting) else 1.0
            self.scale = factor * scaler.scale()
            for i in range(len(rewards)):
                rewards[i] = factor * scaler.limited(scaler.scale() * rewards[i])
        else:
            self.scale = self.scaler.scale(setting)
            for i in range(len(rewards)):
                rewards[i] = self.scaler.limited(self.scale * rewards[i])

    def compute_advantages(self) -> None:
        """Generalised advantage estimation, and the returns that the critic is to learn."""
        rollout, gamma = self.rollout, self.live.gamma
        values, next_values = rollout.values(self.critic, self.encoder)  # a terminal V(s′) is 0
        for i in range(len(values)):
            rollout.td_errors[i] = rollout.rewards[i] + gamma * next_values[i] - values[i]

        decay, advantages = gamma * self.live.gae_lambda, rollout.advantages
        generalised_advantages(rollout.td_errors, rollout.ended, self.envs, decay, advantages)
        for i in range(len(values)):
            rollout.returns[i] = values[i] + advantages[i]
        self.rms_error = rollout.rms_error(gamma)

    def update(self, batch: Minibatch) -> None:
        lr, max_norm = self.live.lr, self.live.max_grad_norm
        standardise(batch.advantages)
        self.policy_loss, self.entropy, self.grad_norm = self.actor.minimise(
            self.actor_loss, batch, self.live.entropy, lr, max_norm
        )
        prediction = self.critic.forward(batch.inputs)
        self.value_loss = self.critic.minimise(
            self.critic_loss, prediction, batch.returns, lr, max_norm
        )

    def state_values(self, observations: Floats) -> Floats:
        batches = self.encoder.in_batches(observations)
        return np.concatenate([self.critic.value(inputs) / self.scale for inputs in batches])
