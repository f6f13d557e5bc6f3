"""Stepping an env's copies in several processes at once.

Each helper is a fork, so it starts in milliseconds, with its copies exactly as they were. A step's
arrays are in shared memory, and a socket carries the rest.
"""

import ctypes
import mmap
import os
import random
import select
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from multiprocessing.connection import Connection, Pipe
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from tui_rl.envs.gym.copies import Copies, Ending, Game
from tui_rl.envs.task import Step, Task
from tui_rl.errors import TrialError

OUTCOMES = ("next_observations", "rewards", "forbidden")
AT_ENDINGS = {
    "terminated": False,
    "truncated": False,
    "game_goes_on": False,
    "true_returns": np.nan,
}
SPIN_SECONDS = 300e-6  # for which a process polls for a message before it sleeps, as waking is slow
CLOSING_SECONDS = 0.2  # for a helper to close its envs, before it is killed
PR_SET_PDEATHSIG = 1


class Share:
    """Some of the copies, and their rows of the shared arrays."""

    def __init__(self, copies: Copies, rows: Any, is_sound: Callable[[], bool]) -> None:
        self._copies, self._rows, self.is_sound = copies, rows, is_sound
        self.last_game, self.saved, self.close = copies.last_game, copies.saved, copies.close

    def reset(self, i: int, seed: int | None) -> None:
        self._copies.reset(self._rows, i, seed)

    def step(self) -> list[Ending]:
        return self._copies.step(self._rows)


class Here:
    """This process's own share. It does its work when asked for the answer."""

    def __init__(self, share: Share) -> None:
        self._share = share

    def ask(self, *request: Any) -> None:
        self._request = request

    def answer(self) -> Any:
        return getattr(self._share, self._request[0])(*self._request[1:])


class Forked:
    """A forked process that holds one share."""

    def __init__(self, share: Share, others: list["Forked"]) -> None:
        parent = os.getpid()
        self._connection, theirs = Pipe()
        drawn = random.getstate()
        self._pid = os.fork()
        if not self._pid:
            random.setstate(drawn)  # Python seeds it afresh in a fork
            _serve(share, theirs, parent, [helper._connection for helper in (self, *others)])
        theirs.close()
        self._receive = _receiver(self._connection)

    def ask(self, *request: Any) -> None:
        self._connection.send(request)

    def answer(self) -> Any:
        try:
            return self._receive()
        except EOFError:
            raise TrialError("A process that stepped the env has ended.") from None

    def dismiss(self) -> None:
        self._connection.close()

    def wait(self, deadline: float) -> None:
        with suppress(ChildProcessError):
            while not os.waitpid(self._pid, os.WNOHANG)[0]:
                if time.monotonic() > deadline:
                    os.kill(self._pid, signal.SIGKILL)
                time.sleep(0.001)


def _receiver(connection: Connection) -> Callable[[], Any]:
    watcher = select.poll()
    watcher.register(connection, select.POLLIN)

    def receive() -> Any:
        deadline = time.perf_counter() + SPIN_SECONDS
        while not watcher.poll(0) and time.perf_counter() < deadline:
            os.sched_yield()
        return connection.recv()

    return receive


def _serve(share: Share, connection: Connection, parent: int, unused: list[Connection]) -> NoReturn:
    """A helper's loop. It ends on any error, which the trial meets again in a single process."""
    try:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # even if its env is stuck
        for end in unused:
            end.close()
        receive, has_parent = _receiver(connection), os.getppid() == parent
        with suppress(EOFError):
            while has_parent:
                method, *arguments = receive()
                connection.send(getattr(share, method)(*arguments))
        share.close()
    finally:
        os._exit(0)


def _shared_like(array: Any) -> Any:
    memory = np.frombuffer(mmap.mmap(-1, array.nbytes + 1), array.dtype, array.size)
    return memory.reshape(array.shape)


class ParallelCopies:
    """As `Copies`. Each process runs `is_sound` when asked whether its results can be trusted."""

    def __init__(
        self, copies: Copies, task: Task, count: int, processes: int, is_sound: Callable[[], bool]
    ) -> None:
        example = Step(task, count)
        names = ("actions", "observations", *OUTCOMES, *AT_ENDINGS)
        self._shared = {name: _shared_like(getattr(example, name)) for name in names}
        self._clear_endings()
        self._firsts = [count * k // processes for k in range(processes)]
        parts = [slice(first, end) for first, end in pairwise([*self._firsts, count])]
        shares = [Share(copies.part(part), self._rows(part), is_sound) for part in parts]
        self._own = shares[0]
        self._helpers: list[Forked] = []
        for share in shares[1:]:
            self._helpers.append(Forked(share, self._helpers))
        self._workers: list[Here | Forked] = [Here(self._own), *self._helpers]
        self._places = [  # each copy's worker, and its number there
            (worker, i)
            for worker, part in zip(self._workers, parts, strict=True)
            for i in range(part.stop - part.start)
        ]

    def _rows(self, part: slice) -> SimpleNamespace:
        return SimpleNamespace(**{name: array[part] for name, array in self._shared.items()})

    def _clear_endings(self) -> None:
        for name, blank in AT_ENDINGS.items():
            self._shared[name].fill(blank)

    def _ask_all(self, method: str) -> list[Any]:
        for worker in self._workers:
            worker.ask(method)
        return [worker.answer() for worker in self._workers]

    def _ask_owner(self, method: str, i: int, *arguments: Any) -> Any:
        worker, place = self._places[i]
        worker.ask(method, place, *arguments)
        return worker.answer()

    def reset(self, step: Step, i: int, seed: int | None) -> None:
        self._ask_owner("reset", i, seed)
        step.observations[i] = self._shared["observations"][i]
        step.forbidden[i] = self._shared["forbidden"][i]

    def step(self, step: Step) -> list[Ending]:
        self._shared["actions"][:] = step.actions
        answers = self._ask_all("step")
        for name in (*OUTCOMES, *AT_ENDINGS):
            getattr(step, name)[:] = self._shared[name]
        self._clear_endings()
        return [
            ending._replace(copy=first + ending.copy)
            for first, endings in zip(self._firsts, answers, strict=True)
            for ending in endings
        ]

    def last_game(self, i: int) -> Game:
        return self._ask_owner("last_game", i)

    def saved(self) -> list[tuple[Game, dict[str, Any]]]:
        return [one for answer in self._ask_all("saved") for one in answer]

    def is_sound(self) -> bool:
        return all(self._ask_all("is_sound"))

    def close(self) -> None:
        for helper in self._helpers:
            helper.dismiss()
        self._own.close()
        deadline = time.monotonic() + CLOSING_SECONDS
        while self._helpers:
            self._helpers.pop().wait(deadline)
