import math
from typing import Any

from tui_rl.agents import BoundedActionAgent, Count, Number, Settings, Step, Task, common
from tui_rl.agents.parts import (
    Batch,
    Critic,
    DeterministicActor,
    Dual,
    RewardScaler,
    encoder_for,
    replay_for,
)

NOISE: dict[str, Any] = {"low": 0, "high": 10, "step": 0.05, "live": True}


class TD3(BoundedActionAgent):
    """Twin delayed DDPG: a deterministic actor climbs a critic that is kept from overrating."""

    name = "td3"
    settings = (
        common.LR.at(0.001),
        common.GAMMA,
        common.HIDDEN,
        common.CONV,
        common.BATCH_SIZE.at(100),
        common.TAU.at(0.005),
        Number(
            "noise",
            0.1,
            "The deviation of the exploration noise, where actions go from −1 to 1.",
            search=(0.05, 0.5),
            **NOISE,
        ),
        Number(
            "target_noise",
            0.2,
            "The same for the targets' actions, so that no narrow peak of Q is trusted.",
            search=(0, 0.5),
            **NOISE,
        ),
        Number("noise_clip", 0.5, "The most that target_noise moves an action.", **NOISE),
        Count(
            "policy_delay",
            2,
            "Updates of the critics for each one of the actor and the targets.",
            high=1000,
            search=(1, 4),
            live=True,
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
    reports = step_reports = ("policy_loss", "value_loss", "grad_norm")
    default_env = "Pendulum-v1"
    default_episodes = 100

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        rows = settings.batch_size
        self.encoder = encoder_for(task, rows, settings.normalise)
        inputs = self.encoder.inputs()
        self.actor = DeterministicActor(settings, task, inputs, rows)
        self.critic = Critic(
            settings, inputs.beside(task.action_size), rows, twin=True, targets=True
        )
        self.replay = replay_for(task, settings.buffer_size, rows)
        self.scaler, self.scale = RewardScaler(), 1.0
        self.updates = 0

    def start(self, step: Step) -> None:
        self.actor.initialise(self.rng)
        self.critic.initialise(self.rng)

    def actor_loss(self, q: Dual) -> Dual:
        """−Q₁(s, π(s)) (Fujimoto et al., 2018, algorithm 1)."""
        return -q

    def critic_loss(self, q: Dual, target: float) -> Dual:
        return (q - target) * (q - target)

    def compute_targets(self, batch: Batch) -> None:
        """r + γ·(min of the twins' Q_target(s′, a′)), where a′ = π_target(s′) + noise."""
        live, next_inputs = self.live, self.encoder.encode(batch.next_observations)
        pairs = self.actor.target_pair(next_inputs, self.rng, live.target_noise, live.noise_clip)
        next_q = self.critic.target_value(pairs)
        for i in range(len(batch.targets)):
            next_value = 0.0 if batch.terminated[i] else next_q[i]
            reward = self.scaler.limited(self.scale * batch.rewards[i])
            batch.targets[i] = reward + batch.discounts[i] * next_value

    def act(self, step: Step) -> None:
        if step.learning and step.count < self.live.learning_starts:
            self.actor.act_at_random(step, self.rng)
        else:
            self.actor.act(self.encoder.encode(step.observations), step, self.rng, self.live.noise)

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
        self.compute_targets(batch)
        inputs, lr = self.encoder.encode(batch.observations), self.live.lr

        q = self.critic.forward(self.actor.pair(inputs, batch.actions))
        self.value_loss = self.critic.minimise(self.critic_loss, q, batch.targets, lr, math.inf)
        self.updates += 1

        if self.updates % self.live.policy_delay == 0:
            self.policy_loss, self.grad_norm = self.actor.minimise(
                self.actor_loss, inputs, self.critic, lr
            )
            self.actor.soft_update(self.live.tau)
            self.critic.soft_update(self.live.tau)
