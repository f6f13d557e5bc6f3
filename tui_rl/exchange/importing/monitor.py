"""Stable-Baselines3's monitor files: an episode to a row, and a file for each env of a run."""

import re
from typing import NamedTuple

import numpy as np

from tui_rl import limits
from tui_rl.arrays import Flags, Floats, Ints
from tui_rl.errors import InputError, quoted
from tui_rl.exchange.importing import bounds, names, restarts
from tui_rl.exchange.importing.assemble import LoggedTrial, Origin
from tui_rl.exchange.importing.choices import Choices
from tui_rl.exchange.importing.sheet import TEXT, Sheet, skipped_note
from tui_rl.exchange.importing.sources import blaming
from tui_rl.runs.series import EPISODE_TABLE

# The first line is JSON until a spreadsheet splits it into cells and doubles its quotes.
START = re.compile(r"t_start\W+(\d{1,12}(?:\.\d+)?)", re.IGNORECASE)
ENV = re.compile(r"""env_id"*:[\s"]*"([^"\r\n]+)""", re.IGNORECASE)
DEBRIS = re.compile(r"[\d.e\0-]+")  # of numbers that were written over each other


class Episodes(NamedTuple):
    """What one monitor file holds."""

    metrics: dict[str, Floats]
    seconds: Floats  # since its training began
    trainings: Ints  # each row's: 0, unless more were appended to the file
    notes: list[str]


def recognises(sheet: Sheet) -> bool:
    return sheet.has_monitor_columns and (bool(START.search(sheet.title)) or not _has_trials(sheet))


def _has_trials(sheet: Sheet) -> bool:
    """Somebody has joined several logs into one table."""
    return bool(sheet.labels or names.find("seed", sheet.headings))


def env_of(sheet: Sheet) -> str:
    match = ENV.search(sheet.title)
    return match[1] if match and match[1] != "None" else ""


def read(sheets: list[Sheet], choices: Choices) -> list[LoggedTrial]:
    """A trial's envs run together. A file that was begun after the others ended is another's."""
    groups: list[list[Sheet]] = []
    end = -np.inf
    spans = {sheet: _span(sheet) for sheet in sheets} if len(sheets) > 1 else {}
    for sheet, (start, stop) in sorted(spans.items(), key=lambda pair: pair[1]):
        if start > end:
            groups.append([])
        groups[-1].append(sheet)
        end = max(end, stop)
    if len(groups) < 2:
        return [_trial(sheets, choices)]
    trials = [_trial(sorted(group, key=sheets.index), choices) for group in groups]
    for place, (trial, group) in enumerate(zip(trials, groups, strict=True), 1):
        trial.name = f"#{place}"
        later = f"Another training: {group[0].path.name} was begun after the earlier files ended."
        if place > 1:
            trial.notes.append(later)
    return trials


def _span(sheet: Sheet) -> tuple[float, float]:
    """When it was begun and last written. One that does not say overlaps all the others."""
    start, time = _start(sheet), names.find("t", sheet.columns)
    seconds = sheet.values(time) if time else np.empty(0)
    if start is None or not np.isfinite(seconds).any():
        return 0.0, np.inf
    return start, start + seconds[np.isfinite(seconds)].max()


