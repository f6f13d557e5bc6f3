from tui_rl.agents import ActionValueAgent, Settings, Step, Task, common
from tui_rl.agents.parts import (
    Dual,
    Minibatch,
    QNetwork,
    RewardScaler,
    RolloutBuffer,
    best_action,
    copy,
    encoder_for,
    epsilon_greedy,
    zeros,
)


class PQN(ActionValueAgent):
    """Parallelised Q-network: Q(λ) on many envs, with LayerNorm in place of replay and a target."""

    name = "pqn"
    settings = (
        common.LR.at(0.001),
        common.GAMMA,
        common.LAMBDA.at(0.65),
        common.N_ENVS.at(32),
        common.ROLLOUT.at(32),
        common.BATCH_SIZE.at(64),
        common.EPOCHS.at(4),
        common.HIDDEN,
        common.CONV,
        *common.EXPLORATION,
        common.ACTIVATION,
        common.LAYER_NORM.at(True),
        common.ORTHOGONAL,
        common.MAX_GRAD_NORM.at(10.0),
        common.NORMALISE,
        *common.LR_DECAY,
        common.REWARD_SCALE,
        *common.BACKEND,
    )
    schedules = (common.lr_decay, common.epsilon_decay)
    reports = ("value_loss", "grad_norm", "epsilon")
    step_reports = ("value_loss", "grad_norm")

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.envs = settings.n_envs
        self.scaler, self.scale = RewardScaler(), 1.0
        batch_size = min(settings.batch_size, self.envs * settings.rollout)
        self.encoder = encoder_for(task, self.envs, settings.normalise)
        inputs, rows = self.encoder.inputs(), max(batch_size, self.envs)
        self.q = QNetwork(settings, inputs, task.actions, rows, targets=False)
        self.rollout = RolloutBuffer(task, inputs, self.envs, settings.rollout, batch_size)
        self.max_q = zeros(self.envs)  # max Q(s, ·) where the latest actions were taken
        self.values = zeros(self.envs * settings.rollout, dtype=float)  # and over the rollout

    def start(self, step: Step) -> None:
        self.q.initialise(self.rng)

    def loss(self, q: Dual, target: float) -> Dual:
        return 0.5 * (q - target) * (q - target)

    def act(self, step: Step) -> None:
        self.epsilon = self.live.epsilon
        q = self.q.values(self.encoder.encode(step.observations))
        for env in range(len(q)):
            step.actions[env, 0] = epsilon_greedy(q[env], self.epsilon, step, self.rng, env)
            self.max_q[env] = q[env, best_action(q[env], step.forbidden[env])]

    def observe(self, step: Step) -> None:
        copy(self.max_q, self.values[self.rollout.added :])
        self.rollout.add(step, self.encoder.encode(step.observations))
        self.encoder.update(step.next_observations)
        self.scaler.count(step)
        if self.rollout.is_full():
            self.scale = self.scaler.scale(self.live.reward_scale)
            self.compute_returns()
            for _ in range(self.live.epochs):
                for number in range(self.rollout.shuffle(self.rng)):
                    self.update(self.rollout.minibatch(number))
            self.rollout.clear()
            step.diverged = self.q.diverged

    def compute_returns(self) -> None:
        """G_t = r + γ·[(1 − λ)·max Q(s′, ·) + λ·G_{t+1}] (Gallici et al., 2025)."""
        rollout, gamma, lambda_ = self.rollout, self.live.gamma, self.live.lambda_
        next_values = rollout.next_values(self.values, self.q, self.encoder)  # 0 if terminal
        for i in range(len(next_values) - 1, -1, -1):
            future = next_values[i]
            if i + self.envs < len(next_values) and not rollout.ended[i]:
                future += lambda_ * (rollout.returns[i + self.envs] - future)
            reward = self.scaler.limited(self.scale * rollout.rewards[i])
            rollout.returns[i] = reward + gamma * future

    def update(self, batch: Minibatch) -> None:
        live = self.live
        self.value_loss, self.grad_norm = self.q.minimise(
            self.loss, batch.inputs, batch.actions, batch.returns, live.lr, live.max_grad_norm
        )
