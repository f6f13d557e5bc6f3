"""The append-only record of a run in training. Its lock shows that the trainer is alive.

An entry is 12 bytes (the sizes of its two parts, and their CRC-32), then JSON, then rows of
little-endian float64. A torn or damaged entry ends the journal; those before it count.
"""

import fcntl
import os
import struct
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np
from annotated_types import Interval

from tui_rl import limits
from tui_rl.errors import InputError
from tui_rl.runs import document
from tui_rl.runs.document import Unreadable
from tui_rl.runs.files import JOURNAL, beside, open_for_reading
from tui_rl.runs.model import FAILED, Amount, Record, Results, Sample, Update, Whole

PREFIX = struct.Struct("<III")


@dataclass(kw_only=True)
class Entry:
    config: Whole
    trials: list[Whole]
    statuses: list[Annotated[int, Interval(ge=0, le=FAILED)]]
    steps: list[Whole]
    seconds: list[Amount]
    samples: list[Sample] = field(default_factory=list)
    error: str | None = None
    train_seconds: Amount


@cache
def _columns(metrics: tuple[str, ...]) -> list[int]:
    """Rows hold their metrics by name, because an editor may reorder those in the run's JSON."""
    return [0, 1, *(2 + metrics.index(name) for name in sorted(metrics))]


def is_locked(path: Path) -> bool:
    """Whether a live process is training the run at `path`. The system unlocks when it dies."""
    try:
        with open_for_reading(beside(path, JOURNAL)) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (OSError, Unreadable):
        return False
    return False


def _entry(facts: dict[str, Any], rows: bytes) -> bytes:
    text = document.dumps(facts)
    return PREFIX.pack(len(text), len(rows), zlib.crc32(rows, zlib.crc32(text))) + text + rows


def _blank(config: Results) -> dict[str, Any]:
    """The configuration as it was before any training."""
    parts = (config.algorithm, config.settings, config.seeds, config.metrics, config.backend)
    return document.flatten(Results(*parts, config.true_values))


class JournalWriter:
    def __init__(self, path: Path) -> None:
        self.path = beside(path, JOURNAL)
        self._size = 0
        for _ in range(50):  # a reader that is only looking holds the lock for a moment
            self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            with suppress(BlockingIOError):
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(self._descriptor).st_nlink:  # else its last owner has just removed it
                    return
            os.close(self._descriptor)
            time.sleep(0.01)
        raise InputError("That run is already being trained. Use attach to see it.")

    @property
    def is_empty(self) -> bool:
        return not os.fstat(self._descriptor).st_size

    def restart(self) -> None:
        """Empty it, once the run's JSON holds everything that it did."""
        os.ftruncate(self._descriptor, 0)
        self._size = 0

    def append(self, updates: list[Update], record: Record, new: range) -> None:
        """Write and sync: the `new` configurations that a search has added, then the updates.

        After an error, the same can be offered again.
        """
        pieces = [_entry({"config": i, "added": _blank(record.configs[i])}, b"") for i in new]
        for update in updates:
            facts = vars(update) | {"train_seconds": record.header.train_seconds}
            del facts["rows"]
            columns = _columns(tuple(record.configs[update.config].metrics))
            rows = update.rows.take(columns, axis=1).astype("<f8", copy=False)
            pieces.append(_entry(facts, rows.tobytes()))
        content = b"".join(pieces)
        if os.pwrite(self._descriptor, content, self._size) < len(content):
            raise OSError("no space left on the device")
        os.fsync(self._descriptor)
        self._size += len(content)

    def close(self, remove: bool) -> None:
        if remove:
            with suppress(OSError):  # one that stays is ignored, since the run is not under way
                self.path.unlink()
        os.close(self._descriptor)


def read_into(record: Record, file: BinaryIO) -> None:
    """Apply the entries from the file's position on, and leave it after the last whole one."""
    size = os.fstat(file.fileno()).st_size
    while (start := file.tell()) + PREFIX.size <= size:
        text_size, rows_size, checksum = PREFIX.unpack(file.read(PREFIX.size))
        content = (
            file.read(text_size + rows_size) if file.tell() + text_size + rows_size <= size else b""
        )
        if not content or zlib.crc32(content) != checksum or not _apply(record, content, text_size):
            file.seek(start)
            return


def _apply(record: Record, content: bytes, text_size: int) -> bool:
    try:
        facts = document.parse(content[:text_size])
        if isinstance(facts, dict) and "added" in facts:
            if facts.get("config") == len(record.configs) < limits.CONFIGURATIONS:
                record.configs.append(document.restore(facts["added"]))
            return True
        facts = vars(document.validate(Entry, facts))
        config = record.configs[facts["config"]]
        rows = np.frombuffer(content, "<f8", offset=text_size).reshape(-1, 2 + len(config.metrics))
        rows = rows[:, np.argsort(_columns(tuple(config.metrics)))]
        # Episodes arrive in order, so a made-up number cannot claim a huge table.
        reach = min(config.episodes.max() + len(rows), 2 * limits.EPISODES // len(config.seeds))
        if not np.all((rows[:, :2] >= 0) & (rows[:, :2] < [len(config.seeds), reach])):
            return False
        if max(facts["trials"], default=0) >= len(config.seeds):
            return False
        if len({len(facts[name]) for name in ("trials", "statuses", "steps", "seconds")}) > 1:
            return False
        seconds = facts.pop("train_seconds")
        config.apply(Update(rows=rows, **facts))
    except (IndexError, ValueError):
        return False
    record.header.train_seconds = max(record.header.train_seconds, seconds)
    return True
