"""Trials' checkpoints, in one SQLite file beside the run. To this module, each is only bytes."""

import os
import shutil
import sqlite3
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tui_rl.errors import InputError
from tui_rl.runs.labels import grouped
from tui_rl.runs.model import Configuration
from tui_rl.runs.storage.checkpoint_migration import CHECKPOINT_TABLES
from tui_rl.runs.storage.files import ROLLBACK, WEIGHTS, Unreadable, beside, open_for_reading
from tui_rl.runs.storage.lease import live_holder

# A trial can have a checkpoint at any number of steps. Each is cut into parts, as SQLite refuses a
# value above 1 GB. Every part has the checksum of the whole. Its buffers follow as the parts −1,
# −2 and so on, each with its own checksum.
TABLE = """create table if not exists checkpoints (
    run text, config integer, seed integer, steps integer, part integer, checksum integer,
    content blob, primary key (run, config, seed, steps, part))"""
TRIAL = "run = ? and config = ? and seed = ?"
INSERT = "insert into checkpoints values (?, ?, ?, ?, ?, ?, ?)"
PART_BYTES = 2**24
SMALL = 2**23  # bytes: up to this, a checkpoint is copied, and written while its trial goes on
PATIENCE_SECONDS = 30.0
# Slow trials keep earlier checkpoints, to fork from. A run's take at most this much of the disk.
MOST_EARLIER, EARLIER_BYTES, SHARE_OF_FREE_SPACE = 30, 2**30, 0.02
SQLITE_MAGIC = bytes.fromhex("d9d505f920a163d7")
DAMAGE = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
Answer = TypeVar("Answer")


class Checkpoint(NamedTuple):
    """`content` has all but the large arrays, such as a replay, and so it is enough to act with."""

    steps: int
    content: bytes
    buffers: Sequence[Any] = ()  # those arrays, in pieces that are fetched one at a time
    borrowed: int = 0  # their size, if they are a trainer's own memory, and last until it goes on

    def copied(self) -> "Checkpoint":
        """All in this process's memory."""
        return Checkpoint(self.steps, self.content, tuple(map(bytes, self.buffers)))


class Fetched(Sequence[bytes]):
    """Buffers that are fetched one at a time, as they are asked for."""

    def __init__(self, fetch: Callable[[int], bytes], count: int) -> None:
        self._fetch, self._count = fetch, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: Any) -> Any:
        return self._fetch(range(self._count)[number])


class Damaged(OSError):
    """The file's content is at fault, so trying again would not help."""


