"""Each trial's latest state, in one SQLite file beside the run. A state is safetensors bytes."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from tui_rl.runs.files import WEIGHTS, beside

TABLE = """create table if not exists states (
    config integer, seed integer, run text, steps integer, checksum integer, state blob,
    primary key (config, seed))"""


class State(NamedTuple):
    steps: int
    content: bytes


States = dict[tuple[int, int], State]  # by configuration and seed


class Weights:
    def __init__(self, run_path: Path, run_id: str) -> None:
        self.path, self.run_id = beside(run_path, WEIGHTS), run_id

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        if self.path.is_symlink() or (self.path.exists() and not self.path.is_file()):
            raise sqlite3.DatabaseError("not a regular file")
        with closing(sqlite3.connect(self.path, timeout=1)) as database, database:
            database.execute("pragma trusted_schema = off")
            if database.execute(
                "select 1 from sqlite_master where type in ('view', 'trigger')"
            ).fetchone():
                raise sqlite3.DatabaseError("it holds more than data")
            yield database

    def write(self, states: States) -> None:
        rows = [
            (*key, self.run_id, steps, zlib.crc32(content), content)
            for key, (steps, content) in states.items()
        ]
        try:
            with self._database() as database:
                database.execute("begin")
                database.execute(TABLE)
                database.executemany("replace into states values (?, ?, ?, ?, ?, ?)", rows)
        except sqlite3.Error as error:
            raise OSError(f"{self.path.name}: {error}") from None

    def set_aside_if_damaged(self) -> None:
        if self.path.is_symlink() or (self.path.exists() and not self.steps()):
            self.path.replace(self.path.with_suffix(f"{WEIGHTS}-damaged"))

    def _select(self, query: str, *values: object) -> list[tuple]:
        """Nothing, if the file is missing or damaged: training can always start from the seed."""
        if not self.path.exists():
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
            "select steps, checksum, state from states where run = ? and config = ? and seed = ?"
        )
        for steps, checksum, content in self._select(query, config, seed):
            if isinstance(content, bytes) and zlib.crc32(content) == checksum:
                return State(steps, content)
        return None
