"""Reading what a planner's run holds."""

import numpy as np


def values_at(config, step=None):
    sample = config.step_samples[max(config.step_samples) if step is None else step]
    return np.array(sample.values, float)


def actions_at(config, step=None):
    return np.array(config.step_samples[max(config.step_samples) if step is None else step].actions)


def by_step(config, name):
    """By seed and row."""
    return config.tables["steps"].grid(f"train/{name}")
