"""A reinforcement-learning lab in the terminal. docs/commands.md describes this interface."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tui_rl.errors import InputError
from tui_rl.version import __version__

if TYPE_CHECKING:
    from tui_rl.agents.base import Agent
    from tui_rl.api import Run, import_runs, load, resume, run, search, study
    from tui_rl.settings import Choice, Count, Number, Switch

# Loaded on first use, so that `tui-rl --help` does not wait for them.
_HOMES = {
    "api": ("Run", "import_runs", "load", "resume", "run", "search", "study"),
    "agents.base": ("Agent",),
    "settings": ("Choice", "Count", "Number", "Switch"),
}
__all__ = [
    "Agent",
    "Choice",
    "Count",
    "InputError",
    "Number",
    "Run",
    "Switch",
    "__version__",
    "import_runs",
    "load",
    "resume",
    "run",
    "search",
    "study",
]


if "gymnasium" in sys.modules:  # so that gymnasium.make("tui_rl:RandomWalk-v0") finds it
    import_module("tui_rl.envs.gymnasium_walk")


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"tui_rl.{module}"), name)
    raise AttributeError(f"module 'tui_rl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
