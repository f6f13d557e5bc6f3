"""Each trial's latest state, in one SQLite file beside the run. A state is safetensors bytes."""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tui_rl.runs.document import Unreadable
from tui_rl.runs.files import ROLLBACK, WEIGHTS, beside, open_for_reading

TABLE = """create table if not exists states (
    config integer, seed integer, run text, steps integer, checksum integer, seal blob, state blob,
    primary key (config, seed))"""
SQLITE_MAGIC = bytes.fromhex("d9d505f920a163d7")


class State(NamedTuple):
    steps: int
    content: bytes
    seal: bytes = b""


States = dict[tuple[int, int], State]  # by configuration and seed


class Weights:
    def __init__(self, run_path: Path, run_id: str) -> None:
        self.path, self.run_id = beside(run_path, WEIGHTS), run_id

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            self._check_files()
        except (OSError, Unreadable) as error:
            raise sqlite3.DatabaseError(error) from None
        with closing(sqlite3.connect(self.path, timeout=1)) as database, database:
            database.execute("pragma trusted_schema = off")
            if database.execute(
                "select 1 from sqlite_master where type in ('view', 'trigger')"
            ).fetchone():
                raise sqlite3.DatabaseError("it holds more than data")
            yield database

    def _check_files(self) -> None:
        if self.path.is_symlink() or (self.path.exists() and not self.path.is_file()):
            raise Unreadable("not a regular file")
        with suppress(FileNotFoundError), open_for_reading(beside(self.path, ROLLBACK)) as file:
            file.seek(max(os.fstat(file.fileno()).st_size - len(SQLITE_MAGIC), 0))
            if file.read() == SQLITE_MAGIC:  # SQLite would delete the file that is named there
                raise Unreadable("its rollback journal names another file")

    def write(self, states: States) -> None:
        rows = [
            (*key, self.run_id, steps, zlib.crc32(content), seal, content)
            for key, (steps, content, seal) in states.items()
        ]
        try:
            with self._database() as database:
                database.execute("begin")
                database.execute(TABLE)
                database.executemany("replace into states values (?, ?, ?, ?, ?, ?, ?)", rows)
        except sqlite3.Error as error:
            raise OSError(f"{self.path.name}: {error}") from None

    def set_aside_if_damaged(self) -> None:
        """Make way for new states, without destroying what cannot be read."""
        query = (
            "select * from pragma_quick_check where exists (select seal from states where run=?)"
        )
        if self._select(query) != [("ok",)]:
            for suffix in (WEIGHTS, ROLLBACK):
                with suppress(FileNotFoundError):
                    beside(self.path, suffix).replace(beside(self.path, f"{suffix}-damaged"))

    def _select(self, query: str, *values: object) -> list[tuple]:
        """Nothing, if the file is missing or damaged: training can always start from the seed."""
        if not os.path.exists(self.path):
            return []
        try:
            with self._database() as database:
                return database.execute(query, (self.run_id, *values)).fetchall()
        except sqlite3.Error:
            return []

    def steps(self) -> dict[tuple[int, int], int]:
        """How far each saved trial had got."""
        found = self._select("select config, seed, steps from states where run = ?")
        return {(config, seed): steps for config, seed, steps in found if isinstance(steps, int)}

    def read(self, config: int, seed: int) -> State | None:
        query = (
            "select checksum, steps, state, seal from states where (run, config, seed) = (?,?,?)"
        )
        match self._select(query, config, seed):
            case [(checksum, int(steps), bytes(content), bytes(seal))]:
                if zlib.crc32(content) == checksum:
                    return State(steps, content, seal)
        return None
