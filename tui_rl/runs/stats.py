"""Scores over seeds, and ranks and ties between configurations. docs/studies.md defines them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median_low

import numpy as np

from tui_rl.arrays import Floats, Ints
from tui_rl.runs import estimates, reductions
from tui_rl.runs.labels import short_name, values_taken
from tui_rl.runs.lengths import Length, can_tell, common_axis, counted_trials, ended_as, reach
from tui_rl.runs.model import DIVERGED, FAILED, FINISHED, Configuration, Record
from tui_rl.runs.scores import Score
from tui_rl.runs.series import Axis
from tui_rl.settings import show

Contender = tuple[Record, Configuration]


@dataclass(kw_only=True)
class Summary:
    """A configuration's results over one length. A number that does not apply is NaN."""

    length: Length
    trials: Ints  # the ones that it stands on: all, unless some have not begun
    seed_scores: Floats = field(default_factory=lambda: np.zeros(0))  # of those trials
    score: float = math.nan
    standard_error: float = math.nan
    iqm: float = math.nan
    solved_at: float = math.nan  # the median episode; inf if half of the seeds never solve
    solved: int = 0
    collapsed: int = 0
    diverged: int = 0
    failed: int = 0
    stuck: int = 0

    @property
    def seeds(self) -> int:
        return len(self.trials)

    @property
    def margin(self) -> float:
        """Half the width of the score's 95% interval."""
        return self.standard_error * estimates.t_quantile(self.seeds - 1)

    @property
    def trouble(self) -> str:
        """Why it has no score, if some seeds have none. The others alone would flatter it."""
        return next((name for name in ("diverged", "failed", "stuck") if getattr(self, name)), "")


def _own_length(
    record: Record, config: Configuration, score: Score, axis: Axis, upto: Length | None
) -> tuple[Ints, float]:
    """The trials that count, and how far all of them got, but for those that broke down."""

    def compute() -> tuple[Ints, float]:
        trials, table = counted_trials(record, config), config.table_of(score.series)
        if table is None or not can_tell(table, axis) or not len(trials):
            return trials, 0.0
        ends = reach(config, table, axis, upto)[trials]
        sound = config.statuses[trials] < DIVERGED
        return trials, float(ends[sound].min() if sound.any() else ends.max())

    return config.derived(("length", score.series, axis), compute, (upto, record.header.status))


def summarise(
    record: Record,
    config: Configuration,
    score: Score | None = None,
    upto: Length | None = None,
    limit: Length | None = None,
) -> Summary:
    """Over the length that all its seeds had reached at the playhead, and at most over `limit`."""
    chosen = score or record.details.scores[0]
    axis = limit.axis if limit else common_axis([config], chosen.series)
    trials, size = _own_length(record, config, chosen, axis, upto)
    length = Length(axis, min(size, limit.size) if limit else size)
    return config.derived(
        ("summary", chosen),
        lambda: _summarise(record, config, chosen, trials, length, upto),
        (length, len(trials), upto, record.experiment.solved_window),
    )


@estimates.quietly
def _summarise(
    record: Record,
    config: Configuration,
    score: Score,
    trials: Ints,
    length: Length,
    upto: Length | None,
) -> Summary:
    diverged, failed = (int(ended_as(config, status, upto).sum()) for status in (DIVERGED, FAILED))
    summary = Summary(length=length, trials=trials, diverged=diverged, failed=failed)
    table = config.table_of(score.series)
    if table is None or not can_tell(table, length.axis) or not len(trials):
        return summary
    sound = trials[config.statuses[trials] < DIVERGED]
    summary.stuck = int(reductions.stuck(config, table, sound, length).sum())
    if not summary.trouble:
        scores = summary.seed_scores = reductions.seed_scores(config, table, score, trials, length)
        if np.isfinite(scores).all():
            summary.score, summary.iqm = float(scores.mean()), estimates.interquartile_mean(scores)
            if len(scores) > 1:
                summary.standard_error = float(scores.std(ddof=1) / math.sqrt(len(scores)))

    rewards = config.table_of("reward")
    if rewards and can_tell(rewards, length.axis) and not score.lower_is_better:
        summary.collapsed = int(reductions.collapsed(config, rewards, trials, length).sum())
        if config.threshold is not None:
            window = record.experiment.solved_window
            solved_at = reductions.solved_at(config, rewards, trials, length, window)
            summary.solved = int(np.isfinite(solved_at).sum())
            if rewards.axis == "episode":
                summary.solved_at = float(np.median(solved_at))
    return summary


