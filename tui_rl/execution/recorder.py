"""Keeping a run on disk while it trains."""

import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from tui_rl.runs.model import Record, Update
from tui_rl.runs.storage import store
from tui_rl.runs.storage.checkpoints import Checkpoint, Checkpoints
from tui_rl.runs.storage.files import STOP, beside
from tui_rl.runs.storage.journal import JournalWriter

States = dict[tuple[int, int], Checkpoint]


class Recorder:
    """Workers hand over updates and states. One other thread writes them, so none waits on a disk.

    What cannot be written stays in memory, and is offered again.
    """

    def __init__(self, record: Record, journal: JournalWriter) -> None:
        assert record.path
        self.record, self.journal = record, journal
        self.checkpoints = Checkpoints(record.path, record.header.id)
        self.problem: str | None = None  # why the run is not where it was meant to be
        self.saved = False
        self._stop_file = beside(record.path, STOP)
        self._lock = threading.Lock()
        self._updates: list[Update] = []
        self._states: States = {}
        self._open = True
        self._configs_on_disk = len(record.configs)
        self._stop_file.unlink(missing_ok=True)
        self.checkpoints.set_aside_if_damaged()
        if not journal.is_empty:  # readers must not apply a dead process's entries to this sitting
            status, record.header.status = record.header.status, "interrupted"
            store.save(record)
            journal.restart()
            record.header.status = status
        store.save(record)

    def add(self, update: Update, seed: int = 0, state: Checkpoint | None = None) -> None:
        with self._lock:
            if self._open:
                self.record.configs[update.config].apply(update)
                self._updates.append(update)
                if state:
                    self._states[update.config, seed] = state

    def stop_was_requested(self) -> bool:
        return os.path.exists(self._stop_file)

    def flush(self) -> None:
        with self._lock:
            updates, states = self._updates[:], dict(self._states)
        with suppress(OSError):
            new = range(self._configs_on_disk, len(self.record.configs))
            if updates or new:  # first, so that a saved state is never ahead of the saved episodes
                self.journal.append(updates, self.record, new)
                self._configs_on_disk = new.stop
                del self._updates[: len(updates)]
            self._write_states(states)

    def _write_states(self, states: States) -> None:
        if states:
            self.checkpoints.write(states)
        with self._lock:
            self._states = {k: v for k, v in self._states.items() if states.get(k) is not v}

    def save(self) -> None:
        """Rewrite the JSON for a new status."""
        self.flush()
        with self._lock, suppress(OSError):
            store.save(self.record)

    def close(self) -> None:
        """Take no more: a worker that answers after this is too late."""
        with self._lock:
            self._open = False

    def finish(self) -> None:
        """Fold everything into the JSON. If that fails, find the run another home."""
        assert self.record.path
        _note_versions(self.record)
        if self._states:  # before the JSON says that it is over, after which nobody looks for them
            self.flush()
        try:
            store.save(self.record)
            self._write_states(self._states)
            self.saved = True
        except OSError as error:
            self._seek_refuge(
                f"Could not save in {self.record.path.parent}: {error.strerror or error}."
            )
        with suppress(OSError):
            self._stop_file.unlink()
        self.journal.close(remove=not self.problem)

    def _seek_refuge(self, problem: str) -> None:
        self.problem = problem
        for folder in _refuges():
            with suppress(OSError):
                self.save_in(folder)
                self.problem += f" The run is in {self.record.path} instead."
                return

    def save_in(self, folder: Path) -> None:
        assert self.record.path
        folder.mkdir(parents=True, exist_ok=True)
        path = folder.absolute() / self.record.path.name
        store.write(self.record, path)
        weights = Checkpoints(path, self.record.header.id)
        if self.checkpoints.steps():  # reading also undoes a write that failed half way
            with suppress(shutil.SameFileError):
                shutil.copyfile(self.checkpoints.path, weights.path)
        if self._states:
            weights.write(self._states)
        self.record.path, self.checkpoints, self.saved = path, weights, True


def _refuges() -> Iterator[Path]:
    yield user_data_path("tui-rl") / "rescued"
    with suppress(OSError):
        yield Path(tempfile.mkdtemp(prefix="tui-rl-rescued-"))


def _note_versions(record: Record) -> None:
    backends = " ".join({config.backend for config in record.configs})
    for library in ("numpy", "numba", "gymnasium", "torch", "optuna"):
        if loaded := getattr(sys.modules.get(library), "__version__", None):
            record.details.versions[library] = str(loaded)
        elif library in backends:  # only a worker process has loaded it
            from importlib.metadata import version

            record.details.versions[library] = version(library)
