"""Following a log while it grows. Its runs are saved, locked and stopped as if we trained them."""

import math
import os
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, replace

from tui_rl.errors import InputError, as_text
from tui_rl.exchange.importing import folders, identity
from tui_rl.exchange.importing.assemble import printable
from tui_rl.exchange.importing.choices import NotYet, WhichReward
from tui_rl.exchange.importing.updating import Importer, would_lose
from tui_rl.experiment import Experiment
from tui_rl.runs.model import Details, Header, Record
from tui_rl.runs.storage import store
from tui_rl.runs.storage.files import STOP, beside
from tui_rl.runs.storage.journal import JournalWriter
from tui_rl.views.text import number, plural

LOOK_EVERY = 0.4
REST, LONGEST_REST = 10, 1.0  # after a slow look: so many times as long, up to so many seconds
# The log itself is the record, so saving only serves other processes. A long one is saved seldom.
SAVE_EVERY, ROWS_SAVED_A_SECOND = 5.0, 4000


@dataclass(eq=False)
class WatchedRun:
    """Each change makes a new `record`, so that a screen never reads one that is half made."""

    watch: "Watch"
    record: Record
    journal: JournalWriter | None = None  # only for its lock, from the first rows on


class Watch:
    def __init__(self, importer: Importer, until_idle: float | None = None) -> None:
        self.importer, self.reader, self._until_idle = importer, importer.reader, until_idle
        self.problem: InputError | None = None  # why the log, or part of it, is not shown
        self.ended = threading.Event()
        self.news = threading.Event()  # of other runs, another problem, or the end
        header = Header(name=printable(folders.run_name(self.reader.path)), status="running")
        waiting = Record(header, Experiment(grids=[], env=[]), Details(imported_from="a log"))
        self.runs = [WatchedRun(self, waiting)]
        self._stopping = threading.Event()
        self._answer: str | None = None
        self._created: set[str] = set()
        self._saved_at, self._is_saved = 0.0, True
        self._last_growth = (0, time.monotonic())
        self._shape: object = None

    @property
    def records(self) -> list[Record]:
        """There are none until the log has a reward."""
        return [run.record for run in self.runs if run.record.path]

    @property
    def status(self) -> str:
        """It tells of each row at once, even where the charts of a long log wait for more."""
        if not self.records:
            name = self.reader.path.name
            return f"waiting for a reward in {name}" if self.reader.rows else f"waiting for {name}"
        latest = self.reader.latest
        last = [] if latest is None else [f"last reward {number(latest)}"]
        return " · ".join(["watching", plural(self.reader.rows, "row"), *last])

    def begin(self) -> None:
        """The first look. A log that is wrong already is refused, and not waited for."""
        identity.env_pattern()  # it imports Gymnasium, which the first row should not wait for
        self.reader.look(final=False)
        if problems := self.reader.problems:
            raise problems[0]
        with suppress(NotYet):
            self._update()
        self._last_growth = self.reader.rows, time.monotonic()

    def answer(self, reward: str) -> None:
        self._answer = reward

    def stop(self) -> None:
        self._stopping.set()

    def start(self) -> None:
        """Go on in a thread, which the process waits for."""

        def follow() -> None:
            for _ in self.looks():
                pass

        threading.Thread(target=follow, name="tui-rl watch").start()

    def looks(self) -> Generator["Watch", None, None]:
        """Itself, after each look. However it ends, the runs are then saved as an import's."""
        try:
            spent = 0.0
            while not self._should_stop():
                yield self
                if not self._stopping.wait(max(LOOK_EVERY, min(REST * spent, LONGEST_REST))):
                    began = time.thread_time()
                    self.look()
                    spent = time.thread_time() - began
        finally:
            self.close()

    def _should_stop(self) -> bool:
        if self.reader.rows != self._last_growth[0]:
            self._last_growth = self.reader.rows, time.monotonic()
        idle = time.monotonic() - self._last_growth[1] > (self._until_idle or math.inf)
        asked = any(os.path.exists(beside(r.path, STOP)) for r in self.records if r.path)
        return idle or asked or self._stopping.is_set()

    def look(self, final: bool = False) -> None:
        if answer := self._answer:
            self._answer = None
            self.reader.answer(answer)
        try:
            if self.reader.look(final) or not self.records:
                self._update()
            wait = max(SAVE_EVERY, self.reader.size / ROWS_SAVED_A_SECOND)
            if not (self._is_saved or final) and time.monotonic() > self._saved_at + wait:
                self._save()
        except InputError as error:
            self._report(next(iter(self.reader.problems), error))

    def _update(self) -> None:
        known = {record.header.id for record in self.importer.records}
        left, records = self.importer.update(), self.importer.records
        self._created |= {record.header.id for record in records} - known
        before = {run.record.header.id: run for run in self.runs}
        spare = [run for run in self.runs if not run.record.path]
        runs = []
        for record in records:
            record.header.status, record.header.pid = "running", os.getpid()
            run = before.get(record.header.id) or (
                spare.pop() if spare else WatchedRun(self, record)
            )
            run.record = record
            runs.append(run)
        self.runs, self._is_saved = runs, False
        for ended in filter(None, (before.get(record.header.id) for record in left)):
            self._drop(ended)
        self._report(next(iter(self.reader.problems), None))
        if not all(run.journal for run in runs):
            self._save()
        for run in runs:
            assert run.journal
            run.journal.lease.publish(run.record.header)

    def _drop(self, run: WatchedRun) -> None:
        """Its logs are gone, or have joined another run, which then has all that it had."""
        self._finish(run)
        record = run.record
        is_ours = record.header.id in self._created
        if is_ours and record.path and not would_lose(record, self.importer.records):
            self.importer.store.delete(record.path)

    def _report(self, problem: InputError | None) -> None:
        self.problem = problem
        is_told = not isinstance(problem, NotYet) or isinstance(problem, WhichReward)
        error = as_text(str(problem)) if problem and is_told else None
        for run in self.runs:
            if run.record.header.error != error:
                run.record = replace(run.record, header=replace(run.record.header, error=error))
        shape = [(run.record.header.id, run.record.details.scores) for run in self.runs], error
        if shape != self._shape:
            self._shape = shape
            self.news.set()

    def _save(self) -> None:
        self._saved_at = time.monotonic()
        for run in self.runs:
            assert run.record.path
            if not run.journal:
                try:
                    run.journal = JournalWriter(run.record.path)
                except OSError as error:
                    raise store.unwritable(self.importer.store.folder, error) from None
                beside(run.record.path, STOP).unlink(missing_ok=True)
            self.importer.save(run.record)
        self._is_saved = True

    def _finish(self, run: WatchedRun) -> None:
        record = run.record
        record.header.status, record.header.pid = "finished" if record.path else "stopped", None
        if (journal := run.journal) and record.path:
            run.journal = None
            try:
                self.importer.save(record)
                beside(record.path, STOP).unlink(missing_ok=True)
            except InputError as error:
                self.problem = error
            finally:
                journal.close(remove=True)

    def close(self) -> None:
        try:
            self.look(final=True)
        finally:
            for run in self.runs:
                self._finish(run)
            self.ended.set()
            self.news.set()
