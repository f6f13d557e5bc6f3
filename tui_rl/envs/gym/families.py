"""The field's standard benchmarks: what each needs installed, and its usual preprocessing."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import gymnasium

from tui_rl.envs.gym import preprocessing
from tui_rl.errors import InputError


@dataclass(frozen=True)
class Family:
    name: str
    title: str
    home: str  # the package that its classes are in
    needs: dict[str, str]  # modules, each with the package that installs it
    ids: str = ""  # a pattern for those that are preprocessed, or that `register` adds
    register: Callable[[], object] | None = None
    # Given Gymnasium's spec and the arguments, it makes the env as agents usually see it.
    make: Callable[[Any, dict[str, Any]], Any] | None = None

    @property
    def missing(self) -> list[str]:
        return [package for module, package in self.needs.items() if not find_spec(module)]

    def require(self, env_id: str) -> None:
        if self.missing:
            command = shlex.join(["pip", "install", *dict.fromkeys(self.missing)])
            raise InputError(f"{env_id} needs {self.title}. Install it with: {command}", "env")


FAMILIES = (
    Family(
        "mujoco",
        "MuJoCo",
        "gymnasium.envs.mujoco",
        dict.fromkeys(("mujoco", "imageio"), "gymnasium[mujoco]"),
        make=preprocessing.make_mujoco,
    ),
    Family(
        "box2d",
        "Box2D",
        "gymnasium.envs.box2d",
        dict.fromkeys(("Box2D", "pygame"), "gymnasium[box2d]"),
        r"(BipedalWalker(Hardcore)?|CarRacing)-v\d+",
        make=preprocessing.make_box2d,
    ),
    Family(
        "minatar",
        "MinAtar",
        "minatar",
        {"minatar": "minatar"},
        r"MinAtar/.+",
        lambda: import_module("minatar.gym").register_envs(),
        preprocessing.make_minatar,
    ),
    Family(
        "minigrid",
        "MiniGrid",
        "minigrid",
        {"minigrid": "minigrid"},
        r"(MiniGrid|BabyAI)-.+",
        lambda: import_module("minigrid"),
    ),
    Family(
        "atari",
        "Atari",
        "ale_py",
        {"ale_py": "ale-py", "cv2": "opencv-python-headless"},
        r"ALE/.+|\w+NoFrameskip(-v\d+)?",
        lambda: import_module("ale_py"),
        preprocessing.make_atari,
    ),
)


def of_id(env_id: str) -> Family | None:
    return next((f for f in FAMILIES if f.ids and re.fullmatch(f.ids, env_id)), None)


def maker(spec: Any) -> Callable[[Any, dict[str, Any]], Any] | None:
    """Only for a family's own envs: a user's subclass may have been preprocessed already."""
    family = _of_spec(spec)
    is_listed = family and (not family.ids or re.fullmatch(family.ids, spec.id))
    return family.make if family and is_listed else None


def _of_spec(spec: Any) -> Family | None:
    return _of_module(spec.entry_point) if isinstance(spec.entry_point, str) else None


def of_env(env: Any) -> Family | None:
    """A user's subclass belongs to the family too."""
    modules = (kind.__module__ for kind in type(env.unwrapped).__mro__)
    return next(filter(None, map(_of_module, modules)), None)


def _of_module(module: str) -> Family | None:
    return next((f for f in FAMILIES if re.match(rf"{re.escape(f.home)}\b", module)), None)


def make_known(env_id: str) -> None:
    """Put a family's id in Gymnasium's registry, or say what to install."""
    if spec := gymnasium.registry.get(env_id):
        if (family := _of_spec(spec)) and not family.register:
            family.require(env_id)
    elif (family := of_id(env_id)) and family.register:
        family.require(env_id)
        family.register()
