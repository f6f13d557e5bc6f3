"""Any Gymnasium environment, behind the same two methods as the compiled ones."""

import contextlib
import json
import re
import warnings
import zlib
from functools import lru_cache
from typing import Any

import gymnasium
import numpy as np

import tui_rl.envs.gymnasium_walk  # noqa: F401 (registers RandomWalk-v0)
from tui_rl import limits, user_code
from tui_rl.arrays import zeros
from tui_rl.envs import spaces
from tui_rl.envs.task import NO_BOUNDS, Step, Task
from tui_rl.errors import InputError, quoted
from tui_rl.maths.bellman import Transitions
from tui_rl.maths.random import Random

SHOWN_NUMBERS = 8  # how much of an unknown env's observation a replay keeps
SCENES = {  # Gymnasium's classes that have a picture: its kind, and the pose that it needs
    "CartPoleEnv": ("cartpole", (0, 2)),
    "MountainCarEnv": ("mountain-car", (0,)),
    "Continuous_MountainCarEnv": ("mountain-car", (0,)),
    "PendulumEnv": ("pendulum", (0, 1)),
    "AcrobotEnv": ("acrobot", (0, 1, 2, 3)),
}


def recipe(name: str) -> Any:
    """What `make` needs, in a form that can be sent to another process."""
    if user_code.is_class_reference(name):
        return gymnasium.envs.registration.EnvSpec("Own-v0", user_code.resolve(name))
    source, _, env_id = name.rpartition(":")
    if source:
        user_code.load(source)
    try:
        return gymnasium.spec(env_id)
    except gymnasium.error.Error as error:
        versions = [spec.id for spec in gymnasium.registry.values() if spec.name == env_id]
        cause = f"give its version too, as in {versions[-1]}." if versions else error
        raise InputError(f"Environment {quoted(name)}: {cause}", "env") from None


