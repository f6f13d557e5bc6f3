"""A folder of runs, which several processes can share."""

import fcntl
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tui_rl import limits
from tui_rl.errors import InputError, as_text, quoted
from tui_rl.runs import document, journal, stats
from tui_rl.runs.document import Unreadable
from tui_rl.runs.files import JOURNAL, ROLLBACK, STOP, WEIGHTS, beside, open_for_reading, replacing
from tui_rl.runs.labels import by_algorithm, values_taken
from tui_rl.runs.model import UNDER_WAY, Header, Record

EXAMPLES = Path(__file__).parent.parent / "examples"
EDITABLE = ("name", "notes", "starred")
LONGEST_FIRST_LINE = 2**24


@dataclass(frozen=True)
class Entry:
    """A file in the folder: its header, or the reason that it cannot be read."""

    path: Path
    header: Header | None
    problem: str | None = None


class Store:
    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        chosen = folder or os.environ.get("TUI_RL_DIR") or "saved_runs"
        self.folder = Path(os.path.expanduser(chosen)).absolute()
        self._known: dict[str, tuple[tuple[int, int], Entry]] = {}
        self._listed_at: int | None = None

    def may_have_changed(self) -> bool:
        """Since `entries`. Every save renames a file, which changes the folder's own time."""
        headers = (entry.header for _, entry in self._known.values())
        live = any(header and header.status in UNDER_WAY for header in headers)
        return live or self._modified() != self._listed_at

    def _modified(self) -> int | None:
        try:
            return self.folder.stat().st_mtime_ns
        except OSError:
            return None

    def entries(self) -> list[Entry]:
        """Newest first, then the files that cannot be read."""
        self._listed_at = self._modified()
        known = {}
        try:
            with os.scandir(self.folder) as files:
                for file in files:
                    if file.name.endswith(".json") and not file.name.startswith("."):
                        with suppress(FileNotFoundError):
                            known[file.name] = self._entry(file)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise InputError(f"Cannot read {self.folder}: {error.strerror}.") from None
        self._known = known
        return sorted(
            (entry for _, entry in known.values()),
            key=lambda e: (-e.header.created.timestamp() if e.header else 0, e.path.name),
        )

    def _entry(self, file: os.DirEntry[str]) -> tuple[tuple[int, int], Entry]:
        facts = file.stat(follow_symlinks=False)
        version = (facts.st_ino, facts.st_mtime_ns)
        seen, entry = self._known.get(file.name, (None, None))
        if entry and seen == version and not (entry.header and entry.header.status in UNDER_WAY):
            return version, entry
        path = self.folder / file.name
        try:
            return version, Entry(path, read_header(path))
        except Unreadable as error:
            return version, Entry(path, None, str(error))

    def find(self, reference: str | os.PathLike[str]) -> Path:
        """A path, an id, a name, a unique start of an id, or `last`."""
        text = os.fspath(reference)
        if (os.sep in text or text.endswith(".json")) and os.path.isfile(os.path.expanduser(text)):
            return Path(text).expanduser().resolve()  # the user's own link is followed
        entries = self.entries()
        runs = [(entry.path, entry.header) for entry in entries if entry.header]
        if text == "last" and runs:
            return runs[0][0]
        for matches in (
            [entry.path for entry in entries if text in (entry.path.stem, entry.path.name)],
            [path for path, header in runs if header.id == text],
            [path for path, header in runs if header.name == text],
            [path for path, header in runs if text and header.id.startswith(text)],
        ):
            if len(matches) > 1:
                some = ", ".join(path.stem for path in matches[:5])
                raise InputError(f"{quoted(text)} matches {len(matches)} runs, such as {some}.")
            if matches:
                return matches[0]
        raise InputError(f"No run {quoted(text)} in {self.folder}. `tui-rl list` shows them.")

    def place(self, record: Record) -> Path:
        """Give a new run its path, and make sure that it can be written there."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise unwritable(self.folder, error) from None
        record.path = self.folder / f"{record.header.id}.json"
        return record.path

    def add(self, record: Record) -> Record:
        """Save a run that is already complete."""
        self.place(record)
        try:
            save(record)
        except OSError as error:
            raise unwritable(self.folder, error) from None
        return record

    def delete(self, path: Path) -> None:
        """Move a run to the folder's `.trash`, from which `restore` brings it back."""
        if journal.is_locked(path):
            raise InputError("Stop that run before deleting it.")
        (self.folder / ".trash").mkdir(exist_ok=True)
        _move(path, self.folder / ".trash" / path.name)

    def restore(self, path: Path) -> None:
        _move(self.folder / ".trash" / path.name, path)


