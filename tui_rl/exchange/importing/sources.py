"""A log's files, which may still be growing, and naming them in every complaint."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tui_rl.errors import InputError
from tui_rl.exchange.importing.choices import NotYet
from tui_rl.runs.storage.files import open_for_reading

BLOCK = 2**19  # bytes that are parsed at once
EDGE = 1024  # bytes at each end of what has been read, which show whether it is still there
QUICK, RETRY_REST = 0.05, 50  # a file that is slow to fail is left for that many times as long


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the path before the message of any error."""
    try:
        yield
    except InputError as error:
        error.args = (f"{path}: {error}",)
        raise
    except OSError as error:
        kind = NotYet if isinstance(error, FileNotFoundError) else InputError
        raise kind(f"{error.filename or path}: {error.strerror or error}.") from None


class LogFile:
    """It is read again whenever it has changed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.failure: InputError | None = None  # why it cannot be read as it is now
        self.version: tuple[int, int, int] | None = None
        self.rewrites = 0  # how often what had been read was no longer there
        self.rows = 0
        self._retry_at = 0.0

    def update(self, final: bool) -> None:
        """Unless this is the `final` look, a row that is half written waits for its end."""
        if time.monotonic() < self._retry_at and not final:
            return
        began, before, self.version = time.thread_time(), self.version, None
        try:
            with blaming(self.path):
                facts = self.path.stat()
                self.version = facts.st_ino, facts.st_mtime_ns, facts.st_size
                if self.version != before:
                    with open_for_reading(self.path, follow=True) as file:
                        self._read(file)
                    self.failure = None
                if final and not self.failure:
                    self._finish()
        except InputError as error:
            self.failure, spent = error, time.thread_time() - began
            self._retry_at = time.monotonic() + (RETRY_REST * spent if spent > QUICK else 0)

    def latest(self, name: str) -> float | None:
        """The last value of a column or tag, if that is quick to tell."""
        return None

    def _read(self, file: BinaryIO) -> None:
        raise NotImplementedError

    def _finish(self) -> None:
        pass


def path_of(files: Sequence[LogFile]) -> Path:
    """One file's own path, or the folder of several."""
    return files[0].path if len(files) == 1 else files[0].path.parent


class GrowingFile(LogFile):
    """Only what has been added is read, unless the rest has changed too."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._offset, self._edges = 0, b""
        self._begin()

    def _read(self, file: BinaryIO) -> None:
        grown = os.fstat(file.fileno()).st_size > self._offset
        if self.rows and not self.failure and grown and self._edges_of(file) == self._edges:
            with suppress(InputError):  # it may have been rewritten just now
                return self._read_on(file)
        self.rewrites += bool(self.rows)
        self._offset = self.rows = 0
        self._begin()
        self._read_on(file)

    def _read_on(self, file: BinaryIO) -> None:
        """The edges come first, so that a rewrite during the reading is seen next time."""
        start, self._offset = self._offset, os.fstat(file.fileno()).st_size
        self._edges, places = self._edges_of(file), range(start, self._offset, BLOCK)

        def blocks() -> Iterator[bytes]:
            return (os.pread(file.fileno(), min(BLOCK, places.stop - at), at) for at in places)

        self._expect(blocks())
        for at, block in zip(places, blocks(), strict=True):
            self._take(block, more=at != places[-1])

    def _edges_of(self, file: BinaryIO) -> bytes:
        size = min(EDGE, self._offset)
        return b"".join(os.pread(file.fileno(), size, at) for at in (0, self._offset - size))

    def _begin(self) -> None:
        """Forget all that has been read."""
        raise NotImplementedError

    def _expect(self, blocks: Iterator[bytes]) -> None:
        """A quick first look at what is about to be taken."""

    def _take(self, block: bytes, more: bool) -> None:
        raise NotImplementedError
