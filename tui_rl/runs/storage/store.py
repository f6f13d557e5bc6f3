"""A folder of runs, which several processes can share."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from tui_rl.errors import InputError, quoted
from tui_rl.experiment import checked_text
from tui_rl.runs.model import UNDER_WAY, Header, Record
from tui_rl.runs.storage import document, journal, lease, migration, streaming
from tui_rl.runs.storage.files import (
    JOURNAL,
    STOP,
    Unreadable,
    beside,
    open_for_reading,
    replacing,
    revision_of,
)
from tui_rl.runs.storage.header import refresh_header
from tui_rl.runs.storage.trash import Trash

EXAMPLES = Path(__file__).parents[2] / "examples"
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
        self.trash = Trash(self.folder)
        self._known: dict[str, tuple[object, Entry]] = {}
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
        if self._listed_at is None:
            self.trash.tidy()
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

    def _entry(self, file: os.DirEntry[str]) -> tuple[object, Entry]:
        facts = file.stat(follow_symlinks=False)
        version = (facts.st_ino, facts.st_mtime_ns)
        seen, entry = self._known.get(file.name, (None, None))
        if entry and seen == version and not (entry.header and entry.header.status in UNDER_WAY):
            # Another host's trainer may only have been silent for a while.
            interrupted = entry.header and entry.header.status == "interrupted"
            if not (interrupted and journal.is_locked(entry.path)):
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
        self.trash.tidy()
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
        if journal.is_locked(path, certain=True):
            raise InputError("Stop that run before deleting it.")
        self.trash.put(path)

    def restore(self, path: Path) -> None:
        self.trash.restore(path)


def unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot save runs in {folder}: {error.strerror or error}. Choose another with --dir."
    )


@contextmanager
def _reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with open_for_reading(path, any_size=True) as file:
            yield file
    except OSError as error:
        raise Unreadable(error.strerror or str(error)) from None
    except MemoryError:
        raise Unreadable("there is not enough memory to open it") from None


def _first_line(file: BinaryIO) -> dict[str, Any] | None:
    """The version and header, if the file is laid out as we write it, and is not cut short."""
    file.seek(max(os.fstat(file.fileno()).st_size - len(document.ENDING), 0))
    ending = file.read()
    file.seek(0)
    if ending == document.ENDING and (line := file.readline(LONGEST_FIRST_LINE)).endswith(b"},\n"):
        with suppress(Unreadable):
            data = streaming.loads(line[:-2] + b"}")
            if data.keys() == {"format", "version", "header"}:
                return data
    file.seek(0)
    return None


def _parse(file: BinaryIO) -> Any:
    return streaming.load(file, ragged=(document.SERIES, migration.SERIES))


def read_header(path: Path) -> Header:
    """As quickly as it can be known."""
    with _reading(path) as file:
        data = _first_line(file)
    if data:
        header = document.decode_header(data)
        if header.status not in UNDER_WAY:
            if not migration.outdates(data, header):
                return header
        elif journal.is_locked(path):
            with suppress(Unreadable):
                live = document.decode_header(data | {"header": lease.published(path)})
                kept = {name: getattr(header, name) for name in (*EDITABLE, "status")}
                return replace(live, **kept)
            return header
    return load(path).header


def load(path: Path) -> Record:
    return Follower(path).record


def load_confirmation(record: Record) -> Record | None:
    """The run that confirmed a search, if it is still beside it."""
    confirmation = record.details.confirmation
    if record.path and confirmation and confirmation.run and confirmation.run.isalnum():
        with suppress(Unreadable):
            fresh = load(record.path.with_name(f"{confirmation.run}.json"))
            return None if fresh.details.confirmation else fresh  # ours never confirm in turn
    return None


class Follower:
    """Reads a run, and keeps up with it while another process trains it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._revision: object = None
        self._position: int | None = 0  # in the journal; None if it was read with the run
        self.record: Record
        self.poll()

    def poll(self) -> Record:
        # A trainer saves, then removes its journal, then unlocks. Look in the opposite order.
        alive = journal.is_locked(self.path)
        try:
            entries = open_for_reading(beside(self.path, JOURNAL), any_size=True)
        except (OSError, Unreadable):
            entries = None
        try:
            with _reading(self.path) as file:
                self._read(file, entries)
                if self._status in UNDER_WAY:
                    self._catch_up(entries, alive or journal.is_locked(self.path))
        finally:
            if entries:
                entries.close()
        return self.record

    def _read(self, file: BinaryIO, entries: BinaryIO | None) -> None:
        facts = os.fstat(file.fileno())
        saved, logged = (facts.st_ino, facts.st_mtime_ns), revision_of(beside(self.path, JOURNAL))
        if self._revision in (saved, (saved, logged)):
            return
        data = _parse(file)
        if migration.applies_to(data):  # it is converted whole, with its journal
            self.record, self._revision = migration.decode(data, entries), (saved, logged)
            self._position = None
        else:
            self.record, self._revision, self._position = document.decode(data), saved, 0
        self.record.path, self._status = self.path, self.record.header.status

    def _catch_up(self, entries: BinaryIO | None, alive: bool) -> None:
        if entries and self._position is not None:
            entries.seek(self._position)
            journal.read_into(self.record, entries)
            self._position = entries.tell()
        if alive:
            self.record.header.status = self._status
        else:
            self.record.header.status, self.record.header.pid = "interrupted", None
        refresh_header(self.record)


@contextmanager
def _editing(path: Path) -> Iterator[None]:
    """Keeps a rename in one process from undoing a save in another."""
    lock = os.open(path.parent / ".lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        with suppress(PermissionError):
            os.fchmod(lock, 0o666)  # it is empty, and everyone who shares the folder needs it
        with suppress(OSError):  # some file systems have no locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def save(record: Record) -> None:
    """Write the run, keeping any name, notes or star that were changed in its file meanwhile."""
    assert record.path
    refresh_header(record)
    with _editing(record.path):
        with suppress(Unreadable), _reading(record.path) as file:
            stored = document.decode_header(_first_line(file) or _parse(file))
            for name in EDITABLE:
                setattr(record.header, name, getattr(stored, name))
        write(record, record.path)


def write(record: Record, path: Path) -> None:
    with replacing(path) as file:
        file.writelines(document.encode(record))


def edit(path: Path, **changes: Any) -> None:
    """Change a saved run's name, notes or star, and nothing else in its file."""
    changes = {k: checked_text(k, v) if isinstance(v, str) else v for k, v in changes.items()}
    with _editing(path):
        revision = revision_of(path)
        with open_for_reading(path, any_size=True) as old, replacing(path) as new:
            if data := _first_line(old):
                document.decode_header(data)
                new.write(document.first_line(data["header"] | changes, data["version"]))
                shutil.copyfileobj(old, new)
            else:
                document.decode_header(data := streaming.load(old))
                new.write(streaming.dumps(data | {"header": data["header"] | changes}))
            new.flush()
            os.fsync(new.fileno())
            if revision_of(path) != revision:  # the lock may not reach another host
                raise InputError("That run was being saved just then. Try again.")


def request_stop(path: Path) -> bool:
    """Ask whichever process trains this run to stop. Return whether there is one."""
    if not journal.is_locked(path, certain=True):
        return False
    with suppress(FileExistsError):
        beside(path, STOP).touch(exist_ok=False)
    return True
