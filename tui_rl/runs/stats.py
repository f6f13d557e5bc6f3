"""Ranks and ties between configurations. docs/scores.md defines them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from tui_rl.runs import early, estimates
from tui_rl.runs.labels import short_name
from tui_rl.runs.lengths import Length, common_axis
from tui_rl.runs.model import Configuration, Decision, Record
from tui_rl.runs.scores import ERROR_SCORES, REWARD_SCORES, Score, of_series
from tui_rl.runs.summary import PER_STEP, Summary, merit, progress_of, summarise
from tui_rl.settings import Choice, show

Contender = tuple[Record, Configuration]
Entry = TypeVar("Entry")


@dataclass(eq=False)
class Standing(Generic[Entry]):
    """A configuration's place among those on the same task."""

    entry: Entry  # what the caller knows it by
    record: Record
    config: Configuration
    task: str
    summary: Summary
    compared: bool = False  # whether its score covers as much training as the others' do
    rank: int = 0  # those that are not compared come last
    tied: bool | None = None  # with the best; None where there is no verdict
    decision: Decision | None = None  # of seeds on auto, if it holds for what is shown

    @property
    def provisional(self) -> bool:
        return self.summary.seeds < len(self.config.seeds)


def env_name(config: Configuration) -> str:
    """The env without "gymnasium:", as a compiled env and Gymnasium's are the same task."""
    return config.env.removeprefix("gymnasium:")


def tasks_of(contenders: Sequence[Contender]) -> list[str]:
    """Each contender's task: its env, and any arguments that differ outside a search."""
    arguments = [
        {}
        if record.experiment.search
        else {k: show(value) for k, value in config.settings.items() if k.startswith("env.")}
        for record, config in contenders
    ]
    envs = [env_name(config) for _, config in contenders]
    taken: dict[tuple[str, str], set[str]] = {}
    for env, own in zip(envs, arguments, strict=True):
        for name, value in own.items():
            taken.setdefault((env, name), set()).add(value)
    needs_paths = len(set(map(short_name, envs))) < len(set(envs))
    return [
        " ".join(
            [env if needs_paths else short_name(env)]
            + [f"{name}={own[name]}" for name in sorted(own) if len(taken[env, name]) > 1]
        )
        for env, own in zip(envs, arguments, strict=True)
    ]


