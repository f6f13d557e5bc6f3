"""Training some seeds of one configuration, a slice of time at a go."""

import math
import time
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import safetensors.numpy

from tui_rl import envs, user_code
from tui_rl.agents.base import AGENT_STREAM, Agent
from tui_rl.envs.task import Step, Task
from tui_rl.errors import InputError, as_text
from tui_rl.jit import Compiled
from tui_rl.runs.model import DIVERGED, FAILED, FINISHED, STARTED, Sample, Update
from tui_rl.runs.weights import State
from tui_rl.settings import Settings
from tui_rl.training import state
from tui_rl.training.loop import Loop
from tui_rl.training.tally import FRAMES, Limits, Log, Tally
from tui_rl.training.workers import describe_failure

MISFITS = (KeyError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError)
UNLIMITED = 2**62
QUICK = 0.02  # seconds: for trials this short, building a trainer would be much of the cost
MOST_VALUES = 4000  # states whose estimates a sample keeps
# Which episodes a replay keeps: these, times each power of ten. They do not depend on the budget,
# so an extended run has the same samples as a longer one.
DENSE = (1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9)
SPARSE, DECADES = (1, 2, 5), (1,)


def next_sample(after: int, pattern: tuple[float, ...]) -> int:
    scale = 10 ** (len(str(after)) - 1)
    wanted = (round(share * scale * power) for power in (1, 10) for share in pattern)
    return next((episode for episode in wanted if episode > after), UNLIMITED)


@dataclass(kw_only=True)
class Assignment:
    """All that a worker needs, wherever it runs."""

    config: int
    agent: type[Agent]
    settings: dict[str, Any]
    task: Task
    env: Any  # a compiled environment's class, or Gymnasium's recipe for one
    trials: list[int]
    seeds: list[int]
    episodes: int | None
    steps: int | None
    sampling: tuple[float, ...] | None = None  # for replay; only with a single seed
    state: bytes | None = None  # where the first seed had got to
    evaluate: Literal["greedy", "sampled"] | None = None  # play the state's policy; do not learn
    best: bool = False  # and take the policy from when it was at its best
    classes: dict[str, Any] = field(default_factory=dict)  # the user's own, by reference

    @property
    def kind(self) -> object:
        """Equal for jobs that differ only in their seeds."""
        return self.agent, self.task, repr(self.settings), self.episodes, self.steps, self.evaluate

    @property
    def compiles(self) -> bool:
        """If so it releases the GIL, and a thread will do. Otherwise it needs a process."""
        uses_torch = self.settings.get("backend") == "torch"
        return user_code.is_ours(self.agent) and isinstance(self.env, type) and not uses_torch


class Trial(Compiled):
    """What a checkpoint holds."""

    def __init__(self, agent: Agent, env: Any, step: Step, tally: Tally) -> None:
        self.agent, self.env, self.step, self.tally = agent, env, step, tally


def build_agent(job: Assignment) -> Agent:
    """A new agent or, to evaluate, the one that the job's state holds."""
    user_code.remember(job.classes)
    agent = job.agent(Settings(job.settings), job.task, job.seeds[0])
    if job.evaluate and job.state:
        try:
            arrays = safetensors.numpy.load(job.state)
            arrays = state.at_best(arrays) if job.best else arrays
            if user_code.is_ours(job.agent) and not job.classes:  # else it is trusted
                arrays |= _all_but_floats(agent)
            state.restore(agent, arrays, "agent.")
        except MISFITS:
            raise InputError("The saved weights do not fit this run's settings.") from None
    return agent


def _all_but_floats(agent: Agent) -> state.Arrays:
    """A built-in policy is all floats. Its integers include positions in buffers, which compiled
    code does not check, so it keeps its own: anybody's weights are then safe to play."""
    return {f"agent.{k}": v for k, v in state.capture(agent).items() if v.dtype.kind != "f"}


