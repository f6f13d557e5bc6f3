"""What a reader finds, and putting it together into configurations and runs."""

import copy
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tui_rl import limits
from tui_rl.arrays import Floats
from tui_rl.errors import InputError, quoted
from tui_rl.exchange.importing import bounds, names
from tui_rl.exchange.importing.names import EVALUATION
from tui_rl.experiment import Experiment
from tui_rl.runs.labels import grouped
from tui_rl.runs.model import (
    MOST_NOTES,
    TRIAL_STATUSES,
    Configuration,
    Details,
    Header,
    Record,
    TrialStatus,
)
from tui_rl.runs.scores import ERROR_SCORES, REWARD_SCORES, Score
from tui_rl.runs.series import AXES, EPISODE_TABLE, EVALUATION_TABLE, STEP_TABLE, Axis, Table
from tui_rl.runs.variants import UNKNOWN_ENV

CLOCK_MARKS = 100
LONGEST_TIME = 10**9  # seconds. Anything more is a time since 1970.

Columns = dict[str, Floats]  # one trial's part of a table


@dataclass
class Origin:
    """What a log says about a configuration. Text is empty where it says nothing."""

    kind: str
    env: str = ""
    algorithm: str = ""
    labels: dict[str, str] = field(default_factory=dict)  # what else tells configurations apart
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def exported(self) -> bool:
        return self.kind.startswith("tui-rl")


@dataclass
class LoggedTrial:
    origin: Origin
    seed: int | None  # if the log names it
    tables: dict[str, Columns]
    seconds: Floats | None = None  # when each reward was written
    status: TrialStatus = "finished"
    name: str = ""  # what tells it from the other trainings in its log
    reward: str | None = None  # the log's name for it
    offered: list[str] = field(default_factory=list)  # the log's columns or tags
    reading: str = ""  # what was taken for what
    notes: list[str] = field(default_factory=list)

    def table_with(self, series: str) -> str | None:
        found = (k for k, table in self.tables.items() if np.isfinite(table.get(series, ())).any())
        return next(found, None)

    @property
    def has_reward(self) -> bool:
        return bool(self.table_with("reward"))

    @property
    def is_scored(self) -> bool:
        return self.has_reward or bool(self.table_with(EVALUATION))

    def add_series(self, other: "LoggedTrial") -> None:
        """Take in what another file logged of the same trial by step, unless it is here already."""
        known = {name for columns in self.tables.values() for name in columns} | {*AXES}
        for columns in other.tables.values():
            if "length" in columns and "step" not in columns:
                columns = columns | {"step": np.nancumsum(columns["length"])}
            if "step" not in columns:
                continue
            for series, values in columns.items():
                name = names.plain(other.reward or series) if series == "reward" else series
                if name not in known and len(known) < limits.METRICS:
                    known.add(name)
                    self.tables[table_by_step(name)] = {name: values, "step": columns["step"]}
        self.notes, self.offered = self.notes + other.notes, self.offered + other.offered
        joining = " and" if ", with its " in self.reading else ", with its"
        self.reading += f"{joining} {other.origin.kind.split()[-1]} series"
        self.origin.env = self.origin.env or other.origin.env
        self.origin.settings = other.origin.settings | self.origin.settings


def table_by_step(series: str) -> str:
    """The table for a series that is logged at steps of its own."""
    usual = {"reward": STEP_TABLE, EVALUATION: EVALUATION_TABLE}
    return usual.get(series, f"{STEP_TABLE}/{series}")


class Assembler:
    """Remembers its last configurations, so that those whose logs have not grown cost nothing."""

    def __init__(self) -> None:
        self._made: dict[str, tuple[Configuration, list[LoggedTrial]]] = {}

    def records(self, trials: list[LoggedTrial], exports: list[Record], name: str) -> list[Record]:
        """As few runs as can be: they are joined wherever that changes no score."""
        bounds.check(len(trials), limits.IMPORTED_TRIALS, "trials")
        by_config = grouped(trials, configuration_key)
        bounds.check(len(by_config), limits.CONFIGURATIONS, "configurations")

        alike, values = defaultdict(list), 0  # runs, each with the labels that tell it apart
        for record in exports:
            own = replace(record, configs=list(map(_relabellable, record.configs)))
            alike[_scoring(record)].append((own, {"run": record.header.id}))
        before, self._made = self._made, {}
        for key, logged in by_config.items():
            logged.sort(key=lambda trial: trial.seed or 0)
            key += repr([(trial.seed, id(trial.tables), trial.notes) for trial in logged])
            config, _ = self._made[key] = before.get(key) or (_configuration(logged), logged)
            values += sum(table.values.size for table in config.tables.values())
            bounds.check(values, bounds.VALUES, "values")
            origin = logged[0].origin
            if scores := _scores(config, origin):
                seconds = float(config.seconds.max())
                header = Header(name=name, status="finished", train_seconds=seconds)
                details = Details(scores=scores, imported_from=origin.kind)
                record = Record(header, Experiment(grids=[]), details, [_relabellable(config)])
                alike[_scoring(record)].append((record, origin.labels))
        if not alike:
            raise InputError("found no episode with a reward.")
        tested = [runs for runs in alike.values() if is_evaluation(runs[0][0])]
        trained = [runs for runs in alike.values() if not is_evaluation(runs[0][0])]
        tested_name = f"{name} evaluations" if trained else name
        return [  # the first run's score leads, where they are shown together
            *(_joined(runs, name, only=len(trained) == 1) for runs in trained),
            *(_joined(runs, tested_name, only=len(tested) == 1) for runs in tested),
        ]


