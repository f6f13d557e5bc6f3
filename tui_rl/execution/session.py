"""One run in training: its workers, and the thread that saves it.

That thread is not a daemon and never touches the screen, so a closed or stalled terminal cannot
keep a run from finishing and being saved.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from tui_rl import limits
from tui_rl.errors import as_text
from tui_rl.execution.recorder import Recorder
from tui_rl.execution.workers import LocalWorker, Worker
from tui_rl.jit.dependencies import forget_fingerprints
from tui_rl.runs.model import (
    DIVERGED,
    FAILED,
    FINISHED,
    STARTED,
    Configuration,
    Record,
    Status,
    Update,
)
from tui_rl.runs.storage.journal import JournalWriter
from tui_rl.runs.storage.store import unwritable
from tui_rl.settings import Count
from tui_rl.training.failures import describe_failure
from tui_rl.training.job import Trials, make_job, remaining, sources_of

JOBS = Count("jobs", None, "How many trials train at once.", high=limits.JOBS)
TICK = 0.1  # how soon a request to stop is noticed
FLUSH_EVERY, CHECKPOINT_EVERY = 0.5, 3.0
PATIENCE = 1.0  # after a stop, for workers that are compiling or stuck in an env


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def local_workers(jobs: object = None) -> Callable[[], list[Worker]]:
    count = usable_cores() if jobs is None else JOBS.one(jobs)
    return lambda: [LocalWorker() for _ in range(count)]


class Stopwatch:
    """Counts the time during which at least one worker is training."""

    def __init__(self, seconds: float) -> None:
        self._total, self._since, self.running = seconds, 0.0, 0
        self._lock = threading.Lock()

    def _change(self, workers: int) -> float:
        with self._lock:
            now = time.perf_counter()
            if self.running > 0:
                self._total += now - self._since
            self._since, self.running = now, self.running + workers
            return self._total

    @property
    def seconds(self) -> float:
        return self._change(0)

    @contextmanager
    def counting(self, workers: int = 1) -> Iterator[None]:
        self._change(workers)
        try:
            yield
        finally:
            self._change(-workers)


class Session:
    """Starts at once, or when the sessions in `after` have ended."""

    def __init__(
        self,
        record: Record,
        workers: Callable[[], list[Worker]],
        after: Sequence["Session"] = (),
        journal: JournalWriter | None = None,
    ) -> None:
        assert record.path
        self.record = record
        self._after = [session for session in after if not session.ended.is_set()]
        header = record.header
        header.status = "queued" if self._after else "running"
        header.pid, header.error = os.getpid(), None
        try:
            journal = journal or JournalWriter(record.path)
            self.recorder = Recorder(record, journal)
        except OSError as error:
            if journal:
                journal.close(remove=journal.is_empty)
            raise unwritable(record.path.parent, error) from None

        self.ended: threading.Event = threading.Event()  # and saved
        self.paused = False
        self._stopping = threading.Event()
        self._make_workers = workers
        self._sources = sources_of(record)
        forget_fingerprints()
        self._watch = Stopwatch(header.train_seconds)
        self._seconds_at_start, self._progress_at_start = header.train_seconds, record.progress
        self._warm: set[tuple[int, str, str]] = set()
        threading.Thread(target=self._run, name="tui-rl session").start()

    def stop(self) -> None:
        self._stopping.set()

    @property
    def stopping(self) -> bool:
        return self._should_stop()

    @property
    def compiling(self) -> bool:
        under_way = self.record.header.status == "running" and not self.paused
        return under_way and not self._watch.running

    @property
    def seconds_left(self) -> float | None:
        progress = self.record.progress
        spent = self._watch.seconds - self._seconds_at_start
        done = progress - self._progress_at_start
        return spent * (1 - progress) / done if done > 0 else None

    def _should_stop(self) -> bool:
        if self.recorder.stop_was_requested():
            self.stop()
        return self._stopping.is_set()

    def _run(self) -> None:
        header, workers = self.record.header, []
        try:
            for earlier in self._after:
                while not earlier.ended.wait(TICK) and not self._should_stop():
                    pass
            if self._after and not self._should_stop():
                header.status = "running"
                self.recorder.save()
            self._after = []
            if not self._should_stop():
                workers = self._make_workers()
                with self._sources.in_use():
                    for configs in self._rounds():
                        self._train(configs, workers)
                        if self._should_stop():
                            break
        except Exception as error:
            header.error = as_text(describe_failure(error))
        try:
            self.recorder.close()
            header.train_seconds, header.pid = round(self._watch.seconds, 6), None
            header.status = self._outcome()
            self.recorder.finish()
        finally:
            for worker in workers:
                with suppress(Exception):
                    worker.close()
            self.ended.set()

    def _rounds(self) -> Iterator[list[Configuration]]:
        if not self.record.experiment.search or self.record.details.search_complete:
            yield self.record.configs
            return
        from tui_rl.planning.search import rounds

        for configs in rounds(self.record, self._should_stop):
            self.recorder.flush()
            yield configs

    def _train(self, configs: list[Configuration], workers: list[Worker]) -> None:
        waiting = deque(remaining(self.record, configs, self.recorder.checkpoints.steps()))
        threads = [
            threading.Thread(target=self._work, args=(worker, waiting), daemon=True)
            for worker in workers[: len(waiting)]
        ]
        for thread in threads:
            thread.start()
        flushed, give_up = time.monotonic(), None
        for thread in threads:
            while thread.is_alive() and (give_up is None or time.monotonic() < give_up):
                thread.join(TICK)
                self.record.header.train_seconds = self._watch.seconds
                if give_up is None and self._should_stop():
                    give_up = time.monotonic() + PATIENCE
                if thread.is_alive() and time.monotonic() - flushed >= FLUSH_EVERY:
                    self.recorder.flush()
                    self._check_size()
                    flushed = time.monotonic()

    def _check_size(self) -> None:
        """With a budget of steps, nobody knows beforehand how many episodes there will be."""
        tables = (table for config in self.record.configs for table in config.tables.values())
        if sum(table.rows.sum() for table in tables if table.axis == "episode") > limits.ROWS:
            self.record.header.error = f"Stopped at the limit of {limits.ROWS:,} rows of results."
            self.stop()

    def _work(self, worker: Worker, waiting: deque[Trials]) -> None:
        with self._sources.in_use(), self._watch.counting():
            while not self._stopping.is_set():
                try:
                    which = waiting.popleft()
                except IndexError:
                    return
                try:
                    self._train_job(worker, which)
                except Exception as error:
                    self._fail(which, describe_failure(error))

    def _train_job(self, worker: Worker, which: Trials) -> None:
        config = self.record.configs[which.config]
        kind = (id(worker), config.algorithm, config.env)
        warm = kind in self._warm  # the first which of each kind compiles, which is not training
        with self._watch.counting(0 if warm else -1):
            job = make_job(self.record, which, self.recorder.checkpoints)
            worker.begin(job)
            update = worker.advance(worker.slice_seconds if warm else 0.0)
        self._warm.add(kind)

        checkpointed = time.monotonic()
        while True:
            done = update.trials[-1] == which.trials[-1] and update.statuses[-1] != STARTED
            leaving = done or self._stopping.is_set()
            needless = done and not job.keeps_checkpoint
            due = leaving or self.paused or time.monotonic() - checkpointed > CHECKPOINT_EVERY
            state = None
            if due and not needless:
                state, checkpointed = worker.checkpoint(), time.monotonic()
            self.recorder.add(update, config.seeds[update.trials[-1]], state)
            if leaving:
                return
            if self.paused:
                with self._watch.counting(-1):
                    while self.paused and not self._stopping.wait(TICK / 2):
                        pass
            update = worker.advance(0.0 if self._stopping.is_set() else worker.slice_seconds)

    def _fail(self, which: Trials, message: str) -> None:
        config = self.record.configs[which.config]
        trials = [
            trial for trial in which.trials if config.statuses[trial] not in (FINISHED, DIVERGED)
        ]
        self.recorder.add(
            Update(
                config=which.config,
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
        complete = total == failed + diverged + record.count_trials(FINISHED)
        more_rounds = record.experiment.search and not record.details.search_complete
        if self._stopping.is_set() and (not complete or more_rounds):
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
