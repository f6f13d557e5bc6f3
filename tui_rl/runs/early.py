"""Scores from the start of a budget. Nothing that a trial does later changes them."""

import math

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.runs import reductions
from tui_rl.runs.lengths import Length, can_tell, position_at
from tui_rl.runs.model import DIVERGED, FINISHED, PRUNED, Configuration
from tui_rl.runs.rungs import RUNGS, rung_at
from tui_rl.runs.scores import Score


def seed_scores(config: Configuration, score: Score, share: float) -> Floats:
    """Each seed's score over this share of the budget.

    It is the worst possible if the seed had diverged by then, and NaN if it has not got there, was
    stuck, or had nothing to score yet.
    """
    scores, table = np.full(len(config.seeds), np.nan), config.table_of(score.series)
    if not (config.budget and table):
        return scores
    size = rung_at(config.budget, share)
    rung = Length.of(config.budget.unit, size)
    arrived = np.flatnonzero((config.done >= size) | (config.statuses == FINISHED))
    # A trial pauses at the end of an episode before its other tables count that episode. So they
    # are scored up to just before the pause.
    lag = 1 if rung.axis == "episode" and table.axis != "episode" and share < 1 else 0
    groups = [(arrived, Length(rung.axis, size - lag))]
    if not can_tell(table, rung.axis):  # each trial reached the rung at a position of its own
        ends = (position_at(config, trial, table.axis, rung) - lag for trial in arrived.tolist())
        groups = [(arrived[i : i + 1], Length(table.axis, end)) for i, end in enumerate(ends)]
    for trials, length in groups:
        if len(trials) and table.rows[trials].all():
            found = reductions.seed_scores(config, table, score, trials, length)
            stuck = reductions.stuck(config, table, trials, length)
            scores[trials] = np.where(stuck, np.nan, found)
    return np.where((config.statuses == DIVERGED) & (config.done < size), score.worst, scores)


def furthest_rung(config: Configuration) -> float:
    """The share of the budget at the last rung that all its seeds reached, or 0."""
    budget, done = config.budget, config.done[config.statuses <= PRUNED]
    reached = (s for s in RUNGS if budget and len(done) and done.min() >= rung_at(budget, s))
    return max(reached, default=0.0)


def last_score(config: Configuration, score: Score) -> tuple[float, float]:
    """A pruned configuration's furthest rung, and the mean of its seeds' scores there."""

    def compute() -> tuple[float, float]:
        share = furthest_rung(config)
        return share, float(seed_scores(config, score, share).mean()) if share else math.nan

    return config.derived(("last score", score), compute)


def as_merit(value: float, score: Score) -> float:
    """A score as a number that is higher if better. NaN becomes the worst."""
    if math.isnan(value):
        return -math.inf
    return -value if score.lower_is_better else value
