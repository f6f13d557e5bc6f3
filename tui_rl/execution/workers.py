"""Where a trainer runs: on the calling thread, or in a process of its own."""

import os
import signal
import socket
import subprocess
import sys
import sysconfig
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any, Protocol

from tui_rl.errors import InputError
from tui_rl.runs.model import Update
from tui_rl.runs.weights import State

if TYPE_CHECKING:
    from tui_rl.training.trainer import Assignment

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
LIBRARIES = (
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
)
MOST_SPARES = 256


class TrialError(Exception):
    """A trial failed elsewhere. The message says how."""


def describe_failure(error: BaseException) -> str:
    if isinstance(error, TrialError | InputError):
        return str(error)
    message = f"{type(error).__name__}: {str(error)[:1000]}"
    if not (frames := traceback.extract_tb(error.__traceback__)):
        return message
    # The user's own line says more than the library's line that it led to.
    frame = ([f for f in frames if not f.filename.startswith(LIBRARIES)] or frames)[-1]
    has_file = frame.filename.endswith(".py")  # a class that was sent here has lost its file's name
    place = os.path.basename(frame.filename) if has_file else f"in {frame.name}"
    return f"{message} ({place}, line {frame.lineno})"


class Worker(Protocol):
    """Runs one assignment at a time."""

    slice_seconds: float

    def begin(self, job: "Assignment") -> None: ...
    def advance(self, seconds: float) -> Update: ...
    def checkpoint(self) -> State | None: ...
    def close(self) -> None: ...


class LocalWorker:
    """Compiled jobs run on this thread. The others hold the GIL, may print and may crash, so they
    go to a child process, which is kept for the next one."""

    slice_seconds = 0.05

    def __init__(self) -> None:
        self._child: ChildProcess | None = None
        self._trainer: Any = None
        self._spares: dict[object, Any] = {}  # finished trainers, by the kind of job

    def begin(self, job: "Assignment") -> None:
        from tui_rl.training.trainer import Trainer

        last, self._trainer = self._trainer, None
        if isinstance(last, Trainer) and last.is_worth_reusing:
            self._spares[last.job.kind] = last
            if len(self._spares) > MOST_SPARES:
                del self._spares[next(iter(self._spares))]
        del last  # let go of a large job's memory before taking more
        if job.compiles:
            self._trainer = Trainer(job, self._spares.pop(job.kind, None))
            return
        if self._child is None or not self._child.is_alive():
            self._child = ChildProcess()
        self._child.call("begin", job)
        self._trainer = self._child

    def advance(self, seconds: float) -> Update:
        return self._trainer.advance(seconds)

    def checkpoint(self) -> State | None:
        return self._trainer.checkpoint()

    def close(self) -> None:
        self._spares.clear()
        if self._child:
            self._child.close()


def python_command(module: str) -> tuple[list[str], dict[str, str]]:
    """The arguments and environment that run a module with exactly this process's imports."""
    paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)
    return [sys.executable, "-P", "-m", module], os.environ | {"PYTHONPATH": paths}


class ChildProcess:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        command, environment = python_command("tui_rl.training.child")
        with theirs, open(os.environ.get("TUI_RL_WORKER_LOG") or os.devnull, "ab") as log:
            self._process = subprocess.Popen(
                [*command, str(theirs.fileno())],
                env=environment | ONE_THREAD | {"PYTHONUNBUFFERED": "1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C and hang-ups are for the parent to handle
            )
        self._connection = Connection(ours.detach())
        self._busy = False

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, method: str, *args: Any) -> Any:
        import cloudpickle

        request, self._busy = cloudpickle.dumps((method, args)), True
        try:
            self._connection.send_bytes(request)
            result, failure = self._connection.recv()
        except (EOFError, OSError):
            status = self._process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise TrialError(f"its process ended ({cause})") from None
        self._busy = False
        if failure:
            raise TrialError(failure)
        return result

    def advance(self, seconds: float) -> Update:
        return self.call("advance", seconds)

    def checkpoint(self) -> State | None:
        return self.call("checkpoint")

    def close(self) -> None:
        if not self._busy:  # let it close its envs
            self._connection.close()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0.3)
        self._process.kill()
        self._process.wait()
