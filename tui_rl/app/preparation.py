"""What an idle app compiles ahead: the form's choice, what is highlighted, then what is likely."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from tui_rl import user_code
from tui_rl.agents import catalogue
from tui_rl.api import read_study
from tui_rl.app.run_queue import RunQueue
from tui_rl.app.tasks import in_thread
from tui_rl.app.train.form_state import FormState
from tui_rl.experiment import Experiment

if TYPE_CHECKING:  # importing the training code would delay the first frame
    from tui_rl.execution.preparing import Preparer

LIKELY = ("a2c", "ppo", "dqn", "q-learning", "td-lambda", "sarsa-lambda", "sac")
SETTLE = 0.3  # seconds that a highlight must rest, as it may only be passing
BUSY_EVERY = 0.5  # seconds between looks at whether the runs have ended


class Candidate(NamedTuple):
    name: str
    request: Callable[[], Experiment]


def algorithm_on(algorithm: str, env: str | None = None) -> Candidate:
    env = env or catalogue.find(algorithm).default_env
    return Candidate(f"{algorithm} on {env}", partial(Experiment.of, algorithm, env=env))


def study(name: str) -> Candidate:
    return Candidate(f"study {name}", partial(read_study, name, seeds=1))


class Preparation:
    def __init__(self, queue: RunQueue, form: FormState) -> None:
        self._queue, self._form = queue, form
        self._preparer: Preparer | None = None
        self._loaded: set[str] = set()
        self._uses_process = os.environ.get("TUI_RL_PREPARE") != "0"
        self._highlighted: Callable[[], Candidate] | None = None
        self._task: asyncio.Task[None] | None = None
        # If the last launch left a user's code in the form, it is not compiled until asked for.
        self._unasked = (form.algorithm, form.env)
        self.compiling: dict[object, str] = {}  # the form's algorithms that are compiling now

    def follow_form(self) -> None:
        self._highlighted = None
        self._restart(0.0)

    def highlight_study(self, name: str) -> None:
        self._highlighted = partial(study, name)
        self._restart(SETTLE)

    def highlight_algorithm(self, name: str) -> None:
        self._highlighted = partial(algorithm_on, name)
        self._restart(SETTLE)

    def close(self) -> None:
        if self._task:
            self._task.cancel()
        if self._preparer:
            self._preparer.close()

    def _restart(self, delay: float) -> None:
        if self._task:
            self._task.cancel()
        self._task = asyncio.create_task(self._work(delay))

    async def _work(self, delay: float) -> None:
        await asyncio.sleep(delay)
        form = self._form
        is_asked = (form.algorithm, form.env) != self._unasked
        for algorithm, env in product(form.algorithms, form.envs):
            is_own = user_code.names_code(algorithm) or user_code.names_code(env)
            if is_asked or not is_own:
                await self._when_idle(self._load, algorithm, env, is_own)
        if self._uses_process:
            likely = (partial(algorithm_on, name) for name in LIKELY)
            for make in filter(None, (self._highlighted, *likely)):
                await self._when_idle(lambda make=make: self._prepare(make()))
            if self._preparer:
                await in_thread(self._preparer.close)

    async def _when_idle(self, work: Callable[..., object], *arguments: object) -> None:
        while self._queue.working:
            await asyncio.sleep(BUSY_EVERY)
        await in_thread(work, *arguments)

    def _prepare(self, candidate: Candidate) -> bool:
        """Compile it in the helper process. Return False if another request replaced it."""
        from tui_rl.execution.preparing import Preparer

        preparer = self._preparer = self._preparer or Preparer()
        if preparer.is_needed(candidate.name):
            preparer.prepare(*candidate)
        return not preparer.is_needed(candidate.name)

    def _load(self, algorithm: str, env: str, is_own: bool) -> None:
        """Compile the pair and load it into this process, so that the form's run starts at once."""
        from tui_rl.execution.preparing import compile_ahead

        candidate, token = algorithm_on(algorithm, env), object()
        if candidate.name in self._loaded:
            return
        self.compiling[token] = algorithm
        try:
            if is_own or not self._uses_process or self._prepare(candidate):
                self._loaded.add(candidate.name)
                compile_ahead(candidate.request)
        finally:
            del self.compiling[token]