def _low_median(values: list[float]) -> float:
    return sorted(values)[(len(values) - 1) // 2]


def _common_length(group: Sequence[Contender], score: Score, upto: Length | None) -> Length:
    """What every finished configuration reached, and over half of all that could be scored.

    So one that was cut short does not take a whole sweep back to its first episodes.
    """
    axis = common_axis([config for _, config in group], score.series)
    found = [progress_of(record, config, score, axis, upto) for record, config in group]
    sizes = [
        own.size for own in found if own.size and not (own.diverged or own.failed or own.pruned)
    ]
    finished = [own.size for own in found if own.size and own.finished]
    if finished and all(r.experiment.search and r.experiment.search.prune for r, _ in group):
        sizes = finished  # most of a new round is still at its first rung
    return Length(axis, min([_low_median(sizes), *finished]) if sizes else math.inf)


def _rank(rows: list[Standing[Entry]], score: Score, length: Length) -> None:
    scored = [r for r in rows if r.summary.length == length and math.isfinite(r.summary.score)]
    shares = [row.summary.seeds / len(row.config.seeds) for row in scored]
    # A score from fewer seeds than most is likelier to be luck.
    usual = _low_median(shares or [0.0])
    for row, share in zip(scored, shares, strict=True):
        row.compared = share >= usual

    def order(row: Standing[Entry]) -> tuple[object, ...]:
        solved_at = math.inf if math.isnan(row.summary.solved_at) else row.summary.solved_at
        lasted: tuple[float, ...] = (math.inf,)  # among those without a score
        if row.summary.trouble == "pruned":
            share, when_pruned = early.last_score(row.config, score)
            lasted = (-share, -early.as_merit(when_pruned, score))
        return not row.compared, -merit(row.record, row.summary, score), lasted, solved_at

    rows.sort(key=order)
    for rank, row in enumerate(rows, 1):
        row.rank = rank
        if row.summary.trouble not in ("", "pruned") and len(row.config.seeds) > 1:
            row.tied = False


def _mark_ties(rows: list[Standing[Entry]]) -> None:
    tested = [row for row in rows if row.compared and row.summary.seeds > 1 and not row.provisional]
    if tested and tested[0] is rows[0]:
        paired = np.array([row.config.seeds == rows[0].config.seeds for row in tested])
        apart = estimates.apart_from_first([row.summary.seed_scores for row in tested], paired)
        for row, differs in zip(tested, apart, strict=True):
            row.tied = row.rank > 1 and not differs


def _follow_decision(rows: list[Standing[Entry]], score: Score, upto: Length | None) -> None:
    """Take ties from the run's own decision, if it is shown whole, alone and on its own score.

    A t-test would find false differences in seeds that were added until one showed.
    """
    record = rows[0].record
    whole = {row.config for row in rows} == set(record.configs) and upto is None
    if whole and score == record.details.scores[0] and (decision := record.details.decision):
        for row in rows:
            row.decision = decision
            if row.compared and decision.best and rows[0].task == rows[-1].task:
                row.tied = record.configs.index(row.config) in decision.tied_configs


def standings(
    contenders: Mapping[Entry, Contender], score: Score, upto: Length | None = None
) -> list[Standing[Entry]]:
    """Ranks, task by task, the best first. Of equal scores, the one that solves sooner wins."""
    tasks: dict[str, dict[Entry, Contender]] = {}
    for entry, task in zip(contenders, tasks_of(list(contenders.values())), strict=True):
        tasks.setdefault(task, {})[entry] = contenders[entry]
    found, sequential = [], any(r.experiment.max_seeds for r, _ in contenders.values())
    for task, group in tasks.items():
        length = _common_length(list(group.values()), score, upto)
        rows = [
            Standing(entry, record, config, task, summarise(record, config, score, upto, length))
            for entry, (record, config) in group.items()
        ]
        _rank(rows, score, length)
        if not sequential:
            _mark_ties(rows)
        found += rows
    if sequential:
        _follow_decision(found, score, upto)
    return found


def standings_of(record: Record, score: Score | None = None) -> list[Standing[int]]:
    """One run's standings. Each entry is a place in its configurations."""
    contenders = {place: (record, config) for place, config in enumerate(record.configs[:])}
    return standings(contenders, score or record.details.scores[0])


def ranked(record: Record) -> list[Configuration]:
    return [row.config for row in standings_of(record)]


def best_score(record: Record) -> float | None:
    """The run's score in a list. It has none across tasks, or from only some of its seeds."""
    rows = standings_of(record)
    if rows and rows[0].compared and not rows[0].provisional and rows[0].task == rows[-1].task:
        return rows[0].summary.score
    return None


def scores_of(records: Sequence[Record]) -> list[Score]:
    """The declared scores that all these runs can be ranked by, the leading one first."""
    declared = list(dict.fromkeys(score for r in records for score in r.details.scores))
    shared = [score for score in declared if all(score in r.details.scores for r in records)]
    recorded = [{name for config in r.configs for name in config.metrics} for r in records]
    usable = [score for score in declared if all(score.series in names for names in recorded)]
    return shared or usable or declared


def score_named(records: Sequence[Record], name: str) -> Score:
    """A declared score, or one of any series that was recorded."""
    recorded = {metric for r in records for config in r.configs for metric in config.metrics}
    ours = [s for s in (*REWARD_SCORES, *ERROR_SCORES, PER_STEP) if s.series in recorded]
    known = {s.name: s for s in (*ours, *(s for r in records for s in r.details.scores))}
    if name not in known and (own := of_series(name)).series in recorded:
        return known.get(own.name, own)
    if name not in known:  # it raises, unless this is another spelling of one of them
        name = Choice("score", None, "", options=tuple(known)).one(name)
    return known[name]
