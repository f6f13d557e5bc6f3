"""Exact values of a finite task, from its table of transitions."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from tui_rl.arrays import Flags, Floats, Ints

SWEEPS = 20_000
DENSE_STATES = 4000  # up to here, a task with no choices is solved as one linear system


@dataclass(frozen=True, eq=False)
class Transitions:
    """All but `start` are indexed by [state, action, outcome]. Unused outcomes have chance 0."""

    chance: Floats
    next_state: Ints
    reward: Floats
    terminal: Flags
    start: Floats  # the chance of starting in each state

    @cached_property
    def reachable(self) -> Ints:
        """The states in which an agent can find itself having to act."""
        seen = self.start > 0
        frontier = np.flatnonzero(seen)
        while frontier.size:
            goes_on = (self.chance[frontier] > 0) & ~self.terminal[frontier]
            arrivals = np.array(sorted(set(self.next_state[frontier][goes_on].tolist())), int)
            frontier = arrivals[~seen[arrivals]]
            seen[frontier] = True
        return np.flatnonzero(seen)


@lru_cache(maxsize=64)
def exact_values(table: Transitions, gamma: float) -> Floats | None:
    """v(s) = max_a Σ p·(r + γ·v(s′)) for each reachable state, or None if there is no solution."""
    live = table.reachable
    place = np.zeros(len(table.start), int)
    place[live] = np.arange(len(live))
    following = place[table.next_state[live]]
    expected_reward = (table.chance * table.reward)[live].sum(axis=2)
    carried = gamma * (table.chance * ~table.terminal)[live]

    if table.chance.shape[1] == 1 and len(live) <= DENSE_STATES:
        system = np.eye(len(live))
        np.subtract.at(system, (np.arange(len(live))[:, None], following[:, 0]), carried[:, 0])
        try:
            return np.linalg.solve(system, expected_reward[:, 0])
        except np.linalg.LinAlgError:
            return None

    values = np.zeros(len(live))
    for _ in range(SWEEPS):  # value iteration (§4.4)
        previous, values = values, (expected_reward + (carried * values[following]).sum(2)).max(1)
        if np.abs(values - previous).max() <= 1e-12 * max(1.0, np.abs(values).max()):
            return values
    return None
