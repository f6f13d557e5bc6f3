from tui_rl.agents.parts.action_values import TILES, LinearController
from tui_rl.agents.parts.declarations import ALPHA, EXPLORATION, GAMMA
from tui_rl.envs.task import Step
from tui_rl.jit import kernel
from tui_rl.maths.vectors import argmax


class QLearning(LinearController):
    """Q-learning: move Q(s, a) towards the reward and the best value in the next state (§6.5)."""

    name = "q-learning"
    settings = (ALPHA.at(0.5), GAMMA, *EXPLORATION, *TILES)
    default_env = "CliffWalking-v1"

    @kernel
    def act(self, step: Step) -> None:
        step.actions[0, 0] = self.choose(step.observations[0], step)

    @kernel
    def observe(self, step: Step) -> None:
        target = step.rewards[0]
        if not step.terminated[0]:
            following = self.action_values(step.next_observations[0])
            target += self.gamma * following[0, argmax(following, 0)]
        features = self.features_taken(step)
        error = target - self.table.value(features)
        self.conclude(step, self.table.accumulate(features, self.alpha, error, 0.0))  # λ = 0
