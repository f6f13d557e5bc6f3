"""A trial's parts, and the one place that decides which of them run compiled."""

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tui_rl import snapshot, user_code
from tui_rl.agents.base import Agent, Settings, UnknownSeed
from tui_rl.arrays import Floats, Ints
from tui_rl.envs import Step
from tui_rl.jit import Compiled, link, python_link, unchecked_kernel
from tui_rl.jit.compiler import NotCompilable
from tui_rl.jit.dependencies import assigns_globals
from tui_rl.jit.objects import attributes, layout_of, locate, share
from tui_rl.maths.random import Random
from tui_rl.training.job import Job
from tui_rl.training.timeline import settings_for
from tui_rl.training.tracker import Frames, Tracker

AGENT_METHODS = ("start", "act", "observe", "update_reports", "keep_best")
SMALL_STATE = 2**18  # bytes: up to this, a copy of a new trial is kept, to start the next from


class Calls(Compiled):
    """The agent's and the env's methods, as the loop calls them."""

    start: Callable[[Step], None]
    act: Callable[[Step], None]
    observe: Callable[[Step], None]
    update_reports: Callable[[Step], None]
    keep_best: Callable[[Step], None]
    reset: Callable[[Step, int], None]
    step: Callable[[Step], None]

    def __init__(self, links: dict[str, Any], words: Ints, places: Ints) -> None:
        vars(self).update(links)
        self.floats, self.places = words.view(np.float64), places
        self.values = np.zeros(len(places))

    @unchecked_kernel
    def reports(self, step: Step) -> Floats:
        if step.learning:
            self.update_reports(step)
        for k in range(len(self.places)):
            self.values[k] = self.floats[self.places[k]]
        return self.values


class Trial:
    """An agent in its envs. With `compiled_only`, a part that cannot be raises NotCompilable."""

    def __init__(self, job: Job, compiled_only: bool = False) -> None:
        self.job, self.notes = job, list[str]()
        copies = 1 if job.evaluate else job.agent.env_count(job.settings)
        self.settings = settings_for(job.agent, job.settings)
        with user_code.quietly(), self.settings.live.hidden():
            agent = (
                _without_seed(job, self.settings) if compiled_only and not job.evaluate else None
            )
            with _seeded_globals(job.seeds[0], restore=compiled_only) as were_drawn_from:
                self.agent = agent or job.agent(self.settings, job.task, job.seeds[0])
                self.env = job.env.make(job.task, copies)
                self.ignores_seed = agent is not None
                self.can_restart = self.ignores_seed and not were_drawn_from()
        rng = getattr(self.agent, "rng", None)
        self.agent_rng = rng if isinstance(rng, Random) else Random()  # a user's may be NumPy's

        self.step, self.frames = Step(job.task, copies), Frames(job.task, copies)
        self.step.learning, self.step.greedy = not job.evaluate, job.evaluate == "greedy"
        self.tracker = Tracker(
            job.task, copies, len(job.agent.reports), len(job.agent.step_reports)
        )
        self.compiled_only = compiled_only
        share(self.step, layout_of(self.step))
        self.calls = self._connect()
        self.new_state = self._copy_new_state()

    @property
    def backend(self) -> str:
        agent = "torch" if self.job.agent.calls_python(self.job.settings) else "compiled"
        agent = agent if self.agent_compiles else "python"
        env = (
            "+gymnasium" if self.job.env.uses_gymnasium else "" if self.env_compiles else "+python"
        )
        return agent + env

    def _connect(self) -> Calls:
        job, agent, step = self.job, self.agent, self.step
        reports = [*job.agent.reports, *job.agent.step_reports]
        for name in reports:
            setattr(agent, name, float(getattr(agent, name, np.nan)))
        methods = {name: (getattr(agent, name), step) for name in AGENT_METHODS}
        links, self.agent_compiles = self._links(job.agent, agent, methods)
        if self.agent_compiles:
            words, places = locate(agent, reports)
        else:
            values = np.zeros(len(reports))
            links["update_reports"] = python_link(_report_reader(agent, reports, values), step)
            words, places = values.view(np.int64), np.arange(len(reports))

        methods = {"reset": (self.env.reset, step, 0), "step": (self.env.step, step)}  # type: ignore[dict-item]
        env_links, self.env_compiles = self._links(job.env.maker, self.env, methods)
        return Calls(links | env_links, words, places)

    def _links(
        self, kind: Any, owner: Any, methods: dict[str, tuple[Any, ...]]
    ) -> tuple[dict[str, Any], bool]:
        """All of an object's methods are compiled or none is, as they share its attributes."""
        if isinstance(kind, type):
            links = {name: link(*method) for name, method in methods.items()}
            try:
                if assigns_globals(kind):
                    raise NotCompilable("it assigns a global variable: keep that in self")
                layout = layout_of(owner)
                for name, made in links.items():
                    if getattr(made.function, "__self__", None) is not owner:
                        raise NotCompilable(f"`{name}` must be a method: rename that attribute")
                    made.compile(layout)
                share(owner, layout)
                return links, True
            except NotCompilable as reason:
                if self.compiled_only:
                    raise
                self.notes.append(f"{kind.__name__} runs as Python, which is slower. {reason}.")
        return {name: python_link(*method) for name, method in methods.items()}, False

    def _copy_new_state(self) -> Ints:
        """Where the loop finds a new trial's state, to start another seed without building one."""
        if not self.can_restart:
            return np.zeros((0, 3), np.int64)
        seen: set[int] = set()
        roots = (self.agent, self.env, self.step, self.tracker)
        parts = [part for root in roots for part in snapshot.parts_of(root, seen)]
        arrays = [part._slots for part in parts] + [
            snapshot.rows_in_use(part, value)
            for part in parts
            for value in snapshot.saved_attributes(part).values()
            if type(value) is np.ndarray and value.flags.c_contiguous and value.flags.writeable
        ]
        if sum(array.nbytes for array in arrays) > SMALL_STATE:
            return np.zeros((0, 3), np.int64)
        self._copies = [array.copy() for array in arrays]
        pairs = zip(arrays, self._copies, strict=True)
        return np.array([(_address(a), _address(copy), a.nbytes) for a, copy in pairs if a.size])

    def close(self) -> None:
        if self.job.env.uses_gymnasium:
            self.env.close()