class Checkpoints:
    """A file that is missing or damaged holds none. One that is only busy is waited for, and if it
    stays out of reach, reading raises InputError and writing raises OSError."""

    def __init__(self, run_path: Path, run_id: str) -> None:
        self.path, self.run_id = beside(run_path, WEIGHTS), run_id

    def steps(self) -> dict[tuple[int, int], int]:
        """How far each saved trial had got, by configuration and seed."""
        return {(config, seed): steps for config, seed, steps in self.listed()}

    def listed(self) -> list[tuple[int, int, int]]:
        """The configuration, seed and steps of every checkpoint, earliest first."""

        def every(database: sqlite3.Connection) -> list[tuple[int, int, int]]:
            query = "select config, seed, steps from {} where run = ? and part = 0"
            found = (database.execute(query.format(t), (self.run_id,)) for t in _tables(database))
            return [row for rows in found for row in rows if isinstance(row[2], int)]

        return sorted(self._look(every) or (), key=lambda row: row[2])

    def room_for(self, trials: int) -> int:
        """The bytes that each of a run's trials may spend on earlier checkpoints."""
        free = shutil.disk_usage(self.path.parent).free
        return int(min(EARLIER_BYTES, SHARE_OF_FREE_SPACE * free) / trials)

    def read(
        self, config: int, seed: int, at_most: int | None = None, to_act: bool = False
    ) -> Checkpoint | None:
        """A trial's latest intact checkpoint, of `at_most` so many steps. If it is only `to_act`
        with, its buffers are not even looked at until they are wanted."""
        trial = (self.run_id, int(config), int(seed))
        limit = 2**62 if at_most is None else int(at_most)

        def latest(database: sqlite3.Connection) -> Checkpoint | None:
            candidates = [
                (steps, checksum, table)
                for table in _tables(database)
                for steps, checksum in database.execute(
                    f"select steps, checksum from {table} where {TRIAL} and part = 0", trial
                )
                if isinstance(steps, int) and steps <= limit
            ]
            for steps, checksum, table in sorted(candidates, key=lambda found: -found[0]):
                rows, key = f"from {table} where {TRIAL} and steps = ?", (*trial, steps)
                parts = database.execute(f"select content {rows} and part >= 0 order by part", key)
                content = b"".join(part for (part,) in parts if isinstance(part, bytes))
                (size,) = database.execute(f"select count(*) {rows} and part < 0", key).fetchone()
                is_intact = zlib.crc32(content) == checksum
                if is_intact and (to_act or all(_buffer(database, key, n) for n in range(size))):
                    buffers = Fetched(partial(self._read_buffer, key), size) if size else ()
                    return Checkpoint(steps, content, buffers)
            if candidates:
                raise Damaged("a checksum does not match")
            return None

        return self._look(latest)

    def _read_buffer(self, key: tuple[Any, ...], number: int) -> bytes:
        if not (found := self._look(lambda database: _buffer(database, key, number))):
            raise Damaged("a part of it is damaged, or has just been replaced")
        return found

    def write(
        self,
        checkpoints: Mapping[tuple[int, int], Checkpoint],
        patience: float | None = None,
        room: int = 0,
    ) -> None:
        """Save all or none. A trial keeps `room` bytes of its earlier ones, and all later ones."""

        def replace(database: sqlite3.Connection) -> None:
            database.execute(TABLE)
            for (config, seed), checkpoint in checkpoints.items():
                key = (self.run_id, int(config), int(seed), int(checkpoint.steps))
                _make_room(database, key, room)
                _insert(database, key, checkpoint)

        self._transact(replace, "rwc", patience)

    def forget_after(self, ends: Mapping[tuple[int, int], int]) -> None:
        """Remove these trials' checkpoints of more steps."""

        def remove(database: sqlite3.Connection) -> None:
            keys = [(self.run_id, *trial, steps) for trial, steps in ends.items()]
            for table in _names(database) & {"checkpoints", *CHECKPOINT_TABLES}:
                database.executemany(f"delete from {table} where {TRIAL} and steps > ?", keys)

        if ends:
            self._transact(remove, "rwc")

    def inherit(
        self, other: "Checkpoints", places: list[int], configs: list[Configuration]
    ) -> None:
        """Copy a parent's checkpoints into its fork, as far as the fork's results go.

        `places` has the place in the parent of each of the fork's configurations.
        """
        children = grouped(range(len(places)), lambda place: places[place])
        room = self.room_for(sum(len(config.seeds) for config in configs))
        batch: dict[tuple[int, int], Checkpoint] = {}
        seeds, size = {seed: trial for trial, seed in enumerate(configs[0].seeds)}, 0
        for source, seed, steps in other.listed():
            found = children.get(source, []) if seed in seeds else []
            trials = [(p, seed) for p in found if steps <= configs[p].steps[seeds[seed]]]
            if trials and (checkpoint := other.read(source, seed, steps)):
                if trials[0] in batch or size > PART_BYTES:
                    self.write(batch, room=room)
                    batch, size = {}, 0
                batch |= dict.fromkeys(trials, checkpoint)
                size += len(checkpoint.content)
        if batch:
            self.write(batch, room=room)

    def set_aside_if_damaged(self) -> Path | None:
        """Make way for new checkpoints, without destroying what cannot be read. Return where to."""

        def check(database: sqlite3.Connection) -> bool:
            for table in _tables(database):
                database.execute(f"select run, config, seed, steps, part, checksum from {table}")
            return database.execute("pragma quick_check").fetchall() == [("ok",)]

        if not os.path.lexists(self.path) or self._look(check):
            return None
        names = (beside(self.path, f"{WEIGHTS}-damaged{n or ''}") for n in count())
        aside = Checkpoints(self.path, self.run_id)
        aside.path = next(name for name in names if not os.path.lexists(name))
        with suppress(FileNotFoundError):
            beside(self.path, ROLLBACK).rename(f"{aside.path}-journal")
        self.path.rename(aside.path)
        self.copy_from(aside)
        return aside.path

    def copy_from(self, other: "Checkpoints") -> None:
        """Take every trial's latest checkpoint that can be read there."""
        for trial in other.steps():
            if checkpoint := other.read(*trial):
                self.write({trial: checkpoint})

    def _look(self, query: Callable[[sqlite3.Connection], Answer]) -> Answer | None:
        if not os.path.lexists(self.path):
            return None
        # Another host's locks may not show here. Its write under way would then look like damage,
        # or like a crash that SQLite should roll back.
        holder = live_holder(self.path)
        elsewhere = holder is not None and not holder.is_local
        for retries in reversed(range(10 if elsewhere else 1)):
            try:
                return self._transact(query, "ro" if elsewhere else "rw")
            except OSError as error:
                if retries:
                    time.sleep(0.3)
                elif elsewhere or not isinstance(error, Damaged):
                    raise InputError(f"Cannot read the weights just now: {error}.") from None
        return None

    def _transact(
        self, work: Callable[[sqlite3.Connection], Answer], mode: str, patience: float | None = None
    ) -> Answer:
        self._check_files()
        address = f"{self.path.absolute().as_uri()}?mode={mode}"
        timeout = PATIENCE_SECONDS if patience is None else patience
        try:
            with closing(sqlite3.connect(address, timeout=timeout, uri=True)) as database, database:
                database.execute("pragma trusted_schema = off")
                database.execute("pragma page_size = 16384")  # a third of the time, for large ones
                database.execute("pragma secure_delete = off")  # or what is dropped is written over
                database.execute("begin immediate" if mode == "rwc" else "begin")
                active = "select 1 from sqlite_master where type in ('view', 'trigger')"
                if database.execute(active).fetchone():
                    raise Damaged(f"{self.path.name} holds more than data")
                return work(database)
        except (sqlite3.Error, UnicodeError) as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            raise (Damaged if code in DAMAGE else OSError)(f"{self.path.name}: {error}") from None

    def _check_files(self) -> None:
        try:
            if self.path.is_symlink() or (self.path.exists() and not self.path.is_file()):
                raise Unreadable("not a regular file")
            rollback = Path(f"{self.path}-journal")
            with suppress(FileNotFoundError), open_for_reading(rollback, any_size=True) as file:
                file.seek(max(os.fstat(file.fileno()).st_size - len(SQLITE_MAGIC), 0))
                if file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC:  # SQLite would delete that file
                    raise Unreadable("its rollback journal names another file")
        except Unreadable as error:
            raise Damaged(f"{self.path.name}: {error}") from None


