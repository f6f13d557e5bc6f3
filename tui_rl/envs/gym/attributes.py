"""Saving what an env and its wrappers hold, such as the running mean of NormalizeObservation."""

import zlib
from contextlib import suppress
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import gymnasium
import numpy as np

from tui_rl import snapshot
from tui_rl.envs.gym.describe import is_unchanged
from tui_rl.envs.gym.export import GymnasiumEnv
from tui_rl.envs.gym.wrapping import wrappers_of

NOT_STATE = (gymnasium.Env, gymnasium.Space, gymnasium.envs.registration.EnvSpec)
# A wrapper's functions lead, through their closures, to the envs inside it and to shared objects.
NOT_WRAPPER_STATE = (*NOT_STATE, FunctionType, BuiltinFunctionType, MethodType, partial)


def saved(env: Any, observation: Any) -> dict[str, Any]:
    """The state of the env and its wrappers. Each name has a {} for the copy's number."""
    state = {"fingerprint {}": _fingerprint(env, observation)}
    for depth, layer in enumerate([env.unwrapped, *wrappers_of(env)]):
        with suppress(snapshot.NotSaveable):
            state[f"attributes {{}} {depth}"] = _save(layer, in_full=depth == 0)
    return state


def load(env: Any, observation: Any, state: dict[str, Any], copy_number: int) -> None:
    """Restore an env that has just played its episode again, up to this observation."""
    found = _fingerprint(env, observation)
    if found != state.get(f"fingerprint {copy_number}", found):  # it may count its episodes, say
        if f"attributes {copy_number} 0" not in state:
            raise snapshot.Misfit("the env's episodes do not follow from their seeds alone")
        _load(env.unwrapped, state[f"attributes {copy_number} 0"])
    _load_wrappers(env, state, copy_number)


def _fingerprint(env: Any, observation: Any) -> int:
    """A checksum of the env's numbers, to tell whether a replay reached the saved state."""
    facts = [observation] if is_unchanged(env) else []
    inner = env.unwrapped
    ours = sorted(vars(inner.env).items()) if isinstance(inner, GymnasiumEnv) else []
    for _, value in [*sorted(vars(inner).items()), *ours]:
        if isinstance(value, list | dict | set):
            facts.append(len(value))
        elif isinstance(value, int | float | np.number | np.ndarray):
            facts.append(value)
    arrays = (array for array in map(np.asarray, facts) if array.dtype.kind in "biuf")
    return zlib.crc32(b"".join(array.tobytes() for array in arrays))


def _load_wrappers(env: Any, state: dict[str, Any], copy_number: int = 0) -> None:
    for depth, wrapper in enumerate(wrappers_of(env), 1):
        saved = state.get(f"attributes {copy_number} {depth}")
        if saved is not None and not _is_in_state(wrapper, saved):
            _load(wrapper, saved)


def _is_in_state(wrapper: Any, saved: Any) -> bool:
    """If so it is not loaded, which would replace any arrays that it shares with the env."""
    with suppress(snapshot.NotSaveable):
        return np.array_equal(_save(wrapper, in_full=False), saved)
    return False


def prepare_to_play(env: Any, state: dict[str, Any]) -> None:
    """A policy plays with the statistics that it was trained on, which then stay as they are."""
    with_own_reset = [wrapper for wrapper in wrappers_of(env) if has_own_reset(wrapper)]
    if with_own_reset:
        env.reset(seed=0)  # it may make what is to be loaded, such as a generator
    _load_wrappers(env, state)
    for wrapper in wrappers_of(env):
        if hasattr(type(wrapper), "update_running_mean"):
            wrapper.update_running_mean = False
    for wrapper in reversed(with_own_reset):  # saved in mid-game, it might not pass a reset on
        wrapper.env.reset(seed=0)


def has_own_reset(wrapper: Any) -> bool:
    return not type(wrapper).reset.__module__.startswith("gymnasium.")


def _save(layer: Any, in_full: bool) -> Any:
    """An env is saved `in_full` or not at all. Of a wrapper, whatever can be saved is."""
    skipped = NOT_STATE if in_full else NOT_WRAPPER_STATE
    values = {k: v for k, v in vars(layer).items() if not isinstance(v, skipped)}
    if not in_full:
        values = {name: value for name, value in values.items() if _is_saveable(name, value)}
    return np.frombuffer(snapshot.dumps(values, skipped), np.uint8)


def _is_saveable(name: str, value: Any) -> bool:
    try:
        snapshot.Writer(NOT_WRAPPER_STATE).outline(value)
    except (snapshot.NotSaveable, RecursionError, TypeError):
        return False
    return name != "_saved_kwargs"  # Gymnasium's record of the arguments


def _load(layer: Any, saved: Any) -> None:
    reader, values = snapshot.Reader(saved.tobytes(), type(layer)), vars(layer)
    values.update({name: reader.read(name, values.get(name)) for name in reader.outlines})
