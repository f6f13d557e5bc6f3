"""Keeping a session's workers busy: a thread for each, which trains one job after another."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from tui_rl import limits
from tui_rl.errors import as_text
from tui_rl.execution.checkpoint_timer import CheckpointTimer
from tui_rl.execution.job_queue import JobQueue
from tui_rl.execution.recorder import Recorder
from tui_rl.execution.stopwatch import Stopwatch
from tui_rl.execution.workers import Terminated, Worker, usable_cores
from tui_rl.experiment import Change
from tui_rl.planning.stages import Stage
from tui_rl.runs.model import (
    DIVERGED,
    FAILED,
    FINISHED,
    STARTED,
    Update,
)
from tui_rl.runs.storage.checkpoints import SMALL, Checkpoint
from tui_rl.training.failures import describe_failure
from tui_rl.training.job import Job, Trials, is_restart_note, make_job
from tui_rl.user_code import Sources

TICK = 0.1  # how soon a request to stop is noticed
FLUSH_EVERY, CHECKPOINT_EVERY = 0.5, 3.0
PATIENCE = 1.0  # after a stop, for workers that are compiling or stuck in an env
LONGEST_WAIT = 120.0  # and for those that are slow, or are saving
UNSAVEABLE = "Its weights could not be saved: the agent holds something like an open file."


@dataclass
class Controls:
    """What any thread may ask of a session."""

    stopping: threading.Event = field(default_factory=threading.Event)
    paused: bool = False
    changes: deque[tuple[dict[str, Any], Future[Change]]] = field(default_factory=deque)


class Dispatcher:
    def __init__(
        self, recorder: Recorder, sources: Sources, watch: Stopwatch, controls: Controls
    ) -> None:
        self._record, self._recorder, self._sources = recorder.record, recorder, sources
        self._watch, self._controls = watch, controls
        self.restarts: set[str] = set()  # why trials had to be trained again from their seeds
        self._expected: dict[Worker, float] = {}  # by when each should answer
        self._warm: set[tuple[int, str, str]] = set()  # the kinds of job that are compiled

    def train(self, workers: list[Worker], stage: Stage, on_tick: Callable[[], None]) -> None:
        """Until the stage is over, or the controls interrupt it. This thread does the saving."""
        recorder, self._deadline = self._recorder, stage.deadline
        queue = JobQueue(self._record, stage.configs, recorder.checkpoints.steps(), stage.share)
        self._cores, needed = min(len(workers), usable_cores()), workers[: queue.trials]
        self._busy = set(needed)
        threads = [
            threading.Thread(target=self._work, args=(w, queue), daemon=True) for w in needed
        ]
        for thread in threads:
            thread.start()
        flushed, stopped, give_up = time.monotonic(), math.inf, math.inf
        for thread in threads:
            while thread.is_alive() and (time.monotonic() < give_up or recorder.is_awaited):
                thread.join(TICK)
                on_tick()
                is_due = time.monotonic() - flushed >= FLUSH_EVERY or recorder.is_awaited
                if thread.is_alive() and is_due:
                    recorder.flush()
                    self._check_size()
                    flushed = time.monotonic()
                if self._controls.stopping.is_set():
                    stopped = min(stopped, time.monotonic())
                    give_up = max([stopped, *self._expected.copy().values()]) + PATIENCE

    @property
    def _must_yield(self) -> bool:
        """Whether the workers must save and leave their trials, for a change or a deadline."""
        return bool(self._controls.changes) or self._watch.seconds >= self._deadline

    def _check_size(self) -> None:
        """With a budget of steps, nobody knows beforehand how many episodes there will be."""
        tables = (table for config in self._record.configs for table in config.tables.values())
        rows = sum(t.rows.sum() for t in tables if "episode" in (t.axis, *t.columns))
        if rows > limits.ROWS:
            self._record.header.error = f"Stopped at the limit of {limits.ROWS:,} rows of results."
            self._controls.stopping.set()

    def _work(self, worker: Worker, queue: JobQueue) -> None:
        with self._sources.in_use(), self._watch.counting():
            while not (self._controls.stopping.is_set() or self._must_yield):
                batch = None
                try:
                    with self._watch.excluding():
                        worker.reserve()
                    if not (batch := queue.take(worker.job_seconds)):
                        self._busy.discard(worker)
                        return
                    self._train_job(worker, batch)
                    queue.note_pace(batch)
                except Exception as error:
                    # The signal that stops the run may also end a worker, and reach it sooner.
                    patience = PATIENCE if isinstance(error, Terminated) else 0
                    if not self._controls.stopping.wait(patience):
                        if not (batch := batch or queue.take(worker.job_seconds)):
                            return
                        self._fail(batch, describe_failure(error))
                finally:
                    self._expected.pop(worker, None)
                    worker.release()

    def _train_job(self, worker: Worker, batch: Trials) -> None:
        """A slice of time at a go."""
        config, controls = self._record.configs[batch.config], self._controls
        kind = (id(worker.host), config.algorithm, config.env)
        is_warm = kind in self._warm
        with self._watch.excluding(not is_warm):  # compiling is not training
            job = make_job(self._record, batch, self._recorder.checkpoints)
            worker.begin(job)
            job = replace(job, checkpoint=None)  # it may be large
            if controls.changes:  # it may have waited long for its place on a cluster
                return
            update = worker.advance(worker.slice_seconds if is_warm and not controls.paused else 0)
        self._warm.add(kind)

        longest, timer = worker.slice_seconds, CheckpointTimer(CHECKPOINT_EVERY)
        while self._hand_over(worker, job, update, timer):
            if controls.paused:
                with self._watch.excluding():
                    while controls.paused and not controls.stopping.wait(TICK / 2):
                        if controls.changes:
                            return
            started = time.monotonic()
            self._expected[worker] = started + min(2 * longest, LONGEST_WAIT)
            worker.cores = self._cores // len(self._busy)
            update = worker.advance(0.0 if controls.stopping.is_set() else worker.slice_seconds)
            longest = max(longest, time.monotonic() - started)

    def _hand_over(self, worker: Worker, job: Job, update: Update, timer: CheckpointTimer) -> bool:
        """Give the recorder a slice's results, and any checkpoint. Return whether to go on."""
        stopping, started = self._controls.stopping.is_set(), time.monotonic()
        done = update.trials[-1] == job.trials[-1] and update.statuses[-1] != STARTED
        at_rung = job.pauses(update.episodes[-1], update.steps[-1])
        leaving = done or at_rung or stopping or self._must_yield
        is_needed, is_last = leaving or self._controls.paused, done or stopping
        due = (is_needed or timer.is_due) and update.statuses[-1] != FAILED
        due &= job.needs_checkpoint(update)
        checkpoint = self._checkpoint(worker, job, update, is_last) if due else None
        if stopping and update.error:  # perhaps its simulator got the signal too
            statuses = [STARTED if status == FAILED else status for status in update.statuses]
            update = replace(update, statuses=statuses, error=None)
        self.restarts.update(filter(is_restart_note, update.notes))
        seed = self._record.configs[job.config].seeds[update.trials[-1]]
        if checkpoint and (size := _size_if_large(checkpoint)):
            self._recorder.add(update)
            if is_saved := is_needed or timer.can_afford(size):
                with self._saving(is_last):
                    self._recorder.wait_for((job.config, seed), checkpoint, leaving)
            timer.note(started, size, is_saved)
        else:
            self._recorder.add(update, seed, checkpoint)
            if due:
                timer.note(started, None, is_saved=True)
        return not leaving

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
                self._record.header.error = f"A trial's last weights could not be saved: {cause}"

    def _fail(self, batch: Trials, message: str) -> None:
        config = self._record.configs[batch.config]
        trials = [
            trial for trial in batch.trials if config.statuses[trial] not in (FINISHED, DIVERGED)
        ]
        self._recorder.add(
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


def _size_if_large(checkpoint: Checkpoint) -> int:
    size = len(checkpoint.content) + (checkpoint.borrowed or sum(map(len, checkpoint.buffers)))
    return size if size > SMALL else 0
