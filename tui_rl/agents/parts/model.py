"""A task's table of transitions, for compiled code to plan with."""

import math
from functools import lru_cache

import numpy as np

from tui_rl.arrays import Floats, Ints
from tui_rl.envs import Outcomes, Transitions
from tui_rl.jit import kernel, unchecked_kernel
from tui_rl.maths.vectors import argmax, require

HORIZON, TOLERANCE = 1000, 1e-3  # of a start value: steps, and a share of the largest value


class Model(Outcomes):
    """p(s′, r | s, a), to draw from or to take expectations over."""

    def __init__(self, table: Transitions, gamma: float) -> None:
        super().__init__(table)
        self.states, self.actions = table.allowed.shape
        self.start, self.mean_reward = table.start.astype(float), table.expected_reward.ravel()
        self.first, self.successors, self.discounts = _successors(table, gamma)
        self._shares = np.zeros((2, self.states))
        self._holders = np.zeros((2, self.states + 1), np.uint32)

    @unchecked_kernel
    def action_value(self, v: Floats, state: int, action: int) -> float:
        """Σ p(s′, r | s, a)·(r + γ·V(s′))"""
        require(len(v) == self.states and 0 <= state < self.states and 0 <= action < self.actions)
        pair = state * self.actions + action
        total = self.mean_reward[pair]
        for k in range(self.first[pair], self.first[pair + 1]):
            total += self.discounts[k] * v[self.successors[k]]
        return total

    def action_values(self, v: Floats, state: int, out: Floats) -> float:
        """Fill `out` with each action's, or −∞ if it is forbidden. Return the largest."""
        best = -math.inf
        for action in range(self.actions):
            is_allowed = self.allowed[state, action]
            out[action] = self.action_value(v, state, action) if is_allowed else -math.inf
            best = max(best, out[action])
        return best

    def policy_value(self, v: Floats, state: int, chances: Floats) -> float:
        """Their mean, with each action at its chance."""
        total = 0.0
        for action in range(self.actions):
            if chances[action] > 0:
                total += chances[action] * self.action_value(v, state, action)
        return total

    @kernel
    def fill(self, v: Floats, q: Floats) -> None:
        """Every state's action values."""
        for state in range(self.states):
            self.action_values(v, state, q[state])

    @unchecked_kernel
    def start_value(self, q: Floats) -> float:
        """The true expected return of the policy that is greedy for `q`.

        It follows the discounted chance of being in each state. Once that only shrinks from step
        to step, and keeps its shape, the rest is a geometric series.
        """
        require(q.shape[0] == self.states and q.shape[1] == self.actions)
        count, mass, total = len(self.starts), 1.0, 0.0
        for i in range(count):
            self._holders[0, i] = self.starts[i]
            self._shares[0, self.starts[i]] = self.start[self.starts[i]]
        for t in range(HORIZON):
            now, then = self._shares[t % 2], self._shares[1 - t % 2]
            held, reached = self._holders[t % 2], self._holders[1 - t % 2]
            reward, next_mass, arrivals = 0.0, 0.0, 0
            for state in held[:count]:
                pair = state * self.actions + argmax(q[state])
                reward += now[state] * self.mean_reward[pair]
                for k in range(self.first[pair], self.first[pair + 1]):
                    after, share = self.successors[k], now[state] * self.discounts[k]
                    reached[arrivals] = after
                    arrivals += (then[after] == 0) & (share > 0)  # a branch would be unpredictable
                    then[after] += share
                    next_mass += share
            ratio, misfit = next_mass / mass, next_mass
            for state in reached[:arrivals]:
                misfit += abs(then[state] - ratio * now[state]) - ratio * now[state]
            for state in held[:count]:
                now[state] = 0.0
            count, mass, is_steady = arrivals, next_mass, misfit < TOLERANCE * (1 - ratio)
            total += reward / (1 - ratio) if is_steady else reward
            if is_steady or t == HORIZON - 1:
                for state in reached[:arrivals]:
                    then[state] = 0.0
                break
        return total


@lru_cache(maxsize=8)
def _successors(table: Transitions, gamma: float) -> tuple[Ints, Ints, Floats]:
    """Only the outcomes after which a value counts: where each pair's start, s′, and γ·p."""
    discounts = gamma * table.goes_on
    counts = discounts > 0
    first = np.concatenate([[0], np.cumsum(counts.sum(axis=2))]).astype(np.uint64)
    return first, table.next_state[counts].astype(np.uint32), discounts[counts]
