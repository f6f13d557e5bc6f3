"""Environments by name: compiled where there is a compiled one, else through Gymnasium."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from tui_rl import limits, user_code
from tui_rl.envs.acrobot import Acrobot
from tui_rl.envs.base import Environment
from tui_rl.envs.cartpole import CartPole
from tui_rl.envs.mountain_car import MountainCar
from tui_rl.envs.pendulum import Pendulum
from tui_rl.envs.random_walk import RandomWalk
from tui_rl.envs.table import TableEnvironment
from tui_rl.envs.task import Task
from tui_rl.errors import unknown
from tui_rl.settings import Count, Setting, Switch, Undeclared

COMPILED: dict[str, type[Environment]] = {
    "CartPole-v1": CartPole,
    "RandomWalk-v0": RandomWalk,
    "MountainCar-v0": MountainCar,
    "Acrobot-v1": Acrobot,
    "Pendulum-v1": Pendulum,
    "FrozenLake-v1": TableEnvironment,
    "FrozenLake8x8-v1": TableEnvironment,
    "CliffWalking-v1": TableEnvironment,
    "Taxi-v4": TableEnvironment,
}
ABOUT = {
    "CartPole-v1": "Keep a pole upright by pushing its cart.",
    "RandomWalk-v0": "Predict which end of a row a random walk will leave by.",
    "MountainCar-v0": "Rock a weak car out of a valley.",
    "Acrobot-v1": "Swing a two-link chain above a line.",
    "Pendulum-v1": "Swing a rod up and hold it there, with continuous torque.",
    "FrozenLake-v1": "Cross a slippery 4×4 lake without falling in.",
    "FrozenLake8x8-v1": "Cross a slippery 8×8 lake without falling in.",
    "CliffWalking-v1": "Walk along a cliff's edge to the goal.",
    "Taxi-v4": "Fetch a passenger, and drop them at the right stand.",
}
TIME_LIMIT = Count(
    "max_episode_steps",
    None,
    "Cut episodes off after this many steps. none keeps the environment's own limit.",
    high=limits.EPISODE_STEPS,
    words=(None,),
)
SLIPPERY = Switch("is_slippery", True, "Whether a move can go sideways instead.")
TOY_TEXT_ARGUMENTS = {
    "FrozenLake-v1": (SLIPPERY,),
    "FrozenLake8x8-v1": (SLIPPERY,),
    "CliffWalking-v1": (SLIPPERY.at(False),),
}


def declared_arguments(name: str) -> tuple[Setting, ...]:
    """The `env.NAME` settings that the form shows."""
    own = COMPILED[name].arguments if name in COMPILED else ()
    return tuple(
        replace(s, name=f"env.{s.name}") for s in (*own, *TOY_TEXT_ARGUMENTS.get(name, ()))
    )


def argument(name: str, key: str) -> Setting:
    """The declaration of the setting `key`, which starts with `env.`."""
    limit = replace(TIME_LIMIT, name=f"env.{TIME_LIMIT.name}")
    known = {setting.name: setting for setting in (*declared_arguments(name), limit)}
    if key not in known and COMPILED.get(name) is RandomWalk:
        raise unknown(f"argument of {name}", key, known, key)
    return known.get(key) or Undeclared(key, None, f"An argument of {name}.")


def arguments_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    found = {k.removeprefix("env."): v for k, v in settings.items() if k.startswith("env.")}
    return {k: v for k, v in found.items() if (k, v) != (TIME_LIMIT.name, None)}


def compiled_class(name: str, arguments: dict[str, Any]) -> type[Environment] | None:
    """The compiled environment that does exactly this job, if there is one."""
    found = COMPILED.get(name)
    if found is None:
        return None
    if issubclass(found, TableEnvironment):
        return TableEnvironment if describe(name, arguments).transitions else None
    return None if set(arguments) - {TIME_LIMIT.name} else found


def describe(name: str, arguments: dict[str, Any]) -> Task:
    build = _describe.__wrapped__ if user_code.is_outside_code(name) else _describe  # files change
    return build(name, json.dumps(arguments, sort_keys=True))


@lru_cache(maxsize=256)
def _describe(name: str, arguments_json: str) -> Task:
    arguments = json.loads(arguments_json)
    found = COMPILED.get(name, TableEnvironment)
    if set(arguments) - {TIME_LIMIT.name, *(setting.name for setting in found.arguments)}:
        found = TableEnvironment  # whose description comes from Gymnasium
    task = found.describe(name, arguments)
    return replace(task, time_limit=arguments.get(TIME_LIMIT.name, task.time_limit))
