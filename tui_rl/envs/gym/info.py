"""The numbers that an env puts in `info` as an episode ends."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tui_rl import limits
from tui_rl.errors import as_text

# RecordEpisodeStatistics and Monitor: they repeat the reward and the length, and add the time.
STATISTICS = ("episode", "unscaled")
DEEPEST = 4  # levels of dicts within dicts
NUMBERS = (int, float, np.bool_, np.integer, np.floating)


def numbers_in(info: Any) -> dict[str, float]:
    """True is 1, and a dict inside gives names such as `reward/speed`."""
    return dict(_walk(info, "", DEEPEST)) if isinstance(info, dict) else {}


def _walk(table: dict[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, float]]:
    for key, value in table.items():
        name = prefix + as_text(str(key)).strip()
        if not (name.isprintable() and 0 < len(name) <= limits.NAME_LENGTH):
            continue
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.item()
        if isinstance(value, NUMBERS):
            overflows = type(value) is int and abs(value) > 2**1023
            yield name, math.nan if overflows else float(value)
        elif isinstance(value, dict) and depth > 1 and name not in STATISTICS:
            yield from _walk(value, f"{name}/", depth - 1)


class InfoMetrics:
    """The numbers from each copy's episode that has just ended. Each new name takes a column."""

    def __init__(self, copies: int, room: int) -> None:
        self.columns: dict[str, int] = {}
        self.values = np.full((copies, room), np.nan)  # where an episode gave none
        self.is_full = False

    def note(self, i: int, numbers: dict[str, float]) -> None:
        for name, number in numbers.items():
            if name in self.columns or len(self.columns) < self.values.shape[1]:
                self.values[i, self.columns.setdefault(name, len(self.columns))] = number
            else:
                self.is_full = True

    def forget(self, i: int) -> None:
        if self.columns:
            self.values[i] = np.nan

    def save_state(self) -> dict[str, Any]:
        return {"info names": "\n".join(self.columns), "info": self.values[:, : len(self.columns)]}

    def load_state(self, state: dict[str, Any]) -> None:
        if names := str(state.get("info names", "")).splitlines():
            self.columns = {name: column for column, name in enumerate(names)}
            self.values[:, : len(names)] = state["info"]