def make(spec: Any, arguments: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    return gymnasium.make(spec, **(arguments | {"disable_env_checker": True}))


def describe(name: str, arguments: dict[str, Any]) -> Task:
    maker = recipe(name).entry_point
    return _describe_once(name, maker, json.dumps(arguments, sort_keys=True))


@lru_cache(maxsize=256)
def _describe_once(name: str, maker: Any, arguments: str) -> Task:
    """Every trial asks, and making an env can be slow. An edited file has a new `maker`."""
    try:
        with (
            user_code.quietly(),
            warnings.catch_warnings(action="ignore"),
            contextlib.closing(make(recipe(name), json.loads(arguments))) as env,
        ):
            return _describe(env)
    except InputError as error:
        raise InputError(f"{name}: {error}", error.field) from None
    except (Exception, SystemExit) as error:
        cause = re.sub(r" was raised from the environment creator.*", "", str(error), flags=re.S)
        raise InputError(
            f"Could not make {name}: {type(error).__name__}: {cause[:300]}", "env"
        ) from error


def _describe(env: gymnasium.Env[Any, Any]) -> Task:
    actions = spaces.count(env.action_space, limits.FINITE_ACTIONS)
    bounds = (NO_BOUNDS, NO_BOUNDS) if actions else spaces.action_bounds(env.action_space)
    low, high = spaces.flat_bounds(env.observation_space, "observations")
    inner: Any = env.unwrapped
    plain = env.observation_space is inner.observation_space
    own = plain and type(inner).__module__.startswith(("gymnasium.", "tui_rl."))
    kind, pose = SCENES.get(type(inner).__name__ if own else "", ("numbers", None))
    scene = (_grid(inner) if own else None) or {"kind": kind}
    assert env.spec is not None
    return Task(
        low,
        high,
        env.spec.max_episode_steps or limits.ENDLESS_EPISODE_STEPS,
        actions,
        action_low=bounds[0],
        action_high=bounds[1],
        states=spaces.count(env.observation_space, limits.FINITE_STATES),
        transitions=_transitions(inner) if plain else None,
        threshold=None if env.spec.reward_threshold is None else float(env.spec.reward_threshold),
        scene=scene,
        pose=pose
        or (tuple(range(min(len(low), SHOWN_NUMBERS))) if scene["kind"] == "numbers" else None),
    )


def _grid(env: Any) -> dict[str, object] | None:
    match type(env).__name__:
        case "FrozenLakeEnv":
            rows = [row.tobytes().decode() for row in env.desc]
            return {"kind": "grid", "map": rows, "moves": "<v>^"}
        case "CliffWalkingEnv":
            return {"kind": "grid", "map": ["F" * 12] * 3 + [f"S{'H' * 10}G"], "moves": "^>v<"}
        case "TaxiEnv":
            return {"kind": "taxi"}
        case "RandomWalkEnv":
            return {"kind": "walk", "states": len(env.P) - 2}
    return None


def _transitions(env: Any) -> Transitions | None:
    """The table of an env that publishes one as the toy-text envs do."""
    both = (env.observation_space, env.action_space)
    simple = all(isinstance(s, gymnasium.spaces.Discrete) and s.start == 0 for s in both)
    if not simple or not hasattr(env, "P") or getattr(env, "fickle_passenger", False):
        return None
    states, actions = (int(space.n) for space in both)
    try:
        outcomes = [env.P[s][a] for s in range(states) for a in range(actions)]
        table = np.zeros((len(outcomes), max(map(len, outcomes)), 4))
        for row, listed in zip(table, outcomes, strict=True):
            row[: len(listed)] = listed
    except (LookupError, TypeError, ValueError):
        return None  # its P is something else
    chance, following, reward, terminal = np.moveaxis(table.reshape(states, actions, -1, 4), 3, 0)
    anywhere = np.full(states, 1 / states)
    start = np.asarray(getattr(env, "initial_state_distrib", anywhere), float)
    return Transitions(chance.copy(), following.astype(int), reward.copy(), terminal > 0, start)


class GymnasiumEnvironment:
    """Each episode gets its own seed, and its actions are kept, so that it can be played again
    up to the step where a trial was stopped."""

    def __init__(self, spec: Any, arguments: dict[str, Any], task: Task, envs: int) -> None:
        self.rng = Random()
        self._envs = [make(spec, arguments) for _ in range(envs)]
        self._encode = spaces.observation_encoder(self._envs[0].observation_space, task.numbered)
        self._decode = spaces.action_decoder(self._envs[0].action_space)
        self._seeds = np.zeros(envs, np.int64)
        self._taken = [0] * envs
        self._latest: list[Any] = [None] * envs  # observations
        self._actions = zeros(task.time_limit, envs, task.action_size)

    def reset(self, step: Step) -> None:
        i = step.env
        self._seeds[i] = seed = self.rng.below(2**31)
        self._taken[i] = 0
        step.observations[i] = self._latest[i] = self._encode(self._envs[i].reset(seed=seed)[0])

    def move(self, step: Step) -> None:
        for i, env in enumerate(self._envs):
            self._actions[self._taken[i], i] = action = step.actions[i]
            self._taken[i] += 1
            observation, reward, terminated, truncated, _ = env.step(self._decode(action))
            step.next_observations[i] = self._latest[i] = self._encode(observation)
            step.rewards[i] = reward if type(reward) is float else np.asarray(reward).item()
            step.terminated[i], step.truncated[i] = terminated, truncated

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def save_state(self) -> dict[str, Any]:
        return {
            "rng": np.array(self.rng.state),
            "seeds": self._seeds,
            "taken": np.array(self._taken),
            "actions": self._actions[: max(self._taken)],
            "fingerprint": np.array(self._fingerprint()),
        }

    def load_state(self, arrays: dict[str, Any]) -> None:
        self.rng.state = arrays["rng"].item()
        self._seeds[:], self._taken = arrays["seeds"], arrays["taken"].tolist()
        self._actions[: len(arrays["actions"])] = arrays["actions"]
        for i, env in enumerate(self._envs):
            observation = env.reset(seed=int(self._seeds[i]))[0]
            for t in range(self._taken[i]):
                observation, _, terminated, truncated, _ = env.step(
                    self._decode(self._actions[t, i])
                )
                if terminated or truncated:
                    break
            self._latest[i] = self._encode(observation)
        if self._fingerprint() != arrays["fingerprint"]:
            raise ValueError("this env's episodes do not follow from their seeds alone")

    def _fingerprint(self) -> int:
        """It tells a true replay from one that missed something, such as a count of episodes."""
        facts = list(self._latest)
        for env in self._envs:
            for _, value in sorted(vars(env.unwrapped).items()):
                if isinstance(value, list | dict | set):
                    facts.append(len(value))
                elif isinstance(value, int | float | np.number | np.ndarray):
                    facts.append(value)
        arrays = (array for array in map(np.asarray, facts) if array.dtype.kind in "biuf")
        return zlib.crc32(b"".join(array.tobytes() for array in arrays))
