"""ε-greedy choice, with an ε that falls as training goes on."""

from tui_rl.arrays import Floats
from tui_rl.envs.task import Step
from tui_rl.jit import Compiled, kernel
from tui_rl.maths.random import Random
from tui_rl.maths.schedules import Schedule
from tui_rl.maths.vectors import argmax
from tui_rl.settings import Settings


class EpsilonGreedy(Compiled):
    def __init__(self, settings: Settings) -> None:
        last = min(settings.epsilon, settings.epsilon_end)
        self.schedule = Schedule("linear", settings.epsilon, last, settings.exploration_steps)
        self.epsilon = settings.epsilon

    @kernel
    def choose(self, action_values: Floats, step: Step, rng: Random) -> int:
        """An action for the first row of `action_values`."""
        best = argmax(action_values, 0)
        if step.greedy:
            return best
        if step.learning:
            self.epsilon = self.schedule.at(step.count)
        if rng.uniform() < self.epsilon:
            return rng.below(action_values.shape[1])
        ties = 1  # broken at random, or an untrained table would always take the first action
        for action in range(best + 1, action_values.shape[1]):
            if action_values[0, action] == action_values[0, best]:
                ties += 1
                best = action if rng.below(ties) == 0 else best
        return best
