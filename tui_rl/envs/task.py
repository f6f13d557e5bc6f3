"""What an agent is told about its environment, and what passes between them at each step."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tui_rl.arrays import Floats, Ints, zeros
from tui_rl.envs.spaces import Box, Discrete, Heads, Space
from tui_rl.jit import Compiled
from tui_rl.maths.bellman import Transitions
from tui_rl.nets.architecture import LARGE_SIDE, Picture

SMALLEST_SIDE = 4  # of a picture
SHOWN_NUMBERS = 8  # how much of an observation a replay keeps, if the env has no picture
RENDERED_NUMBERS = 1024  # and the most that `render` can draw from


@dataclass(frozen=True, eq=False)
class Task:
    """In a `Step`, each observation is a flat row: by default of floats, and one-hot if discrete.

    An action is a row of floats too. A discrete one is its number, in a row of one. With `Heads`,
    the row has a number for each.
    """

    is_constant = True

    observation_space: Space
    action_space: Space | Heads
    time_limit: int
    transitions: Transitions | None = None
    threshold: float | None = None  # the mean reward at which the task counts as solved
    scene: dict[str, Any] = field(default_factory=lambda: {"kind": "numbers"})  # how to draw it
    pose: tuple[int, ...] | None = None  # the parts of an observation that its picture needs
    reports: tuple[str, ...] = ()  # the env's own metrics
    numbered: bool = False  # whether a row holds only its state's number
    dtype: Any = np.float32  # of a row
    family: str = ""  # "mujoco", "box2d", "minatar", "minigrid" or "atari", if it is of one
    stacked: int = 1  # how many frames an observation's first axis holds, the newest last
    heads: tuple[int, ...] = ()  # the size of each entry of a MultiDiscrete or MultiBinary action
    masked: bool = False  # whether the env may forbid actions
    drawn_at_reset: bool = False  # each reset makes another task
    continuing: bool = False  # it has no episodes, and `time_limit` holds only in evaluations
    step_reports: tuple[str, ...] = ()  # the env's metrics that are averaged over steps
    state_features: Floats | None = None  # the env's own, with a row for each state
    first_weights: Floats | None = None  # of those features, where the task sets them
    # The chance of each action in each state: the policy to predict for, and one to act by instead.
    target_policy: Floats | None = None
    behaviour_policy: Floats | None = None

    @property
    def states(self) -> int:
        """How many observations there are; 0 if they are not finite."""
        return self.observation_space.count

    @property
    def actions(self) -> int:
        """How many there are; 0 if they are continuous, or have heads."""
        return self.action_space.count

    @property
    def observation_size(self) -> int:
        return len(self.observation_low)

    @property
    def action_size(self) -> int:
        return 1 if self.actions else len(self.heads) or len(self.action_low)

    @property
    def mask_size(self) -> int:
        return (self.actions or sum(self.heads)) if self.masked else 0

    @cached_property
    def observation_low(self) -> Floats:
        return np.zeros(1) if self.numbered else _flat(self.observation_space).low.ravel()

    @cached_property
    def observation_high(self) -> Floats:
        space = self.observation_space
        return np.full(1, float(space.count)) if self.numbered else _flat(space).high.ravel()

    @cached_property
    def action_low(self) -> Floats:
        space = self.action_space
        return _flat(space).low.ravel() if isinstance(space, Box) else np.zeros(0)

    @cached_property
    def action_high(self) -> Floats:
        space = self.action_space
        return _flat(space).high.ravel() if isinstance(space, Box) else np.zeros(0)

    @cached_property
    def coordinates(self) -> Floats:
        """Where each finite state lies in the unit cube: at the middle of its cell in the scene."""
        scene, states = self.scene, np.arange(self.states)
        shape = [
            axis.get("count") or len(axis.get("labels", "?")) for axis in scene.get("axes", ())
        ]
        if scene.get("kind") == "grid" and "moves" in scene:
            shape = [len(scene["map"]), len(scene["map"][0])]
        if scene.get("kind") == "walk" or scene.get("ends"):
            shape, states = [max(self.states - 2, 1)], states - 1
        shape = shape or [self.states]
        cells = np.unravel_index(states.clip(0, np.prod(shape) - 1), shape)
        return (np.stack(cells, axis=1) + 0.5) / shape

    @cached_property
    def picture(self) -> Picture | None:
        """The observation's axes, if it is a picture or a stack of them."""
        space = self.observation_space
        if self.numbered or not isinstance(space, Box):
            return None
        stack, frame = (self.stacked, space.shape[1:]) if self.stacked > 1 else (1, space.shape)
        match frame:
            case (height, width) if _holds_shades(space):
                found = Picture(stack, height, width, 1)
            case (first, middle, last) if first != middle and (middle == last or first < last):
                found = Picture(stack * first, middle, last, 1)
            case (height, width, channels):
                found = Picture(stack, height, width, channels)
            case _:
                return None
        return found if found.side >= SMALLEST_SIDE else None

    @property
    def kinds(self) -> set[str]:
        """The groups of envs that it is in, by which defaults are tuned and settings apply."""
        is_of = {
            "finite": self.states,
            "continuous": len(self.action_low),
            "continuing": self.continuing,
            "heads": self.heads,
            "pictures": self.picture,
            "large-pictures": self.picture and self.picture.side >= LARGE_SIDE,
            self.family: self.family,
        }
        return {kind for kind, holds in is_of.items() if holds}

    @property
    def replayed(self) -> tuple[int, ...]:
        """The columns that a replay keeps. With none, it keeps the number of a discrete state."""
        if self.numbered or isinstance(self.observation_space, Discrete):
            return ()
        most = RENDERED_NUMBERS if self.scene.get("kind") == "text" else SHOWN_NUMBERS
        return self.pose or tuple(range(min(self.observation_size, most)))

    @cached_property
    def tabular(self) -> "Task":
        """With finite observations as their numbers."""
        return replace(self, numbered=True) if self.states else self

    @cached_property
    def by_head(self) -> "Task":
        """With each entry of an action apart, and not numbered as one of all their combinations."""
        return replace(self, action_space=Heads(self.heads)) if self.heads else self

    @cached_property
    def compact(self) -> "Task":
        """With observations in their own type: a discrete one as its number, and bytes as bytes."""
        if isinstance(self.observation_space, Discrete):
            return self.tabular
        is_bytes = self.observation_space.dtype in (np.uint8, np.bool_)
        return replace(self, dtype=np.uint8) if is_bytes else self


