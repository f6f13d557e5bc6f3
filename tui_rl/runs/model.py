"""A run in memory. Its plain dataclasses are also the parts of its file, and of the JSON Schema."""

import os
import secrets
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

import numpy as np
from annotated_types import Interval, MaxLen

from tui_rl import limits
from tui_rl.arrays import Floats, Ints
from tui_rl.experiment import Budget, Change, Experiment, Unit, Whole, in_order
from tui_rl.runs.rungs import LARGEST, round_cost
from tui_rl.runs.scores import REWARD_SCORES, Score
from tui_rl.runs.series import EPISODE_TABLE, Table

WINDOW = 20  # episodes in the usual moving average, which also picks the best policy
MOST_NOTES = 10
ALMOST = 0.99  # progress that is only an estimate goes no further

Status = Literal["queued", "running", "finished", "stopped", "interrupted", "diverged", "failed"]
TrialStatus = Literal["waiting", "started", "finished", "pruned", "diverged", "failed"]
TRIAL_STATUSES: tuple[TrialStatus, ...] = get_args(TrialStatus)
WAITING, STARTED, FINISHED, PRUNED, DIVERGED, FAILED = range(6)
UNDER_WAY = ("queued", "running")
Amount = Annotated[float, Interval(ge=0, le=1e15)]
Derived = TypeVar("Derived")


@dataclass(kw_only=True)
class Parent:
    """The run that a fork branches from. Nothing in the fork depends on its still being there."""

    id: Annotated[str, MaxLen(64)]
    name: Annotated[str, MaxLen(limits.NAME_LENGTH)]
    at: Whole
    unit: Unit
    config: Whole | None = None  # if only this one of its configurations was forked
    changes: dict[str, list[Any]] = field(default_factory=dict)


@dataclass(kw_only=True)
class Header:
    """What a list of runs shows. It is the first line of the file, so that listing is quick."""

    id: Annotated[str, MaxLen(64)] = field(default_factory=lambda: secrets.token_hex(4))
    name: Annotated[str, MaxLen(limits.NAME_LENGTH)]
    notes: Annotated[str, MaxLen(limits.NOTES_LENGTH)] = ""
    starred: bool = False
    group: str | None = None  # shared by the pokes of one launch, or the forks at one point
    parent: Parent | None = None
    source: str | None = None  # the log that it was imported from; importing that again updates it
    created: datetime = field(default_factory=lambda: datetime.now(UTC))
    status: Status = "queued"
    pid: Whole | None = field(default_factory=os.getpid)
    error: str | None = None
    train_seconds: Amount = 0.0

    # The rest sums up the run's body, and is worked out again at each save.
    env: str = ""  # several have commas between them
    episodes: Whole | None = None  # the first configuration's budget
    steps: Whole | None = None
    seeds: Whole = 1
    first_seed: Whole = 0
    algorithms: list[str] = field(default_factory=list)
    configurations: Whole = 0
    settings: dict[str, list[Any]] = field(default_factory=dict)  # the values that each one takes
    env_steps: Whole = 0
    score_name: str = ""
    score: float | None = None  # the best configuration's


@dataclass(kw_only=True)
class Decision:
    """Why a run stopped adding seeds. Configurations are named as they are over all the envs."""

    outcome: Literal["decided", "undecided", "unscored"]  # the last: under two have a score
    seeds: Whole
    best: str | None = None
    ahead_of: list[str] = field(default_factory=list)
    tied_with: list[str] = field(default_factory=list)
    unscored: list[str] = field(default_factory=list)
    tied_configs: list[Whole] = field(default_factory=list)  # their places in the run


@dataclass(kw_only=True)
class Finalist:
    config: Whole  # its place in the search
    score: float | None = None  # on the fresh seeds
    margin: float | None = None  # half the width of its 95% interval


