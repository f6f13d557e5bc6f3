"""What an environment is."""

import math
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from numbers import Real
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np

from tui_rl import limits
from tui_rl.envs.spaces import Space
from tui_rl.envs.task import RENDERED_NUMBERS, Task
from tui_rl.jit import Compiled
from tui_rl.maths.bellman import Transitions
from tui_rl.maths.random import Random
from tui_rl.settings import Setting


class Environment(Compiled):
    """One copy of an environment. Its state is in the attributes that `__init__` gives it.

    An observation is a state's number, a tuple of numbers or an array.
    """

    id: ClassVar[str] = ""  # the name by which users, and tuned defaults, know it
    gymnasium_class: ClassVar[str] = ""  # the class of Gymnasium's that this one equals
    settings: ClassVar[tuple[Setting, ...]] = ()
    reports: ClassVar[tuple[str, ...]] = ()  # attributes that are recorded after each episode
    step_reports: ClassVar[tuple[str, ...]] = ()  # and after each step, as means over steps
    drawn_at_reset: ClassVar[bool] = False  # each reset makes another task, unknown to a policy
    ranked_by_speed: ClassVar[bool] = False  # every way to its goal pays the same
    default_steps: ClassVar[int] = 1000  # a trial's budget, if the task is continuing
    takes_any_argument: ClassVar[bool] = False  # beyond its settings
    saves_private = True

    # These may also be set by `__init__`. `Task` explains them.
    observation_space: Space
    action_space: Space
    time_limit: int | None = None
    continuing: bool = False
    threshold: float | None = None
    scene: dict[str, Any] = {"kind": "numbers"}
    pose: tuple[int, ...] | None = None

    rng: Random  # given to it after `__init__`

    def __init__(self, settings: Any) -> None:
        pass

    @classmethod
    def made_with(cls, arguments: Mapping[str, Any]) -> Self:
        defaults = {setting.name: setting.default for setting in cls.settings}
        own = {name: value for name, value in arguments.items() if name != "max_episode_steps"}
        return cls(SimpleNamespace(**defaults | own))

    @classmethod
    def for_trial(cls, arguments: Mapping[str, Any], seed: int, steps: int) -> dict[str, Any]:
        """The arguments that differ for this seed's trial, once it has trained for these steps."""
        return {}

    @classmethod
    def to_gymnasium(cls, **arguments: Any) -> Any:
        """The same env for other tools."""
        return import_module("tui_rl.envs.gym.export").GymnasiumEnv(cls, **arguments)

    def reset(self) -> Any:
        """Start an episode, and return its first observation."""
        raise NotImplementedError

    def step(self, action: Any) -> tuple[Any, float, bool]:
        """Return the next observation, the reward, and whether the episode has terminated."""
        raise NotImplementedError

    def action_masks(self) -> Any:
        """Override it to forbid some actions: a flag for each, true if it is allowed now."""
        raise NotImplementedError

    def has_mask(self) -> bool:
        return type(self).action_masks is not Environment.action_masks

    def render(self, observation: Any) -> str | None:
        """A picture of an observation in text, for replays. It always runs as Python."""
        return None

    def scene_changes(self) -> dict[str, Any]:
        """The entries of `scene` that differ by now, such as a map whose walls have moved."""
        return {}

    def transitions(self) -> Transitions | None:
        """A finite env's model, if it has one. Exact values, and so RMS errors, come from it."""
        return None

    def prediction_problem(self) -> dict[str, Any]:
        """Any of `Task`'s state_features, first_weights, target_policy and behaviour_policy."""
        return {}


def task_of(env: Environment) -> Task:
    if not all(
        isinstance(getattr(env, f"{x}_space", None), Space) for x in ("observation", "action")
    ):
        raise TypeError("its two spaces must each be a tui_rl.Box or a tui_rl.Discrete")
    usual = limits.CONTINUING_EVALUATION_STEPS if env.continuing else limits.ENDLESS_EPISODE_STEPS
    limit = usual if env.time_limit is None else env.time_limit
    if not (isinstance(limit, Real) and 1 <= float(limit) < math.inf):
        raise TypeError("its time_limit must be a number of steps, or None")
    table, masked = env.transitions(), env.has_mask()
    if masked and not env.action_space.count:
        raise TypeError("action_masks needs a Discrete action_space")
    if masked and table and table.mask is None:
        table = None  # its exact values would count on actions that are forbidden
    task = Task(
        env.observation_space,
        env.action_space,
        time_limit=int(limit),
        transitions=table,
        threshold=env.threshold,
        scene=env.scene,
        pose=env.pose,
        reports=tuple(env.reports),
        masked=masked,
        drawn_at_reset=env.drawn_at_reset,
        continuing=bool(env.continuing),
        step_reports=tuple(env.step_reports),
        **env.prediction_problem(),
    )
    _check_prediction_problem(task)
    if type(env).render is Environment.render or task.compact.observation_size > RENDERED_NUMBERS:
        return task
    return replace(task, scene={"kind": "text"}, pose=None)


def _check_prediction_problem(task: Task) -> None:
    target, behaviour, features = task.target_policy, task.behaviour_policy, task.state_features
    for policy in (np.asarray(given) for given in (target, behaviour) if given is not None):
        fits = policy.shape == (task.states, task.actions)
        if not (fits and policy.min() >= 0 and np.allclose(policy.sum(axis=1), 1)):
            raise TypeError("a policy needs a row for each state, of chances that add up to 1")
    if behaviour is not None:
        allowed = task.transitions.allowed if task.transitions else True
        if np.any(
            (np.asarray(behaviour) == 0) & (np.asarray(allowed if target is None else target) > 0)
        ):
            raise TypeError(
                "its behaviour_policy must take every action that the target policy does"
            )
    if features is not None and not (np.ndim(features) == 2 and len(features) == task.states):
        raise TypeError("its state_features need a row for each state")
    if task.first_weights is not None and np.shape(task.first_weights) != np.shape(features)[1:]:  # type: ignore[arg-type]
        raise TypeError("its first_weights need a number for each of its state_features")
