"""Curves that were saved apart from their log: by TensorBoard, W&B, Tianshou and EvalCallback."""

import json
import re
import zlib
from collections import defaultdict
from pathlib import Path
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

import numpy as np

from tui_rl import limits
from tui_rl.errors import InputError, quoted
from tui_rl.exchange.importing import bounds, names, restarts
from tui_rl.exchange.importing.assemble import LoggedTrial, Origin
from tui_rl.exchange.importing.choices import Choices
from tui_rl.exchange.importing.sheet import Sheet
from tui_rl.exchange.importing.sources import LogFile, blaming, path_of
from tui_rl.exchange.importing.tagged import Points, trial_of

# A browser numbers a name that it has saved before.
DOWNLOAD = re.compile(
    r"run[-_](?P<run>.*?)-tag-(?P<tag>.+?)( ?\(\d+\))?\.(csv|json)", re.IGNORECASE
)
DOWNLOAD_COLUMNS = ("step", "wall_time", "value")
WANDB = re.compile(r"(?P<run>.+) - (?P<tag>.+)")
TIANSHOU = re.compile(r"(?P<tag>rew|reward):(?P<run>.+?)(/test[_/]rew(ard)?\.csv)?")
EVALUATIONS = {
    "results": "eval/mean_reward",
    "ep_lengths": "eval/mean_ep_length",
    "successes": "eval/success_rate",
}


class JsonDownload(LogFile):
    """TensorBoard's: a list of [wall time, step, value]."""

    def _read(self, file: BinaryIO) -> None:
        self.rewrites += 1
        try:
            rows = np.array(json.load(file), float)
            times, steps, values = rows.reshape(len(rows), 3).T
        except (ValueError, TypeError, OverflowError, RecursionError):
            raise InputError("not TensorBoard's JSON: a list of [time, step, value].") from None
        values[np.isinf(values)] = np.nan
        self.points, self.rows = Points(steps, times, values), len(steps)


class Evaluations(LogFile):
    """Stable-Baselines3's evaluations.npz: a row of episodes for each evaluation."""

    def _read(self, file: BinaryIO) -> None:
        try:
            bounds.check(sum(p.file_size for p in ZipFile(file).infolist()), bounds.BYTES, "bytes")
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
                steps = saved["timesteps"].astype(float).ravel()
                means = {
                    tag: saved[name].astype(float).reshape(len(steps), -1).mean(axis=1)
                    for name, tag in EVALUATIONS.items()
                    if name == "results" or name in saved
                }
        except InputError:
            raise
        except (ValueError, KeyError, EOFError, MemoryError, BadZipFile, zlib.error):
            raise InputError("not EvalCallback's arrays, 'timesteps' and 'results'.") from None
        self.rewrites += len(steps) <= self.rows
        self.logged = {tag: Points(steps, steps * np.nan, own) for tag, own in means.items()}
        self.rows = len(steps)


def read_evaluations(file: Evaluations, choices: Choices) -> list[LoggedTrial]:
    with blaming(file.path):
        return _trainings(Origin("Stable-Baselines3 evaluations"), file.logged, choices)


def _trainings(origin: Origin, logged: dict[str, Points], choices: Choices) -> list[LoggedTrial]:
    """One file can hold several, if they were logged to one folder."""
    parts = {t: restarts.trainings(p.steps, np.arange(len(p.steps))) for t, p in logged.items()}
    trials, count = [], max(map(len, parts.values()))
    for place in range(count):
        own = {tag: logged[tag].at(rows[place]) for tag, rows in parts.items() if rows[place:]}
        trials.append(trial_of(Origin(origin.kind), own, choices))
        trials[-1].name = f"#{place + 1}" if count > 1 else ""
    if lost := max(len(logged[tag].steps) - sum(map(len, rows)) for tag, rows in parts.items()):
        trials[-1].notes.append(restarts.note(lost))
    return trials


def is_download(sheet: Sheet) -> bool:
    has_them = all(names.find(name, sheet.headings) for name in DOWNLOAD_COLUMNS)
    others = sheet.labels or names.find("seed", sheet.headings)
    return has_them and not others and not any(map(names.mentions_reward, sheet.headings))