@dataclass(kw_only=True)
class Confirmation:
    """A search's best configurations on fresh seeds, which are trained as a run of their own."""

    finalists: list[Finalist]  # none, if no time was left for them
    seeds: Whole
    run: Annotated[str, MaxLen(64)] | None = None  # its id, once it has ended


@dataclass(kw_only=True)
class Details:
    scores: list[Score] = field(default_factory=lambda: [*REWARD_SCORES])  # the first one ranks
    log_settings: list[str] = field(default_factory=list)  # those that are plotted on a log axis
    search_complete: bool = False  # whether a search has drawn and pruned all that it will
    search_outdated: bool = False  # its draws were chosen under another budget or timeline
    confirmation: Confirmation | None = None  # of a search that confirms itself
    decision: Decision | None = None  # once a run with `max_seeds` has enough of them
    imported_from: str | None = None  # the kind of log, if another tool trained it
    import_summary: str = ""  # which of the log's columns became which series
    import_options: dict[str, Any] = field(default_factory=dict)  # they hold for the next import
    sources: dict[str, str] = field(default_factory=dict)  # the user's code, by its file's path
    folder: str | None = None  # where it was launched, if it names a module that is found there
    commit: str | None = None  # of the git repository that holds that code
    versions: dict[str, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class Sample:
    """A configuration's first seed at the end of an episode, or at a step."""

    episode: Whole  # how many have ended
    step: Whole | None = None  # only if it was taken at this step, whatever the episode
    frames: list[list[float | None]] = field(default_factory=list)  # the env's pose at each step
    values: list[float | None] = field(default_factory=list)  # the estimate for each drawn state
    actions: list[Whole] = field(default_factory=list)  # its greedy action
    ties: list[Whole] = field(default_factory=list)  # on a grid, a bit for each greedy action
    weights: list[float | None] = field(default_factory=list)  # if the agent has few
    scene: dict[str, Any] = field(default_factory=dict)  # the entries that have changed
    pictures: list[str] = field(default_factory=list)  # an env's own, which frames then point to
    # For a Gymnasium env to play the episode again and draw it: its seed, and the actions taken,
    # as little-endian float32 through zlib and base64.
    seed: Whole | None = None
    moves: str | None = None


@dataclass
class Film:
    """A sample as its env draws it. It is made when it is watched, and never saved."""

    frames: list[Any] = field(default_factory=list)  # text, or bytes by row, column and colour
    steps: list[int] = field(default_factory=list)  # the step of each frame
    rate: float = 1.0  # steps a second
    is_whole: bool = False
    remark: str = ""

    def extend(self, more: "Film") -> None:
        self.rate, self.remark = more.rate, more.remark
        self.frames += more.frames  # first, as another thread finds a frame by its step
        self.steps += more.steps
        self.is_whole = more.is_whole


@dataclass(kw_only=True)
class Update:
    """What one slice of training adds to a configuration. Applying it twice does no harm."""

    config: int
    rows: dict[str, Floats] = field(default_factory=dict)  # by table, as `Table.write` takes them
    columns: dict[str, list[str]] = field(default_factory=dict)  # by table, if not its usual ones
    trials: list[int]  # the trials that moved, by their place among the seeds, and for each:
    statuses: list[int]
    episodes: list[int]
    steps: list[int]
    seconds: list[float]
    samples: list[Sample] = field(default_factory=list)
    error: str | None = None
    backend: str | None = None  # what really ran it
    notes: list[str] = field(default_factory=list)


@dataclass(kw_only=True, eq=False)
class Configuration:
    """An algorithm with its settings on an env, and its trials' results.

    Workers append while the screen reads. Arrays and maps are by a trial's place in `seeds`.
    """

    algorithm: str
    env: str
    settings: dict[str, Any]
    seeds: list[int]
    budget: Budget | None = None  # an imported log has none
    timeline: list[Change] = field(default_factory=list)
    tables: dict[str, Table]  # a series' name is in only one of them
    binned_after: int | None = None  # a bin after n episodes holds 1 + n // this many
    resolution: int | None = None  # bins its steps too: if asked for, or if no episode ends
    cuts: list[int] = field(default_factory=list)  # where bins also end, in the budget's unit
    only_scored: bool = False  # its run is so large that it keeps no other series
    round: int | None = None  # shared by those that a search by the clock drew together
    # In the repeat of a search: how far each trial got, in the budget's unit, if it was pruned.
    stops: list[int] = field(default_factory=list)

    threshold: float | None = None  # the mean reward at which the env counts as solved
    scene: dict[str, Any] = field(default_factory=dict)  # how to draw the env
    true_values: list[float | None] = field(default_factory=list)
    step_name: str = "step"  # such as "sweep", for an agent that plans
    backend: str = ""
    notes: list[str] = field(default_factory=list)  # what the user should know of how it trained

    def __post_init__(self) -> None:
        trials = len(self.seeds)
        self.statuses: Ints = np.zeros(trials, np.int8)
        self.episodes: Ints = np.zeros(trials, np.int64)  # how many each trial has ended
        self.steps: Ints = np.zeros(trials, np.int64)
        self.seconds: Floats = np.zeros(trials)
        self.clocks: dict[int, list[tuple[int, float]]] = {}  # (steps, seconds) along the way
        self.errors: dict[int, str] = {}
        self.samples: dict[int, Sample] = {}  # by episode
        self.step_samples: dict[int, Sample] = {}
        self.revision = 0
        self._derived: tuple[int, dict[Hashable, Any]] = (0, {})

    def untrained(self) -> "Configuration":
        """The same configuration, with no results."""
        tables = {k: Table(t.axis, t.columns, len(self.seeds)) for k, t in self.tables.items()}
        return replace(self, tables=tables, notes=[])

    def with_seeds(self, added: range) -> "Configuration":
        """A copy with more trials, which are waiting. The screen may be reading the original."""
        grown, old = replace(self, seeds=[*self.seeds, *added]).untrained(), len(self.seeds)
        for name in ("statuses", "episodes", "steps", "seconds"):
            getattr(grown, name)[:old] = getattr(self, name)
        for name, table in grown.tables.items():
            table.values = np.pad(self.tables[name].values, ((0, 0), (0, len(added)), (0, 0)))
            table.rows[:old] = self.tables[name].rows
        grown.notes, grown.samples, grown.step_samples = self.notes, self.samples, self.step_samples
        grown.clocks, grown.errors, grown.revision = self.clocks, self.errors, self.revision + 1
        return grown

    @property
    def metrics(self) -> list[str]:
        """The names of its series."""
        return [name for table in self.tables.values() for name in table.names]

    def table_of(self, metric: str) -> Table | None:
        return next((table for table in self.tables.values() if metric in table.columns), None)

    def series(self, metric: str, trial: int = 0) -> Floats:
        if (table := self.table_of(metric)) is None:
            raise ValueError(f"no series {metric!r}: there are {', '.join(self.metrics)}")
        return table.column(metric, trial)

    def grid(self, metric: str) -> Floats:
        """A series by trial and row, with NaN where a trial has no such row."""
        table = self.table_of(metric)
        return table.grid(metric) if table else np.zeros((len(self.seeds), 0))

    @property
    def done(self) -> Ints:
        """How far each trial has got, in its budget's unit."""
        return self.steps if self.budget and self.budget.unit == "steps" else self.episodes

    @property
    def is_pruned(self) -> bool:
        return bool((self.statuses == PRUNED).any())

    def settings_after(self, at: tuple[str, float] | None = None) -> dict[str, Any]:
        """The first trial's settings at ("episode", n) or ("step", n), or by default at its end."""
        reached = {"episodes": np.inf, "steps": np.inf}
        if at and self.timeline:
            reached = self.position(at)
        changes = (c for c in in_order(self.timeline) if c.at <= reached[c.unit])
        return self.settings | {k: v for change in changes for k, v in change.settings.items()}

    def position(self, at: tuple[str, float], trial: int = 0) -> dict[str, float]:
        """The "episodes" and the "steps" that a trial had done at a point given in either."""
        known = dict(zip(("episodes", "steps"), self._episode_ends(trial), strict=True))
        unit = f"{at[0]}s"
        reached = {k: float(np.interp(at[1], known[unit], v)) for k, v in known.items()}
        return reached | {unit: at[1]}

    def _episode_ends(self, trial: int) -> tuple[Floats, Floats]:
        """The episode and the step of the trial's start, and of each of its rows."""
        if (table := self.tables.get(EPISODE_TABLE)) is None:
            return np.zeros(1), np.zeros(1)
        episodes, steps = (np.append(0, table.positions(a, trial)) for a in ("episode", "step"))  # type: ignore[arg-type]
        return episodes[: len(steps)], steps[: len(episodes)]

    def reached(self, change: Change) -> list[int]:
        """The trials that have got as far as this change."""
        done = self.steps if change.unit == "steps" else self.episodes
        return np.flatnonzero(done >= change.at).tolist()

    def steps_before(self, trial: int, change: Change) -> int:
        """How much of a trial that has reached this change is sure to be untouched by it."""
        episodes, steps = self._episode_ends(trial)
        in_steps = change.unit == "steps"
        applies = change.at if in_steps else steps[episodes.searchsorted(change.at, "right") - 1]
        end = max(applies - 1, 0)
        return int(end if self.binned_after is None else steps[steps <= end][-1])

    def take_back(self, trial: int, change: Change) -> None:
        """Forget what the change would touch, so that the trial goes on from before it."""
        (episodes, steps), end = self._episode_ends(trial), self.steps_before(trial, change)
        row = steps.searchsorted(end, "right") - 1
        self.seconds[trial] *= end / max(self.steps[trial], 1)
        self._cut(trial, int(episodes[row]), end)
        self.statuses[trial] = WAITING
        self.errors.pop(trial, None)
        if marks := [mark for mark in self.clocks.pop(trial, ()) if mark[0] <= end]:
            self.clocks[trial] = marks
        if trial == 0:
            self.samples = {k: v for k, v in self.samples.items() if k <= episodes[row]}
            self.step_samples = {k: v for k, v in self.step_samples.items() if k <= end}
        self.revision += 1

    def apply(self, update: Update) -> None:
        for name, rows in update.rows.items():
            self.tables[name].write(rows, update.columns.get(name))
        # A trial that is trained again is behind what is recorded, until it catches up.
        trials, statuses = (np.array(known, int) for known in (update.trials, update.statuses))
        episodes = self.episodes[trials] = np.maximum(self.episodes[trials], update.episodes)
        steps = self.steps[trials] = np.maximum(self.steps[trials], update.steps)
        self.seconds[trials] = np.maximum(self.seconds[trials], update.seconds)
        is_behind = (steps > update.steps) | (episodes > update.episodes)
        for k in np.flatnonzero(is_behind | (statuses == STARTED) | (statuses == FAILED)).tolist():
            if statuses[k] == STARTED:
                self._mark_time(update.trials[k], update.steps[k], update.seconds[k])
            elif statuses[k] == FAILED:
                self.errors[update.trials[k]] = update.error or ""
            else:
                self._cut(update.trials[k], update.episodes[k], update.steps[k])
        self.statuses[trials] = statuses
        if update.samples:
            self.add_samples(update.samples)
        if update.notes:
            self.notes = list(dict.fromkeys(self.notes + update.notes))[:MOST_NOTES]
        self.backend = update.backend or self.backend
        self.revision += 1

    def add_samples(self, new: list[Sample]) -> None:
        self.samples = self.samples | {one.episode: one for one in new if one.step is None}
        self.step_samples = self.step_samples | {s.step: s for s in new if s.step is not None}

    def _cut(self, trial: int, episodes: int, steps: int) -> None:
        """Drop a trial's rows past this point.

        That also happens when an env that does not repeat itself ends a trial sooner the second
        time.
        """
        self.episodes[trial], self.steps[trial] = episodes, steps
        for name, table in self.tables.items():
            positions = np.asarray(table.positions(table.axis, trial))
            end = episodes if name == EPISODE_TABLE else steps
            table.rows[trial] = np.searchsorted(positions, end, side="right")

    def _mark_time(self, trial: int, steps: int, seconds: float) -> None:
        """Marks are at least 5% apart in time, so that a long trial has few."""
        marks = self.clocks.setdefault(trial, [])
        if not marks or (steps > marks[-1][0] and seconds > 1.05 * marks[-1][1]):
            marks.append((steps, round(seconds, 4)))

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


@dataclass(eq=False)
class Record:
    """One launch: what was asked for, and the configurations that came of it."""

    header: Header
    experiment: Experiment  # an imported run's has no grids
    details: Details = field(default_factory=Details)
    configs: list[Configuration] = field(default_factory=list)
    path: Path | None = None
    # Until a fork starts: its parent's file, and each configuration's place there.
    origin: tuple[Path, list[int]] | None = None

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

    def as_grids(self, configs: list[Configuration]) -> Experiment:
        """The experiment, with a grid for each of these configurations in place of its own."""
        given = {name for grid in self.experiment.grids for name in grid}  # the rest are defaults
        grids = {}
        for config in configs:
            settings = {name: [value] for name, value in config.settings.items() if name in given}
            grid = {"algorithm": [config.algorithm]} | settings
            grids[repr(grid)] = grid  # once, though it may be on several envs
        shared = all(config.timeline == configs[0].timeline for config in configs)
        timeline = configs[0].timeline if configs and shared else self.experiment.timeline
        return replace(self.experiment, grids=[*grids.values()], timeline=timeline, search=None)

    def outdate_choices(self) -> None:
        """Mark what a search or auto seeds chose as stale, as the scores are about to change."""
        self.experiment.keep_seeds()
        search = self.experiment.search
        self.details.search_outdated = bool(search and search.follows_scores)
        self.details.confirmation = None

    def finalist(self, config: Configuration) -> Finalist | None:
        """How it did on fresh seeds, if this search has confirmed it."""
        confirmation = self.details.confirmation
        finalists = confirmation.finalists if confirmation and confirmation.run else []
        return next((f for f in finalists if config in self.configs[f.config : f.config + 1]), None)

    @property
    def is_undecided(self) -> bool:
        """Whether it may yet add seeds."""
        return bool(self.experiment.max_seeds) and not self.details.decision

    def count_trials(self, status: int) -> int:
        return sum(int((config.statuses == status).sum()) for config in self.configs)

    @property
    def progress(self) -> float:
        """The share of the run that is done. For a search, it is an estimate."""
        if self.header.source and self.header.status in UNDER_WAY:  # a watched log has no budget
            return 1.0
        if self.header.status in ("finished", "diverged"):
            return 1.0
        still_drawing = None if self.details.search_complete else self.experiment.search
        if still_drawing and still_drawing.minutes:
            return min(self.header.train_seconds / (60 * still_drawing.minutes), ALMOST)
        if (search := self.experiment.search) and search.prune and search.trials:
            done = sum(c.done.mean() / c.budget.size for c in self.configs if c.budget)
            expected = search.trials * len(self.experiment.env) * round_cost(LARGEST) / LARGEST
            return min(float(done / expected), ALMOST)
        done = 0.0
        for config in self.configs:
            used = config.done / config.budget.size if config.budget else 1.0
            done += np.where(config.statuses >= FINISHED, 1.0, np.minimum(used, 1.0)).sum()
        drawn = still_drawing.trials_each(1) * len(self.experiment.env) if still_drawing else 1
        planned = max(len(self.configs), drawn)
        return float(done / (planned * self.experiment.seeds))
