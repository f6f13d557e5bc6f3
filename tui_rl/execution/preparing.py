"""Compiling what a run will need before it is asked for."""

import hashlib
import os
import platform
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from tui_rl.errors import TrialError
from tui_rl.execution.workers import ChildProcess
from tui_rl.experiment import Experiment
from tui_rl.jit.cache import PACKAGE, cache_folder
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record
from tui_rl.training.job import Trials, make_job, sources_of
from tui_rl.training.trainer import Trainer, compiled_trainer

Request = Callable[[], Experiment]  # which can be pickled


def compile_ahead(request: Request, may_run_python: bool = False) -> None:
    """Take one step of each kind of trial. It is only a head start, so errors wait for the run."""
    with suppress(Exception):
        record = new_record(plan(request()))
        kinds: dict[tuple[object, ...], int] = {}
        for place, config in enumerate(record.configs):
            # A setting that is a number seldom changes which code runs.
            choices = [value for value in config.settings.values() if isinstance(value, str | bool)]
            kinds.setdefault((config.algorithm, config.env, *choices), place)
        with sources_of(record).in_use():
            for place in kinds.values():
                job = make_job(record, Trials(place, [0]), None)
                is_python = may_run_python and not job.agent.calls_python(job.settings)
                if trainer := Trainer(job) if is_python else compiled_trainer(job):
                    with closing(trainer):
                        trainer.advance(0.0)


@cache
def _stamps() -> Path:
    """A folder for this machine and this version of our code."""
    files = sorted([*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.toml")])
    facts = platform.node(), [(file, file.stat().st_mtime_ns) for file in files]
    return cache_folder() / f"prepared-{hashlib.sha1(repr(facts).encode()).hexdigest()[:12]}"


class Preparer:
    """Fills the kernel cache from a process of the lowest priority, which holds neither the GIL nor
    the compiler's lock. An empty file marks each request as done, for later launches too."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: ChildProcess | None = None
        self._current: str | None = None

    def is_needed(self, name: str) -> bool:
        """False too where the cache cannot be written, as the work would be lost."""
        with suppress(OSError):
            _stamps().mkdir(parents=True, exist_ok=True)
            return os.access(_stamps(), os.W_OK) and not self._stamp(name).exists()
        return False

    def prepare(self, name: str, request: Request) -> None:
        """Return once it is done, or once a call from another thread has taken its place."""
        if self._current not in (None, name):
            self.close()
        with self._lock, suppress(TrialError, OSError):  # the process was ended
            if self.is_needed(name):
                if not (self._child and self._child.is_alive()):
                    self._child = ChildProcess(in_background=True)
                self._current = name
                try:
                    self._child.call("begin", compile_ahead, request, True)
                finally:
                    self._current = None
                self._stamp(name).touch()

    def close(self) -> None:
        """End the process. What it has finished compiling stays in the cache."""
        if child := self._child:
            child.close()

    @staticmethod
    def _stamp(name: str) -> Path:
        return _stamps() / hashlib.sha1(name.encode()).hexdigest()
