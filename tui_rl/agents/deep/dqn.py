from tui_rl.agents import ActionValueAgent, Count, Settings, Step, Switch, Task, common
from tui_rl.agents.parts import (
    Batch,
    Dual,
    QNetwork,
    RewardScaler,
    best_action,
    encoder_for,
    epsilon_greedy,
    random_action,
    replay_for,
)


class DQN(ActionValueAgent):
    """Deep Q-network: Q-learning on replayed experience, with targets from an older copy."""

    name = "dqn"
    settings = (
        common.LR.at(0.001),
        common.GAMMA,
        common.HIDDEN,
        common.CONV,
        Switch(
            "double",
            True,
            "Pick the next action with the trained network, and value it with the target network.",
            live=True,
        ),
        Switch(
            "huber",
            True,
            "Count an error beyond ±1 by its size, not its square, so that no outlier dominates.",
            live=True,
        ),
        common.BATCH_SIZE,
        *common.REPLAY,
        Count(
            "target_every",
            250,
            "Steps between moves of the target network.",
            high=1e9,
            search=(10, 2000),
            live=True,
        ),
        common.TAU,
        *common.EXPLORATION,
        common.ACTIVATION,
        common.LAYER_NORM,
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
        self.encoder = encoder_for(task, settings.batch_size, settings.normalise)
        self.q = QNetwork(settings, self.encoder.inputs(), task.actions, settings.batch_size)
        self.replay = replay_for(task, settings.buffer_size, settings.batch_size)
        self.actions = task.actions
        self.scaler, self.scale = RewardScaler(), 1.0

    def start(self, step: Step) -> None:
        self.q.initialise(self.rng)
        self.epsilon = self.live.epsilon

    def loss(self, q: Dual, target: float) -> Dual:
        """½e² for an error e. Huber's loss goes on as |e| − ½ beyond ±1."""
        error = abs(q - target)
        if error <= 1.0 or not self.live.huber:
            return 0.5 * error * error
        return error - 0.5

    def compute_targets(self, batch: Batch) -> None:
        """r + γ·Q_target(s′, a′), where a′ is the best action in s′."""
        next_inputs = self.encoder.encode(batch.next_observations)
        next_q = self.q.target_values(next_inputs)
        # Choosing and valuing with the same noisy estimates overrates (van Hasselt et al., 2016).
        chooser = self.q.values(next_inputs) if self.live.double else next_q
        for i in range(len(batch.targets)):
            best = best_action(chooser[i], batch.next_forbidden[i])
            next_value = 0.0 if batch.terminated[i] else next_q[i, best]
            reward = self.scaler.limited(self.scale * batch.rewards[i])
            batch.targets[i] = reward + batch.discounts[i] * next_value

    def act(self, step: Step) -> None:
        if step.learning and step.count < self.live.learning_starts:
            step.actions[0, 0] = random_action(self.actions, step.forbidden[0], self.rng)
        else:
            self.epsilon = self.live.epsilon
            values = self.q.values(self.encoder.encode(step.observations))[0]
            step.actions[0, 0] = epsilon_greedy(values, self.epsilon, step, self.rng)

    def observe(self, step: Step) -> None:
        live = self.live
        self.encoder.update(step.observations)
        self.replay.add(step)
        self.scaler.count(step)
        if step.count > live.learning_starts and step.count % live.train_every == 0:
            self.scale = self.scaler.scale(live.reward_scale)
            for _ in range(live.gradient_steps):
                self.update(self.replay.sample(self.rng, self.live.gamma))
            step.diverged = self.q.diverged
        if step.count % live.target_every == 0:
            self.q.soft_update(live.tau)

    def update(self, batch: Batch) -> None:
        self.compute_targets(batch)
        inputs, live = self.encoder.encode(batch.observations), self.live
        self.value_loss, self.grad_norm = self.q.minimise(
            self.loss, inputs, batch.actions, batch.targets, live.lr, live.max_grad_norm
        )
