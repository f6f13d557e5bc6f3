"""A model that is learnt from experience, on the assumption that the env is deterministic."""

import numpy as np

from tui_rl.arrays import zeros
from tui_rl.envs import Step, Task
from tui_rl.jit import Compiled
from tui_rl.maths.random import Random

NONE = -1
PLANNING_STREAM = 3


class LearnedModel(Compiled):
    """What each action last led to in each state. One that is untried stays put, and pays 0."""

    def __init__(self, task: Task) -> None:
        shape, self.actions = (task.states, task.actions), task.actions
        self.reward, self.terminal = zeros(*shape, dtype=float), zeros(*shape, dtype=bool)
        self.next_state = np.indices(shape, np.int32)[0].copy()
        self.tried_at = zeros(*shape, dtype=int)  # the step, or 0 if never
        self.forbidden = zeros(task.states, task.mask_size, dtype=bool)
        # The states that have been acted in, and the actions tried in each, in the order they came.
        self.seen, self.seen_count = zeros(task.states, dtype=np.int32), 0
        self.tried, self.tried_count = zeros(*shape, dtype=np.int16), np.zeros_like(self.seen)
        self.rng = Random()  # so that the amount of planning does not change the agent's own draws

    def start(self, rng: Random) -> None:
        self.rng.seed(rng.state, PLANNING_STREAM)

    def remember(self, step: Step) -> tuple[int, int]:
        """Return the step's state and action."""
        state, action = int(step.observations[0, 0]), int(step.actions[0, 0])
        after = int(step.next_observations[0, 0])
        if not self.tried_count[state]:
            self.seen[self.seen_count] = state
            self.seen_count += 1
        if not self.tried_at[state, action]:
            self.tried[state, self.tried_count[state]] = action
            self.tried_count[state] += 1
        self.tried_at[state, action], self.next_state[state, action] = step.count, after
        self.reward[state, action] = step.rewards[0]
        self.terminal[state, action] = step.terminated[0]
        for other in range(self.forbidden.shape[1]):
            self.forbidden[state, other] = step.was_forbidden[0, other]
            if not step.terminated[0]:
                self.forbidden[after, other] = step.forbidden[0, other]
        return state, action

    def random_state(self) -> int:
        return self.seen[self.rng.below(self.seen_count)]

    def random_tried_action(self, state: int) -> int:
        return self.tried[state, self.rng.below(self.tried_count[state])]


class Predecessors(Compiled):
    """For each state, a linked list of the pairs that lead to it. A pair is s·actions + a."""

    def __init__(self, task: Task) -> None:
        self.first = np.full(task.states, NONE, np.int32)
        self.following, self.target = (
            np.full(task.states * task.actions, NONE, np.int32) for _ in range(2)
        )

    def connect(self, pair: int, state: int) -> None:
        """From now on, the pair leads to this state and no other."""
        old = self.target[pair]
        if old == state:
            return
        if old != NONE and self.first[old] == pair:
            self.first[old] = self.following[pair]
        elif old != NONE:
            before = self.first[old]
            while self.following[before] != pair:
                before = self.following[before]
            self.following[before] = self.following[pair]
        self.following[pair], self.first[state], self.target[pair] = self.first[state], pair, state
