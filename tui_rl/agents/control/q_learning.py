from tui_rl.agents import LinearController, Step, common
from tui_rl.agents.parts import add, dot, weight_limit


class QLearning(LinearController):
    """Q-learning: move Q(s, a) towards the reward and the best value in the next state (§6.5)."""

    name = "q-learning"
    settings = (common.ALPHA.at(0.5), common.FIXED_GAMMA, *common.EXPLORATION, *common.FEATURES)
    default_env = "CliffWalking-v1"

    def target(self, step: Step) -> float:
        """R + γ·max_a Q(S′, a)"""
        return step.rewards[0] + self.gamma * self.best_next_value(step)

    def observe(self, step: Step) -> None:
        x = self.features.of(step.observations[0], int(step.actions[0, 0]))
        delta = self.target(step) - dot(self.w, x)
        step.diverged = add(self.w, x, self.step_size() * delta, weight_limit(step))
