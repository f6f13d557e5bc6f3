"""Runs as TensorBoard event files: a folder for each trial, and an event for each episode."""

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
from tui_rl.exchange.table import metric_columns
from tui_rl.runs.document import dumps
from tui_rl.runs.labels import labels
from tui_rl.runs.model import Record, Results, Whole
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
    averaged: bool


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


def _episodes(config: Results, trial: int, tags: list[str], start: float) -> Iterator[Event]:
    lengths = config.series("length", trial)
    # An episode of unknown length counts as one step, so that the curve still moves along.
    steps = np.cumsum(np.where(np.isfinite(lengths), lengths, 1)).clip(0, 2**53).astype(np.int64)
    marks = [(0, 0.0), *config.clocks.get(trial, []), (config.steps[trial], config.seconds[trial])]
    times = start + np.interp(steps, *np.transpose(marks))
    for step, time, row in zip(steps, times, config.table[:, trial].T, strict=False):
        event = Event(wall_time=time, step=step, summary={})
        add = event.summary.value.add
        for tag, value in zip(tags, row.tolist(), strict=True):
            if math.isfinite(value):
                add(tag=tag, simple_value=value)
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
    for file in list(inside.glob(f"*_{run}/*/seed-*/{FILE_NAME}")):
        if file.parent.resolve() == file.parent:  # not reached through a link
            file.unlink()
            with suppress(OSError):  # a folder that holds anything else stays
                for parent in file.parents[:3]:
                    parent.rmdir()


def write_events(records: Sequence[Record], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    names = metric_columns(records)
    for record in records:
        header, start = record.header, record.header.created.timestamp()
        _remove_earlier_export(folder, _safe_name(header.id))
        home = _sub_folder(folder, f"{_safe_name(header.name)}_{_safe_name(header.id)}")
        digits = len(str(len(record.configs)))  # so that the folders sort in the run's order
        for place, label in enumerate(labels(record.configs)):
            config = record.configs[place]
            tags = [names[metric] for metric in config.metrics]
            trials = _sub_folder(home, f"{place + 1:0{digits}}_{_safe_name(label)}")
            for trial in np.flatnonzero(config.episodes).tolist():
                about = About(
                    run=header.id,
                    env=header.env,
                    algorithm=config.algorithm,
                    config=label,
                    settings={name: show(value) for name, value in config.settings.items()},
                    seed=config.seeds[trial],
                    averaged=record.details.averaged,
                )
                with (_sub_folder(trials, f"seed-{about.seed}") / FILE_NAME).open("xb") as file:
                    file.writelines(map(_framed, _opening(about, start)))
                    file.writelines(map(_framed, _episodes(config, trial, tags, start)))
