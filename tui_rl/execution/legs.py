"""What runs on a Dask worker: one leg of a job, that is, one slice of its training."""

import pickle
import threading
import time
from typing import Any, NamedTuple

import numpy as np

from tui_rl.errors import TrialError
from tui_rl.execution.workers import LocalWorker
from tui_rl.runs.model import STARTED, Update
from tui_rl.runs.storage.checkpoints import Checkpoint
from tui_rl.training.failures import describe_failure
from tui_rl.training.job import is_restart_note
from tui_rl.version import __version__

SLOW_RESTORE = 0.05  # seconds


class Request(NamedTuple):
    packed_job: bytes  # with its checkpoint, so that any worker can go on with it
    seconds: float
    job_id: str
    number: int  # of the legs before this one
    seeds: int  # that the job has left


class Leg(NamedTuple):
    update: Update
    checkpoint: Checkpoint | None
    kept_at: str | None  # the address of the worker, if it keeps the trial for its next leg
    restarted: bool  # it had to begin again from its seed
    seconds_training: float
    seconds_saving: float


class Pool:
    """This process's trainers. One that is slow to restore keeps its trial, until it is needed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[LocalWorker] = []
        self._kept: dict[tuple[str, int], LocalWorker] = {}  # by job and next leg, oldest first

    def take(self, request: Request, threads: int) -> tuple[LocalWorker, bool]:
        """A trainer, and whether it is already where the leg starts."""
        with self._lock:
            if kept := self._kept.pop((request.job_id, request.number), None):
                return kept, True
            if self._idle:
                return self._idle.pop(), False
            if len(self._kept) >= 2 * threads:
                return self._kept.pop(next(iter(self._kept))), False
        return LocalWorker(), False  # whose child process keeps crashes away from Dask

    def give_back(self, worker: LocalWorker, request: Request, keep: bool) -> None:
        with self._lock:
            if keep:
                self._kept[request.job_id, request.number + 1] = worker
            else:
                self._idle.append(worker)


_pool = Pool()


def train_legs(version: str, batch: list[Request]) -> list[Any]:
    """Return the legs, for `unpack`. Jobs stay packed until the versions are known to agree."""
    if version != __version__:
        raise TrialError(mismatch("A worker", __version__, version))
    started, legs = time.perf_counter(), []
    for request in batch:  # each may use the time that those before it left, so that few are cut
        left = request.seconds - (time.perf_counter() - started)
        legs.append(_train_leg(request, max(left, request.seconds / len(batch))))
    # Dask would copy arrays that are inside other objects, and sends these as they are.
    buffers: list[pickle.PickleBuffer] = []
    content = pickle.dumps(legs, protocol=5, buffer_callback=buffers.append)
    return [content, *(np.asarray(buffer.raw()) for buffer in buffers)]


def unpack(parts: list[Any]) -> list[Leg | TrialError]:
    return pickle.loads(parts[0], buffers=parts[1:])


def _train_leg(request: Request, seconds: float) -> Leg | TrialError:
    from distributed import get_worker

    here, started, keep = get_worker(), time.perf_counter(), False
    worker, is_live = _pool.take(request, here.state.nthreads)
    try:
        if not is_live:
            worker.begin(job := pickle.loads(request.packed_job))
        restored = time.perf_counter()
        update = worker.advance(seconds)
        trained = time.perf_counter()
        is_needed = is_live or job.needs_checkpoint(update)
        checkpoint = (found := worker.checkpoint() if is_needed else None) and found.copied()
        restarted = bool(request.number and not is_live) and (
            not job.checkpoint or any(map(is_restart_note, update.notes))
        )
        is_slow = worker.uses_process or (request.number > 0 and restored - started > SLOW_RESTORE)
        keep = update.statuses[-1] == STARTED and (is_live or is_slow or not checkpoint)
    except Exception as error:
        return TrialError(describe_failure(error))
    finally:
        _pool.give_back(worker, request, keep)
    kept_at, saving = here.address if keep else None, time.perf_counter() - trained
    return Leg(update, checkpoint, kept_at, restarted, trained - restored, saving)


def mismatch(worker: str, theirs: object, ours: str) -> str:
    has = f"tui-rl {theirs}" if isinstance(theirs, str) else "no tui-rl"
    return f"{worker} has {has}, but this is tui-rl {ours}. Install the same version there."
