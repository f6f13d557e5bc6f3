"""Other tools' logs, and our own exports, as runs. docs/import.md says what is read, and how."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from tui_rl.errors import InputError
from tui_rl.exchange.importing import bounds, exported, monitor, tables
from tui_rl.exchange.importing.assemble import LoggedTrial, records
from tui_rl.exchange.importing.sheet import Sheet, is_export
from tui_rl.exchange.importing.sources import blaming
from tui_rl.exchange.portable import COPY_NAME
from tui_rl.runs.model import Record
from tui_rl.runs.storage import store

# RL Zoo and Stable-Baselines3 name their folders after these.
ALGORITHMS = ("a2c", "ars", "crossq", "ddpg", "dqn", "ppo", "qrdqn", "sac", "td3", "tqc", "trpo")


def read(path: Path) -> list[Record]:
    """The runs in a file or a folder, not yet saved."""
    path = Path(os.path.abspath(path))
    with blaming(path):
        logs = _logs_in(path) if path.is_dir() else {path.name: [[path]]}
        size = sum(file.stat().st_size for log in logs.values() for part in log for file in part)
        bounds.check(size, bounds.BYTES, "bytes")

    runs, trials, values = [], [], 0
    for name, (files, *beside) in logs.items():
        for found in _read_files(files):
            if isinstance(found, Record):
                runs.append(found)
                continue
            for other in (other for more in beside for other in _read_files(more)):
                found.add_series(cast(LoggedTrial, other))
            origin = found.origin
            origin.algorithm = origin.algorithm or _algorithm_in(files[0])
            origin.labels |= {} if origin.exported else {"log": name}
            trials.append(found)
            values += sum(len(c) for table in found.tables.values() for c in table.values())
        with blaming(path):
            bounds.check(values, bounds.VALUES, "values")
    with blaming(path):
        return records(trials, runs, _name(path))


def _is_event_file(path: Path) -> bool:
    return "tfevents" in path.name and path.suffix.lower() not in (".csv", ".profile-empty")


def _logs_in(top: Path) -> dict[str, list[list[Path]]]:
    """Each log's files, by its name and then by kind: monitor files, and its logger's output."""
    logs, seen = {}, 0
    for place, folders, names in os.walk(top, onerror=_fail):
        seen += len(folders) + len(names)
        bounds.check(seen, bounds.FILES, "files and folders")
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        folder = Path(place)
        if COPY_NAME in names:  # it holds all that the event files below it do
            logs[place], folders[:] = [[folder / COPY_NAME]], []
            continue
        files = [folder / name for name in sorted(names) if not name.startswith(".")]
        monitors = [file for file in files if file.name.lower().endswith("monitor.csv")]
        envs = [file for file in monitors if file.name.partition(".")[0].isdecimal()]
        progress = [file for file in files if file.name.lower() == "progress.csv"]
        logger = progress or list(filter(_is_event_file, files))  # these hold the same
        logger = [file for file in logger if not monitors or file.stat().st_size]
        together = monitors if len(monitors) == 1 and logger else envs
        if together or logger:
            logs[os.path.relpath(folder, top)] = [part for part in (together, logger) if part]
        logs |= {os.path.relpath(file, top): [[file]] for file in monitors if file not in together}
    if not logs:
        raise InputError(
            "found no monitor.csv, progress.csv or TensorBoard event file in this folder. "
            "For any other CSV, name the file itself."
        )
    return logs


def _fail(error: OSError) -> None:
    raise error


def _read_files(files: list[Path]) -> Sequence[Record | LoggedTrial]:
    if files[0].name == COPY_NAME:
        with blaming(files[0]):
            record = store.load(files[0])
        record.details.imported_from = "tui-rl TensorBoard"
        return [record]
    if _is_event_file(files[0]):
        from tui_rl.exchange.importing import events

        return events.read(files)
    sheets = [Sheet(file) for file in files]
    if len(sheets) > 1 or monitor.recognises(sheets[0]):
        return monitor.read(sheets)
    with blaming(files[0]):
        if is_export(sheets[0].headings):
            return exported.ExportedSheet(sheets[0]).read()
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
