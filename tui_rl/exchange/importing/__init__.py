"""Other tools' logs, and our own exports, as runs. docs/import.md says what is read, and how."""

import os
import re
from dataclasses import replace
from pathlib import Path

from tui_rl.errors import InputError
from tui_rl.exchange.importing import bounds, monitor, tables
from tui_rl.exchange.importing.assemble import Trial, records
from tui_rl.exchange.importing.sheet import Sheet
from tui_rl.exchange.importing.sources import blaming
from tui_rl.runs.model import Record

# RL Zoo and Stable-Baselines3 name their folders after these.
ALGORITHMS = ("a2c", "ars", "crossq", "ddpg", "dqn", "ppo", "qrdqn", "sac", "td3", "tqc", "trpo")


def read(path: Path) -> list[Record]:
    """The runs in a file or a folder, not yet saved."""
    path = Path(os.path.abspath(path))
    with blaming(path):
        logs = _logs_in(path) if path.is_dir() else {path.name: [path]}
        size = sum(file.stat().st_size for files in logs.values() for file in files)
        bounds.check(size, bounds.BYTES, "bytes")

    trials, values = [], 0
    for name, files in logs.items():
        for trial in _read_log(files):
            origin = trial.origin
            trial.origin = replace(
                origin,
                algorithm=origin.algorithm or _algorithm_in(files[0]),
                labels=origin.labels | ({} if origin.exported else {"log": name}),
            )
            trials.append(trial)
            values += sum(map(len, trial.metrics.values()))
        with blaming(path):
            bounds.check(values, bounds.VALUES, "values")
    with blaming(path):
        return records(trials, _name(path))


def _is_event_file(path: Path) -> bool:
    return "tfevents" in path.name and path.suffix.lower() not in (".csv", ".profile-empty")


def _logs_in(top: Path) -> dict[str, list[Path]]:
    """Each log's files, by its name. Where a folder has several kinds, the most detailed wins."""
    logs, seen = {}, 0
    for place, folders, names in os.walk(top, onerror=_fail):
        seen += len(folders) + len(names)
        bounds.check(seen, bounds.FILES, "files and folders")
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        folder = Path(place)
        files = [folder / name for name in sorted(names) if not name.startswith(".")]
        monitors = [file for file in files if file.name.lower().endswith("monitor.csv")]
        envs = [file for file in monitors if file.name.partition(".")[0].isdecimal()]
        progress = [file for file in files if file.name.lower() == "progress.csv"]
        together = envs if monitors else progress or list(filter(_is_event_file, files))
        if together:
            logs[os.path.relpath(folder, top)] = together
        logs |= {os.path.relpath(file, top): [file] for file in sorted({*monitors} - {*envs})}
    if not logs:
        raise InputError(
            "found no monitor.csv, progress.csv or TensorBoard event file in this folder. "
            "For any other CSV, name the file itself."
        )
    return logs


def _fail(error: OSError) -> None:
    raise error


def _read_log(files: list[Path]) -> list[Trial]:
    if _is_event_file(files[0]):
        from tui_rl.exchange.importing import events

        return events.read(files)
    sheets = [Sheet(file) for file in files]
    if len(sheets) > 1 or monitor.recognises(sheets[0]):
        return monitor.read(sheets)
    with blaming(files[0]):
        return tables.read(sheets[0])


def _algorithm_in(file: Path) -> str:
    """The algorithm in a path such as ppo/CartPole-v1_1/0.monitor.csv or PPO_1/events.out."""
    folders = (re.sub(r"_\d+$", "", folder.name.lower()) for folder in file.parents[:2])
    return next((name for name in folders if name in ALGORITHMS), "imported")


def _name(path: Path) -> str:
    """Every log has the same file name, so it is the folder's that tells them apart."""
    if path.is_dir():
        return path.name
    if _is_event_file(path):
        return path.parent.name
    usual = path.stem.lower().rpartition(".")[2] in ("monitor", "progress")
    return f"{path.parent.name} {path.stem}".strip() if usual else path.stem