def _move(source: Path, target: Path) -> None:
    if target.parent.is_symlink() and target.parent.name == ".trash":
        raise InputError(f"{target.parent} is a symbolic link, which is not followed.")
    for suffix in (WEIGHTS, ROLLBACK, JOURNAL):
        with suppress(FileNotFoundError):
            beside(source, suffix).rename(beside(target, suffix))
    source.rename(target)


def unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot save runs in {folder}: {error.strerror or error}. Choose another with --dir."
    )


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unreadable(error.strerror or str(error)) from None


def _stored_header(path: Path) -> tuple[Header, int]:
    """The header, and the length of the line that holds it: 0 if the file is laid out otherwise."""
    with _reading(), open_for_reading(path) as file:
        line = file.readline(LONGEST_FIRST_LINE)
        file.seek(max(os.fstat(file.fileno()).st_size - 4, 0))
        if line.endswith(b"},\n") and file.read() == b"\n]}\n":  # as we write it, and not cut short
            with suppress(Unreadable):
                return document.decode_header(document.parse(line[:-2] + b"}")), len(line)
        file.seek(0)
        return document.decode(file.read()).header, 0


def read_header(path: Path) -> Header:
    header, _ = _stored_header(path)
    return load(path).header if header.status in UNDER_WAY else header  # the journal knows more


def load(path: Path) -> Record:
    return Follower(path).record


class Follower:
    """Reads a run, and keeps up with it while another process trains it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._version: tuple[int, int] | None = None
        self._position = 0
        self.record: Record
        self.poll()

    def poll(self) -> Record:
        # A trainer saves, then removes its journal, then unlocks. Look in the opposite order.
        alive = journal.is_locked(self.path)
        try:
            entries = open_for_reading(beside(self.path, JOURNAL))
        except (OSError, Unreadable):
            entries = None
        try:
            with _reading(), open_for_reading(self.path) as file:
                facts = os.fstat(file.fileno())
                if self._version != (facts.st_ino, facts.st_mtime_ns):
                    self.record = document.decode(file.read())
                    self.record.path, self._position = self.path, 0
                    self._version = (facts.st_ino, facts.st_mtime_ns)
            header = self.record.header
            if header.status in UNDER_WAY:
                if entries:
                    entries.seek(self._position)
                    journal.read_into(self.record, entries)
                    self._position = entries.tell()
                if not alive and not journal.is_locked(self.path):
                    header.status, header.pid = "interrupted", None
                refresh_header(self.record)
        finally:
            if entries:
                entries.close()
        return self.record


def refresh_header(record: Record) -> None:
    header, configs = record.header, record.configs
    header.algorithms, header.configurations = list(by_algorithm(configs)), len(configs)
    header.settings, header.env_steps = values_taken(configs), record.env_steps
    started = configs and header.env_steps
    best = stats.summarise(record, stats.ranked(record)[0]).score if started else math.nan
    header.score = best if math.isfinite(best) else None


@contextmanager
def _editing(path: Path) -> Iterator[None]:
    """Keeps a rename in one process from undoing a save in another."""
    lock = os.open(path.parent / ".lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        with suppress(PermissionError):
            os.fchmod(lock, 0o666)  # it is empty, and everyone who shares the folder needs it
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def save(record: Record) -> None:
    """Write the run, keeping any name, notes or star that were changed in its file meanwhile."""
    assert record.path
    refresh_header(record)
    with _editing(record.path):
        with suppress(Unreadable):
            stored, _ = _stored_header(record.path)
            for name in EDITABLE:
                setattr(record.header, name, getattr(stored, name))
        write(record, record.path)


def write(record: Record, path: Path) -> None:
    with replacing(path) as file:
        file.writelines(document.encode(record))


def check_text(name: str, text: str) -> str:
    limit = limits.NOTES_LENGTH if name == "notes" else limits.NAME_LENGTH
    if not isinstance(text, str):
        raise InputError(f"The {name} must be text, not {quoted(text)}.", name)
    if len(text) > limit:
        raise InputError(
            f"The {name} can be up to {limit:,} characters long, not {len(text):,}.", name
        )
    return as_text(text)


def edit(path: Path, **changes: Any) -> None:
    """Change a saved run's name, notes or star."""
    changes = {k: check_text(k, v) if isinstance(v, str) else v for k, v in changes.items()}
    with _editing(path):
        header, line_length = _stored_header(path)
        with open_for_reading(path) as old:
            if not line_length:
                record = document.decode(old.read())
                return write(replace(record, header=replace(header, **changes)), path)
            with replacing(path) as new:
                new.write(document.first_line(replace(header, **changes)))
                old.seek(line_length)
                shutil.copyfileobj(old, new)


def request_stop(path: Path) -> bool:
    """Ask whichever process trains this run to stop. Return whether there is one."""
    if not journal.is_locked(path):
        return False
    with suppress(FileExistsError):
        beside(path, STOP).touch(exist_ok=False)
    return True
