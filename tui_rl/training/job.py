"""A job: the trials that a worker takes at a time, and all that it needs to train them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tui_rl import user_code
from tui_rl.agents import catalogue
from tui_rl.agents.base import Agent
from tui_rl.agents.common import ACTION_HEADS
from tui_rl.envs import Task, lookup
from tui_rl.experiment import Budget, Change
from tui_rl.runs.model import STARTED, WAITING, Configuration, Record, Update
from tui_rl.runs.storage.checkpoints import Checkpoints
from tui_rl.settings import Code
from tui_rl.training.sample_times import Pattern, ValueTimes, replay_pattern, value_times

MOST_SEEDS = 2000  # in one job
FEW_TRIALS = 20  # a run of no more keeps every checkpoint
QUICK_TRIAL = 0.25  # seconds
QUICK_RUNG = 0.01  # up to this, training again beats saving and restoring a trial that pauses
RESTART = "A trial was trained again from its seed"
CATCH_UP = "A finished trial's weights were behind its results, so it was trained to its end again."


class Trials(NamedTuple):
    """Some trials of one configuration, by their places among its seeds."""

    config: int
    trials: list[int]
    until: int | None = None  # where they are to pause, in their budget's unit


@dataclass(kw_only=True)
class Job:
    """All that a worker needs, wherever it runs."""

    config: int = 0
    agent: type[Agent]
    settings: dict[str, Any]
    env: lookup.EnvRecipe
    budget: Budget
    until: int | None = None  # pause here, in the budget's unit; schedules still follow the budget
    timeline: list[Change] = field(default_factory=list)
    columns: dict[str, list[str]]  # of each table to fill
    binned_after: int | None = None
    resolution: int | None = None
    cuts: list[int] = field(default_factory=list)
    trials: list[int]
    seeds: list[int]
    sampling: Pattern | None = None  # the episodes to keep for replay; only with a single seed
    value_times: ValueTimes | None = None
    checkpoint: bytes | None = None  # where the first seed had got to
    buffers: Sequence[Any] = ()  # of that checkpoint
    may_retrain: bool = False
    notes: list[str] = field(default_factory=list)
    evaluate_every: int | None = None  # steps between greedy evaluations
    evaluate_episodes: int = 1
    pauses_in_evaluations: bool = True  # a checkpoint keeps nothing of one that is under way
    # To play the checkpoint's policy without learning: how, and which.
    evaluate: Literal["greedy", "sampled"] | None = None
    best: bool = False
    interpreted: bool = False  # run as Python, to find the line of an error
    classes: dict[str, Any] = field(default_factory=dict)  # that settings name, by reference
    sources: dict[str, str] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return as_observed(self.env.task, self.agent, self.settings)

    def pauses(self, episodes: int, steps: int) -> bool:
        done = steps if self.budget.unit == "steps" else episodes
        return self.until is not None and done >= self.until

    def needs_checkpoint(self, update: Update) -> bool:
        """Whether the last trial that it tells of would be worth saving."""
        is_under_way = update.statuses[-1] == STARTED
        if is_under_way and not self.pauses(update.episodes[-1], update.steps[-1]):
            return True
        is_quick = update.seconds[-1] < (QUICK_RUNG if is_under_way else QUICK_TRIAL)
        return not (self.may_retrain and is_quick and update.backend == "compiled")

    @property
    def kind(self) -> object:
        """Equal for jobs that one trainer can do in turn: only seeds and live settings differ."""
        live = {setting.name for setting in self.agent.declared().values() if setting.live}
        structural = {name: value for name, value in self.settings.items() if name not in live}
        evaluations = self.evaluate_every, self.evaluate_episodes
        bins = self.binned_after, self.resolution, self.cuts
        facts = repr((structural, self.env.arguments, self.columns, bins, evaluations))
        env = None if self.env.uses_gymnasium else self.env.maker  # its trainers are never kept
        return self.agent, env, facts, self.budget, self.evaluate


def as_observed(task: Task, agent: type[Agent], settings: Mapping[str, Any]) -> Task:
    if task.heads and (heads := agent.declared().get(ACTION_HEADS.name)):
        task = task.by_head if settings.get(heads.name, heads.default) else task
    return task.tabular if agent.tabular else task.compact if agent.compact else task


def sources_of(record: Record) -> user_code.Sources:
    return user_code.Sources(record.details.sources, record.details.folder)


def may_retrain(record: Record, config: Configuration) -> bool:
    """Whether a quick trial of it is trained again when its weights are wanted, which beats saving
    thousands. Networks and Gymnasium's envs might come out differently on another machine."""
    if len(record.configs) * (record.experiment.max_seeds or len(config.seeds)) <= FEW_TRIALS:
        return False
    agent = catalogue.find(config.algorithm)
    env = lookup.recipe_for(config.env, config.settings)
    return not (agent.compact or agent.calls_python(config.settings) or env.uses_gymnasium)


def make_job(record: Record, which: Trials, checkpoints: Checkpoints | None) -> Job:
    """It goes on from its checkpoint if there is one, and otherwise from its seed."""
    config = record.configs[which.config]
    agent, first = catalogue.find(config.algorithm), which.trials[0]
    named = (config.settings.get(s.name) for s in agent.settings if isinstance(s, Code))
    assert config.budget
    job = Job(
        config=which.config,
        agent=agent,
        settings=config.settings,
        env=lookup.recipe_for(config.env, config.settings),
        budget=config.budget,
        until=which.until,
        timeline=config.timeline,
        columns={name: table.columns for name, table in config.tables.items()},
        binned_after=config.binned_after,
        resolution=config.resolution,
        cuts=config.cuts,
        trials=which.trials,
        seeds=[config.seeds[trial] for trial in which.trials],
        sampling=replay_pattern(record) if which.trials == [0] else None,
        value_times=value_times(record, config) if which.trials == [0] else None,
        may_retrain=may_retrain(record, config),
        evaluate_every=record.experiment.evaluate_every,
        evaluate_episodes=record.experiment.evaluate_episodes,
        classes={name: user_code.resolve(name) for name in named if name},
        sources=record.details.sources,
    )
    if checkpoints and (recorded := int(config.steps[first])):
        # One that is ahead of the results would leave a hole in them.
        if found := checkpoints.read(which.config, job.seeds[0], at_most=recorded):
            job.checkpoint, job.buffers = found.content, found.buffers
        elif not job.may_retrain and config.statuses[first] != WAITING:  # a new fork's trials wait
            job.notes = [restart_note("no checkpoint of it was found")]
    return job


def restart_note(reason: object) -> str:
    return f"{RESTART}: {reason}."


def is_restart_note(note: str) -> bool:
    return note.startswith(RESTART)
