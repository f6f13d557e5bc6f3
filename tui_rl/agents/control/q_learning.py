from tui_rl.agents.control.base import TILES, LinearController
from tui_rl.agents.parts import argmax, weight_limit
from tui_rl.agents.settings import ALPHA, EXPLORATION, FIXED_GAMMA
from tui_rl.envs import Step


class QLearning(LinearController):
    """Q-learning: move Q(s, a) towards the reward and the best value in the next state (§6.5)."""

    name = "q-learning"
    settings = (ALPHA.at(0.5), FIXED_GAMMA, *EXPLORATION, *TILES)
    default_env = "CliffWalking-v1"

    def target(self, step: Step) -> float:
        """R + γ·max_a Q(S′, a)"""
        if step.terminated[0]:
            return step.rewards[0]
        next_values = self.action_values(step.next_observations[0])
        return step.rewards[0] + self.gamma * next_values[argmax(next_values)]

    def observe(self, step: Step) -> None:
        features = self.features.active(step.observations[0], int(step.actions[0, 0]))
        delta = self.target(step) - self.value(features)
        for feature in features:
            self.w[feature] += self.step_size() * delta
            step.diverged |= not abs(self.w[feature]) <= weight_limit(step)
