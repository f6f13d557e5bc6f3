"""One run in training: its workers, and the thread that saves it.

That thread is not a daemon and never touches the screen, so a closed or stalled terminal cannot
keep a run from finishing and being saved.
"""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from tui_rl import limits
from tui_rl.errors import InputError, as_text
from tui_rl.execution import gpus
from tui_rl.execution.checkpoint_timer import CheckpointTimer
from tui_rl.execution.confirmation import confirm
from tui_rl.execution.job_queue import JobQueue
from tui_rl.execution.recorder import Recorder
from tui_rl.execution.stopwatch import Stopwatch
from tui_rl.execution.workers import LocalWorker, MakeWorkers, Terminated, Worker
from tui_rl.experiment import Change, Experiment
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
    Configuration,
    Record,
    Status,
    Update,
)
from tui_rl.runs.storage.checkpoints import SMALL, Checkpoint
from tui_rl.runs.storage.journal import JournalWriter
from tui_rl.runs.storage.steering import Requests
from tui_rl.runs.storage.store import unwritable
from tui_rl.settings import Count
from tui_rl.training.failures import describe_failure
from tui_rl.training.job import Job, Trials, is_restart_note, make_job, sources_of

JOBS = Count("jobs", None, "How many trials train at once.", high=limits.JOBS)
TICK = 0.1  # how soon a request to stop is noticed
FLUSH_EVERY, CHECKPOINT_EVERY = 0.5, 3.0
PATIENCE = 1.0  # after a stop, for workers that are compiling or stuck in an env
LONGEST_WAIT = 120.0  # and for those that are slow, or are saving
UNSAVEABLE = "Its weights could not be saved: the agent holds something like an open file."


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def local_workers(jobs: object = None) -> MakeWorkers:
    asked = None if jobs is None else JOBS.one(jobs)

    def make(experiment: Experiment) -> list[Worker]:
        count = asked or min(usable_cores(), gpus.most_trials(experiment))
        return [LocalWorker(number) for number in range(count)]

    return make


