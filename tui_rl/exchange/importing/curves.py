"""Logs that are indexed by env steps, where each metric is written whenever it is ready."""

import numpy as np

from tui_rl.arrays import Floats, Ints


def at_rewards(reward_places: Ints, places: Ints, values: Floats) -> Floats:
    """A metric with a value for each reward: its latest since the reward before, if it has one."""
    if np.array_equal(places, reward_places):  # episodes that end on one step keep their own values
        return values
    owners = np.searchsorted(reward_places, places)
    usable = np.isfinite(values) & (owners < len(reward_places))
    owners, values = owners[usable], values[usable]
    latest = np.diff(owners, append=len(reward_places)) > 0
    aligned = np.full(len(reward_places), np.nan)
    aligned[owners[latest]] = values[latest]
    return aligned


def lengths_between(steps: Floats) -> Floats:
    """The steps since the last row that has a count. It is negative where the count falls."""
    known = np.isfinite(steps)
    lengths = np.full(len(steps), np.nan)
    lengths[known] = np.diff(steps[known], prepend=0)
    return lengths
