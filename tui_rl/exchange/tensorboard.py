"""Runs as TensorBoard event files: a folder for each trial, and an event for each row."""

import math
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import google_crc32c
import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.types_pb2 import DT_STRING

from tui_rl.errors import InputError
from tui_rl.exchange.portable import COPY_NAME, portable
from tui_rl.exchange.table import metric_columns
from tui_rl.experiment import Whole
from tui_rl.runs.labels import labels
from tui_rl.runs.lengths import can_tell
from tui_rl.runs.model import TRIAL_STATUSES, Configuration, Record, TrialStatus
from tui_rl.runs.storage import document
from tui_rl.runs.storage.streaming import dumps
from tui_rl.settings import show

FILE_NAME = "events.out.tfevents.tui-rl"  # TensorBoard reads any file with "tfevents" in its name
ABOUT_TAG = "tui-rl/trial"
SIZE = struct.Struct("<Q")


@dataclass(kw_only=True)
class About:
    """Which trial a file holds. TensorBoard shows it as text, and importing reads it back."""

    run: str
    env: str
    algorithm: str
    config: str
    settings: dict[str, str]  # as they are typed
    seed: Whole
    status: TrialStatus = "finished"
    averaged: bool = False  # whether each event with a reward stands for many episodes


def checksum(data: bytes) -> bytes:
    """The masked CRC that follows each part of a record. TensorBoard's own is slow, pure Python."""
    crc = google_crc32c.value(data)
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


def _framed(event: Event) -> bytes:
    data = event.SerializeToString()
    size = SIZE.pack(len(data))
    return size + checksum(size) + data + checksum(data)


def _opening(about: About, start: float) -> Iterator[Event]:
    yield Event(wall_time=start, file_version="brain.Event:2")
    event = Event(wall_time=start)
    text = event.summary.value.add(tag=ABOUT_TAG)
    text.metadata.plugin_data.plugin_name = "text"
    text.tensor.dtype = DT_STRING
    text.tensor.string_val.append(dumps(about))
    yield event


def _rows(config: Configuration, trial: int, tags: dict[str, str], start: float) -> Iterator[Event]:
    marks = [(0, 0.0), *config.clocks.get(trial, []), (config.steps[trial], config.seconds[trial])]
    for table in config.tables.values():
        places = table.positions("step" if can_tell(table, "step") else table.axis, trial)
        steps = np.minimum(np.asarray(places), 2**53).astype(np.int64)
        times = start + np.interp(steps, *zip(*marks, strict=True))
        series = [(place, tags[name]) for place, name in enumerate(table.columns) if name in tags]
        rows = map(np.ndarray.tolist, table.values[:, trial].T)
        for step, time, row in zip(steps.data, times.data, rows, strict=False):
            event = Event(wall_time=time, step=step)
            add = event.summary.value.add
            for place, tag in series:
                if math.isfinite(row[place]):
                    add(tag=tag, simple_value=row[place])
            yield event


def _safe_name(text: str) -> str:
    """One step of a path: it has no separator, and cannot be `..` or hidden."""
    return re.sub(r"[^A-Za-z0-9=.+-]+", "_", text)[:80].strip("._") or "_"


def _sub_folder(parent: Path, name: str) -> Path:
    folder = parent / name
    if folder.is_symlink():
        raise InputError(f"{folder} is a symbolic link, which is not followed.")
    folder.mkdir(exist_ok=True)
    return folder


def _remove_earlier_export(folder: Path, run: str) -> None:
    """The run may have had another name then, and a search other labels."""
    inside = folder.resolve()
    for file in [
        *inside.glob(f"*_{run}/{COPY_NAME}"),
        *inside.glob(f"*_{run}/*/seed-*/{FILE_NAME}"),
    ]:
        if file.parent.resolve() == file.parent:  # not reached through a link
            file.unlink()
            with suppress(OSError):  # a folder that holds anything else stays
                for parent in file.relative_to(inside).parents[:-1]:
                    (inside / parent).rmdir()


def write_events(records: Sequence[Record], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tags = metric_columns(records)
    for record in map(portable, records):
        header, start = record.header, record.header.created.timestamp()
        _remove_earlier_export(folder, _safe_name(header.id))
        home = _sub_folder(folder, f"{_safe_name(header.name)}_{_safe_name(header.id)}")
        # Scalars are in single precision, which could change a verdict. Importing reads this.
        with (home / COPY_NAME).open("xb") as file:
            file.writelines(document.encode(record))
        digits = len(str(len(record.configs)))  # so that the folders sort in the run's order
        for place, label in enumerate(labels(record.configs)):
            config = record.configs[place]
            settings = {name: show(value) for name, value in config.settings.items()}
            trials = _sub_folder(home, f"{place + 1:0{digits}}_{_safe_name(label)}")
            for trial in np.flatnonzero(sum(t.rows for t in config.tables.values())).tolist():
                about = About(
                    run=header.id,
                    env=config.env,
                    algorithm=config.algorithm,
                    config=label,
                    settings=settings,
                    seed=config.seeds[trial],
                    status=TRIAL_STATUSES[config.statuses[trial]],
                )
                with (_sub_folder(trials, f"seed-{about.seed}") / FILE_NAME).open("xb") as file:
                    file.writelines(map(_framed, _opening(about, start)))
                    file.writelines(map(_framed, _rows(config, trial, tags, start)))
