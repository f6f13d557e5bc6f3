from tui_rl.agents import LinearController, Settings, Step, Task, common
from tui_rl.agents.parts import add, dot, epsilon_greedy, weight_limit


class DoubleQLearning(LinearController):
    """Double Q-learning: one estimate picks the best next action, and another values it (§6.7)."""

    name = "double-q-learning"
    settings = (common.ALPHA.at(0.5), common.FIXED_GAMMA, *common.EXPLORATION, *common.FEATURES)
    default_env = "CliffWalking-v1"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.w1, self.w2 = (self.features.first_weights(0.0) for _ in range(2))

    def observe(self, step: Step) -> None:
        learner, other = (self.w1, self.w2) if self.rng.uniform() < 0.5 else (self.w2, self.w1)
        x = self.features.of(step.observations[0], int(step.actions[0, 0]))
        target = step.rewards[0]
        if not step.terminated[0]:  # R + γ·Q₂(S′, argmax_a Q₁(S′, a))
            following = step.next_observations[0]
            best = epsilon_greedy(self.features.values(learner, following), 0.0, step, self.rng)
            target += self.gamma * dot(other, self.features.of_next(following, best))
        change = self.step_size() * (target - dot(learner, x))
        step.diverged = add(learner, x, change, weight_limit(step))
        add(self.w, x, change / 2, weight_limit(step))  # it acts on the mean of the two
