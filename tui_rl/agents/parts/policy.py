"""A policy that is given and not learnt, and what it makes of a finite task."""

from functools import lru_cache

import numpy as np

from tui_rl.agents.parts.exploration import draw_action, random_action
from tui_rl.arrays import Flags, Floats
from tui_rl.envs import Task
from tui_rl.jit import Compiled
from tui_rl.maths.bellman import policy_values
from tui_rl.maths.random import Random

HORIZON = 1e10  # steps, over which the time in a task without an end is shared out


class Policy(Compiled):
    """`chances[s, a]` is π(a|s). With None, every action that is allowed is as likely."""

    is_constant = True

    def __init__(self, task: Task, chances: Floats | None) -> None:
        self.actions = task.actions
        self.chances = np.zeros((0, 0)) if chances is None else np.array(chances, float, order="C")

    def chance(self, observation: Floats, action: int, forbidden: Flags) -> float:
        if len(self.chances):
            return self.chances[int(observation[0]), action]
        allowed = self.actions
        for flag in forbidden:
            allowed -= flag
        return 1 / allowed

    def sample(self, observation: Floats, forbidden: Flags, rng: Random) -> int:
        if not len(self.chances):
            return random_action(self.actions, forbidden, rng)
        return draw_action(self.chances[int(observation[0])], forbidden, rng)


def chances_in(task: Task, off_policy: bool) -> Floats:
    """By state and action: the behaviour policy's if `off_policy`, or else the target policy's."""
    assert task.transitions
    given = task.behaviour_policy if off_policy else task.target_policy
    allowed = task.transitions.allowed
    return allowed / allowed.sum(1, keepdims=True).clip(1) if given is None else np.array(given)


@lru_cache(maxsize=64)
def target_values(task: Task, gamma: float) -> Floats | None:
    """v_π for each reachable state, if the task has a model and that has a solution."""
    table = task.transitions
    return policy_values(table, chances_in(task, False), gamma) if table else None


@lru_cache(maxsize=64)
def time_shares(task: Task, off_policy: bool) -> Floats:
    """μ(s), for every state: η = h + Pᵀη, scaled to add up to 1 (§9.2)."""
    from scipy import sparse

    table = task.transitions
    assert table
    flow = chances_in(task, off_policy)[:, :, None] * table.goes_on * (1 - 1 / HORIZON)
    places = table.next_state[flow > 0], np.nonzero(flow > 0)[0]
    arrivals = sparse.csc_array((flow[flow > 0], places), shape=(task.states, task.states))
    system = sparse.eye_array(task.states, format="csc") - arrivals
    visits = sparse.linalg.spsolve(system, table.start.astype(float)).clip(0)
    return visits / visits.sum()
