"""Finding the wrappers that a user names, and putting them on."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

import gymnasium
import numpy as np

from tui_rl import user_code
from tui_rl.errors import InputError, unknown
from tui_rl.wrappers import WRAPPERS, Call, calls

# Each copy of the env would open a window, or write over the same files.
REFUSED = ("RecordVideo", "HumanRendering")
KEEP_OBSERVATIONS = (gymnasium.wrappers.FrameStackObservation, gymnasium.wrappers.DelayObservation)


class CopyObservation(gymnasium.ObservationWrapper[Any, Any, Any]):
    """An env that draws each observation in the same array would also redraw the earlier ones."""

    def observation(self, observation: Any) -> Any:
        return observation.copy() if type(observation) is np.ndarray else copy.deepcopy(observation)


def wrappers_of(env: Any) -> Iterator[Any]:
    """From the outermost in."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def looked_up(text: str | None) -> tuple[Call, ...]:
    return tuple(call._replace(wrapper=_find(call.wrapper)) for call in calls(text))


def _find(name: str) -> Any:
    short = name.replace(":", ".").removeprefix("gymnasium.wrappers.")
    if short.isidentifier() or not user_code.names_code(name):
        return _built_in(short)
    found = user_code.resolve(user_code.with_class(name, gymnasium.Wrapper, "wrapper"))
    if not callable(found):
        raise InputError(f"{name} must be a class or a function.", WRAPPERS.name)
    return found


def _built_in(name: str) -> Any:
    """Gymnasium's, or else MiniGrid's."""
    if name in REFUSED:
        cause = f"{name} cannot be used in training. `export --to FILE.gif` saves an episode."
        raise InputError(cause, WRAPPERS.name)
    known = _wrappers_in(gymnasium.wrappers)
    if name not in known:
        with suppress(ImportError), user_code.quietly():
            known = _wrappers_in(import_module("minigrid.wrappers")) | known
    if name not in known:
        raise unknown("wrapper", name, sorted(known.keys() - {*REFUSED}), WRAPPERS.name)
    return known[name]


def _wrappers_in(module: Any) -> dict[str, type]:
    classes = {name: kind for name, kind in vars(module).items() if isinstance(kind, type)}
    return {
        name: kind
        for name, kind in classes.items()
        if issubclass(kind, gymnasium.Wrapper) and kind.__module__.startswith(module.__name__)
    }


def is_from_minigrid(call: Call) -> bool:
    """Whether it expects MiniGrid's own observations, and so goes on before the preprocessing."""
    return any(k.__module__.startswith("minigrid.") for k in getattr(call.wrapper, "__mro__", ()))


def wrapped(env: Any, wrappers: Iterable[Call]) -> Any:
    for wrapper, args, kwargs in wrappers:
        name = getattr(wrapper, "__name__", "That wrapper")
        if wrapper in KEEP_OBSERVATIONS:
            env = CopyObservation(env)
        try:
            env = wrapper(env, *args, **kwargs)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"[:300]
            raise InputError(f"{name} could not wrap it: {cause}", WRAPPERS.name) from error
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"{name} must take an env and return one.", WRAPPERS.name)
    return env
