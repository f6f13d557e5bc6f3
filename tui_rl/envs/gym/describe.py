"""Making any Gymnasium env, and reading its task off it."""

import contextlib
import copy
import json
import re
import warnings
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import seeding

from tui_rl import limits, user_code
from tui_rl.envs.base import Environment
from tui_rl.envs.catalogue import built_in
from tui_rl.envs.gym import families, preprocessing, spaces, wrapping
from tui_rl.envs.gym.export import GymnasiumEnv
from tui_rl.envs.gym.wrapping import wrappers_of
from tui_rl.envs.spaces import Box
from tui_rl.envs.task import Task
from tui_rl.errors import InputError, quoted
from tui_rl.maths.bellman import Transitions

# These change no observation, action or reward.
HARMLESS_WRAPPERS = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics")


def spec_of(name: str) -> Any:
    """What `make` needs, in a form that can be sent to another process."""
    if user_code.names_class(name):
        kind = user_code.resolve(name)
        if isinstance(kind, type) and issubclass(kind, Environment):
            return EnvSpec("Own-v0", kind.to_gymnasium, kind.threshold)
        return EnvSpec("Own-v0", kind)
    source, _, env_id = name.rpartition(":")
    if env_id not in gymnasium.registry and (ours := built_in().get(env_id)):
        return EnvSpec(env_id, ours.to_gymnasium, ours.threshold)
    try:
        with warnings.catch_warnings(action="ignore"):  # an edited file registers its env again
            with user_code.quietly():
                families.make_known(env_id)
            module = source and user_code.load(source)
        spec = gymnasium.spec(env_id)
    except gymnasium.error.Error as error:
        versions = [
            spec.id for spec in gymnasium.registry.values() if spec.id.startswith(f"{env_id}-v")
        ]
        cause = f"give its version too, as in {versions[-1]}." if versions else error
        raise InputError(f"Environment {quoted(name)}: {cause}", "env") from None
    is_own = module and not str(getattr(module, "__file__", "")).startswith(user_code.LIBRARIES)
    if is_own and isinstance(spec.entry_point, str):  # so that its code is kept, and sent along
        spec = copy.copy(spec)
        spec.entry_point = user_code.resolve(str(spec.entry_point))
    return spec


