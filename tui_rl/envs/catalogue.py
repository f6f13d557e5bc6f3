"""The built-in envs. Any module of this package that defines one with an `id` is found."""

from functools import cache

from tui_rl.discovery import Catalogue
from tui_rl.envs.base import Environment


@cache
def built_in() -> Catalogue[Environment]:
    return Catalogue(Environment, "id", ["tui_rl.envs"])
