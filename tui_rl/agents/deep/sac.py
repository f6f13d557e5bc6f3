import math

from tui_rl.agents import BoundedActionAgent, Number, Settings, Step, Task, common
from tui_rl.agents.parts import (
    Adam,
    Batch,
    Critic,
    Dual,
    RewardScaler,
    SquashedActor,
    encoder_for,
    replay_for,
    zeros,
)


class SAC(BoundedActionAgent):
    """Soft actor-critic: climb the critics' estimate of reward plus entropy, off-policy."""

    name = "sac"
    settings = (
        common.LR.at(0.001),
        common.GAMMA,
        common.HIDDEN,
        common.CONV,
        common.BATCH_SIZE.at(100),
        common.TAU.at(0.005),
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
        *common.REPLAY,
        common.ACTIVATION,
        common.LAYER_NORM,
        common.NOISE_CORRELATION,
        common.NORMALISE,
        common.REWARD_SCALE,
        *common.LR_DECAY,
        *common.BACKEND,
    )
    schedules = (common.lr_decay,)
    reports = (*common.LOSSES, "entropy_weight")
    step_reports = common.LOSSES
    default_env = "Pendulum-v1"
    default_episodes = 100

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        rows = settings.batch_size
        self.encoder = encoder_for(task, rows, settings.normalise)
        inputs = self.encoder.inputs()
        self.actor = SquashedActor(settings, task, inputs, rows)
        self.critic = Critic(
            settings, inputs.beside(task.action_size), rows, twin=True, targets=True
        )
        self.replay = replay_for(task, settings.buffer_size, rows)
        self.scaler, self.scale = RewardScaler(), 1.0
        self.target_entropy = -float(task.action_size)

        # α, the temperature, is reported as entropy_weight. Its logarithm is what is learnt.
        self.tunes_alpha = settings.temperature == "auto"
        self.log_alpha, self.log_alpha_gradient, self.alpha_optimiser = zeros(1), zeros(1), Adam(1)
        self.log_alpha[0] = 0.0 if self.tunes_alpha else math.log(settings.temperature)

    def start(self, step: Step) -> None:
        self.actor.network.initialise(self.rng)
        self.critic.initialise(self.rng)

    def actor_loss(self, log_prob: Dual, q: Dual) -> Dual:
        """α·log π(a|s) − min(Q₁, Q₂)(s, a) (Haarnoja et al., 2018, equation 7)."""
        return self.entropy_weight * log_prob - q

    def critic_loss(self, q: Dual, target: float) -> Dual:
        return (q - target) * (q - target)

    def compute_targets(self, batch: Batch) -> None:
        """r + γ·(min of the twins' Q_target(s′, a′) − α·log π(a′|s′)), with a′ drawn from π."""
        pairs, log_probs = self.actor.sample(self.encoder.encode(batch.next_observations), self.rng)
        next_q = self.critic.target_value(pairs)
        for i in range(len(batch.targets)):
            soft_value = next_q[i] - self.entropy_weight * log_probs[i]
            next_value = 0.0 if batch.terminated[i] else soft_value
            reward = self.scaler.limited(self.scale * batch.rewards[i])
            batch.targets[i] = reward + batch.discounts[i] * next_value

    def act(self, step: Step) -> None:
        if step.learning and step.count < self.live.learning_starts:
            self.actor.act_at_random(step, self.rng)
        else:
            self.actor.act(self.encoder.encode(step.observations), step, self.rng)

    def observe(self, step: Step) -> None:
        self.encoder.update(step.observations)
        self.replay.add(step)
        self.scaler.count(step)
        if step.count > self.live.learning_starts and step.count % self.live.train_every == 0:
            self.scale = self.scaler.scale(self.live.reward_scale)
            for _ in range(self.live.gradient_steps):
                self.update(self.replay.sample(self.rng, self.live.gamma))
            step.diverged = self.actor.diverged or self.critic.diverged

    def update(self, batch: Batch) -> None:
        lr = self.live.lr
        self.entropy_weight = math.exp(self.log_alpha[0])
        self.compute_targets(batch)
        inputs = self.encoder.encode(batch.observations)

        q = self.critic.forward(self.actor.pair(inputs, batch.actions))
        self.value_loss = self.critic.minimise(self.critic_loss, q, batch.targets, lr, math.inf)
        self.critic.soft_update(self.live.tau)

        self.policy_loss, self.entropy, self.grad_norm = self.actor.minimise(
            self.actor_loss, inputs, self.critic, self.rng, lr
        )
        if self.tunes_alpha:  # α falls while the entropy is above its target, and rises while below
            self.log_alpha_gradient[0] = self.entropy - self.target_entropy
            self.alpha_optimiser.step(self.log_alpha, self.log_alpha_gradient, lr, math.inf)