def surplus(sizes: dict[int, float], latest: int, room: int) -> list[int]:
    """The steps of the earlier checkpoints to drop: always the one that leaves the least gap."""
    kept, dropped = sorted(sizes), []
    while kept and (len(kept) > MOST_EARLIER or sum(sizes[steps] for steps in kept) >= room):
        gaps = [
            after - before
            for before, after in zip([0, *kept[:-1]], [*kept[1:], latest], strict=True)
        ]
        dropped.append(kept.pop(gaps.index(min(gaps))))
    return dropped


def _make_room(database: sqlite3.Connection, key: tuple[Any, ...], room: int) -> None:
    """Remove the checkpoint at this key, and the trial's earlier ones that do not fit."""
    *trial, steps = key
    for table in _names(database) & {*CHECKPOINT_TABLES}:
        database.execute(f"delete from {table} where {TRIAL} and steps <= ?", key)
    sizes = (
        f"select steps, total(length(content)) from checkpoints where {TRIAL} "
        "and steps < ? group by steps"
    )
    for old in (*surplus(dict(database.execute(sizes, key)), steps, room), steps):
        database.execute(f"delete from checkpoints where {TRIAL} and steps = ?", (*trial, old))


def _insert(database: sqlite3.Connection, key: tuple[Any, ...], checkpoint: Checkpoint) -> None:
    view, checksum = memoryview(checkpoint.content), zlib.crc32(checkpoint.content)
    for part, start in enumerate(range(0, len(view) or 1, PART_BYTES)):
        database.execute(INSERT, (*key, part, checksum, view[start : start + PART_BYTES]))
    for number, buffer in enumerate(checkpoint.buffers):
        database.execute(INSERT, (*key, -1 - number, zlib.crc32(buffer), buffer))


def _buffer(database: sqlite3.Connection, key: tuple[Any, ...], number: int) -> bytes | None:
    query = f"select checksum, content from checkpoints where {TRIAL} and steps = ? and part = ?"
    checksum, content = database.execute(query, (*key, -1 - number)).fetchone() or (None, None)
    return content if isinstance(content, bytes) and zlib.crc32(content) == checksum else None


def _names(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("select name from sqlite_master")}


def _tables(database: sqlite3.Connection) -> list[str]:
    """What to select checkpoints from."""
    names, known = _names(database), {"checkpoints": "checkpoints"} | CHECKPOINT_TABLES
    return [table for name, table in known.items() if name in names]