def merit(record: Record, summary: Summary, score: Score | None = None) -> float:
    """Higher is better. A search counts one standard error against each sample, for luck."""
    lower_is_better = (score or record.details.scores[0]).lower_is_better
    value = -summary.score if lower_is_better else summary.score
    if record.experiment.search and math.isfinite(summary.standard_error):
        value -= summary.standard_error
    return value if math.isfinite(value) else -math.inf


@dataclass(eq=False)
class Standing:
    """A configuration's place among those on the same task."""

    record: Record
    config: Configuration
    task: str
    summary: Summary
    compared: bool  # whether it has a score from all its seeds, over the task's common length
    rank: int = 0  # those that are not compared come last
    tied: bool | None = None  # with the best; None where there is no verdict


def env_name(config: Configuration) -> str:
    """Our compiled envs are twins of Gymnasium's."""
    return config.env.removeprefix("gymnasium:")


def _by_task(contenders: Sequence[Contender]) -> dict[str, list[Contender]]:
    """An env with other arguments is another task, unless a search is choosing them."""
    envs: dict[str, list[Contender]] = {}
    for record, config in contenders:
        envs.setdefault(env_name(config), []).append((record, config))
    namesakes = len(set(map(short_name, envs))) < len(envs)
    tasks: dict[str, list[Contender]] = {}
    for env, group in envs.items():
        taken = values_taken([config for record, config in group if not record.experiment.search])
        arguments = [name for name in taken if name.startswith("env.") and len(taken[name]) > 1]
        for record, config in group:
            own = (f"{k}={show(config.settings[k])}" for k in arguments if k in config.settings)
            task = " ".join((env if namesakes else short_name(env), *own))
            tasks.setdefault(task, []).append((record, config))
    return tasks


def _common_length(group: Sequence[Contender], score: Score, upto: Length | None) -> Length:
    """What every finished configuration reached, and over half of all those that could be scored.

    So one that was cut short does not take a whole sweep back to its first episodes.
    """
    axis = common_axis([config for _, config in group], score.series)
    sizes, finished = [], []
    for record, config in group:
        trials, size = _own_length(record, config, score, axis, upto)
        if size and len(trials) == len(config.seeds) and config.statuses.max() < DIVERGED:
            sizes.append(size)
            finished += [size] if config.statuses.min() == FINISHED else []
    return Length(axis, min([median_low(sizes), *finished]) if sizes else math.inf)


def _rank(
    task: str, group: Sequence[Contender], score: Score, upto: Length | None
) -> list[Standing]:
    length, rows = _common_length(group, score, upto), []
    for record, config in group:
        summary = summarise(record, config, score, upto, length)
        whole = summary.length == length and summary.seeds == len(config.seeds)
        rows.append(Standing(record, config, task, summary, whole and math.isfinite(summary.score)))

    def order(row: Standing) -> tuple[bool, float, float]:
        solved_at = math.inf if math.isnan(row.summary.solved_at) else row.summary.solved_at
        return not row.compared, -merit(row.record, row.summary, score), solved_at

    rows.sort(key=order)
    for rank, row in enumerate(rows, 1):
        row.rank = rank
    tested = [row for row in rows if row.compared and row.summary.seeds > 1]
    if len(tested) > 1 and tested[0] is rows[0]:
        paired = [row.config.seeds == rows[0].config.seeds for row in tested]
        apart = estimates.apart_from_first([row.summary.seed_scores for row in tested], paired)
        for row, differs in zip(tested[1:], apart[1:], strict=True):
            row.tied = not differs
    return rows


def standings(
    contenders: Sequence[Contender], score: Score, upto: Length | None = None
) -> list[Standing]:
    """Task by task, the best first. Of two equal scores, the one that solves sooner is better."""
    tasks = _by_task(contenders)
    return [row for task, group in tasks.items() for row in _rank(task, group, score, upto)]


def standings_of(record: Record, score: Score | None = None) -> list[Standing]:
    contenders = [(record, config) for config in record.configs[:]]
    return standings(contenders, score or record.details.scores[0])


def ranked(record: Record) -> list[Configuration]:
    return [row.config for row in standings_of(record)]


def best_score(record: Record) -> float | None:
    """The run's score in a list. It has none across tasks, or from only some of its seeds."""
    rows = standings_of(record)
    if rows and rows[0].compared and rows[0].task == rows[-1].task:
        return rows[0].summary.score
    return None