def is_evaluation(record: Record) -> bool:
    return record.details.scores[0].series == EVALUATION


def configuration_key(trial: LoggedTrial) -> str:
    """The same for trials that are seeds of one configuration, with their rewards on one axis."""
    origin = trial.origin
    key = [origin.env, origin.algorithm, origin.labels]
    if origin.exported:
        return repr(key)
    axes = [(name, "step" in own) for name, own in trial.tables.items() if "reward" in own]
    return repr([*key, sorted(origin.settings.items()), axes])


def _relabellable(config: Configuration) -> Configuration:
    """A copy that shares its results, but whose settings `_tell_apart` may add to."""
    twin = copy.copy(config)
    twin.settings = dict(config.settings)
    return twin


def _scores(config: Configuration, origin: Origin) -> list[Score]:
    """On the reward, or else on the evaluations. A log of losses alone has none."""
    if origin.exported and config.metrics == ["length", "reward", "rms_error"]:
        return [*ERROR_SCORES]
    series = next((name for name in ("reward", EVALUATION) if name in config.metrics), None)
    return [replace(score, series=series) for score in REWARD_SCORES] if series else []


def _scoring(record: Record) -> str:
    """The same for runs that can be joined with no change to any score."""
    asked, configs = record.experiment, record.configs
    if record.header.status != "finished" or asked.search:
        return record.header.id
    kinds = {(config.budget, EPISODE_TABLE in config.tables) for config in configs}
    return repr((record.details.scores, asked.env, asked.solved_window, sorted(map(repr, kinds))))


def _joined(parts: list[tuple[Record, dict[str, str]]], name: str, only: bool) -> Record:
    runs = [record for record, _ in parts]
    first, configs = runs[0], [config for record in runs for config in record.configs]
    if len(parts) > 1:
        _tell_apart(configs, [labels for record, labels in parts for _ in record.configs])
    envs = list(dict.fromkeys(config.env for config in configs))
    header = Header(
        name=printable(name if only else " ".join([name, *envs])) or "imported",
        status=first.header.status,
        pid=None,
        error=first.header.error,
        train_seconds=max(record.header.train_seconds for record in runs),
    )
    experiment = replace(first.experiment, grids=[], env=envs)
    experiment.seeds = max((len(config.seeds) for config in configs), default=1)
    experiment.seed = min((config.seeds[0] for config in configs), default=0)
    kinds = ", ".join(dict.fromkeys(str(record.details.imported_from) for record in runs))
    details = Details(scores=first.details.scores, log_settings=first.details.log_settings)
    details.imported_from, details.search_complete = kinds, True
    return Record(header, experiment, details, configs)


def _tell_apart(configs: list[Configuration], labels: list[dict[str, str]]) -> None:
    """A chart names configurations by their settings, so a label becomes one if it is needed."""

    def kinds(extra: list[str | None]) -> int:
        pairs = zip(configs, extra, strict=True)
        return len({repr((c.env, c.algorithm, c.settings, more)) for c, more in pairs})

    for name in ("log", "config", "run") if "log" in labels[0] else ("run", "config"):
        texts = [own.get(name) for own in labels]
        if kinds(texts) > kinds([None] * len(configs)):
            for config, text in zip(configs, texts, strict=True):
                config.settings[name] = printable(text or "")


def _configuration(trials: list[LoggedTrial]) -> Configuration:
    origin, seeds = trials[0].origin, [trial.seed or 0 for trial in trials]
    algorithm, env = printable(origin.algorithm), printable(origin.env) or UNKNOWN_ENV
    if len(set(seeds)) < len(seeds):
        raise InputError(f"it holds a trial of {quoted(algorithm)} twice. Remove one copy.")
    config = Configuration(
        algorithm=algorithm, env=env, settings=origin.settings, seeds=seeds, tables=_tables(trials)
    )
    config.backend, config.threshold = "imported", _threshold(env)
    notes = (_about_seed(config, t.seed, note) for t in trials for note in t.notes)
    config.notes = list(dict.fromkeys(notes))[:MOST_NOTES]
    bounds.check(len(config.metrics), limits.METRICS, "metrics")
    for place, trial in enumerate(trials):
        config.episodes[place] = _furthest(config, "episode", place)
        config.steps[place] = _furthest(config, "step", place)
        config.statuses[place] = TRIAL_STATUSES.index(trial.status)
        if trial.seconds is not None:
            _set_clock(config, place, trial.seconds)
    if not origin.exported:
        config.notes = [*_limits_to_scores(config), *config.notes][:MOST_NOTES]
    return config


