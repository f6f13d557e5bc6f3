"""A run in memory. Its plain records are also the parts of its file, and of the JSON Schema."""

import os
import secrets
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

import numpy as np
from annotated_types import Interval, MaxLen

from tui_rl import limits
from tui_rl.arrays import Floats, Ints

WINDOW = 20  # episodes in the moving average that decides "solved" and "best"

Status = Literal["queued", "running", "finished", "stopped", "interrupted", "diverged", "failed"]
TrialStatus = Literal["waiting", "started", "finished", "diverged", "failed"]
TRIAL_STATUSES: tuple[TrialStatus, ...] = get_args(TrialStatus)
WAITING, STARTED, FINISHED, DIVERGED, FAILED = range(5)
UNDER_WAY = ("queued", "running")
Score = Literal["final_reward", "mean_reward", "mean_rms", "pooled_rms"]
Whole = Annotated[int, Interval(ge=0, le=2**53)]
Amount = Annotated[float, Interval(ge=0, le=1e15)]
Derived = TypeVar("Derived")


@dataclass(kw_only=True)
class Header:
    """What a list of runs shows. It is the first line of the file, so that listing is quick."""

    id: Annotated[str, MaxLen(64)] = field(default_factory=lambda: secrets.token_hex(4))
    name: Annotated[str, MaxLen(limits.NAME_LENGTH)]
    notes: Annotated[str, MaxLen(limits.NOTES_LENGTH)] = ""
    starred: bool = False
    group: str | None = None  # shared by the pokes of one sitting
    created: datetime = field(default_factory=lambda: datetime.now(UTC))
    status: Status = "queued"
    pid: Whole | None = field(default_factory=os.getpid)
    error: str | None = None
    env: str
    episodes: Whole | None = None  # each trial's budget: episodes or steps
    steps: Whole | None = None
    seeds: Whole = 1
    first_seed: Whole = 0
    algorithms: list[str] = field(default_factory=list)
    configurations: Whole = 0
    settings: dict[str, list[Any]] = field(default_factory=dict)  # the values that each one takes
    env_steps: Whole = 0
    train_seconds: Amount = 0.0
    score_name: Score = "final_reward"
    score: float | None = None  # the best configuration's


@dataclass(kw_only=True)
class Chart:
    """The chart that a run opens on."""

    x: str | None = None  # a setting to plot the score against; none gives learning curves
    lines: str | None = None  # a setting with a line for each value
    panels: str | None = None  # a setting, or "algorithm", with a chart for each value
    y_range: tuple[float, float] | None = None


@dataclass(kw_only=True)
class Search:
    trials: Annotated[int, Interval(ge=1, le=limits.CONFIGURATIONS)] = 20
    sampler: Literal["random", "tpe"] = "random"
    # By algorithm and setting: the values, and ranges as they are typed, to sample from.
    space: dict[str, dict[str, list[Any]]] = field(default_factory=dict)


