"""A finite env that is nothing but its table of transitions."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tui_rl.arrays import Flags, Floats
from tui_rl.envs.base import Environment
from tui_rl.envs.spaces import Discrete
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.maths.bellman import Outcome, Transitions
from tui_rl.maths.vectors import require

KEPT_TABLES = 8


class Outcomes(Compiled):
    """A table of transitions, ready to draw from."""

    is_constant = True

    def __init__(self, table: Transitions) -> None:
        self.transitions, self.starts = table, np.flatnonzero(table.start)
        self.start_edges, self.edges = _edges(table)
        self.allowed = np.ascontiguousarray(table.allowed, np.bool_)
        self._edges = self.edges.ravel()
        self.next_state = np.ascontiguousarray(table.next_state, np.int64).ravel()
        self.reward = np.ascontiguousarray(table.reward, np.float64).ravel()
        self.terminal = np.ascontiguousarray(table.terminal, np.bool_).ravel()

    def first_state(self, draw: float) -> int:
        """`draw` is uniform in [0, 1)."""
        choice = 0
        while draw >= self.start_edges[choice]:
            choice += 1
        return self.starts[choice]

    @unchecked_kernel
    def outcome(self, state: int, action: int, draw: float) -> tuple[int, float, bool]:
        states, actions, left = self.edges.shape
        require(0 <= state < states and 0 <= action < actions)
        k = np.uint64((state * actions + action) * left)  # unsigned, so that it cannot wrap round
        while left > 1:  # a binary search with no unpredictable branch
            half = np.uint64(left // 2)
            k += half * np.uint64(draw >= self._edges[k + half - np.uint64(1)])
            left -= left // 2
        return self.next_state[k], self.reward[k], self.terminal[k]


@lru_cache(maxsize=KEPT_TABLES)
def _edges(table: Transitions) -> tuple[Floats, Floats]:
    """Where each start's share of [0, 1) ends, and each outcome's."""
    _check(table)
    starts, outcomes = np.cumsum(table.start[table.start > 0]), np.cumsum(table.chance, axis=2)
    totals = np.maximum(outcomes[..., -1:], np.finfo(float).tiny)
    return starts / starts[-1], np.ascontiguousarray(outcomes / totals)


def _check(table: Transitions) -> None:
    if not (abs(table.start.sum() - 1) < 1e-6 and table.start.min() >= 0):
        raise ValueError("the chances of its start states must add up to 1")
    faults = {
        "leads to a state that does not exist": (
            (table.next_state < 0) | (table.next_state >= len(table.start))
        ).any(axis=2),
        "has chances that do not add up to 1": table.allowed
        & ~((np.abs(table.chance.sum(axis=2) - 1) < 1e-6) & (table.chance.min(axis=2) >= 0)),
    }
    for fault, where in faults.items():
        for state, action in np.argwhere(where)[:1]:
            raise ValueError(f"action {action} in state {state} {fault}")
    if table.mask is not None:
        for state in table.reachable[~table.mask[table.reachable].any(axis=1)][:1]:
            raise ValueError(f"state {state} allows no action, yet an episode can go on there")


_tables: dict[tuple[type, str], Transitions] = {}  # every trial makes its envs anew


class TableEnv(Environment):
    """Give it two `Discrete` spaces and `outcomes`, or else a whole table from `tabulate`.

    A subclass's `__init__` sets what those read, and then calls this one.
    """

    def __init__(self, settings: Any) -> None:
        key = type(self), repr(sorted(vars(settings).items()))
        kept = _tables.pop(key, None)
        table = _tables[key] = kept or self.tabulate()
        for old in list(_tables)[:-KEPT_TABLES]:
            _tables.pop(old, None)
        self.table, self.state = Outcomes(table), 0
        self.observation_space, self.action_space = map(Discrete, table.allowed.shape)

    def starts(self) -> Sequence[int]:
        """An episode starts in any of these, with equal chances."""
        return [0]

    def outcomes(self, state: int, action: int) -> Sequence[Outcome]:
        """Each (chance, next state, reward, terminated). With none, the action is forbidden."""
        raise TypeError("it needs a method outcomes(state, action), or tabulate()")

    def tabulate(self) -> Transitions:
        states, actions = range(self.observation_space.count), range(self.action_space.count)
        starts = np.bincount(self.starts(), minlength=len(states))
        if len(starts) > len(states):
            raise ValueError("it starts in a state that does not exist")
        outcomes = [[self.outcomes(state, action) for action in actions] for state in states]
        return Transitions.listed(outcomes, starts / starts.sum())

    def reset(self) -> int:
        self.state = self.table.first_state(self.rng.uniform())
        return self.state

    def step(self, action: int) -> tuple[int, float, bool]:
        self.state, reward, terminated = self.table.outcome(self.state, action, self.rng.uniform())
        return self.state, reward, terminated

    def action_masks(self) -> Flags:
        return self.table.allowed[self.state]

    def has_mask(self) -> bool:
        is_own = type(self).action_masks is not TableEnv.action_masks
        return is_own or self.table.transitions.mask is not None

    def transitions(self) -> Transitions | None:
        return self.table.transitions


class ToyText(TableEnv):
    """The env of Gymnasium's that has this `id`, run from the table that it publishes."""

    takes_any_argument = True  # of Gymnasium's own class, such as map_name

    def __init__(self, settings: Any) -> None:
        from tui_rl.envs.gym.describe import describe

        self.task = task = describe(self.id, vars(settings) | {"obey_mask": False})
        self.time_limit, self.threshold, self.scene = task.time_limit, task.threshold, task.scene
        super().__init__(settings)

    def tabulate(self) -> Transitions:
        if self.task.transitions is None:
            raise NotImplementedError("with these arguments, it has no table")
        return self.task.transitions
