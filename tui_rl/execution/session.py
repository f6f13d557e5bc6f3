"""One run in training, from its place in the queue to its last save, on a thread of its own.

That thread is not a daemon and never touches the screen, so a closed or stalled terminal cannot
keep a run from finishing and being saved.
"""

import math
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from tui_rl.errors import InputError, as_text
from tui_rl.execution.confirmation import confirm
from tui_rl.execution.dispatcher import TICK, Controls, Dispatcher
from tui_rl.execution.recorder import Recorder
from tui_rl.execution.stopwatch import Stopwatch
from tui_rl.execution.workers import MakeWorkers, Worker
from tui_rl.experiment import Change
from tui_rl.jit.dependencies import forget_fingerprints
from tui_rl.planning import confirming, forks
from tui_rl.planning.pacing import Clock, OutOfTime
from tui_rl.planning.stages import Stage, pruned_as_before
from tui_rl.runs import decisions
from tui_rl.runs.model import (
    DIVERGED,
    FAILED,
    FINISHED,
    STARTED,
    WAITING,
    Record,
    Status,
)
from tui_rl.runs.storage.journal import JournalWriter
from tui_rl.runs.storage.steering import Requests
from tui_rl.runs.storage.store import unwritable
from tui_rl.training.failures import describe_failure
from tui_rl.training.job import sources_of


