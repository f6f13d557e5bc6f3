"""Choosing an action from its value. `forbidden` has a flag for each action, or else is empty."""

from tui_rl.arrays import Flags, Floats
from tui_rl.envs import Step
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import argmax


def best_action(values: Floats, forbidden: Flags) -> int:
    if not len(forbidden):
        return argmax(values)
    best = 0
    for action in range(1, len(values)):
        if not forbidden[action] and (forbidden[best] or values[action] > values[best]):
            best = action
    return best


def random_action(actions: int, forbidden: Flags, rng: Random) -> int:
    allowed = actions
    for flag in forbidden:
        allowed -= flag
    action = rng.below(allowed)
    for other in range(len(forbidden)):
        action += forbidden[other] and other <= action
    return action


def draw_action(chances: Floats, forbidden: Flags, rng: Random) -> int:
    """In proportion to these chances, among the actions that are allowed."""
    total = 0.0
    for action in range(len(chances)):
        total += 0.0 if len(forbidden) and forbidden[action] else chances[action]
    left = rng.uniform() * total
    for action in range(len(chances)):
        left -= 0.0 if len(forbidden) and forbidden[action] else chances[action]
        if left < 0:
            return action
    return best_action(chances, forbidden)


def epsilon_greedy(values: Floats, epsilon: float, step: Step, rng: Random, env: int = 0) -> int:
    """Among the actions that this env allows now."""
    forbidden = step.forbidden[env]
    best = best_action(values, forbidden)
    if step.greedy:
        return best
    if rng.uniform() < epsilon:
        return random_action(len(values), forbidden, rng)
    ties = 1  # broken at random, or an untrained table would always take the first action
    for action in range(best + 1, len(values)):
        if values[action] == values[best] and not (len(forbidden) and forbidden[action]):
            ties += 1
            best = action if rng.below(ties) == 0 else best
    return best
