"""The append-only record of a run in training. Its lock shows that the trainer is alive.

An entry is 12 bytes (the sizes of its two parts, and their CRC-32), then JSON, then rows of
little-endian float64. A torn or damaged entry ends the journal; those before it count.
"""

import fcntl
import os
import struct
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np
from annotated_types import Interval, MaxLen

from tui_rl import limits
from tui_rl.arrays import Floats
from tui_rl.experiment import Whole
from tui_rl.runs.model import FAILED, Amount, Record, Sample, Update
from tui_rl.runs.storage import document
from tui_rl.runs.storage.files import JOURNAL, Unreadable, beside, open_for_reading
from tui_rl.runs.storage.header import LiveHeader
from tui_rl.runs.storage.lease import Lease, already_training, live_holder
from tui_rl.runs.storage.streaming import dumps, loads

PREFIX = struct.Struct("<III")


@dataclass(kw_only=True)
class StoredUpdate:
    config: Whole
    rows: list[tuple[str, Whole]] = field(default_factory=list)  # each table's name and new rows
    columns: dict[str, Annotated[list[str], MaxLen(2 * limits.METRICS)]] = field(
        default_factory=dict
    )
    trials: list[Whole]
    statuses: list[Annotated[int, Interval(ge=0, le=FAILED)]]
    episodes: list[Whole]
    steps: list[Whole]
    seconds: list[Amount]
    samples: list[Sample] = field(default_factory=list)
    error: str | None = None
    backend: str | None = None
    notes: list[str] = field(default_factory=list)
    train_seconds: Amount


def is_locked(path: Path, certain: bool = False) -> bool:
    """Whether a live process, on this host or another, is training the run at `path`."""
    try:
        with open_for_reading(beside(path, JOURNAL), any_size=True) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (OSError, Unreadable):
        pass
    return live_holder(path, certain) is not None


def _open_locked(path: Path) -> int:
    for _ in range(50):  # a reader that is only looking holds the lock for a moment
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(descriptor).st_nlink:  # else its last owner has just removed it
                return descriptor
        except BlockingIOError:
            pass
        except OSError:  # a file system with no locks: the lease alone decides
            return descriptor
        os.close(descriptor)
        time.sleep(0.01)
    raise already_training()


def entry(text: bytes, *tables: Any) -> bytes:
    """Each table is a contiguous buffer."""
    checksum, size = zlib.crc32(text), 0
    for rows in tables:
        checksum, size = zlib.crc32(rows, checksum), size + memoryview(rows).nbytes
    return b"".join([PREFIX.pack(len(text), size, checksum), text, *tables])


class JournalWriter:
    """Whoever holds one may write the run's files."""

    def __init__(self, path: Path) -> None:
        self.path = beside(path, JOURNAL)
        self._size = 0
        self._header = LiveHeader()
        self._descriptor = _open_locked(self.path)
        try:
            self.lease = Lease(path)
        except BaseException:
            os.close(self._descriptor)
            raise

    @property
    def is_empty(self) -> bool:
        return not os.fstat(self._descriptor).st_size

    def restart(self) -> None:
        """Empty it, once the run's JSON holds everything that it did."""
        os.ftruncate(self._descriptor, 0)
        os.fsync(self._descriptor)
        self._size = 0

    def append(self, updates: list[Update], record: Record, new: range) -> None:
        """Write and sync: the `new` configurations that a search has added, then the updates.

        After an error, the same can be offered again.
        """
        size = self._size
        for content in _encode(updates, record, new):
            if os.pwrite(self._descriptor, content, size) < len(content):
                raise OSError("no space left on the device")
            size += len(content)
        os.fsync(self._descriptor)
        self._size = size
        self._header.refresh(record)
        self.lease.publish(record.header)

    def close(self, remove: bool) -> None:
        if remove and not self.lease.is_lost:
            with suppress(OSError):  # one that stays is ignored, since the run is not under way
                self.path.unlink()
        self.lease.release()
        os.close(self._descriptor)


def _encode(updates: list[Update], record: Record, new: range) -> Iterator[bytes]:
    for place in new:
        added = b"".join(document.encode_configuration(record.configs[place].untrained()))
        yield entry(b'{"config":%d,"added":%b}' % (place, added))
    for update in updates:
        facts = vars(update) | {
            "rows": [(name, len(rows)) for name, rows in update.rows.items()],
            "train_seconds": record.header.train_seconds,
        }
        tables = (np.ascontiguousarray(rows, "<f8") for rows in update.rows.values())
        yield entry(dumps(facts), *tables)


def read_entries(file: BinaryIO, apply: Callable[[dict[str, Any], Floats], None]) -> None:
    """Apply the entries from the file's position on, and leave it after the last sound one."""
    size = os.fstat(file.fileno()).st_size
    while (start := file.tell()) + PREFIX.size <= size:
        try:
            text_size, rows_size, checksum = PREFIX.unpack(file.read(PREFIX.size))
            if file.tell() + text_size + rows_size > size:
                raise Unreadable("the entry is torn")
            content = file.read(text_size + rows_size)
            facts = loads(content[:text_size]) if zlib.crc32(content) == checksum else None
            if not isinstance(facts, dict):
                raise Unreadable("the entry is damaged")
            apply(facts, np.frombuffer(content, "<f8", offset=text_size))
        except (LookupError, ValueError, struct.error):
            file.seek(start)
            return


def read_into(record: Record, file: BinaryIO) -> None:
    read_entries(file, lambda facts, numbers: apply_entry(record, facts, numbers))


def apply_entry(record: Record, facts: dict[str, Any], numbers: Floats) -> None:
    """Check all of an entry, and only then apply it."""
    if "added" in facts:
        if facts.get("config") == len(record.configs) < limits.CONFIGURATIONS:
            record.configs.append(document.decode_configuration(facts["added"]))
        return
    stored = document.validate(StoredUpdate, facts)
    config, rows = record.configs[stored.config], {}
    trials = len(config.seeds)
    by_trial: tuple[list, ...] = (
        stored.trials,
        stored.statuses,
        stored.episodes,
        stored.steps,
        stored.seconds,
    )
    if len({len(values) for values in by_trial}) > 1 or max(stored.trials, default=0) >= trials:
        raise Unreadable("the entry's trials are not the run's")
    for name, count in stored.rows:
        table = config.tables[name]
        width = 2 + len(stored.columns.get(name) or table.columns)
        rows[name] = numbers[: count * width].reshape(count, width)
        numbers = numbers[count * width :]
        # Rows arrive in order, so a made-up number cannot claim a huge table.
        reach = min(table.rows.max() + count, 10 * limits.ROWS // trials)
        if not np.all((rows[name][:, :2] >= 0) & (rows[name][:, :2] < [trials, reach])):
            raise Unreadable("the entry's rows are not the run's")
    fields: dict[str, Any] = vars(stored) | {"rows": rows}
    seconds = fields.pop("train_seconds")
    config.apply(Update(**fields))
    record.header.train_seconds = max(record.header.train_seconds, seconds)
