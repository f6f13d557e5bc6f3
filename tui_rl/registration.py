"""Lets `gymnasium.make("tui_rl:RandomWalk-v0")` find the walk, whichever is imported first."""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def register_with_gymnasium() -> None:
    """Now, or as soon as it is imported."""
    if "gymnasium" in sys.modules:
        _register()
    else:
        sys.meta_path.insert(0, _OnImport())


def _register() -> None:
    """The book's other envs have common names, which are left free: see `to_gymnasium`."""
    import_module("gymnasium").register("RandomWalk-v0", _random_walk)


def _random_walk(**arguments: Any) -> Any:
    return import_module("tui_rl.envs.random_walk").RandomWalk.to_gymnasium(**arguments)


class _OnImport:
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != "gymnasium":
            return None
        sys.meta_path.remove(self)
        spec: Any = find_spec(name)
        sys.meta_path.insert(0, self)  # somebody may only be looking, and import it later
        run = spec.loader.exec_module

        def run_then_register(module: Any) -> None:
            run(module)
            _register()

        spec.loader.exec_module = run_then_register
        return spec
