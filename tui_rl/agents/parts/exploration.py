"""Choosing an action from its value. `forbidden` has a flag for each action, or else is empty."""

import math

from tui_rl.arrays import Flags, Floats
from tui_rl.envs import Step
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import argmax


def is_allowed(action: int, forbidden: Flags) -> bool:
    return not (len(forbidden) and forbidden[action])


def best_action(values: Floats, forbidden: Flags) -> int:
    if not len(forbidden):
        return argmax(values)
    best = 0
    for action in range(1, len(values)):
        if not forbidden[action] and (forbidden[best] or values[action] > values[best]):
            best = action
    return best


def best_value(values: Floats, forbidden: Flags) -> float:
    """The same as the value of `best_action`, but with no branch that is hard to predict."""
    best = -math.inf
    for action in range(len(values)):
        best = max(values[action], best) if is_allowed(action, forbidden) else best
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
        total += chances[action] if is_allowed(action, forbidden) else 0.0
    left = rng.uniform() * total
    for action in range(len(chances)):
        left -= chances[action] if is_allowed(action, forbidden) else 0.0
        if left < 0:
            return action
    return best_action(chances, forbidden)


def epsilon_greedy(values: Floats, epsilon: float, step: Step, rng: Random, env: int = 0) -> int:
    """Among the actions that this env allows now."""
    forbidden = step.forbidden[env]
    if step.greedy:
        return best_action(values, forbidden)
    if rng.uniform() < epsilon:
        return random_action(len(values), forbidden, rng)
    top, best, ties = best_value(values, forbidden), 0, 0
    for action in range(len(values)):  # arithmetic, as a branch here would be hard to predict
        is_best = (values[action] == top) & is_allowed(action, forbidden)
        best, ties = best + action * is_best, ties + is_best
    if ties == 1:
        return best
    best, ties = best_action(values, forbidden), 1
    # Ties are broken at random, or an untrained table would always take the first action.
    for action in range(best + 1, len(values)):
        if values[action] == values[best] and is_allowed(action, forbidden):
            ties += 1
            best = action if rng.below(ties) == 0 else best
    return best


def epsilon_greedy_value(values: Floats, epsilon: float, forbidden: Flags) -> float:
    """Σ_a π(a)·Q(a), where π is ε-greedy."""
    total, allowed = 0.0, 0
    for action in range(len(values)):
        if is_allowed(action, forbidden):
            total, allowed = total + values[action], allowed + 1
    return (1 - epsilon) * best_value(values, forbidden) + epsilon / allowed * total


def epsilon_greedy_chance(values: Floats, epsilon: float, forbidden: Flags, action: int) -> float:
    """The chance that `epsilon_greedy` takes this allowed action."""
    best, allowed, ties = best_value(values, forbidden), 0, 0
    for other in range(len(values)):
        if is_allowed(other, forbidden):
            allowed, ties = allowed + 1, ties + (values[other] == best)
    return epsilon / allowed + ((1 - epsilon) / ties if values[action] == best else 0.0)


def softmax(preferences: Floats, forbidden: Flags, chances: Floats) -> Floats:
    """Fill `chances` with π(a) ∝ exp h(a) (§2.8, §13.1), and return it."""
    highest, total = best_value(preferences, forbidden), 0.0
    for action in range(len(preferences)):
        weight = math.exp(preferences[action] - highest) if is_allowed(action, forbidden) else 0.0
        chances[action], total = weight, total + weight
    for action in range(len(preferences)):
        chances[action] /= total
    return chances
