"""A reinforcement-learning lab in the terminal. docs/commands.md describes this interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tui_rl.errors import InputError as InputError
from tui_rl.registration import register_with_gymnasium
from tui_rl.version import __version__ as __version__

if TYPE_CHECKING:
    from tui_rl.agents.base import Agent as Agent
    from tui_rl.api import Run as Run
    from tui_rl.api import compare as compare
    from tui_rl.api import contents as contents
    from tui_rl.api import import_runs as import_runs
    from tui_rl.api import load as load
    from tui_rl.api import new as new
    from tui_rl.api import resume as resume
    from tui_rl.api import run as run
    from tui_rl.api import search as search
    from tui_rl.api import study as study
    from tui_rl.api import watch as watch

# Loaded on first use, so that `tui-rl --help` does not wait for them.
_HOMES = {
    "api": (
        "Run",
        "compare",
        "contents",
        "import_runs",
        "load",
        "new",
        "resume",
        "run",
        "search",
        "study",
        "watch",
    ),
    "agents.base": ("Agent",),
    "envs": ("Box", "Discrete", "Environment", "GridWorld", "TableEnv"),
    "runs.scores": ("Score",),
    "settings": ("Choice", "Count", "Number", "Switch"),
}
__all__ = ["InputError", "__version__"]
__all__ += [name for names in _HOMES.values() for name in names]

register_with_gymnasium()


def _built_in_classes() -> dict[str, type]:
    """Every algorithm and env, by its class's name, to subclass."""
    catalogues = (import_module(f"tui_rl.{package}.catalogue") for package in ("agents", "envs"))
    return {kind.__name__: kind for found in catalogues for kind in found.built_in().values()}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"tui_rl.{module}"), name)
    if name[0].isupper() and name in _built_in_classes():
        return _built_in_classes()[name]
    raise AttributeError(f"module 'tui_rl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_built_in_classes()]
