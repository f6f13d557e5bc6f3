"""The built-in envs. Any module of this package that defines one with an `id` is found."""

from functools import cache

from tui_rl.discovery import subclasses_in
from tui_rl.envs.base import Environment


@cache
def built_in() -> dict[str, type[Environment]]:
    found = subclasses_in("tui_rl.envs", Environment, skip=("gym",))
    return {env.id: env for env in found if vars(env).get("id")}
