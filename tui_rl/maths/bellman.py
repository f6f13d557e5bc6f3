"""Exact values of a finite task, from its table of transitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from tui_rl.arrays import Flags, Floats, Ints

SWEEPS = 20_000  # values that have not settled after this many count as having no solution
DENSE_STATES = 4000  # up to here, a policy's values are solved as one linear system
MANY_OUTCOMES = 32  # of an action: from here, solving a few systems is faster than sweeping
ENDLESS = 1e11  # steps: an expected length that only rounding keeps from being infinite
TIE = 1e-9  # values this close, for their size, count as equal

Outcome = tuple[float, int, float, bool]  # chance, next state, reward, terminated


@dataclass(frozen=True, eq=False)
class Transitions:
    """The first four are indexed by [state, action, outcome]. Unused outcomes have chance 0."""

    chance: Floats
    next_state: Ints
    reward: Floats
    terminal: Flags
    start: Floats  # the chance of starting in each state
    mask: Flags | None = None  # by [state, action]: which are allowed, if not all

    @classmethod
    def listed(cls, outcomes: Sequence[Sequence[Sequence[Outcome]]], start: Floats) -> Self:
        """From lists by [state][action]. An action with no outcomes is forbidden, and stays put."""
        mask = np.array([[len(own) > 0 for own in row] for row in outcomes])
        most_outcomes = max(1, *(len(own) for row in outcomes for own in row))
        table = np.zeros((*mask.shape, most_outcomes, 4))
        for state, row in enumerate(outcomes):
            for action, own in enumerate(row):
                table[state, action, : max(len(own), 1)] = own if len(own) else (1, state, 0, 0)
        chance, following, reward, terminal = np.moveaxis(table, 3, 0)
        columns = chance.copy(), following.astype(int), reward.copy(), terminal > 0
        return cls(*columns, start, None if mask.all() else mask)

    @cached_property
    def allowed(self) -> Flags:
        """By [state, action]."""
        return np.ones(self.chance.shape[:2], bool) if self.mask is None else self.mask

    @cached_property
    def expected_reward(self) -> Floats:
        """By [state, action]."""
        return np.einsum("sak,sak->sa", self.chance, self.reward)

    @cached_property
    def goes_on(self) -> Floats:
        """Each outcome's chance, or 0 if it ends the episode."""
        return self.chance * ~self.terminal

    @cached_property
    def reachable(self) -> Ints:
        """The states in which an agent can find itself having to act."""
        seen = self.start > 0
        frontier = np.flatnonzero(seen)
        while frontier.size:
            taken = (self.goes_on[frontier] > 0) & self.allowed[frontier, :, None]
            arrivals = np.flatnonzero(np.bincount(self.next_state[frontier][taken]))
            frontier = arrivals[~seen[arrivals]]
            seen[frontier] = True
        return np.flatnonzero(seen)

    @cached_property
    def is_random(self) -> bool:
        """Whether any allowed action has more than one outcome."""
        return bool(((self.chance > 0).sum(axis=2) > 1)[self.allowed].any())

    def action_values(self, values: Floats, gamma: float) -> Floats:
        """q(s, a) = Σ p·(r + γ·v(s′)), from every state's value. It is −∞ where a is forbidden."""
        ahead = np.einsum("sak,sak->sa", self.goes_on, values[self.next_state])
        return np.where(self.allowed, self.expected_reward + gamma * ahead, -np.inf)


@lru_cache(maxsize=64)
def exact_values(table: Transitions, gamma: float) -> Floats | None:
    """v(s) = max_a q(s, a) for each reachable state, or None if there is no solution."""
    live = table.reachable
    states, actions, outcomes = table.chance.shape
    if actions == 1:
        return policy_values(table, np.ones((states, 1)), gamma)
    if gamma == 1 and not table.terminal[live].any():
        return None
    solves = gamma < 1 and outcomes >= MANY_OUTCOMES and len(live) <= DENSE_STATES
    values = np.zeros(states)
    for _ in range(SWEEPS):
        q, previous = table.action_values(values, gamma), values[live]
        if solves:  # policy iteration (§4.3)
            values[live] = policy_values(table, np.eye(actions)[q.argmax(axis=1)], gamma)
        else:  # value iteration (§4.4)
            values[live] = q.max(axis=1)[live]
        if _is_settled(values[live], previous):
            return values[live]
    return None


def policy_values(table: Transitions, policy: Floats, gamma: float) -> Floats | None:
    """v_π for each reachable state, where `policy[s, a]` is π(a|s).

    None if γ is 1 and an episode may never end.
    """
    live = table.reachable
    place = np.zeros(len(table.start), int)
    place[live] = np.arange(len(live))
    reward = (policy * table.expected_reward).sum(axis=1)[live]
    rows, actions = np.nonzero(policy[live])
    states = live[rows]
    carried = gamma * policy[states, actions, None] * table.goes_on[states, actions]
    following = place[table.next_state[states, actions]]

    if len(live) <= DENSE_STATES:
        system = np.eye(len(live))
        np.subtract.at(system, (rows[:, None], following), carried)
        try:  # with a reward of 1 at each step, the values are the episodes' expected lengths
            values, lengths = np.linalg.solve(system, np.stack([reward, np.ones(len(live))], 1)).T
        except np.linalg.LinAlgError:
            return None
        return values.copy() if np.all((lengths > 0) & (lengths < ENDLESS)) else None

    values = np.zeros(len(live))
    for _ in range(SWEEPS):  # policy evaluation (§4.1)
        ahead = np.bincount(rows, (carried * values[following]).sum(axis=1), len(live))
        previous, values = values, reward + ahead
        if _is_settled(values, previous):
            return values
    return None


def best_of(q: Floats) -> Flags:
    """The actions that tie for the best, in each row."""
    best = q.max(axis=1, keepdims=True)
    return (q >= best - TIE * np.abs(best)) & np.isfinite(q)


def _is_settled(values: Floats, previous: Floats) -> bool:
    return bool(np.abs(values - previous).max() <= 1e-12 * max(1.0, np.abs(values).max()))
