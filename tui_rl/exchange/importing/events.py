"""TensorBoard event files. Those in one folder are one trial, which was restarted."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.event_pb2 import Event

from tui_rl import limits
from tui_rl.arrays import Floats
from tui_rl.errors import InputError, quoted
from tui_rl.exchange.importing import bounds, names
from tui_rl.exchange.importing.assemble import LoggedTrial, Origin, table_by_step
from tui_rl.exchange.importing.exported import setting_value
from tui_rl.exchange.importing.sources import blaming, opened
from tui_rl.exchange.table import METRIC_PREFIX
from tui_rl.exchange.tensorboard import ABOUT_TAG, SIZE, About, checksum
from tui_rl.runs.series import EPISODE_TABLE
from tui_rl.runs.storage import document
from tui_rl.runs.storage.streaming import dumps, loads

CHECKSUM_BYTES = 4
FLOAT_TYPES = {types_pb2.DT_FLOAT: "<f4", types_pb2.DT_DOUBLE: "<f8"}


class Points(NamedTuple):
    steps: Floats
    times: Floats
    values: Floats


class EventLog:
    """The scalars and texts of one trial's files."""

    def __init__(self) -> None:
        self.start = math.nan
        self.texts: dict[str, bytes] = {}
        self.scalars: dict[str, array[float]] = defaultdict(lambda: array("d"))  # `Points`, in turn
        self.restarts: list[dict[str, int]] = []  # for each file, the points that came before it

    def begin_file(self) -> None:
        self.restarts.append({tag: len(numbers) // 3 for tag, numbers in self.scalars.items()})

    def add(self, event: Event) -> None:
        step, time = event.step, event.wall_time
        if math.isnan(self.start):
            self.start = time
        for value in event.summary.value:
            if (number := _scalar(value)) is not None:
                self.scalars[value.tag].extend((step, time, number))
            elif value.metadata.plugin_data.plugin_name == "text":
                self.texts[value.tag] = b"".join(value.tensor.string_val)

    def points(self, tag: str) -> Points:
        """A restart replaces what was logged from its first step on."""
        steps, times, values = np.asarray(self.scalars[tag]).reshape(-1, 3).T
        kept = np.ones(len(steps), bool)
        for first in {before.get(tag, 0) for before in self.restarts} - {len(steps)}:
            kept[:first] &= steps[:first] < steps[first]
        return Points(steps[kept], times[kept] - self.start, _tidy(values[kept]))


def read(files: list[Path]) -> list[LoggedTrial]:
    log = EventLog()
    for path in files:  # their names sort by the time at which they were created
        log.begin_file()
        with opened(path) as file:
            for event in _events(file):
                log.add(event)
    with blaming(files[0] if len(files) == 1 else files[0].parent):
        return [_trial(log)]


def _trial(log: EventLog) -> LoggedTrial:
    """It may have no reward: losses are often logged apart from it."""
    tags = list(log.scalars)
    reward = names.find_reward(tags)
    length = names.find("length", tags) if reward and not names.is_mean(reward) else None
    ours = names.series_names(reward, length, set(tags) - {reward, length})
    trial = LoggedTrial(Origin("TensorBoard"), 0, {})
    if ABOUT_TAG in log.texts:
        about = document.validate(About, loads(log.texts[ABOUT_TAG]))
        settings = {name: setting_value(value) for name, value in about.settings.items()}
        labels = {"run": about.run, "config": about.config}
        origin = Origin("tui-rl TensorBoard", about.env, about.algorithm, labels, settings)
        trial = LoggedTrial(origin, about.seed, {}, status=about.status)
        ours = {tag: tag.removeprefix(METRIC_PREFIX) for tag in ours}
        length = None if about.averaged else length

    main: dict[str, Floats] = {}
    if reward:
        main["step"], trial.seconds, _ = log.points(reward)
        if (falls := np.diff(main["step"], prepend=0) < 0).any():
            raise InputError(
                f"the steps of {quoted(reward)} go backwards, to "
                f"{main['step'][falls.argmax()]:,.0f}. Log each run to a folder of its own."
            )
        episodic = length or names.is_episodic(reward)
        trial.tables[EPISODE_TABLE if episodic else table_by_step(ours[reward])] = main
    for tag, name in list(ours.items())[: limits.METRICS]:
        steps, _, values = log.points(tag)
        beside = name != names.EVALUATION and np.array_equal(steps, main.get("step", ()))
        if beside or tag == reward:
            main[name] = values
        else:
            order = np.argsort(steps, kind="stable")
            trial.tables[table_by_step(name)] = {name: values[order], "step": steps[order]}
    return trial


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
def _tidy(stored: Floats) -> Floats:
    """0.1 where single precision has made it 0.10000000149011612, and NaN for an infinity."""
    values = np.where(np.isfinite(stored), stored, np.nan)
    singles = values.astype(np.float32)
    if not np.array_equal(singles, values, equal_nan=True):
        return values
    return np.array(loads(dumps(singles)), float)  # JSON has the shortest digits
