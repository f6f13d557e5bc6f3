from tui_rl.agents import LinearController, Step, common
from tui_rl.agents.parts import add, dot, epsilon_greedy_value, weight_limit


class ExpectedSarsa(LinearController):
    """Expected Sarsa: Sarsa, with the mean over the policy's next actions in its target (§6.6)."""

    name = "expected-sarsa"
    settings = (common.ALPHA.at(0.5), common.FIXED_GAMMA, *common.EXPLORATION, *common.FEATURES)
    default_env = "CliffWalking-v1"

    def target(self, step: Step) -> float:
        """R + γ·Σ_a π(a|S′)·Q(S′, a)"""
        if step.terminated[0]:
            return step.rewards[0]
        values = self.action_values(step.next_observations[0])
        expected = epsilon_greedy_value(values, self.live.epsilon, step.forbidden[0])
        return step.rewards[0] + self.gamma * expected

    def observe(self, step: Step) -> None:
        x = self.features.of(step.observations[0], int(step.actions[0, 0]))
        delta = self.target(step) - dot(self.w, x)
        step.diverged = add(self.w, x, self.step_size() * delta, weight_limit(step))
