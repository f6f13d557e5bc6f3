"""What Monte Carlo methods keep count of."""

import math

import numpy as np

from tui_rl.agents.parts.episode import Episode
from tui_rl.agents.parts.features import Basis, Features, Listed
from tui_rl.arrays import Floats, zeros
from tui_rl.envs import Task
from tui_rl.jit import Compiled
from tui_rl.maths.linear import FeatureVector, add, dot, squared_length


class Averages(Compiled):
    """Step sizes that make each estimate the weighted mean of its targets.

    Where states share features, an earlier visit counts by how much it overlaps. That takes
    features of 0 and 1. With others an overlap can be negative, and the step size would never fall,
    so all states share one that falls as 1/√n, towards the least-squares fit (§9.3).
    """

    def __init__(self, features: Features) -> None:
        self.counts: Floats = features.first_weights(0.0)
        self.tilings = features.tilings  # which will share the step size
        self.is_binary = not isinstance(features, Basis) and not (
            isinstance(features, Listed) and not np.isin(features.amounts, (0, 1)).all()
        )
        self.total, self.longest = 0.0, 0.0  # the sum of the weights, and the largest xᵀx

    def step_size(self, x: FeatureVector, weight: float) -> float:
        """Count a visit, and give W/C. With weights of 1, that is 1/n."""
        if not self.is_binary:
            self.total, self.longest = self.total + weight, max(self.longest, squared_length(x))
            if not self.total * self.longest:
                return 0.0
            return min(weight / math.sqrt(self.total), 1.0) / self.longest
        total = max(dot(self.counts, x), 0.0) + weight * squared_length(x)
        add(self.counts, x, weight, math.inf)
        return self.tilings * weight / total if total else 0.0


class Visits(Compiled):
    """Which of an episode's steps count: all, or each state's first. No continuous one recurs.

    With `actions`, a visit is to a state and an action.
    """

    def __init__(self, task: Task, first_only: bool, actions: int = 1) -> None:
        states = task.states if first_only else 0
        self._first = zeros(states, actions, dtype=np.int64)  # the step of each one's first visit

    def place(self, episode: Episode, t: int) -> tuple[int, int]:
        action = int(episode.actions[t, 0]) if self._first.shape[1] > 1 else 0
        return int(episode.observations[t, 0]), action

    def find(self, episode: Episode) -> None:
        for t in range(episode.length - 1 if len(self._first) else -1, -1, -1):
            self._first[self.place(episode, t)] = t

    def counts(self, episode: Episode, t: int) -> bool:
        return not len(self._first) or self._first[self.place(episode, t)] == t