def make(spec: Any, arguments: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    """What an env draws as it is made, such as FrozenLake's random map, is the same every time."""
    arguments = arguments | {"disable_env_checker": True}
    is_preprocessed = arguments.pop("preprocess", True) if families.of_id(spec.id) else True
    arguments.pop("obey_mask", None)
    wrappers = arguments.pop("wrappers", ())
    early = list(takewhile(wrapping.is_from_minigrid, wrappers))
    seeded = seeding.np_random
    seeding.np_random = lambda seed=None: seeded(seed or 0)
    try:
        if is_preprocessed and (maker := families.maker(spec)):
            env = maker(spec, arguments)
        else:
            env = gymnasium.make(spec, **arguments)
        env = wrapping.wrapped(env, early)
        if is_preprocessed and preprocessing.has_mission(env):
            env = preprocessing.MiniGridPicture(env)
        env = wrapping.wrapped(env, wrappers[len(early) :])
    finally:
        seeding.np_random = seeded
    _count_returns(env)
    if isinstance(env.unwrapped, GymnasiumEnv):
        env.unwrapped.starts_anew = False
    return env


def _count_returns(env: Any) -> None:
    """A normalised return is no score, since its scale moves as the agent learns."""
    layers = list(wrappers_of(env))
    scalers = [w for w in layers if isinstance(w, gymnasium.wrappers.NormalizeReward)]
    if scalers and not any(hasattr(w, "episode_returns") for w in layers):
        inner = scalers[-1].env
        scalers[-1].env = gymnasium.wrappers.RecordEpisodeStatistics(inner, stats_key="unscaled")


def is_unchanged(env: Any) -> bool:
    """Whether no wrapper changes what the env inside does."""
    return all(type(wrapper).__name__ in HARMLESS_WRAPPERS for wrapper in wrappers_of(env))


def describe(name: str, arguments: dict[str, Any]) -> Task:
    makers = (spec_of(name).entry_point, *(c.wrapper for c in looked_up(arguments)["wrappers"]))
    return _describe_once(name, makers, json.dumps(arguments, sort_keys=True))


def looked_up(arguments: dict[str, Any]) -> dict[str, Any]:
    """As `make` takes them: with the wrappers' classes, so that those go to other processes."""
    return arguments | {"wrappers": wrapping.looked_up(arguments.get("wrappers"))}


@lru_cache(maxsize=256)
def _describe_once(name: str, makers: Any, arguments: str) -> Task:
    """Every trial asks, and making an env can be slow. An edited file has new `makers`."""
    try:
        with (
            user_code.quietly(),
            warnings.catch_warnings(action="ignore"),
            contextlib.closing(make(spec_of(name), looked_up(json.loads(arguments)))) as env,
        ):
            return _describe(env, json.loads(arguments).get("obey_mask", True))
    except InputError as error:
        raise InputError(f"{name}: {error}", error.field) from None
    except (Exception, SystemExit) as error:
        cause = re.sub(r" was raised from the environment creator.*", "", str(error), flags=re.S)
        raise InputError(
            f"Could not make {name}: {type(error).__name__}: {cause[:300]}", "env"
        ) from error


def _describe(env: gymnasium.Env[Any, Any], obeys_mask: bool) -> Task:
    inner: Any = env.unwrapped
    observations = spaces.observation_space(env.observation_space)
    threshold, family = inner.spec.reward_threshold, families.of_env(env)
    scene, pose = None, None
    if env.observation_space is inner.observation_space:
        scene = _toy_text_scene(inner) or getattr(inner, "tui_rl_scene", None)
        if twin := _compiled_twin(inner):
            scene, pose = twin.scene, twin.pose
            if isinstance(observations, Box) and np.abs(observations.high).max() > 1e30:
                observations.usual = twin.observation_space.usual
    return Task(
        observations,
        spaces.action_space(env.action_space),
        _time_limit(env),
        _transitions(inner, obeys_mask) if is_unchanged(env) else None,
        None if threshold is None else float(threshold),
        scene or {"kind": "numbers"} | _renders(inner),
        pose,
        family=family.name if family else "",
        stacked=_stacked(env),
        heads=spaces.heads(env.action_space),
        masked=obeys_mask and _may_mask(env),
    )


def own_layers(env: Any) -> list[Any]:
    """The env and its wrappers, but for those from libraries whose ways are known."""
    known = ("gymnasium", "tui_rl", *(family.home for family in families.FAMILIES))
    layers = (env.unwrapped, *wrappers_of(env))
    return [layer for layer in layers if type(layer).__module__.partition(".")[0] not in known]


def _may_mask(env: Any) -> bool:
    """Any user's env may give action masks: only playing would tell, and planning never plays."""
    ours = getattr(env.unwrapped, "tui_rl_task", None)
    return bool(own_layers(env) or (ours and ours.masked) or _is_taxi(env.unwrapped))


def _is_taxi(env: Any) -> bool:
    return _gymnasium_class(env) == "TaxiEnv"


def _time_limit(env: Any) -> int:
    """The outermost one. A wrapper's `spec` says the same, unless its arguments defy copying."""
    kind = gymnasium.wrappers.TimeLimit
    found = (w._max_episode_steps for w in wrappers_of(env) if isinstance(w, kind))
    return next(found, limits.ENDLESS_EPISODE_STEPS)


def _renders(env: Any) -> dict[str, Any]:
    modes = env.metadata.get("render_modes") or ["ansi"]
    has_render = type(env).render is not gymnasium.Env.render
    return {"renders": True} if has_render and {"ansi", "rgb_array"} & {*modes} else {}


def _stacked(env: Any) -> int:
    """How many frames an observation stacks. It is 1 if a later wrapper may change the stack."""
    keeps = (gymnasium.RewardWrapper, gymnasium.ActionWrapper, gymnasium.wrappers.NormalizeReward)
    for wrapper in wrappers_of(env):
        if isinstance(wrapper, gymnasium.wrappers.FrameStackObservation):
            is_array = isinstance(wrapper.observation_space, gymnasium.spaces.Box)
            return int(wrapper.stack_size) if is_array else 1
        if not (isinstance(wrapper, keeps) or type(wrapper).__name__ in HARMLESS_WRAPPERS):
            break
    return 1


def _gymnasium_class(env: Any) -> str:
    kind = type(env)
    return kind.__name__ if kind.__module__.startswith("gymnasium.") else ""


def _compiled_twin(env: Any) -> Any:
    """Our compiled version of one of Gymnasium's envs, or None."""
    name = _gymnasium_class(env).removeprefix("Continuous_")
    if not name:
        return None
    return next((kind for kind in built_in().values() if kind.gymnasium_class == name), None)


def _toy_text_scene(env: Any) -> dict[str, object] | None:
    match _gymnasium_class(env):
        case "FrozenLakeEnv":
            rows = [row.tobytes().decode() for row in env.desc]
            return {"kind": "grid", "map": rows, "moves": "<v>^"}
        case "CliffWalkingEnv":
            return {"kind": "grid", "map": ["F" * 12] * 3 + [f"S{'H' * 10}G"], "moves": "^>v<"}
        case "TaxiEnv":
            return {"kind": "taxi"}
        case "BlackjackEnv":  # the states past a sum of 21 come last, and are left out
            axes = [
                {"name": "player sum", "count": 22},
                {"name": "dealer showing", "count": 11},
                {"name": "ace", "labels": ["no usable ace", "usable ace"]},
            ]
            plane = {"kind": "plane", "axes": axes, "x": "dealer showing", "y": "player sum"}
            return plane | {"actions": ["stick", "hit"]} | _renders(env)
    return None


def _transitions(env: Any, obeys_mask: bool) -> Transitions | None:
    """The table of an env that publishes one as the toy-text envs do."""
    if ours := getattr(env, "tui_rl_task", None):
        table = ours.transitions
        return table if obeys_mask or not table else replace(table, mask=None)
    both = (env.observation_space, env.action_space)
    simple = all(isinstance(s, gymnasium.spaces.Discrete) and s.start == 0 for s in both)
    if not simple or not hasattr(env, "P") or getattr(env, "fickle_passenger", False):
        return None
    steps = [kind.__module__ for kind in type(env).__mro__ if "step" in vars(kind)]
    if len(steps) > 1 and steps[1].startswith("gymnasium.envs."):
        return None  # a subclass's own `step` need not follow the table that it inherits
    states, actions = (int(space.n) for space in both)
    start = np.asarray(getattr(env, "initial_state_distrib", np.full(states, 1 / states)), float)
    try:
        outcomes = [[env.P[s][a] for a in range(actions)] for s in range(states)]
        table = Transitions.listed(outcomes, start)
    except (LookupError, TypeError, ValueError):
        return None  # its P is something else
    if obeys_mask and _is_taxi(env):
        return replace(table, mask=np.array([env.action_mask(s) for s in range(states)], bool))
    return table
