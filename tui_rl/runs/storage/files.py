"""A run's files, and writing them so that a crash leaves the old content or the new."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tui_rl import limits
from tui_rl.errors import InputError

JOURNAL, WEIGHTS, STOP, STEER, LEASE = ".journal", ".weights", ".stop", ".steer", ".lease"
ROLLBACK = ".weights-journal"  # SQLite's own, there only while it writes or after a kill


class Unreadable(InputError):
    """A file that is damaged, foreign, or from a newer release."""


def beside(path: Path, suffix: str) -> Path:
    """A companion of a run's JSON. Its name comes from that file's, never from its content."""
    return path.with_suffix(suffix)


def open_for_reading(path: Path, follow: bool = False, any_size: bool = False) -> BinaryIO:
    """Only a plain file of a sane size: a link could leave the folder, and a pipe could hang."""
    if not follow and path.is_symlink():
        raise Unreadable("a symbolic link, which is not followed")
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | (0 if follow else os.O_NOFOLLOW))
    facts = os.fstat(descriptor)
    if stat.S_ISREG(facts.st_mode) and (any_size or facts.st_size <= limits.RUN_FILE_BYTES):
        return os.fdopen(descriptor, "rb")
    os.close(descriptor)
    too_large = f"larger than the limit of {limits.RUN_FILE_BYTES // 2**30} GiB"
    raise Unreadable(too_large if stat.S_ISREG(facts.st_mode) else "not a regular file")


def revision_of(path: Path) -> tuple[int, int, int] | None:
    """Something that changes whenever the file does."""
    try:
        facts = path.lstat()
    except OSError:
        return None
    return facts.st_ino, facts.st_mtime_ns, facts.st_size


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, whole, when the block ends without an error."""
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.is_file():
            draft.chmod(stat.S_IMODE(path.stat().st_mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)  # makes the rename itself survive a power cut
    finally:
        os.close(folder)
