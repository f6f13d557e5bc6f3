"""Configurations compared over several envs, by their normalised scores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.experiment import Bounds
from tui_rl.runs import bootstrap
from tui_rl.runs.bootstrap import Estimate
from tui_rl.runs.lengths import Length
from tui_rl.runs.model import Record
from tui_rl.runs.normalisation import Scale, fixed_scale, observed_scale
from tui_rl.runs.scores import Score
from tui_rl.runs.stats import Contender, Entry, Standing, standings, tasks_of
from tui_rl.runs.variants import UNKNOWN_ENV, Variant, variants_of


@dataclass(eq=False)
class Overall(Generic[Entry]):
    """One variant's results over all the envs. Intervals are worked out only when asked for."""

    variant: Variant[Entry]
    rows: dict[str, Standing[Entry]]  # by task
    trouble: str = ""  # why it has no score: the rest of its seeds or envs would flatter it
    scores: list[Floats] = field(default_factory=list)  # normalised: by task, then seed
    rank: int = 0  # those with no score come last

    @cached_property
    def iqm(self) -> float:
        return bootstrap.iqm(self.scores) if self.scores else math.nan

    @cached_property
    def mean(self) -> float:
        return float(np.mean([own.mean() for own in self.scores])) if self.scores else math.nan

    @cached_property
    def estimate(self) -> Estimate:
        return bootstrap.iqm_estimate(self.scores) if self.scores else Estimate()

    def improvement(self, other: "Overall[Entry]") -> Estimate:
        if other is self or not (self.scores and other.scores):
            return Estimate()
        return bootstrap.improvement(self.scores, other.scores)

    def share_above(self, level: float) -> float:
        shares = [(own > level).mean() for own in self.scores]
        return float(np.mean(shares)) if shares else math.nan

    @property
    def tied(self) -> bool | None:
        """Whether it ties with the best. None unless the run's seeds were on auto."""
        decision = next(iter(self.rows.values())).decision
        return str(self.variant.label) in decision.tied_with if decision and decision.best else None

    @property
    def provisional(self) -> bool:
        return any(row.provisional for row in self.rows.values())


@dataclass(eq=False)
class Aggregate(Generic[Entry]):
    score: Score
    tasks: list[str]
    left_out: list[str]  # tasks that not every variant ran on
    scales: dict[str, Scale]  # by task; empty if no variant has a score
    rows: list[Overall[Entry]]  # in the order in which they were asked for

    @property
    def ranked(self) -> list[Overall[Entry]]:
        return sorted(self.rows, key=lambda row: row.rank)

    @property
    def scored(self) -> list[Overall[Entry]]:
        return [row for row in self.rows if row.scores]

    @property
    def baseline(self) -> Overall[Entry] | None:
        """The first scored variant. The best would be flattered by having been chosen."""
        return next(iter(self.scored), None)


def contenders_in(records: Sequence[Record]) -> dict[int, Contender]:
    """The runs' configurations, numbered. For one run, the numbers are its own places."""
    return dict(enumerate((record, config) for record in records for config in record.configs[:]))


def spans_envs(contenders: Mapping[Entry, Contender]) -> bool:
    return len(set(tasks_of(list(contenders.values()))) - {UNKNOWN_ENV}) > 1


def bounds_of(records: Sequence[Record], score: Score) -> Bounds:
    """The score bounds that the runs were given, if they are for this score's series."""
    fitting = [record for record in records if record.details.scores[0].series == score.series]
    return {k: v for record in fitting[::-1] for k, v in record.experiment.score_bounds.items()}


def _trouble(rows: Mapping[str, Standing[Entry]], tasks: Sequence[str]) -> str:
    for task in tasks:
        if task not in rows:
            return f"not run on {task}"
        if rows[task].summary.trouble == "pruned":  # on all its envs at once
            return "pruned"
        if not rows[task].compared:
            return f"{rows[task].summary.why_unranked} on {task}"
    return ""


def _tasks_to_rank_on(tasks: list[str], variants: list[Variant[Entry]]) -> list[str]:
    """Those that all the variants ran on, or every one if fewer than two are shared."""
    named = [task for task in tasks if task != UNKNOWN_ENV] or tasks
    on_named = [variant for variant in variants if variant.entries.keys() & set(named)]
    shared = [task for task in named if all(task in variant.entries for variant in on_named)]
    return shared if len(shared) > 1 else named


def aggregate(
    contenders: Mapping[Entry, Contender],
    score: Score,
    upto: Length | None = None,
    bounds: Bounds | None = None,
) -> Aggregate[Entry]:
    """Rank the variants by the IQM of their normalised scores, and break ties by the mean."""
    variants = variants_of(contenders)
    places = {row.entry: row for row in standings(contenders, score, upto)}
    all_tasks = list(dict.fromkeys(row.task for row in places.values()))
    tasks = _tasks_to_rank_on(all_tasks, variants)

    rows = [Overall(v, {task: places[e] for task, e in v.entries.items()}) for v in variants]
    for row in rows:
        row.trouble = _trouble(row.rows, tasks)
    scored, scales = [row for row in rows if not row.trouble], {}
    records = list(dict.fromkeys(record for record, _ in contenders.values()))
    bounds = bounds_of(records, score) | (bounds or {})
    for task in tasks if scored else ():
        samples = [row.rows[task].summary.seed_scores for row in scored]
        fixed = fixed_scale(task, [row.rows[task].config for row in scored], score, bounds)
        scales[task] = fixed or observed_scale(samples, score)
        for row, sample in zip(scored, samples, strict=True):
            row.scores.append(scales[task].of(sample))

    order = sorted(scored, key=lambda row: (-round(row.iqm, 12), -row.mean))
    for rank, row in enumerate([*order, *(row for row in rows if row.trouble)], 1):
        row.rank = rank
    return Aggregate(score, tasks, [task for task in all_tasks if task not in tasks], scales, rows)


def aggregate_of(record: Record, score: Score | None = None) -> Aggregate[int]:
    return aggregate(contenders_in([record]), score or record.details.scores[0])