def _address(array: Any) -> int:
    return array.__array_interface__["data"][0]


def _report_reader(agent: Agent, names: Sequence[str], values: Floats) -> Callable[[Step], None]:
    def read(step: Step) -> None:
        agent.update_reports(step)
        values[:] = [float(getattr(agent, name)) for name in names]

    return read


def _without_seed(job: Job, settings: Settings) -> Agent | None:
    """An agent that any seed can start from, if its `__init__` draws nothing and ignores the seed."""
    seed: Any = UnknownSeed()
    with _seeded_globals(0, restore=True) as were_drawn_from:
        try:
            agent = job.agent(settings, job.task, seed)
        except Exception:
            return None
        rng = getattr(agent, "rng", None)
        keeps_seed = any(value is seed for value in attributes(agent).values())
        is_new = isinstance(rng, Random) and rng.state == 0
        return agent if is_new and not (keeps_seed or were_drawn_from()) else None


def global_generators() -> dict[str, Any]:
    """A user's code may draw from these, as dropout does."""
    generators: dict[str, Any] = {"random": random, "numpy": np.random}
    if torch := sys.modules.get("torch"):
        generators["torch"] = torch.default_generator
        generators |= {f"cuda:{i}": g for i, g in enumerate(torch.cuda.default_generators)}
    return generators


@contextmanager
def _seeded_globals(seed: int, restore: bool) -> Iterator[Callable[[], bool]]:
    """So that a user's code repeats. In the user's own process, they get their generators back."""
    before = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if not restore and (torch := sys.modules.get("torch")):
        torch.manual_seed(seed)
    seeded = random.getstate(), np.random.get_state()[2]
    try:
        yield lambda: (random.getstate(), np.random.get_state()[2]) != seeded
    finally:
        if restore:
            random.setstate(before[0])
            np.random.set_state(before[1])
