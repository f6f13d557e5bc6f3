import numpy as np

from tui_rl.agents import Count, Floats, Number, PolicyGradientAgent, Settings, Step, Task, common
from tui_rl.agents.parts import (
    Actor,
    Critic,
    Dual,
    Minibatch,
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
        common.BATCH_SIZE.at(128),
        Count("epochs", 10, "Passes over each rollout.", high=1000, search=(1, 20), live=True),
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
        common.ACTIVATION.at("tanh"),
        common.ENTROPY,
        common.MAX_GRAD_NORM.at(0.5),
        common.NORMALISE.at(True),
        common.REWARD_SCALE,
        *common.LR_DECAY,
        *common.BACKEND,
    )
    schedules = (common.lr_decay,)
    reports, step_reports = ("rms_error", *common.LOSSES), common.LOSSES

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.envs, self.scaler, self.scale = settings.n_envs, RewardScaler(), 1.0
        batch_size = min(settings.batch_size, self.envs * settings.rollout)
        self.encoder = encoder_for(task, self.envs, settings.normalise)
        inputs, rows = self.encoder.size(), max(batch_size, self.envs)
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
        self.rollout.add(step, self.encoder.encode(step.observations), self.log_probs)
        self.encoder.update(step.next_observations)
        self.scaler.count(step)
        if self.rollout.is_full():
            self.scale = self.scaler.scale(self.live.reward_scale)
            self.compute_advantages()
            for _ in range(self.live.epochs):
                for number in range(self.rollout.shuffle(self.rng)):
                    self.update(self.rollout.minibatch(number))
            self.rollout.clear()
            step.diverged = self.actor.diverged or self.critic.diverged

    def compute_advantages(self) -> None:
        """Generalised advantage estimation, and the returns that the critic is to learn."""
        rollout, gamma = self.rollout, self.live.gamma
        values, next_values = rollout.values(self.critic, self.encoder)  # a terminal V(s′) is 0
        for i in range(len(values)):
            reward = np.float32(self.scaler.limited(self.scale * rollout.rewards[i]))
            rollout.td_errors[i] = reward + gamma * next_values[i] - values[i]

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
