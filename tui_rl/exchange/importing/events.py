"""TensorBoard event files. Those in one folder are one trial, which was restarted."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.event_pb2 import Event

from tui_rl import limits
from tui_rl.arrays import Floats, Ints
from tui_rl.errors import InputError, quoted
from tui_rl.exchange.importing import bounds, names
from tui_rl.exchange.importing.assemble import Origin, Trial
from tui_rl.exchange.importing.curves import at_rewards, lengths_between
from tui_rl.exchange.importing.exported import setting_value
from tui_rl.exchange.importing.sources import blaming, opened
from tui_rl.exchange.table import METRIC_PREFIX
from tui_rl.exchange.tensorboard import ABOUT_TAG, SIZE, About, checksum
from tui_rl.runs import document

CHECKSUM_BYTES = 4
FLOAT_TYPES = {types_pb2.DT_FLOAT: "<f4", types_pb2.DT_DOUBLE: "<f8"}


@dataclass
class Series:
    """One tag's values, and for each the number of the event that held it."""

    events: "array[int]" = field(default_factory=lambda: array("q"))
    values: "array[float]" = field(default_factory=lambda: array("d"))


class Log:
    def __init__(self, files: list[Path]) -> None:
        self.about: About | None = None
        self.start = math.nan
        self.steps, self.times = array("q"), array("d")  # of each event that has a summary
        self.series: dict[str, Series] = defaultdict(Series)
        self.file_starts = []
        for path in files:  # their names sort by the time at which they were created
            self.file_starts.append(len(self.steps))
            with opened(path) as file:
                for event in _events(file):
                    self._add(event)

    def _add(self, event: Event) -> None:
        if math.isnan(self.start):
            self.start = event.wall_time
        values = event.summary.value
        if values and values[0].tag == ABOUT_TAG:
            text = b"".join(values[0].tensor.string_val)
            self.about = document.validate(About, document.parse(text))
            return
        for value in values:
            if (number := _scalar(value)) is not None:
                series = self.series[value.tag]
                series.events.append(len(self.steps))
                series.values.append(number)
        if event.HasField("summary"):
            self.steps.append(event.step)
            self.times.append(event.wall_time)

    def curve(self, tag: str) -> tuple[Ints, Ints, Floats]:
        """Events, steps and values. A restart replaces what was logged from its first step on."""
        events, values = np.asarray(self.series[tag].events), _tidy(self.series[tag].values)
        steps, kept = np.asarray(self.steps)[events], np.ones(len(events), bool)
        firsts = np.unique(np.searchsorted(events, self.file_starts)).tolist()
        restart, end = math.inf, len(events)
        for first in reversed([first for first in firsts if first < len(events)]):
            kept[first:end] = steps[first:end] < restart
            restart, end = min(restart, steps[first]), first
        return events[kept], steps[kept], values[kept]


def read(files: list[Path]) -> list[Trial]:
    log = Log(files)
    with blaming(files[0] if len(files) == 1 else files[0].parent):
        return [_our_trial(log, log.about)] if log.about else _foreign_trials(log)


def _our_trial(log: Log, about: About) -> Trial:
    """We write one event for each episode."""
    episodes = np.arange(len(log.steps))
    bounds.check(len(episodes) * len(log.series), bounds.VALUES, "values")
    metrics = {}
    for tag in dict.fromkeys(["length", "reward", *log.series]):
        events, _, values = log.curve(tag)
        metrics[tag.removeprefix(METRIC_PREFIX)] = at_rewards(episodes, events, values)
    origin = Origin(
        kind="tui-rl TensorBoard",
        env=about.env,
        algorithm=about.algorithm,
        labels={"run": about.run, "config": about.config},
        settings={name: setting_value(text) for name, text in about.settings.items()},
        averaged=about.averaged,
        exported=True,
    )
    return Trial(origin, about.seed, metrics, np.asarray(log.times) - log.start)


def _foreign_trials(log: Log) -> list[Trial]:
    """No trial if there is no reward: a folder of logs often has some with only losses."""
    if not (reward := names.find_reward(list(log.series))):
        return []
    events, steps, rewards = log.curve(reward)
    lengths = lengths_between(steps.astype(float))
    if (falls := lengths < 0).any():
        raise InputError(
            f"the steps of {quoted(reward)} go backwards, to {steps[falls.argmax()]:,}. "
            "Log each run to a folder of its own."
        )
    averaged = names.is_mean(reward)
    length = None if averaged else names.find("length", log.series)
    others = names.metric_names(log.series.keys() - {reward, length})
    tags = {length: "length"} if length else {}
    tags |= dict(list(others.items())[: limits.METRICS - 2])
    bounds.check(len(steps) * len(tags), bounds.VALUES, "values")

    metrics = {"length": lengths, "reward": rewards}
    for tag, name in tags.items():
        _, places, values = log.curve(tag)
        order = np.argsort(places, kind="stable")
        metrics[name] = at_rewards(steps, places[order], values[order])
    seconds = np.asarray(log.times)[events] - log.start
    return [Trial(Origin("TensorBoard", averaged=averaged), 0, metrics, seconds)]


def _events(file: BinaryIO) -> Iterator[Event]:
    """TensorBoard's own loader would stop at damage without a word, as if the run ended there."""
    position = 0
    while len(head := file.read(SIZE.size + CHECKSUM_BYTES)) == SIZE.size + CHECKSUM_BYTES:
        (size,) = SIZE.unpack_from(head)
        if head[SIZE.size :] != checksum(head[: SIZE.size]) or size > bounds.BYTES:
            raise _damage(position)
        data, ending = file.read(size), file.read(CHECKSUM_BYTES)
        if len(ending) < CHECKSUM_BYTES:
            return  # its run is still writing this record, or was killed
        if ending != checksum(data):
            raise _damage(position)
        try:
            yield Event.FromString(data)
        except DecodeError:
            raise _damage(position) from None
        position += len(head) + size + CHECKSUM_BYTES


def _damage(position: int) -> InputError:
    return InputError(
        f"the record at byte {position:,} is damaged." if position else "not an event file."
    )


def _scalar(value: Any) -> float | None:
    """PyTorch writes a number as it is, and TensorFlow 2 as a tensor with no dimensions."""
    if value.HasField("simple_value"):
        return value.simple_value
    tensor = value.tensor
    if tensor.dtype not in FLOAT_TYPES or tensor.tensor_shape.dim:
        return None
    kind = np.dtype(FLOAT_TYPES[tensor.dtype])
    if len(tensor.tensor_content) == kind.itemsize:
        return float(np.frombuffer(tensor.tensor_content, kind)[0])
    return next(iter(tensor.float_val or tensor.double_val), None)


@np.errstate(over="ignore")
def _tidy(stored: "array[float]") -> Floats:
    """0.1 where single precision has made it 0.10000000149011612, and NaN for an infinity."""
    values = np.where(np.isfinite(stored), stored, np.nan)
    singles = values.astype(np.float32)
    if not np.array_equal(singles, values, equal_nan=True):
        return values
    return np.array(document.parse(document.dumps(singles)), float)  # JSON has the shortest digits