@dataclass(kw_only=True)
class Details:
    question: str = ""
    threshold: float | None = None  # the moving average at which the env is solved
    scene: dict[str, Any] = field(default_factory=dict)  # how to draw the env
    log_settings: list[str] = field(default_factory=list)  # those that are plotted on a log axis
    chart: Chart = field(default_factory=Chart)
    search: Search | None = None
    imported_from: str | None = None  # the kind of log, if another tool trained it
    averaged: bool = False  # an imported row is a mean over episodes, not one episode
    versions: dict[str, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class Sample:
    """One episode of a configuration's first seed, kept for replay."""

    episode: Whole
    frames: list[list[float | None]] = field(default_factory=list)  # the env's pose at each step
    values: list[float | None] = field(default_factory=list)  # each state's estimate afterwards
    actions: list[Whole] = field(default_factory=list)  # and its greedy action


@dataclass(kw_only=True)
class Update:
    """What one slice of training adds to a configuration. Applying it twice does no harm."""

    config: int
    rows: Floats  # trial, episode, then a column for each metric
    trials: list[int]  # the trials that moved, by their place among the seeds, and for each:
    statuses: list[int]
    steps: list[int]
    seconds: list[float]
    samples: list[Sample] = field(default_factory=list)
    error: str | None = None


class Results:
    """One configuration and its trials. Workers append while the screen reads."""

    def __init__(
        self,
        algorithm: str,
        settings: dict[str, Any],
        seeds: list[int],
        metrics: list[str],
        backend: str = "compiled",
        true_values: list[float | None] | None = None,
    ) -> None:
        self.algorithm, self.settings, self.seeds = algorithm, settings, seeds
        self.metrics = metrics  # "length" and "reward" first
        self.backend = backend
        self.true_values = true_values or []
        self.table = np.zeros((len(metrics), len(seeds), 0))  # by metric, trial and episode
        self.episodes: Ints = np.zeros(len(seeds), np.int64)
        self.statuses: Ints = np.zeros(len(seeds), np.int8)
        self.steps: Ints = np.zeros(len(seeds), np.int64)
        self.seconds: Floats = np.zeros(len(seeds))
        self.clocks: dict[int, list[tuple[int, float]]] = {}  # (steps, seconds) along the way
        self.errors: dict[int, str] = {}
        self.samples: dict[int, Sample] = {}  # by episode
        self._reached: Ints = np.zeros(len(seeds), np.int64)  # behind `episodes` while retraining
        self.revision = 0
        self._derived: tuple[int, dict[Hashable, Any]] = (0, {})

    def apply(self, update: Update) -> None:
        trials, episodes = update.rows[:, :2].T.astype(np.int64)
        if len(trials):
            self._reserve(int(episodes.max()) + 1)
            self.table[:, trials, episodes] = update.rows[:, 2:].T
            self._reached[trials] = episodes + 1  # of a trial's rows, the last one counts
        counts = np.maximum(self.episodes, self._reached)
        for trial, status, steps, seconds in zip(
            update.trials, update.statuses, update.steps, update.seconds, strict=True
        ):
            if status == STARTED:
                self._mark_time(trial, steps, seconds)
            elif status != FAILED:  # an env that does not repeat may end sooner the second time
                counts[trial], self.steps[trial] = self._reached[trial] or counts[trial], steps
            if update.error and status == FAILED:
                self.errors[trial] = update.error
        self.episodes = counts  # after the rows, so that a reader never sees one that is unwritten
        self.statuses[update.trials] = update.statuses
        self.steps[update.trials] = np.maximum(self.steps[update.trials], update.steps)
        self.seconds[update.trials] = np.maximum(self.seconds[update.trials], update.seconds)
        if update.samples:
            self.samples = self.samples | {sample.episode: sample for sample in update.samples}
        self.revision += 1

    def _reserve(self, episodes: int) -> None:
        metrics, trials, room = self.table.shape
        if episodes > room:
            grown = np.zeros((metrics, trials, max(episodes, 2 * room)))
            used = self.episodes > 0  # rows of waiting trials stay untouched, and cost no memory
            grown[:, used, :room] = self.table[:, used]
            self.table = grown

    def _mark_time(self, trial: int, steps: int, seconds: float) -> None:
        marks = self.clocks.setdefault(trial, [])
        if not marks or (steps > marks[-1][0] and seconds > 1.05 * marks[-1][1]):
            marks.append((steps, round(seconds, 4)))

    def series(self, metric: str, trial: int = 0) -> Floats:
        count = self.episodes[trial]
        return self.table[self.metrics.index(metric), trial, :count]

    def grid(self, metric: str, upto: int | None = None) -> Floats:
        """A metric by trial and episode, with NaN where a trial has no such episode."""
        counts = self.episodes if upto is None else np.minimum(self.episodes, upto)
        width = counts.max(initial=0)
        if metric not in self.metrics:
            return np.full((len(counts), width), np.nan)
        values = self.table[self.metrics.index(metric), :, :width]
        if counts.min(initial=width) == width:
            return values
        return np.where(np.arange(width) < counts[:, None], values, np.nan)

    def derived(
        self, key: Hashable, compute: Callable[[], Derived], variant: object = None
    ) -> Derived:
        """Remember something computed from these results, until they or its `variant` change."""
        revision, known = self._derived
        if revision != self.revision or len(known) > 16:
            revision, known = self._derived = (self.revision, {})
        if key not in known or known[key][0] != variant:
            known[key] = (variant, compute())
        return known[key][1]

    def sample_at(self, episode: int | None) -> Sample | None:
        """The latest sample up to this episode."""
        samples = self.samples
        earlier = [number for number in samples if episode is None or number <= episode]
        return samples[max(earlier)] if earlier else None


@dataclass(eq=False)
class Record:
    """One launch: its configurations, each trained on the same seeds."""

    header: Header
    details: Details = field(default_factory=Details)
    configs: list[Results] = field(default_factory=list)
    path: Path | None = None

    @property
    def revision(self) -> tuple[int, str]:
        return sum(config.revision for config in self.configs), self.header.status

    @property
    def env_steps(self) -> int:
        return sum(int(config.steps.sum()) for config in self.configs)

    @property
    def longest(self) -> int:
        """The most episodes that any trial has."""
        return max((int(config.episodes.max(initial=0)) for config in self.configs), default=0)

    def count_trials(self, status: int) -> int:
        return sum(int((config.statuses == status).sum()) for config in self.configs)

    @property
    def progress(self) -> float:
        header, search = self.header, self.details.search
        budget = header.episodes or header.steps
        if header.status in ("finished", "diverged") or not budget:
            return 1.0
        done = 0.0
        for config in self.configs:
            used = (config.episodes if header.episodes else config.steps) / budget
            done += np.where(config.statuses >= FINISHED, 1.0, np.minimum(used, 1.0)).sum()
        planned = max(len(self.configs), search.trials if search and search.sampler == "tpe" else 1)
        return float(done / (planned * max(header.seeds, 1)))
