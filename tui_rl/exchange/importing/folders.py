"""Finding the logs under a path, and the files that belong to each."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from tui_rl.exchange.importing import bounds, hyperparameters, phases
from tui_rl.exchange.importing.choices import NotYet
from tui_rl.exchange.importing.downloads import DOWNLOAD
from tui_rl.exchange.portable import COPY_NAME

PROGRESS = ("progress.csv", "progress.txt")
USUAL = ("monitor.csv", *PROGRESS, "evaluations.npz")
TESTING = re.compile(rf"(?<![a-z])({'|'.join(phases.TESTING)})(?![a-z])", re.IGNORECASE)


@dataclass
class Log:
    """The files of one training. Those of one kind are read together."""

    place: Path  # the file or folder whose name says most about it
    monitors: list[Path] = field(default_factory=list)
    logger: list[Path] = field(default_factory=list)  # a table, event files, or downloads
    evaluations: list[Path] = field(default_factory=list)
    settings: list[Path] = field(default_factory=list)
    is_stray: bool = False  # a CSV that may be no log at all
    is_evaluation: bool = False  # of a training that another log holds
    tests: list[Path] = field(default_factory=list)  # as eval.csv is to train.csv

    @property
    def parts(self) -> list[list[Path]]:
        return [part for part in (self.monitors, self.logger, self.evaluations) if part]

    @property
    def files(self) -> list[Path]:
        return [*self.monitors, *self.logger, *self.evaluations, *self.tests, *self.settings]


def is_event_file(path: Path) -> bool:
    return "tfevents" in path.name and path.suffix.lower() not in (".csv", ".profile-empty")


def _has_usual_name(path: Path) -> bool:
    name = path.name.lower()
    return name in USUAL or is_event_file(path) or name.endswith(".monitor.csv")


def run_name(path: Path) -> str:
    """Every log has the same file name, so it is the folder's that tells them apart."""
    if path.is_dir():
        return path.name
    if is_event_file(path):
        return path.parent.name
    if (download := DOWNLOAD.fullmatch(path.name)) and download["run"].strip("."):
        return download["run"]
    return f"{path.parent.name} {path.stem}".strip() if _has_usual_name(path) else path.stem


def logs_in(top: Path) -> tuple[dict[str, Log], list[Path]]:
    """By each one's place under `top`, and the CSVs that are passed over for the tools' files."""
    if not top.is_dir():
        top.stat()
        if not _has_usual_name(top):
            return {".": Log(_place_of(top), logger=[top])}, []
        beside = _settings_in(top.parent, os.listdir(top.parent))
        named = top if top.name.lower().endswith(".monitor.csv") else top.parent
        return {".": Log(named, logger=[top], settings=beside)}, []
    logs: dict[Path, Log] = {}
    strays, seen = [], 0
    for place, folders, names in os.walk(top, onerror=_fail):
        seen += len(folders) + len(names)
        bounds.check(seen, bounds.FILES, "files and folders")
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        folder = Path(place)
        if COPY_NAME in names:  # it holds all that the event files below it do
            logs[folder], folders[:] = Log(folder, logger=[folder / COPY_NAME]), []
            continue
        files = [folder / name for name in sorted(names) if not name.startswith(".")]
        logs |= {log.place: log for log in _logs_among(folder, files, [*names, *folders])}
        strays += [file for file in files if file.suffix.lower() in (".csv", ".tsv")]
    _join_sub_folders(logs)
    logs = logs or {file: Log(file, logger=[file], is_stray=True) for file in strays}
    if not logs:
        raise NotYet(
            "found no monitor.csv, progress.csv, TensorBoard event file or other log here."
        )
    _find_evaluations(logs)
    read = {file for log in logs.values() for file in log.files}
    unread = [file for file in strays if file not in read and not _has_usual_name(file)]
    return {os.path.relpath(place, top): log for place, log in logs.items()}, unread


def _says_evaluation(name: str) -> bool:
    return any(word.lower() in phases.EVALUATING for word in TESTING.findall(name))


def _find_evaluations(logs: dict[Path, Log]) -> None:
    """Those named like a training's, with `eval` or `test` for `train`, or `eval` below one."""
    for place, log in list(logs.items()):
        if not TESTING.search(place.name):
            continue
        names = [form for word in phases.TRAINING for form in (word, word.title())]
        twins = (logs.get(place.with_name(TESTING.sub(name, place.name))) for name in names)
        twin = next(filter(None, twins), None)
        if twin and not twin.tests and log.parts == [log.logger]:
            twin.tests = logs.pop(place).logger
        else:  # a monitor file counts its own steps, and not the training's
            is_below = _says_evaluation(place.name) and place.parent in logs
            log.is_evaluation = bool(twin) or is_below


def _fail(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):  # trainers remove folders too
        raise error


def _place_of(file: Path) -> Path:
    """Downloads from one TensorBoard run share a place, which is named after it."""
    download = DOWNLOAD.fullmatch(file.name)
    return file.with_name(download["run"].strip(".") or "run") if download else file


def _logs_among(folder: Path, files: list[Path], names: list[str]) -> list[Log]:
    monitors = [file for file in files if file.name.lower().endswith("monitor.csv")]
    progress = [file for file in files if file.name.lower() in PROGRESS]
    log = Log(
        folder,
        monitors=[file for file in monitors if file.name.partition(".")[0].isdecimal()],
        logger=progress[:1] or list(filter(is_event_file, files)),  # these hold the same
        evaluations=[file for file in files if file.name.lower() == "evaluations.npz"],
    )
    log.is_stray = [part[0].suffix for part in log.parts] == [".txt"]  # a lone progress.txt
    trained = [file for file in monitors if not _says_evaluation(file.name)]
    if len(trained) == 1 and (log.parts or trained[0].name.lower() == "monitor.csv"):
        log.monitors = trained
    log.settings = _settings_in(folder, names) if log.parts else []
    others = {file: Log(file, monitors=[file]) for file in monitors if file not in log.monitors}
    if not log.logger:
        for file in files:
            if (place := _place_of(file)) != file:
                others.setdefault(place, Log(place)).logger.append(file)
    return ([log] if log.parts else []) + list(others.values())


def _settings_in(folder: Path, names: list[str]) -> list[Path]:
    """RL Zoo puts those of ENV_1 in ENV_1/ENV."""
    found = [folder / name for name in hyperparameters.FILE_NAMES if name in names]
    for name in names:
        if folder.name.startswith(f"{name}_"):
            zoo = (folder / name / file for file in ("config.yml", "args.yml"))
            found += filter(Path.is_file, zoo)
    return found


def _join_sub_folders(logs: dict[Path, Log]) -> None:
    """Stable-Baselines3 is often told to put its events and evaluations below its monitor files."""
    below: dict[Path, list[Log]] = {}
    for place, log in logs.items():
        if above := next((folder for folder in place.parents[:2] if folder in logs), None):
            below.setdefault(above, []).append(log)
    for place, inner in below.items():
        for kind in ("logger", "evaluations"):
            having = [log for log in inner if getattr(log, kind)]
            outer = logs.get(place)
            if not (outer and len(having) == 1 and len(having[0].parts) == 1):
                continue
            files = getattr(having[0], kind)
            if not getattr(outer, kind) and (outer.monitors or kind == "evaluations"):
                setattr(outer, kind, files)
                del logs[having[0].place]
            elif having[0].place.name == "tb" and outer.logger:  # Baselines logs it all twice
                del logs[having[0].place]
