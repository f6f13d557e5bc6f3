"""Choosing an action from its value."""

from tui_rl.arrays import Floats
from tui_rl.envs import Step
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import argmax


def epsilon_greedy(values: Floats, epsilon: float, step: Step, rng: Random) -> int:
    best = argmax(values)
    if step.greedy:
        return best
    if rng.uniform() < epsilon:
        return rng.below(len(values))
    ties = 1  # broken at random, or an untrained table would always take the first action
    for action in range(best + 1, len(values)):
        if values[action] == values[best]:
            ties += 1
            best = action if rng.below(ties) == 0 else best
    return best
