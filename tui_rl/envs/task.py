"""What an agent is told about its environment, and what passes between them at each step."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tui_rl.arrays import Floats, Ints, zeros
from tui_rl.jit import Compiled
from tui_rl.maths.bellman import Transitions

NO_BOUNDS = np.zeros(0)


@dataclass(frozen=True, eq=False)
class Task:
    """Observations are rows of floats. A discrete action is its number, in a row of one float."""

    observation_low: Floats
    observation_high: Floats
    time_limit: int
    actions: int = 0  # how many there are; 0 if they are continuous
    action_low: Floats = field(default_factory=lambda: NO_BOUNDS)
    action_high: Floats = field(default_factory=lambda: NO_BOUNDS)
    states: int = 0  # how many observations there are; 0 if they are not finite
    numbered: bool = False  # whether an observation is its state's number, not a one-hot vector
    transitions: Transitions | None = None
    threshold: float | None = None  # the mean reward at which the task counts as solved
    scene: dict[str, object] = field(default_factory=dict)  # how replays draw it
    pose: tuple[int, ...] | None = None  # the parts of an observation that replays keep

    @property
    def observation_size(self) -> int:
        return len(self.observation_low)

    @property
    def action_size(self) -> int:
        return 1 if self.actions else len(self.action_low)

    @cached_property
    def with_numbered_states(self) -> "Task":
        if not self.states:
            return self
        low, high = np.zeros(1), np.full(1, float(self.states))
        pose = (0,) if self.pose else None  # the number is all that is left to keep
        return replace(self, observation_low=low, observation_high=high, numbered=True, pose=pose)


class Step(Compiled):
    """The latest transition of each parallel environment. Row i of every array is env i's."""

    def __init__(self, task: Task, envs: int = 1) -> None:
        self.observations: Floats = zeros(envs, task.observation_size)
        self.actions: Floats = zeros(envs, task.action_size)
        self.rewards: Floats = np.zeros(envs)
        # At an episode's end these are its last observations, never the next episode's first.
        self.next_observations: Floats = zeros(envs, task.observation_size)
        self.terminated = np.zeros(envs, bool)  # the task ended: nothing more can be earned
        self.truncated = np.zeros(envs, bool)  # time ran out, or the trial is being cut off
        self.ended = np.zeros(envs, bool)  # either of those
        self.elapsed: Ints = np.zeros(envs, np.int64)  # steps of the current episode
        self.count = 0  # steps of the trial so far, over all envs
        self.env = 0  # the env that is due to be reset
        self.learning = True  # false while a policy is being evaluated
        self.greedy = False  # take the best action instead of sampling one
        self.diverged = False  # an agent sets this to end its trial
