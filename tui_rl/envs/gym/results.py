"""Checking what an env's `step` returns."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from tui_rl.errors import TrialError, quoted

PLAIN_NUMBERS = frozenset((float, int, np.float64, np.float32, np.int64))
PLAIN_FLAGS = frozenset((bool, np.bool_))


def blame_shape(error: Exception) -> Exception:
    """A clearer error, if a wrapper could not unpack what `step` returned. Others are raised."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    module = trace.tb_frame.f_globals["__name__"] if trace else ""
    if not (module.startswith(("gymnasium.", "tui_rl.")) and "unpack" in str(error)):
        raise error
    return TrialError(
        f"The env's step must return (observation, reward, terminated, truncated, info): {error}."
    )


def refuse_shapes(results: list[Any]) -> None:
    """Raise an error if any result is not five values."""
    try:
        for _, _, _, _, _ in results:
            pass
    except (TypeError, ValueError) as error:
        raise blame_shape(error) from error


def as_number(value: Any, role: str) -> float:
    if (array := np.asarray(value)).size != 1 or array.dtype.kind not in "fiub":
        raise TrialError(f"The env returned {quoted(value)} as its {role}, which must be a number.")
    return array.item()


def as_flag(value: Any, role: str) -> bool:
    """A float is refused, as it is most likely the reward in the wrong place."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if (array := np.asarray(value)).size == 1 and array.dtype.kind in "biu" and value in (0, 1):
        return bool(value)
    raise TrialError(f"The env returned {quoted(value)} as {role}, which must be True or False.")


def reports_episode(info: Any) -> bool:
    return isinstance(info, dict) and "episode" in info


def true_return(counter: Any, info: Any) -> float:
    """The return before any wrapper scaled it, as RecordEpisodeStatistics and Monitor report it."""
    if reports_episode(info):
        with suppress(TypeError, LookupError):
            return as_number(info["episode"]["r"], "return")
    if counter is None:
        return math.nan
    return float(counter.episode_returns)  # if it was cut off
