"""Keeping a run on disk while it trains."""

import os
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from platformdirs import user_data_path

from tui_rl import limits
from tui_rl.errors import InputError, as_text
from tui_rl.experiment import Change
from tui_rl.runs.model import Configuration, Header, Parent, Record, Update
from tui_rl.runs.series import EPISODE_TABLE
from tui_rl.runs.storage import store
from tui_rl.runs.storage.checkpoints import Checkpoint, Checkpoints
from tui_rl.runs.storage.files import STOP, WEIGHTS, beside
from tui_rl.runs.storage.header import refresh_header
from tui_rl.runs.storage.journal import JournalWriter

SLOW = 10.0  # seconds of training that are worth keeping, rather than doing again
OTHER_PAST = "Some episodes had to be trained again, and came out differently the second time."


class Awaited(NamedTuple):
    trial: tuple[int, int]
    checkpoint: Checkpoint
    is_needed: bool  # no later one will make up for it
    written: Future[None]


class Recorder:
    """Workers hand over updates and checkpoints. One other thread writes them, so that none waits
    on a disk, but for a checkpoint that is too large to copy. What cannot be written stays in
    memory, and is offered again."""

    def __init__(self, record: Record, journal: JournalWriter) -> None:
        assert record.path
        self.record, self.journal = record, journal
        self.checkpoints = Checkpoints(record.path, record.header.id)
        self.problem: str | None = None  # why the run is not where it was meant to be
        self.saved = False
        self._stop_file = beside(record.path, STOP)
        self._lock = threading.Lock()
        self._updates: list[Update] = []
        self._unwritten: dict[tuple[int, int], Checkpoint] = {}  # by configuration and seed
        self._awaited: deque[Awaited] = deque()
        self._open, self._displaced = True, False
        self._outdated = False  # the JSON lacks a change, which the journal cannot hold
        self._configs_on_disk = len(record.configs)
        self._stop_file.unlink(missing_ok=True)
        self.checkpoints.set_aside_if_damaged()
        if not journal.is_empty:  # readers must not apply a dead process's entries to this sitting
            status, record.header.status = record.header.status, "interrupted"
            store.save(record)
            journal.restart()
            record.header.status = status
        store.save(record)

    def add(self, update: Update, seed: int = 0, checkpoint: Checkpoint | None = None) -> None:
        with self._lock:
            if self._open:
                config = self.record.configs[update.config]
                has_past = config.timeline or self.record.header.parent
                if has_past and _contradicts(config, update):
                    update.notes.append(OTHER_PAST)
                config.apply(update)
                self._updates.append(update)
                if checkpoint:
                    self._unwritten[update.config, seed] = checkpoint

    def wait_for(self, trial: tuple[int, int], checkpoint: Checkpoint, is_needed: bool) -> None:
        """Have a large one written straight from its trainer's memory."""
        awaited = Awaited(trial, checkpoint, is_needed, Future())
        with self._lock:
            if not self._open:
                return
            self._awaited.append(awaited)
        awaited.written.result()

    @property
    def is_awaited(self) -> bool:
        return bool(self._awaited)

    def stop_was_requested(self) -> bool:
        return self._displaced or os.path.exists(self._stop_file)

    def _check_lease(self) -> None:
        self._displaced = self._displaced or self.journal.lease.is_lost
        if self._displaced:
            raise OSError("another process has resumed it there")

    def flush(self) -> None:
        with self._lock:
            updates, checkpoints = self._updates[:], dict(self._unwritten)
            awaited = self._awaited.popleft() if self._awaited else None
        has_results = False
        with suppress(OSError):
            self._check_lease()
            if self._outdated:
                store.save(self.record)
                self._outdated = False
            new = range(self._configs_on_disk, len(self.record.configs))
            if updates or new:  # first, so that a checkpoint is never ahead of the results
                self.journal.append(updates, self.record, new)
                self._configs_on_disk = new.stop
                del self._updates[: len(updates)]
            has_results = True
            if checkpoints:
                self._write(checkpoints, patience=0.1)
            with self._lock:
                waiting = self._unwritten.items()
                self._unwritten = {k: v for k, v in waiting if checkpoints.get(k) is not v}
        if awaited:
            try:
                self._write_awaited(awaited, has_results)
                awaited.written.set_result(None)
            except Exception as error:  # its trainer has died, say
                awaited.written.set_exception(error)

    def _write_awaited(self, awaited: Awaited, has_results: bool) -> None:
        with suppress(OSError):
            if has_results:
                patience = None if awaited.is_needed else 1.0
                return self._write({awaited.trial: awaited.checkpoint}, patience)
        if awaited.is_needed:
            copy = awaited.checkpoint.copied()
            with self._lock:
                self._unwritten[awaited.trial] = copy

    def _write(
        self, checkpoints: dict[tuple[int, int], Checkpoint], patience: float | None = None
    ) -> None:
        configs, room = self.record.configs, 0
        if any(configs[place].seconds.max() >= SLOW for place in {p for p, _ in checkpoints}):
            experiment = self.record.experiment  # a search's later configurations get a share too
            count = max(len(configs), experiment.search.trials_each(1) if experiment.search else 0)
            room = self.checkpoints.room_for(count * experiment.most_seeds)
        self.checkpoints.write(checkpoints, patience, room)

    def rewind(self, change: Change, amend: Callable[[], None]) -> None:
        """Take back the trials that are past a change, and save the run as `amend` leaves it.

        No worker may be training. A kill at any moment leaves the run wholly before or after.
        """
        record = self.record
        self.flush()
        self._check_lease()
        if self._unwritten:
            self._write(self._unwritten)
        store.save(record)
        self.journal.restart()
        self._updates, self._unwritten, self._configs_on_disk = [], {}, len(record.configs)

        past = [(p, c, t) for p, c in enumerate(record.configs) for t in c.reached(change)]
        ends = {(p, c.seeds[t]): c.steps_before(t, change) for p, c, t in past}
        lost = (c.seconds[t] * (1 - ends[p, c.seeds[t]] / max(c.steps[t], 1)) for p, c, t in past)
        if sum(lost) >= SLOW:
            self._keep_copy(change)
        self.checkpoints.forget_after(ends)
        for _, config, trial in past:
            config.take_back(trial, change)
        amend()
        self._outdated = True
        self.flush()

    def _keep_copy(self, change: Change) -> None:
        """The run so far, as a stopped fork of itself."""
        record, header = self.record, self.record.header
        assert record.path
        parent = Parent(id=header.id, name=header.name, at=change.at, unit=change.unit)
        name = f"unchanged: {header.name}"[: limits.NAME_LENGTH]
        own = Header(
            name=name, parent=parent, status="stopped", pid=None, train_seconds=header.train_seconds
        )
        copy = store.Store(record.path.parent).add(replace(record, header=own))
        assert copy.path
        Checkpoints(copy.path, own.id).copy_from(self.checkpoints)

    def save_new_seeds(self) -> None:
        """The journal takes no more until the JSON has them."""
        self._outdated = True
        self.flush()

    def save(self) -> None:
        """Rewrite the JSON for a new status."""
        self.flush()
        with self._lock, suppress(OSError):
            self._check_lease()
            store.save(self.record)

    def close(self) -> None:
        """Take no more: a worker that answers after this is too late."""
        with self._lock:
            self._open = False
            while self._awaited:
                self._awaited.popleft().written.set_result(None)

    def finish(self) -> None:
        """Fold everything into the JSON. If that fails, find the run another home."""
        header = self.record.header
        self._outcome = header.status, header.error
        _note_versions(self.record)
        try:
            if self._unwritten:  # before the JSON says that the run is over
                self.flush()
            self._check_lease()
            if self._unwritten:
                self._write(self._unwritten)
                self._unwritten = {}
            store.save(self.record)
            self.saved = True
        except OSError as error:
            self._rescue(error)
        finally:
            if not self._displaced:
                with suppress(OSError):
                    self._stop_file.unlink()
            self.journal.close(remove=self.saved and not self.problem)

    def _rescue(self, error: OSError) -> None:
        """Save it elsewhere, and leave word of that in the run's own file if it will take any."""
        record, home = self.record, self.record.path
        assert home
        problem = f"Could not save in {home.parent}: {error.strerror or error}."
        for folder in _refuges():
            weights = beside(folder / home.name, WEIGHTS)
            is_new = not os.path.lexists(weights)
            with suppress(OSError):
                self.save_in(folder)
                problem += f" The run is in {record.path} instead."
                break
            # A copy of the earlier weights is no use alone, but the only copy of later ones is.
            with suppress(OSError, InputError):
                copied = Checkpoints(folder / home.name, record.header.id).steps().items()
                if is_new and copied <= self.checkpoints.steps().items():
                    weights.unlink()
        self.problem = problem
        failed = replace(record.header, status="failed", error=as_text(problem))
        if not self.saved:
            record.header.status, record.header.error = failed.status, failed.error
        with suppress(OSError):
            self._check_lease()
            store.save(replace(record, header=failed, path=home))

    def save_in(self, folder: Path) -> None:
        """The whole of a run that has ended."""
        assert self.record.path
        folder.mkdir(parents=True, exist_ok=True)
        path = folder.absolute() / self.record.path.name
        checkpoints = Checkpoints(path, self.record.header.id)
        status, error = self._outcome
        try:
            if path != self.record.path:
                checkpoints.copy_from(self.checkpoints)
        except InputError as unreadable:
            error = f"Its earlier weights are still in {self.checkpoints.path}. {unreadable}"
        if self._unwritten:
            checkpoints.write(self._unwritten)
        header = replace(self.record.header, status=status, error=error and as_text(error))
        refresh_header(rescued := replace(self.record, header=header))
        store.write(rescued, path)
        vars(self.record.header).update(vars(header))
        self.record.path, self.checkpoints, self.saved = path, checkpoints, True


def _contradicts(config: Configuration, update: Update) -> bool:
    """Whether episodes that were trained again differ from those on record."""
    table, rows = config.tables.get(EPISODE_TABLE), update.rows.get(EPISODE_TABLE)
    if not table or rows is None or config.binned_after is not None:  # a last bin will change
        return False
    rows = rows[rows[:, 1] < table.rows[rows[:, 0].astype(int)]]
    trials, numbers = rows[:, :2].T.astype(int)
    names = update.columns.get(EPISODE_TABLE, table.columns)
    for name, again in zip(names, rows[:, 2:].T, strict=True):
        if name in table.columns:
            before = table.values[table.columns.index(name), trials, numbers]
            if ((before != again) & ~np.isnan(before)).any():
                return True
    return False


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
