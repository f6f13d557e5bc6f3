"""Stable-Baselines3's monitor files: an episode to a row, and a file for each env of a run."""

import re

import numpy as np

from tui_rl import limits
from tui_rl.arrays import Floats
from tui_rl.errors import InputError, quoted
from tui_rl.exchange.importing import bounds, names
from tui_rl.exchange.importing.assemble import LoggedTrial, Origin
from tui_rl.exchange.importing.sheet import Sheet
from tui_rl.exchange.importing.sources import blaming
from tui_rl.runs.series import EPISODE_TABLE

# The first line is JSON until a spreadsheet splits it into cells and doubles its quotes.
START = re.compile(r"t_start\W+(\d{1,12}(?:\.\d+)?)", re.IGNORECASE)
ENV = re.compile(r"""env_id"*:[\s"]*"([^"\r\n]+)""", re.IGNORECASE)


def recognises(sheet: Sheet) -> bool:
    keys = set(map(names.key, sheet.headings))
    return keys >= {"r", "l", "t"} and (bool(START.search(sheet.title)) or not _has_trials(sheet))


def _has_trials(sheet: Sheet) -> bool:
    """Somebody has joined several logs into one table."""
    return bool(sheet.labels or names.find("seed", sheet.headings))


def env_of(sheet: Sheet) -> str:
    match = ENV.search(sheet.title)
    return match[1] if match and match[1] != "None" else ""


def read(sheets: list[Sheet]) -> list[LoggedTrial]:
    """One trial, with the episodes of all its envs in the order in which they ended."""
    envs = sorted(set(map(env_of, sheets)) - {""})
    parts = [_episodes(sheet, merging=len(sheets) > 1) for sheet in sheets]
    metric_names = dict.fromkeys(name for metrics, _ in parts for name in metrics)
    with blaming(sheets[0].path.parent):
        if len(envs) > 1:
            raise InputError(
                f"its monitor files are from different envs: {quoted(envs[0])} and "
                f"{quoted(envs[1])}. Give each run a folder of its own."
            )
        rows = sum(len(sheet.lines) for sheet in sheets)
        bounds.check(rows * len(metric_names), bounds.VALUES, "values")

    starts = np.array([_start(sheet) or 0.0 for sheet in sheets])
    delays = starts - starts.min()
    seconds = np.concatenate([t + delay for (_, t), delay in zip(parts, delays, strict=True)])
    order = np.arange(rows) if np.isnan(seconds).any() else np.argsort(seconds, kind="stable")
    merged = {
        name: np.concatenate([m.get(name, np.full(len(t), np.nan)) for m, t in parts])[order]
        for name in metric_names
    }
    origin = Origin(kind="Stable-Baselines3 monitor", env=envs[0] if envs else "")
    return [LoggedTrial(origin, 0, {EPISODE_TABLE: merged}, seconds[order])]


def _start(sheet: Sheet) -> float | None:
    match = START.search(sheet.title)
    return float(match[1]) if match else None


def _episodes(sheet: Sheet, merging: bool) -> tuple[dict[str, Floats], Floats]:
    """One file's metrics, and the seconds from its own start."""
    reward, length, time = (names.find(r, sheet.headings) for r in ("reward", "length", "seconds"))
    with blaming(sheet.path):
        if not reward:
            raise InputError("found no reward column, which a monitor file calls 'r'.")
        others = set(filter(sheet.is_numeric, sheet.filled)) - {reward, length, time}
        metrics = {
            ours: sheet.counts(name, limits.STEPS) if name == length else sheet.numbers(name)
            for name, ours in names.series_names(reward, length, others).items()
        }
        seconds = sheet.numbers(time) if time else np.full(len(sheet.lines), np.nan)
        if merging:
            if _start(sheet) is None:
                raise InputError("no t_start above the header, so it cannot be merged by time.")
            sheet.complete(time or "t", seconds)
        return metrics, seconds
