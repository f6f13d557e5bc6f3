"""TensorBoard event files. A trainer opens another in the same folder each time that it starts."""

import math
from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from tui_rl.arrays import Floats
from tui_rl.errors import InputError
from tui_rl.exchange.importing import bounds, hyperparameters, restarts
from tui_rl.exchange.importing.assemble import LoggedTrial, Origin
from tui_rl.exchange.importing.choices import Choices
from tui_rl.exchange.importing.exported import setting_value
from tui_rl.exchange.importing.sources import GrowingFile, blaming, path_of
from tui_rl.exchange.importing.tagged import Points, trial_of
from tui_rl.exchange.tensorboard import ABOUT_TAG, SIZE, About, checksum
from tui_rl.runs.storage import document
from tui_rl.runs.storage.streaming import dumps, loads

CHECKSUM_BYTES = 4
HEAD = SIZE.size + CHECKSUM_BYTES
FLOAT_TYPES = {types_pb2.DT_FLOAT: "<f4", types_pb2.DT_DOUBLE: "<f8"}


class Stretch:
    """Scalars that one writer logged in a row. `purge_step` says which earlier ones they void."""

    def __init__(self, purge_step: int | None = None) -> None:
        self.purge_step = purge_step
        # By tag: step, time, value, step, time, value and so on.
        self.scalars: dict[str, array[float]] = defaultdict(lambda: array("d"))


class EventFile(GrowingFile):
    """TensorBoard's own loader would stop at damage without a word, as if the run ended there."""

    def _begin(self) -> None:
        self.start = math.nan
        self.stretches = [Stretch()]
        self.about: About | None = None  # if we exported it
        self.settings: dict[str, Any] = {}
        self._has_hparams = False
        self._unparsed, self._position = bytearray(), 0

    def _take(self, block: bytes, more: bool) -> None:
        buffer, at = self._unparsed, 0
        buffer += block
        while at + HEAD <= len(buffer):
            head = bytes(buffer[at : at + HEAD])
            (size,) = SIZE.unpack_from(head)
            if head[SIZE.size :] != checksum(head[: SIZE.size]) or size > bounds.BYTES:
                raise _damage(self._position + at)
            end = at + HEAD + size
            if end + CHECKSUM_BYTES > len(buffer):
                break  # its trainer is still writing this record, or was killed
            data = bytes(buffer[at + HEAD : end])
            try:
                if buffer[end : end + CHECKSUM_BYTES] != checksum(data):
                    raise DecodeError
                self._add(Event.FromString(data))
            except DecodeError:
                raise _damage(self._position + at) from None
            at = end + CHECKSUM_BYTES
        del buffer[:at]
        self._position += at

    def _add(self, event: Event) -> None:
        step, time = event.step, event.wall_time
        if math.isnan(self.start):
            self.start = time
        if event.HasField("session_log") and event.session_log.status == SessionLog.START:
            self.stretches.append(Stretch(purge_step=step))
        for value in event.summary.value:
            if value.tag.startswith("_hparams_/"):
                data = HParamsPluginData.FromString(value.metadata.plugin_data.content)
                for name, given in data.session_start_info.hparams.items():
                    self.settings[name] = getattr(given, given.WhichOneof("kind") or "string_value")
                self._has_hparams = True
            elif (number := _scalar(value)) is not None:
                self.stretches[-1].scalars[value.tag].extend((step, time, number))
                self.rows += 1
            elif value.metadata.plugin_data.plugin_name == "text":
                text = b"".join(value.tensor.string_val)
                if value.tag == ABOUT_TAG:
                    self.about = document.validate(About, loads(text))
                else:
                    self.settings |= hyperparameters.in_text(
                        value.tag, text.decode(errors="replace")
                    )

    @property
    def is_summary(self) -> bool:
        """`add_hparams` writes a file with the settings, and one final value for each metric."""
        return self._has_hparams and self.rows == len(self.stretches[-1].scalars)

    def latest(self, name: str) -> float | None:
        numbers = self.stretches[-1].scalars.get(name)
        return numbers[-1] if numbers else None


@dataclass
class Training:
    start: float
    about: About | None
    settings: dict[str, Any] = field(default_factory=dict)
    logged: dict[str, Points] = field(default_factory=dict)
    replaced: int = 0  # the most rows that any tag has lost

    def is_started_afresh_by(self, stretch: Stretch) -> bool:
        firsts = {tag: numbers[0] for tag, numbers in stretch.scalars.items()}
        shared = [
            (p.steps, firsts[t]) for t, p in self.logged.items() if t in firsts and len(p.steps)
        ]
        afresh = sum(restarts.is_afresh(*pair) for pair in shared)
        return stretch.purge_step is None and afresh > 0 and 2 * afresh >= len(shared)

    def add(self, stretch: Stretch) -> None:
        """It replaces what was logged from its own first step on."""
        ends = {} if stretch.purge_step is None else dict.fromkeys(self.logged, stretch.purge_step)
        firsts = {tag: own[0] for tag, own in stretch.scalars.items() if tag in self.logged}
        losses = [0]
        for tag, end in (firsts | ends).items():
            kept = self.logged[tag].steps < min(end, firsts.get(tag, end))
            self.logged[tag] = self.logged[tag].at(kept)
            losses.append(int((~kept).sum()))
        self.replaced += max(losses)
        for tag, numbers in stretch.scalars.items():
            steps, times, values = np.array(numbers).reshape(-1, 3).T
            parts = [self.logged[tag]] if tag in self.logged else []
            parts.append(Points(steps, times - self.start, _tidy(values)))
            self.logged[tag] = Points(*map(np.concatenate, zip(*parts, strict=True)))


def read(files: list[EventFile], choices: Choices) -> list[LoggedTrial]:
    """The files' names sort by the time at which they were created."""
    trainings = [Training(files[0].start, files[0].about)]
    for file in files:
        for stretch in () if file.is_summary else file.stretches:
            if trainings[-1].is_started_afresh_by(stretch):
                trainings.append(Training(file.start, file.about))
            trainings[-1].add(stretch)
        if file.rows or not trainings[-1].logged or file.is_summary:  # else it may be the next's
            trainings[-1].settings |= file.settings
    with blaming(path_of(files)):
        trials = [_trial(training, choices) for training in trainings]
    if len(trials) > 1:
        for place, trial in enumerate(trials, 1):
            trial.name = f"#{place}"
    return trials


def _trial(training: Training, choices: Choices) -> LoggedTrial:
    if about := training.about:
        settings = {name: setting_value(value) for name, value in about.settings.items()}
        labels = {"run": about.run, "config": about.config}
        origin = Origin("tui-rl TensorBoard", about.env, about.algorithm, labels, settings)
        trial = trial_of(origin, training.logged, Choices(), means=about.averaged)
        trial.seed, trial.status = about.seed, about.status
        return trial
    trial = trial_of(Origin("TensorBoard", settings=training.settings), training.logged, choices)
    if training.replaced:
        trial.notes.append(restarts.note(training.replaced))
    return trial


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
