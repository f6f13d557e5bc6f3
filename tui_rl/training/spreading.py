"""Lending idle cores to a trial with slow Gymnasium envs or large networks. Its results stay the
same."""

import logging
import math
import os
import sys
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from tui_rl import snapshot
from tui_rl.jit import Compiled
from tui_rl.jit.dependencies import (
    OTHER_LIBRARIES,
    members_used,
    methods_of,
    names_used,
    package_of,
)
from tui_rl.jit.objects import is_shared
from tui_rl.nets.helper import helping
from tui_rl.nets.network import Network
from tui_rl.runs.model import Update
from tui_rl.training.failures import describe_failure
from tui_rl.training.job import Job
from tui_rl.training.seeding import global_states
from tui_rl.training.trainer import Trainer

WARM_UP = 0.25  # seconds: a shorter trial would not win back the start
# The seconds that a message and its answer cost, and those for each further process in a step.
ROUND_TRIP, EACH_PROCESS = 60e-6, 15e-6
LEAST_GAIN = 1.3
OWN_THREADS = 2  # the trainer's, and the one that watches its parent. No other survives a fork
SLOWEST_CHECK = 0.005  # seconds


def advance_on(cores: int, trainer: Trainer, seconds: float) -> Update:
    """With a helper for a compiled agent's large networks, if there is a core for it."""
    agent = trainer.trial.agent
    is_suited = cores > 1 and isinstance(agent, Compiled) and is_shared(agent)
    parts = snapshot.parts_of(agent, set()) if is_suited else ()
    shared = [work for part in parts if isinstance(part, Network) for work in part.shared_work()]
    with helping(shared) if shared else nullcontext():
        return trainer.advance(seconds)


class GoBack(NamedTuple):
    """Something went wrong in parallel. A new process is to go on alone from here."""

    checkpoint: bytes | None
    buffers: Sequence[Any]


class SpreadingTrainer(Trainer):
    """For a process of its own."""

    def __init__(self, job: Job, may_spread: bool = True) -> None:
        super().__init__(job)
        self._is_spread, self._seconds_at_start = False, self.seconds[0]
        is_suited = job.env.uses_gymnasium and len(job.seeds) == 1 < len(self.trial.env.envs)
        self._shared: SharedState | None = None
        if may_spread and is_suited and sys.platform == "linux":
            with suppress(Exception):  # such as a connection that all copies use
                self._shared = SharedState(self.trial.env.envs)

    def advance_with(self, cores: int, seconds: float) -> Update | GoBack:
        if not self._is_spread:
            if self._shared and cores > 1 and self.seconds[0] - self._seconds_at_start > WARM_UP:
                try:
                    self._consider(cores, self._shared)
                except OSError:  # the system allows no more processes
                    return GoBack(*self._latest_checkpoint)
            if not self._is_spread:
                return advance_on(cores, self, seconds)
        with suppress(Exception):
            update = self.advance(seconds)
            if not update.error and self.trial.env.copies.is_sound():
                return update
        return GoBack(*self._latest_checkpoint)

    def _consider(self, cores: int, shared: "SharedState") -> None:
        env = self.trial.env
        processes = best_count(len(env.envs), cores, *env.pace())
        if processes == 1:
            return
        self._shared = None
        if len(os.listdir("/proc/self/task")) <= OWN_THREADS and shared.is_quick_and_unchanged():
            self.checkpoint()  # to go back to
            env.spread(processes, shared.is_unchanged)
            self._is_spread = True

    def _explain(self, error: Exception) -> str:
        return describe_failure(error) if self._is_spread else super()._explain(error)


def best_count(copies: int, cores: int, seconds: float, resets: float) -> int:
    """How many processes would be quickest, given the seconds and resets of a step in one."""

    def expected(processes: int) -> float:
        messages = ROUND_TRIP * (1 + resets) + EACH_PROCESS * processes
        return seconds * math.ceil(copies / processes) / copies + messages

    best = min(range(1, min(copies, cores) + 1), key=expected)
    return best if expected(best) * LEAST_GAIN < seconds else 1


class SharedState:
    """What one copy of an env could pass to another: the global generators, the global and class
    variables that its code names, and objects that the copies have in common. While none of that
    changes, it does not matter which process steps which copy."""

    def __init__(self, envs: list[Any]) -> None:
        import gymnasium

        from tui_rl.envs.gym import describe, families, wrapping

        self._constants = (gymnasium.Space, gymnasium.envs.registration.EnvSpec, logging.Logger)
        simulators = (module for family in families.FAMILIES for module in family.needs)
        self._known = {*OTHER_LIBRARIES, "numpy", "tui_rl", *simulators}
        self._variables: dict[tuple[int, str], Any] = {}  # each one's namespace
        self._cells: list[Any] = []
        self._seen: set[int] = set()
        for layer in (envs[0].unwrapped, *wrapping.wrappers_of(envs[0])):
            for value in vars(layer).values():  # ours too may hold a user's function or object
                self._follow(value if isinstance(value, FunctionType) else type(value))
        for first, second in zip(*map(describe.own_layers, envs[:2]), strict=True):
            self._follow(type(first))
            for name, value in vars(first).items():
                if value is vars(second).get(name) and type(value) not in snapshot.SIMPLE:
                    self._watch(vars(first), name)
        self._first = self._summary()

    def _watch(self, namespace: Any, name: str) -> None:
        value = namespace.get(name)
        is_code = isinstance(value, type | FunctionType | ModuleType) or hasattr(value, "__get__")
        if not is_code and package_of(value) != "typing":
            self._variables[id(namespace), name] = namespace
        self._follow(value if is_code else type(value))

    def _follow(self, code: Any) -> None:
        code = getattr(code, "fget", code)
        if id(code) in self._seen or package_of(code) in self._known:
            return
        self._seen.add(id(code))
        if isinstance(code, type):
            for namespace in (vars(k) for k in code.__mro__ if package_of(k) not in self._known):
                for name in [n for n in namespace if not n.startswith(("__", "_abc_"))]:
                    self._watch(namespace, name)
            for method in methods_of(code):
                self._follow(method)
        elif isinstance(code, FunctionType):
            self._cells += code.__closure__ or ()
            for namespace, name in self._named_by(code):
                self._watch(namespace, name)

    def _named_by(self, function: FunctionType) -> Iterator[tuple[Any, str]]:
        for name in names_used(function):
            yield function.__globals__, name
            value = function.__globals__.get(name)
            if isinstance(value, ModuleType) and package_of(value) not in self._known:
                yield from ((vars(value), member) for member in members_used(value, function) or ())

    def _summary(self) -> int:
        values = [namespace.get(name) for (_, name), namespace in self._variables.items()]
        content = snapshot.dumps(
            {"values": values + self._cells}, self._constants, generators=global_states()
        )
        return zlib.crc32(content)

    def is_unchanged(self) -> bool:
        try:
            return self._summary() == self._first
        except snapshot.NotSaveable:
            return False

    def is_quick_and_unchanged(self) -> bool:
        started = time.thread_time()
        return self.is_unchanged() and time.thread_time() - started < SLOWEST_CHECK
