"""Keeping the size of the rewards from deciding whether an agent learns."""

import math

import numpy as np

from tui_rl.envs import Step
from tui_rl.jit import Compiled
from tui_rl.maths.normaliser import CLIP, Normaliser
from tui_rl.maths.vectors import WEIGHT_LIMIT, within

SMALLEST, LARGEST = 0.3, 30.0  # networks and step sizes suit rewards of about this size
DECADES = 30  # on each side of decade 0. Decade d holds the sizes from 0.3·10^d up to 3·10^d
RECURRING = 3  # fewer rewards than this are outliers
USUAL = 0.01  # the share of the rewards that must be large for all of them to be scaled down
SETTLED_AFTER = 1000  # rewards


class RewardScaler(Compiled):
    """What `reward_scale` comes to. For auto, that is a power of ten which brings the rewards to an
    ordinary size. Rewards of 0 do not count, so sparse ones are measured as dense ones are."""

    def __init__(self) -> None:
        self.counts = np.zeros(2 * DECADES + 1, np.int64)  # of the rewards so far, by decade
        self.total, self.highest = 0, DECADES  # their sum, and the last place in use
        self.is_settled, self.decade = False, 0  # rewards are divided by 10 to this power
        self.limit = math.inf  # on the size of a scaled reward
        self._edges = SMALLEST * 10.0 ** np.arange(-DECADES, DECADES + 2)
        self._edges[0], self._edges[-1] = 0.0, np.finfo(float).max
        self.place = DECADES  # the latest reward's in `counts`, where the next search starts

    def count(self, step: Step) -> None:
        for env in range(len(step.rewards)):
            size = abs(step.rewards[env])
            if size > 0.0:
                while size < self._edges[self.place]:
                    self.place -= 1
                while size > self._edges[self.place + 1]:
                    self.place += 1
                    self.highest = max(self.highest, self.place)
                self.counts[self.place] += 1
                self.total += 1

    def scale(self, setting: float) -> float:
        if math.isfinite(setting):
            self.limit = math.inf
            return setting
        total = self.total
        if total == 0:
            return 1.0
        largest = self.reached_by(min(RECURRING, total))
        if not self.is_settled:
            # Scaling up must leave room for a rare goal, and scaling down for the usual rewards.
            self.decade = min(largest, max(self.reached_by(USUAL * total), 0))
            self.is_settled = total >= SETTLED_AFTER
        elif largest >= self.decade + 2:
            # A new scale outdates all that a critic has learnt, so only rewards that have
            # outgrown this one change it, and it never changes back.
            self.decade = max(self.decade, min(largest, 0), self.reached_by(0.5 * total))
        self.decade = 0 if self.decade == 1 else self.decade  # 3 to 30 needs no scaling
        scale = 10.0 ** -float(self.decade)
        self.limit = max(LARGEST, scale * self._edges[DECADES + largest + 1])
        return scale

    def limited(self, scaled_reward: float) -> float:
        """One outlier's gradient would fill Adam's second moments, and stall it for long."""
        return within(scaled_reward, self.limit)

    def reached_by(self, rewards: float) -> int:
        """The highest decade that has so many rewards in it or above it."""
        place = self.highest
        found = self.counts[place]
        while found < rewards and place > 0:
            place -= 1
            found += self.counts[place]
        return place - DECADES


class ReturnScaler(Compiled):
    """For `normalise_reward`: divides rewards by the running deviation of their discounted sums."""

    def __init__(self, envs: int) -> None:
        self.sums = np.zeros((envs, 1))  # over the episodes under way
        self.normaliser = Normaliser(True, 1, rows=0)

    def count(self, step: Step, gamma: float) -> None:
        for env in range(len(step.rewards)):
            self.sums[env, 0] = gamma * self.sums[env, 0] + step.rewards[env]
        self.normaliser.update(self.sums)
        for env in range(len(step.rewards)):
            self.sums[env, 0] *= not step.ended[env]

    def scale(self) -> float:
        return self.normaliser.scale[0]

    def limited(self, scaled_reward: float) -> float:
        return within(scaled_reward, CLIP)


def weight_limit(step: Step) -> float:
    """A linear method has diverged once a weight is far beyond what the rewards allow."""
    return WEIGHT_LIMIT * max(step.largest_reward, 1.0)