def _size_if_large(checkpoint: Checkpoint) -> int:
    size = len(checkpoint.content) + (checkpoint.borrowed or sum(map(len, checkpoint.buffers)))
    return size if size > SMALL else 0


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
        self.paused = False
        self._stopping = threading.Event()
        self.restarts: set[str] = set()  # why trials had to be trained again from their seeds
        self._changes: deque[tuple[dict[str, Any], Future[Change]]] = deque()  # not yet made
        self._make_workers = workers
        self._workers: list[Worker] = []
        self._busy: set[Worker] = set()
        self._expected: dict[Worker, float] = {}  # by when each should answer
        self._sources = sources_of(record)
        forget_fingerprints()
        self._watch = Stopwatch(header.train_seconds)
        self._seconds_at_start, self._progress_at_start = header.train_seconds, record.progress
        self._deadline = seconds  # on the stopwatch, for the stage that is training
        self._confirming: Session | None = None
        self._warm: set[tuple[int, str, str]] = set()
        threading.Thread(target=self._run, name="tui-rl session").start()

    def stop(self) -> None:
        self._stopping.set()
        if self._confirming:
            self._confirming.stop()

    def steer(self, changes: Mapping[str, Any]) -> Future[Change]:
        """Give live settings new values, for every trial, from just ahead of the furthest one
        that is unfinished. The future has that point once it is saved, or an InputError."""
        made: Future[Change] = Future()
        self._changes.append((forks.checked_steer(self.record, changes, self._sources), made))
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
        asked = bool(self._changes)
        while self._changes and not self._stopping.is_set():
            settings, made = self._changes.popleft()
            try:
                change, amend = forks.steering(self.record, settings)
                self.recorder.rewind(change, amend)
                self._seconds_at_start = self._watch.seconds
                self._progress_at_start = self.record.progress
                made.set_result(change)
            except OSError as error:
                made.set_exception(InputError(f"The change could not be saved: {error}."))
            except InputError as error:
                made.set_exception(error)
        return asked

    def _refuse_changes(self) -> None:
        with suppress(IndexError):
            while True:
                self._changes.popleft()[1].set_exception(InputError(forks.TOO_LATE))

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

    def _should_stop(self) -> bool:
        if self.recorder.stop_was_requested():
            self.stop()
        return self._stopping.is_set()

    def _run(self) -> None:
        header = self.record.header
        try:
            for earlier in self._after:
                while not earlier.ended.wait(TICK) and not self._should_stop():
                    self._take_request()
                    with self._sources.in_use():
                        self._make_changes()
            if self._after and not self._should_stop():
                header.status = "running"
                self.recorder.save()
            self._after = []
            if not self._should_stop():
                self._workers = self._make_workers(self.record.experiment)
                with self._sources.in_use():
                    for stage in self._stages():
                        self._train(*stage)
                        while self._make_changes() and not self._should_stop():
                            self._train(self.record.configs)
                        if self._should_stop():
                            break
                    else:
                        header.train_seconds = self._watch.seconds
                        if self._should_stop() or not confirm(
                            self.recorder, self._train_confirmation
                        ):
                            self.stop()
        except OutOfTime as error:
            header.error = str(error)
            self.stop()
        except Exception as error:
            header.error = as_text(describe_failure(error))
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
        with self._watch.counting(bool(search.minutes)):  # choosing takes from the minutes too
            from tui_rl.planning.search import Searcher

            clock = Clock(lambda: self._watch.seconds, len(self._workers))
            searcher = Searcher(self.record, self.recorder.add, clock, self._should_stop)
            for stage in searcher.stages():
                self.recorder.flush()
                with self._watch.counting(-bool(search.minutes)):
                    yield stage

    def _add_seeds(self) -> bool:
        """Once all have trained: whether the comparison is undecided, and has been given more."""
        if not (self.record.is_undecided and decisions.advance(self.record)):
            return False
        self.recorder.save_new_seeds()
        self._seconds_at_start, self._progress_at_start = self._watch.seconds, self.record.progress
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

    def _train(
        self, configs: list[Configuration], share: float = 1.0, deadline: float = math.inf
    ) -> None:
        saved, self._deadline = self.recorder.checkpoints.steps(), deadline
        queue = JobQueue(self.record, configs, saved, share)
        threads = [
            threading.Thread(target=self._work, args=(worker, queue), daemon=True)
            for worker in self._workers[: queue.trials]
        ]
        self._busy = set(self._workers[: len(threads)])
        for thread in threads:
            thread.start()
        flushed, stopped, give_up = time.monotonic(), math.inf, math.inf
        for thread in threads:
            while thread.is_alive() and (time.monotonic() < give_up or self.recorder.is_awaited):
                thread.join(TICK)
                self._take_request()
                self.record.header.train_seconds = self._watch.seconds
                is_due = time.monotonic() - flushed >= FLUSH_EVERY or self.recorder.is_awaited
                if thread.is_alive() and is_due:
                    self.recorder.flush()
                    self._check_size()
                    flushed = time.monotonic()
                if self._should_stop():
                    stopped = min(stopped, time.monotonic())
                    give_up = max([stopped, *self._expected.copy().values()]) + PATIENCE
        for update in pruned_as_before(self.record):
            self.recorder.add(update)

    @property
    def _must_yield(self) -> bool:
        """Whether the workers must save and leave their trials, for a change or a deadline."""
        return bool(self._changes) or self._watch.seconds >= self._deadline

    def _check_size(self) -> None:
        """With a budget of steps, nobody knows beforehand how many episodes there will be."""
        tables = (table for config in self.record.configs for table in config.tables.values())
        if (
            sum(table.rows.sum() for table in tables if "episode" in (table.axis, *table.columns))
            > limits.ROWS
        ):
            self.record.header.error = f"Stopped at the limit of {limits.ROWS:,} rows of results."
            self.stop()

    def _work(self, worker: Worker, queue: JobQueue) -> None:
        with self._sources.in_use(), self._watch.counting():
            while not (self._stopping.is_set() or self._must_yield):
                batch = None
                try:
                    with self._watch.counting(-1):
                        worker.reserve()
                    if not (batch := queue.take(worker.job_seconds)):
                        self._busy.discard(worker)
                        return
                    self._train_job(worker, batch)
                    queue.note_pace(batch)
                except Exception as error:
                    # The signal that stops the run may also end a worker, and reach it sooner.
                    if not self._stopping.wait(PATIENCE if isinstance(error, Terminated) else 0):
                        if not (batch := batch or queue.take(worker.job_seconds)):
                            return
                        self._fail(batch, describe_failure(error))
                finally:
                    self._expected.pop(worker, None)
                    worker.release()

    def _train_job(self, worker: Worker, batch: Trials) -> None:
        """A slice at a time, handing each one's results and any checkpoint to the recorder."""
        config = self.record.configs[batch.config]
        kind = (id(worker.host), config.algorithm, config.env)
        warm = kind in self._warm  # the first job of each kind compiles, which is not training
        with self._watch.counting(0 if warm else -1):
            job = make_job(self.record, batch, self.recorder.checkpoints)
            worker.begin(job)
            job = replace(job, checkpoint=None)  # it may be large
            if self._changes:  # it may have waited long for its place on a cluster
                return
            update = worker.advance(worker.slice_seconds if warm and not self.paused else 0.0)
        self._warm.add(kind)

        longest, timer = worker.slice_seconds, CheckpointTimer(CHECKPOINT_EVERY)
        while True:
            stopping, started = self._stopping.is_set(), time.monotonic()
            done = update.trials[-1] == job.trials[-1] and update.statuses[-1] != STARTED
            at_rung = job.pauses(update.episodes[-1], update.steps[-1])
            leaving = done or at_rung or stopping or self._must_yield
            is_needed, is_last = leaving or self.paused, done or stopping
            due = (is_needed or timer.is_due) and update.statuses[-1] != FAILED
            due &= job.needs_checkpoint(update)
            checkpoint = self._checkpoint(worker, job, update, is_last) if due else None
            if stopping and update.error:  # perhaps its simulator got the signal too
                statuses = [STARTED if status == FAILED else status for status in update.statuses]
                update = replace(update, statuses=statuses, error=None)
            self.restarts.update(filter(is_restart_note, update.notes))
            seed = config.seeds[update.trials[-1]]
            if checkpoint and (size := _size_if_large(checkpoint)):
                self.recorder.add(update)
                if is_saved := is_needed or timer.can_afford(size):
                    with self._saving(is_last):
                        self.recorder.wait_for((batch.config, seed), checkpoint, leaving)
                timer.note(started, size, is_saved)
            else:
                self.recorder.add(update, seed, checkpoint)
                if due:
                    timer.note(started, None, is_saved=True)
            if leaving:
                return
            if self.paused:
                with self._watch.counting(-1):
                    while self.paused and not self._stopping.wait(TICK / 2):
                        if self._changes:
                            return
            started = time.monotonic()
            self._expected[worker] = started + min(2 * longest, LONGEST_WAIT)
            worker.cores = min(len(self._workers), usable_cores()) // len(self._busy)
            update = worker.advance(0.0 if self._stopping.is_set() else worker.slice_seconds)
            longest = max(longest, time.monotonic() - started)

    def _checkpoint(
        self, worker: Worker, job: Job, update: Update, is_last: bool
    ) -> Checkpoint | None:
        self._expected[worker], checkpoint = time.monotonic() + LONGEST_WAIT, None
        with self._saving(is_last):
            checkpoint = worker.checkpoint()
            if not checkpoint and update.steps[-1] and not (job.may_retrain and job.trials[1:]):
                update.notes.append(UNSAVEABLE)
        return checkpoint

    @contextmanager
    def _saving(self, is_last: bool) -> Iterator[None]:
        """If a trial's last checkpoint cannot be saved, the run says so."""
        try:
            yield
        except Exception as error:
            if is_last:
                cause = as_text(describe_failure(error))
                self.record.header.error = f"A trial's last weights could not be saved: {cause}"

    def _fail(self, batch: Trials, message: str) -> None:
        config = self.record.configs[batch.config]
        trials = [
            trial for trial in batch.trials if config.statuses[trial] not in (FINISHED, DIVERGED)
        ]
        self.recorder.add(
            Update(
                config=batch.config,
                trials=trials,
                statuses=[FAILED] * len(trials),
                episodes=[0] * len(trials),
                steps=[0] * len(trials),
                seconds=[0.0] * len(trials),
                error=as_text(message),
            )
        )

    def _outcome(self) -> Status:
        record = self.record
        total = sum(len(config.seeds) for config in record.configs)
        failed, diverged = record.count_trials(FAILED), record.count_trials(DIVERGED)
        complete = not (record.count_trials(WAITING) or record.count_trials(STARTED))
        complete &= not confirming.is_due(record)
        more_rounds = record.experiment.search and not record.details.search_complete
        if self._stopping.is_set() and (not complete or more_rounds or record.is_undecided):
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