def _trial(sheets: list[Sheet], choices: Choices) -> LoggedTrial:
    """With the episodes of all its envs in the order in which they ended."""
    with blaming(sheets[0].path):
        max(sheets, key=lambda sheet: sheet.rows).require_rows()
    envs = sorted(set(map(env_of, sheets)) - {""})
    offered = list(dict.fromkeys(name for sheet in sheets for name in sheet.columns))
    reward = names.chosen(choices.reward, offered) or names.find("r", offered) or "r"
    parts = [_episodes(sheet, reward, choices, merging=len(sheets) > 1) for sheet in sheets]
    metric_names = dict.fromkeys(name for part in parts for name in part.metrics)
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
    seconds = np.concatenate([p.seconds + delay for p, delay in zip(parts, delays, strict=True)])
    trainings = np.concatenate([part.trainings for part in parts])
    for later in range(1, trainings.max(initial=0) + 1):  # its clock goes on from the last one's
        seconds[trainings == later] += seconds[trainings < later].max()
    in_order = np.isnan(seconds).any() or (np.diff(seconds) >= 0).all()
    order = slice(None) if in_order else np.argsort(seconds, kind="stable")
    merged = {
        name: np.concatenate([p.metrics.get(name, p.seconds * np.nan) for p in parts])[order]
        for name in metric_names
    }
    origin = Origin(kind="Stable-Baselines3 monitor", env=envs[0] if envs else "")
    trial = LoggedTrial(origin, None, {EPISODE_TABLE: merged}, seconds[order])
    trial.reward, trial.offered = reward, offered
    trial.reading = f"{quoted(reward)} as each episode's reward"
    if len(sheets) > 1:
        trial.reading += f", from {len(sheets)} envs in order of time"
    trial.notes = [note for part in parts for note in part.notes]
    if count := trainings.max(initial=0):
        trial.notes.append(f"The clock starts again: {count + 1} trainings, one after the other.")
    return trial


def _start(sheet: Sheet) -> float | None:
    match = START.search(sheet.title)
    return float(match[1]) if match else None


def _episodes(sheet: Sheet, reward: str, choices: Choices, merging: bool) -> Episodes:
    """Columns beside r, l and t come from the env's `info`, whatever they are called."""
    with blaming(sheet.path):
        if not sheet.has_monitor_columns:
            raise InputError("a monitor file needs the columns 'r', 'l' and 't'.")
        if merging and _start(sheet) is None:
            raise InputError("no t_start above the header, so it cannot be merged by time.")
        columns = list(sheet.columns)
        r, length, time = (str(names.find(name, columns)) for name in "rlt")
        whole = _whole_rows(sheet, [r, length, time], merging)
        reward = names.chosen([reward], columns) or r
        length = names.chosen([choices.length], columns) or length
        others = set(filter(sheet.is_numeric, sheet.filled)) - {reward, length, time}
        read = sheet.numbers if whole.all() else lambda name: sheet.values(name)[whole]
        metrics = {k: read(name) for name, k in names.series_names(reward, length, others).items()}
        metrics = {k: np.where(values == TEXT, np.nan, values) for k, values in metrics.items()}
        seconds = read(time)
    broken = [sheet.lines[row] for row in np.flatnonzero(~whole)]
    notes = [
        (f"{sheet.path.name}: " if merging else "") + n
        for n in skipped_note(sorted([*sheet.skipped, *broken]))
    ]
    return Episodes(metrics, seconds, _trainings(seconds, metrics), notes)


def _whole_rows(sheet: Sheet, columns: list[str], merging: bool) -> Flags:
    """The rows that no other env has written over. Any other damage is refused."""
    rewards, lengths, seconds = map(sheet.values, columns)
    broken = (rewards == TEXT) | (lengths == TEXT) | (seconds == TEXT)
    broken |= (lengths < 0) | (lengths > limits.STEPS) | (lengths > np.floor(lengths))
    broken |= np.isnan(seconds) & merging
    texts = [sheet.first_text[name][1] for name in columns if name in sheet.first_text]
    if broken.sum() > len(broken) / 2 or not all(map(DEBRIS.fullmatch, texts)):
        # One of these raises, with the line that is at fault.
        sheet.numbers(columns[0])
        sheet.counts(columns[1], limits.STEPS)
        sheet.complete(columns[2], sheet.numbers(columns[2]))
    return ~broken


def _trainings(seconds: Floats, metrics: dict[str, Floats]) -> Ints:
    """A clock that seldom falls has started again, unless a spreadsheet has sorted the rows."""
    falls, starts = restarts.falls_in(seconds), np.zeros(len(seconds), np.int64)
    if falls is not None and len(falls):
        changes = [np.diff(metrics[name]) for name in ("reward", "length")]
        is_sorted = any((own >= 0).all() != (own <= 0).all() for own in changes)
        if len(falls) == 1 or not is_sorted:
            starts[falls] = 1
    return np.cumsum(starts)