def _about_seed(config: Configuration, seed: int | None, note: str) -> str:
    return f"Seed {seed}: {note}" if len(config.seeds) > 1 else note


def _limits_to_scores(config: Configuration) -> Iterator[str]:
    """A log does not say that its trainer crashed or diverged, but that decides the score."""
    unit = "step" if config.steps.all() else "episode"
    ends = config.steps if unit == "step" else config.episodes
    if 2 * ends.min() < ends.max():
        yield (
            f"Seed {config.seeds[ends.argmin()]} ends at {unit} {ends.min():,}, and the longest at "
            f"{ends.max():,}. Scores stop where the shortest does."
        )
    if not config.table_of("reward"):
        return
    for place, seed in enumerate(config.seeds):
        known = np.isfinite(config.series("reward", place))
        missing = int(known[::-1].argmax()) if len(known) else 0
        if missing:
            last = "reward is" if missing == 1 else f"{missing:,} rewards are"
            yield _about_seed(config, seed, f"The last {last} empty or not a number.")


def _in_the_same_tables(trials: list[LoggedTrial]) -> list[dict[str, Columns]]:
    """A series that any trial logs at steps of its own gets a table of its own in them all."""
    apart = {name for trial in trials for name in trial.tables}
    found = [{name: dict(columns) for name, columns in t.tables.items()} for t in trials]
    for tables in found:
        main, lacking = next(iter(tables.values()), {}), apart - tables.keys()
        for name in [k for k in main if lacking and table_by_step(k) in lacking and k != "reward"]:
            steps = main.get("step", np.full(len(main[name]), np.nan))
            tables[table_by_step(name)] = {name: main.pop(name), "step": steps}
    return found


def _tables(trials: list[LoggedTrial]) -> dict[str, Table]:
    tables, by_trial = {}, _in_the_same_tables(trials)
    for name in dict.fromkeys(name for own in by_trial for name in own):
        parts = [own.get(name, {}) for own in by_trial]
        # A column that is blank throughout belongs to some other configuration.
        columns = dict.fromkeys(k for part in parts for k in part if np.isfinite(part[k]).any())
        if columns.keys() - AXES:
            axis: Axis = "episode" if name == EPISODE_TABLE else "step"
            tables[name] = Table(axis, list(columns), len(trials))
            fill(tables[name], parts)
    return tables


def fill(table: Table, parts: list[Columns]) -> None:
    """Give an empty table each trial's rows."""
    counts = [len(next(iter(part.values()), ())) for part in parts]
    cells = len(parts) * max(counts)
    if cells > 10**6 + 1000 * sum(counts):  # nearly all of the table would be padding
        raise InputError("one trial is thousands of times longer than the rest. Import it apart.")
    bounds.check(cells * len(table.columns), bounds.VALUES, "values")
    table.values, table.rows[:] = np.zeros((len(table.columns), len(parts), max(counts))), counts
    for name, block in zip(table.columns, table.values, strict=True):
        for row, part, count in zip(block, parts, counts, strict=True):
            row[:count] = part.get(name, np.arange(1, count + 1) if name == table.axis else np.nan)
        if name == "length" and (block < 0).any():
            raise InputError("an episode has a negative length.")
        if name in AXES and not (block >= 0).all():
            raise InputError(f"a row's {name} is missing, or negative.")


def _furthest(config: Configuration, axis: Axis, trial: int) -> int:
    places = (table.positions(axis, trial) for table in config.tables.values())
    ends = (own[-1] for own in places if own is not None and len(own))
    end = max(ends, default=0)
    bounds.check(end, limits.STEPS, f"{axis}s")
    return int(end)


def _set_clock(config: Configuration, trial: int, seconds: Floats) -> None:
    known = np.isfinite(seconds)
    seconds = seconds[known]
    if not len(seconds) or (seconds[1:] < seconds[:-1]).any():
        return  # the column is something else, such as each episode's duration
    if seconds[0] > LONGEST_TIME:
        seconds = seconds - seconds[0]
    if seconds[0] < 0 or seconds[-1] > LONGEST_TIME:
        return
    config.seconds[trial] = seconds[-1].round(4)
    rewards = config.table_of("reward") or config.table_of(EVALUATION)
    steps = rewards.positions("step", trial) if rewards else None
    if steps is not None and len(steps) == len(known):
        rows = np.linspace(0, len(seconds) - 1, min(len(seconds), CLOCK_MARKS)).round().astype(int)
        marks = zip(steps[known][rows].tolist(), seconds[rows].round(4).tolist(), strict=True)
        if clock := {int(step): time for step, time in marks if 1 <= step <= limits.STEPS}:
            config.clocks[trial] = list(clock.items())


def _threshold(env: str) -> float | None:
    import gymnasium

    spec = gymnasium.registry.get(env)  # a plain look-up, so nothing that a log names is imported
    return None if spec is None or spec.reward_threshold is None else float(spec.reward_threshold)


def printable(text: str) -> str:
    """A file's name can hold bytes that are not text, and a log anything at all."""
    return "".join(c if c.isprintable() else "?" for c in text.strip()[: limits.NAME_LENGTH])