def _holds_shades(space: Box) -> bool:
    """Otherwise a matrix is more likely a table, with a column for each quantity."""
    return space.dtype.kind in "biu" or (not space.low.any() and len(np.unique(space.high)) == 1)


def _flat(space: Space) -> Box:
    return Box(0, 1, (space.n,)) if isinstance(space, Discrete) else space.usual or space


class Step(Compiled):
    """The latest transition of each parallel environment. Row i of every array is env i's."""

    def __init__(self, task: Task, envs: int = 1) -> None:
        self.observations: Floats = zeros(envs, task.observation_size, dtype=task.dtype)
        self.actions: Floats = zeros(envs, task.action_size)
        self.rewards: Floats = np.zeros(envs)
        # At an episode's end these are its last observations, never the next episode's first.
        self.next_observations: Floats = zeros(envs, task.observation_size, dtype=task.dtype)
        self.terminated = np.zeros(envs, bool)  # the task ended: nothing more can be earned
        self.truncated = np.zeros(envs, bool)  # time ran out
        self.ended = np.zeros(envs, bool)  # either of those
        self.elapsed: Ints = np.zeros(envs, np.int64)  # steps of the current episode
        # An ended episode's return, where a wrapper has changed the rewards; otherwise NaN.
        self.true_returns: Floats = np.full(envs, np.nan)
        self.game_goes_on = np.zeros(envs, bool)  # an episode ended, but only as a life was lost
        # For each action, or each value of each head. With no mask, these have no columns.
        self.forbidden = zeros(envs, task.mask_size, dtype=bool)  # in the env's latest state
        self.was_forbidden = zeros(envs, task.mask_size, dtype=bool)  # when `actions` were taken
        self.count = 0  # steps of the trial so far, over all envs
        self.largest_reward = 0.0  # in size, in the trial so far
        self.learning = True  # false while a policy is being evaluated
        self.greedy = False  # take the best action instead of sampling one
        self.diverged = False  # an agent sets this to end its trial
