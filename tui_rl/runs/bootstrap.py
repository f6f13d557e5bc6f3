"""Statistics over several envs, with stratified bootstrap intervals (Agarwal et al., 2021).

Scores come as an array for each env. Every env counts equally, however many seeds it has. Each
statistic is written for rows of weights on the seeds, so one resample is one row.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.runs.estimates import ERROR_RATE

RESAMPLES = 2000
AT_ONCE = 2**20  # weights in memory
Scores = Sequence[Floats]


class Estimate(NamedTuple):
    """A value and the ends of its 95% interval, which are NaN if an env has only one seed."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


def _even(strata: Scores) -> list[Floats]:
    return [np.full((1, len(own)), 1 / len(own)) for own in strata]


def _resampled(seeds: int, rows: int, rng: np.random.Generator) -> Floats:
    drawn = rng.integers(seeds, size=(rows, seeds)) + seeds * np.arange(rows)[:, None]
    return np.bincount(drawn.ravel(), minlength=rows * seeds).reshape(rows, seeds) / seeds


def _with_interval(statistic: Callable[[list[Floats]], Floats], strata: Scores) -> Floats:
    """The statistic and its percentile interval. Seeds are resampled within each stratum."""
    value, sizes = statistic(_even(strata))[0], [len(own) for own in strata]
    if min(sizes) < 2:
        return np.array([value, value * np.nan, value * np.nan])
    rng = np.random.default_rng(0)  # so that the same scores always give the same interval
    rows = max(AT_ONCE // sum(sizes), 1)
    draws = [
        statistic([_resampled(size, min(rows, RESAMPLES - done), rng) for size in sizes])
        for done in range(0, RESAMPLES, rows)
    ]
    ends = np.quantile(np.concatenate(draws), [ERROR_RATE / 2, 1 - ERROR_RATE / 2], axis=0)
    return np.array([value, *ends])


def _running_total(weights: Floats) -> Floats:
    """Column k has the weight of the first k seeds."""
    return np.concatenate([np.zeros((len(weights), 1)), weights.cumsum(axis=1)], axis=1)


def _pooled(scores: Scores, weights: list[Floats]) -> tuple[Floats, Floats]:
    """All the scores in rising order, and the running total of their weights, up to 1."""
    values = np.concatenate(scores)
    order = values.argsort()
    return values[order], _running_total(np.hstack(weights)[:, order] / len(scores))


def _iqm(scores: Scores, weights: list[Floats]) -> Floats:
    values, totals = _pooled(scores, weights)
    cut = len(values) // 4 / len(values)  # whole seeds, where the envs have equally many
    return np.diff(totals.clip(cut, 1 - cut), axis=1) @ values / (1 - 2 * cut)


def iqm(scores: Scores) -> float:
    """The mean of the middle half of all the seeds on all the envs."""
    return float(_iqm(scores, _even(scores))[0])


def iqm_estimate(scores: Scores) -> Estimate:
    return Estimate(*_with_interval(lambda weights: _iqm(scores, weights), scores).tolist())


def profile(scores: Scores, levels: Floats) -> Floats:
    """The share of seeds that score above each level; then the low and the high end of each."""

    def shares(weights: list[Floats]) -> Floats:
        values, totals = _pooled(scores, weights)
        above = 1 - totals[:, values.searchsorted(levels, "right")]
        return above.round(12) + 0.0  # + 0.0 turns −0 into 0

    return _with_interval(shares, scores)


def improvement(ours: Scores, theirs: Scores) -> Estimate:
    """The chance that one of our seeds beats one of theirs, on a random env. A tie is half."""
    theirs = [np.sort(own) for own in theirs]

    def chance(weights: list[Floats]) -> Floats:
        wins = []
        for env, (own, other) in enumerate(zip(ours, theirs, strict=True)):
            totals = _running_total(weights[len(ours) + env])
            beaten = (
                totals[:, other.searchsorted(own)] + totals[:, other.searchsorted(own, "right")]
            )
            wins.append((weights[env] * beaten).sum(axis=1) / 2)
        return np.mean(wins, axis=0).round(12)

    return Estimate(*_with_interval(chance, [*ours, *theirs]).tolist())