def read_downloads(files: list[Sheet | JsonDownload], choices: Choices) -> list[LoggedTrial]:
    """A file for each tag of one run. Only its name can say which tag."""
    logged: dict[str, Points] = {}
    for file in files:
        with blaming(file.path):
            logged.setdefault(_tag_of(file.path, choices), _downloaded(file))
    with blaming(path_of(files)):
        return _trainings(Origin("TensorBoard download"), logged, choices)


def _tag_of(path: Path, choices: Choices) -> str:
    named = DOWNLOAD.fullmatch(path.name)
    if names.chosen(choices.reward, ["Value"]) or not (named or names.mentions_reward(path.stem)):
        return "Value"
    return named["tag"] if named else path.stem


def _downloaded(file: Sheet | JsonDownload) -> Points:
    if isinstance(file, JsonDownload):
        return file.points
    if not is_download(file):
        raise InputError("TensorBoard's download has the columns Wall time, Step and Value.")
    file.require_rows()
    step, time, value = (str(names.find(name, file.headings)) for name in DOWNLOAD_COLUMNS)
    steps = file.complete(step, file.counts(step, limits.STEPS))
    return Points(
        steps, file.numbers(time) if file.is_numeric(time) else steps * np.nan, file.numbers(value)
    )


def _columns_by_run(sheet: Sheet) -> dict[str, dict[str, str]]:
    """Each tag's heading, without the bands that are drawn around it."""
    runs: dict[str, dict[str, str]] = defaultdict(dict)
    for heading in sheet.columns:
        found = WANDB.fullmatch(heading) or TIANSHOU.fullmatch(heading)
        if found and not heading.upper().endswith(("__MIN", "__MAX", ":SHADED")):
            runs[found["run"]][found["tag"]] = heading
    return runs


def _shared_columns(sheet: Sheet) -> list[str]:
    return [name for name in sheet.columns if sheet.is_numeric(name) and not WANDB.fullmatch(name)]


def is_wide(sheet: Sheet) -> bool:
    """Whether each run has columns of its own, beside one for the x axis."""
    shared = _shared_columns(sheet)
    is_wandb = len(shared) == 1 and not names.mentions_reward(shared[0])
    is_tianshou = any(name.endswith(":shaded") for name in shared)
    return (is_wandb or is_tianshou) and bool(_columns_by_run(sheet))


def _is_averaged(sheet: Sheet, heading: str) -> bool:
    """W&B gives the least value beside each, which is the same unless it is a group's mean."""
    least = names.chosen([f"{heading}__MIN"], list(sheet.columns))
    return bool(least and (sheet.values(least) < sheet.values(heading)).any())


def read_wide(sheet: Sheet, choices: Choices) -> list[LoggedTrial]:
    runs, trials = _columns_by_run(sheet), []
    is_wandb = any(map(WANDB.fullmatch, sheet.columns))
    shared = {name: name for name in _shared_columns(sheet)}
    for run, columns in runs.items():
        headings = {k: v for k, v in (columns | shared).items() if k != "_step"}
        step = names.chosen([choices.step], list(headings)) or names.find("step", headings)
        if not step:
            axis = quoted(next(iter(shared)))
            raise InputError(f"its x axis is {axis}. If that counts steps, give it as --step.")
        steps, logged = sheet.counts(headings[step], limits.STEPS), {}
        for tag in columns.keys() & headings.keys() - {step}:
            values = sheet.numbers(columns[tag])
            sheet.complete(headings[step], np.where(np.isfinite(values), steps, 0))
            points = Points(steps, steps * np.nan, values).at(np.isfinite(values))
            logged[tag] = points.in_order()
        origin = Origin("W&B download" if is_wandb else "Tianshou results")
        means = any(_is_averaged(sheet, columns[tag]) for tag in logged)
        trial = trial_of(origin, dict(sorted(logged.items())), choices, means)
        trial.name, trial.offered = run, [*trial.offered, step]
        trial.reading = trial.reading.replace("at its steps", f"{quoted(step)} as the steps so far")
        if is_wandb and names.key(step) == "step":
            trial.notes.append(
                "W&B's Step counts calls of log(), unless the script gave it a step."
            )
        trials.append(trial)
    return trials
