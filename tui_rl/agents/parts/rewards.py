"""Keeping the size of the rewards from deciding whether an agent learns."""

import math

from tui_rl.envs import Step
from tui_rl.maths.vectors import WEIGHT_LIMIT

SMALLEST, LARGEST = 0.3, 30.0  # networks and step sizes suit rewards of about this size


def reward_scale(setting: float, step: Step) -> float:
    """The setting or, for auto, a power of ten that makes the largest reward ordinary."""
    if math.isfinite(setting):
        return setting
    if step.largest_reward == 0.0 or SMALLEST <= step.largest_reward < LARGEST:
        return 1.0
    return 10.0 ** -float(math.floor(math.log10(step.largest_reward / SMALLEST)))


def weight_limit(step: Step) -> float:
    """A linear method has diverged once a weight is far beyond what the rewards allow."""
    return WEIGHT_LIMIT * max(step.largest_reward, 1.0)