class Session:
    """Starts at once, or when the sessions in `after` have ended."""

    def __init__(
        self,
        record: Record,
        workers: MakeWorkers,
        after: Sequence["Session"] = (),
        journal: JournalWriter | None = None,
        seconds: float = math.inf,  # of training, after which it stops
    ) -> None:
        assert record.path
        self.record = record
        self._after = [session for session in after if not session.ended.is_set()]
        header = record.header
        header.status = "queued" if self._after else "running"
        header.pid, header.error = os.getpid(), None
        try:
            journal = journal or JournalWriter(record.path)
            self._requests = Requests(record.path)
            self.recorder = Recorder(record, journal)
        except BaseException as error:
            if journal:
                journal.close(remove=journal.is_empty)
            if isinstance(error, OSError):
                raise unwritable(record.path.parent, error) from None
            raise

        self.ended: threading.Event = threading.Event()  # and saved
        self._make_workers = workers
        self._workers: list[Worker] = []
        self._controls, self._sources = Controls(), sources_of(record)
        self._watch, self._deadline = Stopwatch(header.train_seconds), seconds
        self._dispatcher = Dispatcher(self.recorder, self._sources, self._watch, self._controls)
        self.restarts = self._dispatcher.restarts
        self._confirming: Session | None = None
        self._restart_estimate()
        forget_fingerprints()
        threading.Thread(target=self._run, name="tui-rl session").start()

    def stop(self) -> None:
        self._controls.stopping.set()
        if self._confirming:
            self._confirming.stop()

    def steer(self, changes: Mapping[str, Any]) -> Future[Change]:
        """Give live settings new values, for every trial, from just ahead of the furthest one
        that is unfinished. The future has that point once it is saved, or an InputError."""
        made: Future[Change] = Future()
        settings = forks.checked_steer(self.record, changes, self._sources)
        self._controls.changes.append((settings, made))
        if self.ended.is_set():
            self._refuse_changes()
        return made

    def _take_request(self) -> None:
        if (changes := self._requests.take()) is not None:
            try:
                made = self.steer(changes)
            except InputError as error:
                (made := Future()).set_exception(error)
            made.add_done_callback(self._requests.answer)

    def _make_changes(self) -> bool:
        """While no worker trains. Return whether any was asked for."""
        configs = self.record.configs
        if self.record.is_undecided and all(c.statuses.min() >= FINISHED for c in configs):
            return False  # they are for the next batch of seeds, if there is one
        asked = bool(self._controls.changes)
        while self._controls.changes and not self._controls.stopping.is_set():
            settings, made = self._controls.changes.popleft()
            try:
                change, amend = forks.steering(self.record, settings)
                self.recorder.rewind(change, amend)
                self._restart_estimate()
                made.set_result(change)
            except OSError as error:
                made.set_exception(InputError(f"The change could not be saved: {error}."))
            except InputError as error:
                made.set_exception(error)
        return asked

    def _refuse_changes(self) -> None:
        with suppress(IndexError):
            while True:
                self._controls.changes.popleft()[1].set_exception(InputError(forks.TOO_LATE))

    @property
    def paused(self) -> bool:
        return self._controls.paused

    @paused.setter
    def paused(self, paused: bool) -> None:
        self._controls.paused = paused

    @property
    def stopping(self) -> bool:
        return self._should_stop()

    @property
    def compiling(self) -> bool:
        under_way = self.record.header.status == "running" and not self.paused
        return under_way and not (self._watch.running or self._confirming)

    @property
    def waiting(self) -> bool:
        """For a cluster that has no workers."""
        return any(worker.is_waiting for worker in self._workers[:1])

    @property
    def seconds_left(self) -> float | None:
        if self._confirming:
            return self._confirming.seconds_left
        progress = self.record.progress
        spent = self._watch.seconds - self._seconds_at_start
        done = progress - self._progress_at_start
        return spent * (1 - progress) / done if done > 0 else None

    def _restart_estimate(self) -> None:
        """Of the time left, as the amount of work has changed."""
        self._seconds_at_start, self._progress_at_start = self._watch.seconds, self.record.progress

    def _should_stop(self) -> bool:
        if self.recorder.stop_was_requested():
            self.stop()
        return self._controls.stopping.is_set()

    def _run(self) -> None:
        header = self.record.header
        try:
            self._wait_in_queue()
            if not self._should_stop():
                self._workers = self._make_workers(self.record.experiment)
                with self._sources.in_use():
                    self._train_stages()
        except OutOfTime as error:
            header.error = str(error)
            self.stop()
        except Exception as error:
            header.error = as_text(describe_failure(error))
        self._finish()

    def _wait_in_queue(self) -> None:
        for earlier in self._after:
            while not earlier.ended.wait(TICK) and not self._should_stop():
                self._take_request()
                with self._sources.in_use():
                    self._make_changes()
        if self._after and not self._should_stop():
            self.record.header.status = "running"
            self.recorder.save()
        self._after = []

    def _train_stages(self) -> None:
        for stage in self._stages():
            self._train(stage)
            while self._make_changes() and not self._should_stop():
                self._train(Stage(self.record.configs))
            if self._should_stop():
                return
        self.record.header.train_seconds = self._watch.seconds
        if self._should_stop() or not confirm(self.recorder, self._train_confirmation):
            self.stop()

    def _finish(self) -> None:
        header = self.record.header
        try:
            self._refuse_changes()
            self.recorder.close()
            header.train_seconds, header.pid = round(self._watch.seconds, 6), None
            header.status = self._outcome()
            self.recorder.finish()
        finally:
            workers, self._workers = self._workers, []
            for worker in workers:
                with suppress(Exception):
                    worker.close()
            self.ended.set()
            self._refuse_changes()

    def _stages(self) -> Iterator[Stage]:
        search = self.record.experiment.search
        if not search or self.record.details.search_complete:
            yield Stage(self.record.configs, deadline=self._deadline)
            if self._watch.seconds >= self._deadline:
                self.stop()
            while self._add_seeds():
                yield Stage(self.record.configs)
            return
        is_timed = bool(search.minutes)  # then choosing takes from the minutes too
        with self._watch.counting(is_timed):
            from tui_rl.planning.search import Searcher

            clock = Clock(lambda: self._watch.seconds, len(self._workers))
            searcher = Searcher(self.record, self.recorder.add, clock, self._should_stop)
            for stage in searcher.stages():
                self.recorder.flush()
                with self._watch.excluding(is_timed):  # its workers count for themselves
                    yield stage

    def _add_seeds(self) -> bool:
        """Once all have trained: whether the comparison is undecided, and has been given more."""
        if not (self.record.is_undecided and decisions.advance(self.record)):
            return False
        self.recorder.save_new_seeds()
        self._restart_estimate()
        return True

    def _train_confirmation(self, fresh: Record, seconds: float) -> str | None:
        """On this session's workers, and stopping and pausing with it."""
        self._confirming = session = Session(fresh, lambda _: self._workers, seconds=seconds)
        while not session.ended.wait(TICK):
            self._take_request()
            self._refuse_changes()
            session.paused = self.paused
            if self._should_stop():
                session.stop()
        return session.recorder.problem

    def _train(self, stage: Stage) -> None:
        self._dispatcher.train(self._workers, stage, self._attend)
        search = self.record.experiment.search
        if search and (search.prune or search.minutes):
            self.recorder.flush()  # checkpoints first: a pruned trial is never trained again
        for update in pruned_as_before(self.record):
            self.recorder.add(update)

    def _attend(self) -> None:
        """To what other processes ask, while the workers train."""
        self._take_request()
        self.record.header.train_seconds = self._watch.seconds
        self._should_stop()

    def _outcome(self) -> Status:
        record = self.record
        total = sum(len(config.seeds) for config in record.configs)
        failed, diverged = record.count_trials(FAILED), record.count_trials(DIVERGED)
        complete = not (record.count_trials(WAITING) or record.count_trials(STARTED))
        complete &= not confirming.is_due(record)
        more_rounds = record.experiment.search and not record.details.search_complete
        has_more = not complete or more_rounds or record.is_undecided
        if has_more and self._controls.stopping.is_set():
            return "stopped"
        if record.header.error:
            return "failed"
        if failed:
            cause = next(error for config in record.configs for error in config.errors.values())
            record.header.error = (
                f"{failed:,} of {total:,} trials failed: {cause}" if total > 1 else cause
            )
            return "failed" if failed == total else "finished"
        return "diverged" if diverged == total else "finished"
