"""From an env's name and arguments to its task, and to copies of it that can be trained on."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from tui_rl import limits, user_code
from tui_rl.envs.base import Environment, task_of
from tui_rl.envs.catalogue import built_in
from tui_rl.envs.task import Task
from tui_rl.envs.vector import vectorised
from tui_rl.errors import InputError, unknown
from tui_rl.settings import Count, Setting, Switch, Undeclared
from tui_rl.wrappers import WRAPPERS

TIME_LIMIT = Count(
    "max_episode_steps",
    None,
    "Cut episodes off after this many steps. none keeps the environment's own limit.",
    high=limits.EPISODE_STEPS,
    words=(None,),
)
OBEY_MASK = Switch("env.obey_mask", True, "Never take an action that the env's mask forbids.")
PREPROCESS = Switch("preprocess", True, "Prepare its observations and rewards as is usual.")


@dataclass(frozen=True, eq=False)
class EnvRecipe:
    """How to make an env, in a form that can be sent to another process."""

    maker: Any  # an `Environment` class, or Gymnasium's spec
    arguments: dict[str, Any]
    task: Task

    @property
    def uses_gymnasium(self) -> bool:
        return not isinstance(self.maker, type)

    def for_trial(self, seed: int, steps: int = 0) -> "EnvRecipe":
        """Itself, unless the env depends on the trial's seed or on how far that has got."""
        kind = (
            getattr(self.maker.entry_point, "__self__", None) if self.uses_gymnasium else self.maker
        )
        if not (isinstance(kind, type) and issubclass(kind, Environment)):
            return self
        defaults = {setting.name: setting.default for setting in kind.settings}
        if not (own := kind.for_trial(defaults | self.arguments, seed, steps)):
            return self
        arguments = self.arguments | own
        table = self.task.transitions and kind.made_with(arguments).transitions()
        return EnvRecipe(self.maker, arguments, replace(self.task, transitions=table))

    def make(self, task: Task, copies: int) -> Any:
        """`task` is this one, with observations in the form that the agent wants."""
        if self.uses_gymnasium:
            from tui_rl.envs.gym.vector import GymnasiumVectorEnv

            return GymnasiumVectorEnv(self.maker, self.arguments, task, copies)
        return vectorised([self.maker.made_with(self.arguments) for _ in range(copies)], task)


def in_full(name: str) -> str:
    """With the class, if only a file was named; and never an id that could be taken for ours."""
    if _is_registered_by_user(name):
        return f"gymnasium:{name}"
    if not name.endswith(".py"):
        return name
    from gymnasium import Env

    return user_code.with_class(name, (Environment, Env), "env")


def find(name: str) -> type[Environment] | None:
    """None for an env of Gymnasium's kind."""
    found = user_code.resolve(name) if user_code.names_class(name) else None
    if isinstance(found, type) and issubclass(found, Environment):
        return found
    return None if _is_registered_by_user(name) else built_in().get(name.removeprefix("tui_rl:"))


def _is_registered_by_user(name: str) -> bool:
    """Whether their script has given Gymnasium an env with one of our ids, such as Bandit-v0."""
    spec = getattr(sys.modules.get("gymnasium"), "registry", {}).get(name)
    if not spec or name not in built_in():
        return False
    home = getattr(spec.entry_point, "__module__", spec.entry_point)
    return not str(home).startswith(("gymnasium.", "tui_rl."))


def tuning_id(name: str) -> str:
    """A copy of one of our envs keeps its id, and so its tuned defaults."""
    return kind.id if (kind := find(name)) else name.removeprefix("gymnasium:")


def declared_arguments(name: str) -> tuple[Setting, ...]:
    """The `env.NAME` settings that the form shows."""
    own = kind.settings if (kind := find(name)) else _family_settings(name)
    return tuple(replace(setting, name=f"env.{setting.name}", live=False) for setting in own)


def _family_settings(name: str) -> tuple[Setting, ...]:
    from tui_rl.envs.gym import families

    return (PREPROCESS,) if families.of_id(name.rpartition(":")[2]) else ()


def argument(name: str, key: str) -> Setting:
    """The declaration of the setting `key`, which starts with `env.`."""
    limit = replace(TIME_LIMIT, name=f"env.{TIME_LIMIT.name}")
    known = {s.name: s for s in (*declared_arguments(name), limit, OBEY_MASK, WRAPPERS)}
    kind = find(name)
    has_twin = kind and kind.gymnasium_class and name == kind.id
    if key not in known and kind and not (kind.takes_any_argument or has_twin):
        raise unknown(f"argument of {name}", key, known, key)
    return known.get(key) or Undeclared(key, None, f"An argument of {name}.")


def arguments_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    found = {k.removeprefix("env."): v for k, v in settings.items() if k.startswith("env.")}
    ours = (TIME_LIMIT.name, "wrappers")
    return {k: v for k, v in found.items() if not (k in ours and v is None)}


def recipe(name: str, arguments: dict[str, Any]) -> EnvRecipe:
    """A compiled env where one does exactly this job, and otherwise Gymnasium's."""
    kind = None if arguments.keys() & {"wrappers", "obey_mask"} else find(name)
    if kind and (found := _compiled(kind, json.dumps(arguments, sort_keys=True))):  # type: ignore[arg-type]
        return found
    from tui_rl.envs.gym import describe

    task = describe.describe(name, arguments)
    return EnvRecipe(describe.spec_of(name), describe.looked_up(arguments), task)


def recipe_for(name: str, settings: Mapping[str, Any]) -> EnvRecipe:
    """With the arguments that stand among a configuration's settings, as `env.NAME`."""
    return recipe(name, arguments_in(settings))


@lru_cache(maxsize=256)
def _compiled(kind: type[Environment], arguments_json: str) -> EnvRecipe | None:
    arguments = json.loads(arguments_json)
    known = {TIME_LIMIT.name, *(setting.name for setting in kind.settings)}
    if arguments.keys() - known and not kind.takes_any_argument:
        return None
    try:
        with user_code.quietly():
            task = task_of(kind.made_with(arguments))
    except NotImplementedError:
        return None
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"Could not make {kind.__name__}: {cause}", "env") from error
    if limit := arguments.get(TIME_LIMIT.name):
        task = replace(task, time_limit=limit, continuing=False)
    return EnvRecipe(kind, arguments, task)