class Trainer:
    """`spare` is a finished trainer of the same compiled configuration, whose parts are reused."""

    def __init__(self, job: Assignment, spare: "Trainer | None" = None) -> None:
        self.job = job
        self.seconds = np.zeros(len(job.seeds))
        self.failure: str | None = None
        if spare:
            self._reuse(spare)
        else:
            self._build()
        if job.state and not job.evaluate:
            try:
                arrays = safetensors.numpy.load(job.state)
                state.restore(self.trial, arrays)
                self.seconds[0], self.loop.begun = arrays["seconds"], True
                self.loop.steps[0] = self.trial.step.count
            except MISFITS:
                self.close()
                self._build()  # saved by other code: the seed leads to the same place
        self._plan_next_sample()

    def _build(self) -> None:
        job, task = self.job, self.job.task
        if not job.compiles:  # so that a user's code repeats even if it draws from these
            state.seed_global_generators(job.seeds[0])
        copies = 1 if job.evaluate else job.settings.get("n_envs", 1)
        agent, step = build_agent(job), Step(task, copies)
        step.learning, step.greedy = not job.evaluate, job.evaluate == "greedy"
        env: Any
        if isinstance(job.env, type):
            env = job.env(task, copies)
        else:
            from tui_rl.envs.adapter import GymnasiumEnvironment

            env = GymnasiumEnvironment(job.env, envs.arguments_in(job.settings), task, copies)
        clock_every = 16 if job.compiles else 1  # reading it costs as much as a step of the walk
        self.limits = Limits(
            job.episodes or UNLIMITED, job.steps or UNLIMITED, task.time_limit, clock_every
        )
        self.log = Log(agent)
        self.trial = Trial(agent, env, step, Tally(task, copies, self.limits, self.log))
        self.loop = Loop(agent, env, step, self.trial.tally, job.seeds)
        reusable = job.compiles and not job.agent.predicts  # predictions come in groups already
        self.rewind = state.rewinder(self.trial) if reusable else None

    def _reuse(self, spare: "Trainer") -> None:
        self.limits, self.log = spare.limits, spare.log
        self.trial, self.rewind = spare.trial, spare.rewind
        assert self.rewind
        self.rewind()
        self.log.trial = self.limits.pause_after = 0
        trial = self.trial
        trial.agent.rng.seed(self.job.seeds[0], AGENT_STREAM)
        self.loop = Loop(trial.agent, trial.env, trial.step, trial.tally, self.job.seeds)

    @property
    def done(self) -> bool:
        return self.log.trial == len(self.job.seeds)

    @property
    def is_worth_reusing(self) -> bool:
        quick = self.done and self.seconds.sum() < QUICK
        return bool(quick and self.rewind and not self.job.evaluate)

    def advance(self, seconds: float) -> Update:
        first, steps_before, started = self.log.trial, self.loop.steps.copy(), time.perf_counter()
        rows, samples = [], []
        self.limits.allow(seconds)
        while True:
            try:
                self.loop.advance()
            except Exception as error:  # the episodes before it are still to be reported
                self.failure = as_text(describe_failure(error))
            rows.append(self.log.rows[: self.log.count].copy())
            self.log.count = 0
            if self.limits.pause_after and self.trial.tally.episodes == self.limits.pause_after:
                samples.append(self._sample(filmed=True))
                self._plan_next_sample()
            elif self.done and self.job.sampling is not None and not self._was_sampled():
                samples.append(self._sample(filmed=self.trial.step.diverged))
            if self.done or self.failure or time.perf_counter() - started >= seconds:
                break

        taken = self.loop.steps - steps_before
        self.seconds += (time.perf_counter() - started) * taken / max(taken.sum(), 1)
        table = np.concatenate(rows)
        table[:, 0] = np.take(self.job.trials, table[:, 0].astype(int))
        moved = slice(first, None if self.failure else self.log.trial + 1)
        statuses = np.where(self.loop.diverged, DIVERGED, FINISHED)
        statuses[self.log.trial :] = FAILED if self.failure else STARTED
        return Update(
            config=self.job.config,
            rows=table,
            trials=self.job.trials[moved],
            statuses=statuses[moved].tolist(),
            steps=self.loop.steps[moved].tolist(),
            seconds=self.seconds[moved].tolist(),
            samples=samples,
            error=self.failure,
        )

    def _plan_next_sample(self) -> None:
        if self.job.sampling is not None:
            episodes = self.trial.tally.episodes
            last = self.limits.episodes if episodes < self.limits.episodes else UNLIMITED
            self.limits.pause_after = min(next_sample(episodes, self.job.sampling), last)

    def _was_sampled(self) -> bool:
        episodes, pattern = self.trial.tally.episodes, self.job.sampling or ()
        return episodes in (0, self.job.episodes, next_sample(max(episodes - 1, 0), pattern))

    def _sample(self, filmed: bool) -> Sample:
        tally, task = self.trial.tally, self.job.task
        sample = Sample(episode=tally.episodes)
        if filmed:
            frames = tally.frames[tally.last_env, : min(tally.last_length, FRAMES) + 1]
            sample.frames = _short(frames) if task.pose else frames.astype(int).tolist()
        if 0 < task.states <= MOST_VALUES and task.scene.get("kind") != "numbers":
            sample.values, sample.actions = self._survey()
        return sample

    def _survey(self) -> tuple[list[float | None], list[int]]:
        """Each state's estimated value and greedy action."""
        agent, task = self.trial.agent, self.job.task
        encoded = np.arange(task.states)[:, None] if task.numbered else np.eye(task.states)
        states = encoded.astype(np.float32)
        batches = [states] if task.numbered else list(states[:, None])
        values = [v for v in map(agent.state_values, batches) if v is not None and v.size]
        actions = []
        if task.actions > 1 and user_code.is_ours(self.job.agent):
            probe = Step(task)  # a user's `act` might change the agent, so it is not asked
            probe.learning, probe.greedy = False, True
            for row in states:
                probe.observations[0] = row
                agent.act(probe)
                actions.append(int(probe.actions[0, 0]))
        return _short(np.concatenate(values)) if values else [], actions

    def checkpoint(self) -> State | None:
        """The state of the seed in training, or of the last one once all are done."""
        if self.failure or not (self.loop.begun or self.done):
            return None
        try:
            arrays = state.capture(self.trial)
        except state.NotSaveable:
            return None
        arrays["seconds"] = np.array(self.seconds[min(self.log.trial, len(self.seconds) - 1)])
        return State(self.trial.step.count, safetensors.numpy.save(arrays))

    def close(self) -> None:
        if not isinstance(self.job.env, type):
            self.trial.env.close()


def _short(values: Any) -> Any:
    """As lists, to three decimals. What is not finite becomes None."""
    exact = np.asarray(values, float)
    finite = np.abs(exact) < math.inf
    short = exact.round(3)
    return (short if finite.all() else np.where(finite, short, np.array(None))).tolist()
