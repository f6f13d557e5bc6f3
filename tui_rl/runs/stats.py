"""Scores and their uncertainty. docs/studies.md defines each of them."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tui_rl.arrays import Flags, Floats
from tui_rl.runs.model import DIVERGED, FAILED, FINISHED, WINDOW, Record, Results, Score

SCORE_TITLES: dict[Score, str] = {
    "final_reward": "final reward",
    "mean_reward": "mean reward",
    "mean_rms": "mean RMS error",
    "pooled_rms": "pooled RMS error",
}
quietly = np.errstate(all="ignore")  # NaN stands for "no value" throughout


def lower_is_better(score: Score) -> bool:
    return score.endswith("rms")


def _window_sums(values: Floats, window: int) -> Floats:
    """Trailing sums along the rows, from sums within blocks of one window each.

    Differences of one running total would let a huge early value spoil every later sum.
    """
    rows, count = values.shape
    if count <= window:
        return np.cumsum(values, axis=1)
    blocks = np.zeros((rows, -(-count // window), window))
    blocks.reshape(rows, -1)[:, :count] = values
    sums = np.cumsum(blocks, axis=2)
    sums[:, 1:, :-1] += np.cumsum(blocks[:, :-1, :0:-1], axis=2)[:, :, ::-1]
    return sums.reshape(rows, -1)[:, :count]


@quietly
def moving_average(values: Floats, window: int) -> Floats:
    """Each row's trailing mean, over fewer at the start. Gaps stay gaps, and count for nothing."""
    if window <= 1 or not values.size:
        return values
    known = np.isfinite(values)
    if known.all():
        return _window_sums(values, window) / np.minimum(np.arange(1, values.shape[1] + 1), window)
    sums = _window_sums(np.where(known, values, 0.0), window)
    return np.where(known, sums / _window_sums(known.astype(float), window), np.nan)


def smoothed(config: Results, metric: str, window: int) -> Floats:
    return config.derived(
        ("smoothed", metric, window), lambda: moving_average(config.grid(metric), window)
    )


@quietly
def mean_of_known(values: Floats, axis: int, where: Flags | bool = True) -> Floats:
    known = np.isfinite(values) & where
    return np.sum(values, axis=axis, where=known) / known.sum(axis=axis)


@lru_cache(maxsize=4096)
def t_quantile(seeds: float) -> float:
    """How many standard errors make a two-sided 95% interval."""
    if seeds < 2:
        return math.nan
    from scipy.special import stdtrit

    return float(stdtrit(seeds - 1, 0.975))


@quietly
def mean_and_margin(values: Floats) -> tuple[Floats, Floats]:
    """The mean over rows, and half the width of its 95% interval."""
    known = np.isfinite(values)
    counts = known.sum(axis=0)
    mean = np.sum(values, axis=0, where=known) / counts
    variance = np.sum((values - mean) ** 2, axis=0, where=known) / (counts - 1)
    quantiles = np.full(len(values) + 1, np.nan)
    for count in np.flatnonzero(np.bincount(counts)):
        quantiles[count] = t_quantile(int(count))
    return mean, quantiles[counts] * np.sqrt(variance / counts)


def interquartile_mean(values: Floats) -> float:
    quarter = len(values) // 4
    return float(np.sort(values)[quarter : len(values) - quarter].mean())


@dataclass(frozen=True)
class Summary:
    """One configuration's results. A number that does not apply is NaN."""

    seed_scores: Floats
    score: float
    margin: float  # half the width of the score's 95% interval
    standard_error: float
    iqm: float
    solved_at: float  # the median over seeds; inf if half of them never solve
    seeds: int  # how many the score is taken over
    solved: int
    collapsed: int
    diverged: int
    failed: int


@quietly
def _seed_scores(config: Results, score: Score, upto: int | None) -> Floats:
    values = config.grid("rms_error" if lower_is_better(score) else "reward", upto)
    if score == "pooled_rms":
        return np.sqrt(mean_of_known(values**2, axis=1))
    if score != "final_reward":
        return mean_of_known(values, axis=1)
    counts = np.minimum(config.episodes, values.shape[1])
    last_sixth = np.arange(values.shape[1]) >= (counts - np.maximum(counts // 6, 1))[:, None]
    return mean_of_known(values, axis=1, where=last_sixth)


@quietly
def _milestones(record: Record, config: Results, upto: int | None) -> tuple[Floats, Flags]:
    """Each seed's episodes to solve, and whether it has collapsed."""
    window = 1 if record.details.averaged else WINDOW
    averages = smoothed(config, "reward", window)[:, window - 1 : upto]  # full windows only
    solved_at = np.full(len(averages), math.nan if record.details.threshold is None else math.inf)
    if not averages.size:
        return solved_at, np.zeros(len(averages), bool)
    if record.details.threshold is not None:
        reached = averages >= record.details.threshold
        solved_at = np.where(reached.any(axis=1), reached.argmax(axis=1) + window, math.inf)
    first, best = averages[:, 0], np.fmax.reduce(averages, axis=1)
    final = _seed_scores(config, "final_reward", upto)
    return solved_at, (best > first) & (best - final > (best - first) / 2)


def summarise(
    record: Record, config: Results, score: Score | None = None, upto: int | None = None
) -> Summary:
    chosen = score or record.header.score_name
    return config.derived(
        ("summary", chosen), lambda: _summarise(record, config, chosen, upto), upto
    )


@quietly
def _summarise(record: Record, config: Results, score: Score, upto: int | None) -> Summary:
    over = config.statuses >= FINISHED if upto is None else config.episodes <= upto
    diverged = int((over & (config.statuses == DIVERGED)).sum())
    scores = _seed_scores(config, score, upto)
    counted = np.isfinite(scores) & (config.statuses != FAILED)
    if (config.statuses == FINISHED).any():  # a seed that is only part way would drag the rest down
        counted &= config.statuses >= FINISHED
    kept = scores[counted]

    solved_at, collapsed = np.full(len(scores), math.nan), np.zeros(len(scores), bool)
    if not lower_is_better(record.header.score_name):
        solved_at, collapsed = _milestones(record, config, upto)
    scored = bool(len(kept)) and not diverged  # never on the surviving seeds alone
    error = float(kept.std(ddof=1) / math.sqrt(len(kept))) if scored and len(kept) > 1 else math.nan
    ordered = np.sort(solved_at[counted])
    middle = ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1]
    return Summary(
        seed_scores=np.where(counted, scores, np.nan),
        score=float(kept.mean()) if scored else math.nan,
        margin=error * t_quantile(len(kept)) if scored else math.nan,
        standard_error=error,
        iqm=interquartile_mean(kept) if scored else math.nan,
        solved_at=float(middle.mean()) if len(middle) else math.nan,
        seeds=len(kept),
        solved=int(np.isfinite(ordered).sum()),
        collapsed=int(collapsed[counted].sum()),
        diverged=diverged,
        failed=int((config.statuses == FAILED).sum()),
    )


def merit(record: Record, summary: Summary, score: Score | None = None) -> float:
    """Higher is better. A search counts one standard error against each sample, for luck."""
    value = -summary.score if lower_is_better(score or record.header.score_name) else summary.score
    if record.details.search and math.isfinite(summary.standard_error):
        value -= summary.standard_error
    return value if math.isfinite(value) else -math.inf


def rank_key(record: Record, summary: Summary, score: Score | None = None) -> tuple[float, float]:
    """Sorts the best first. Of two with the same score, the one that solves sooner is better."""
    solved_at = math.inf if math.isnan(summary.solved_at) else summary.solved_at
    return -merit(record, summary, score), solved_at


def ranked(record: Record) -> list[Results]:
    return sorted(record.configs, key=lambda config: rank_key(record, summarise(record, config)))


@quietly
def can_tell_apart(one: Summary, other: Summary, same_seeds: bool) -> bool:
    """Whether they differ at the 5% level: by a paired t-test if the seeds match, else Welch's."""
    if math.isnan(one.score) or math.isnan(other.score):
        return True
    if min(one.seeds, other.seeds) < 2:
        return False
    if same_seeds and one.seeds == other.seeds == len(one.seed_scores):
        gaps = one.seed_scores - other.seed_scores
        error, freedom = gaps.std(ddof=1) / math.sqrt(len(gaps)), len(gaps) - 1
    else:
        variances = np.array([one.standard_error, other.standard_error]) ** 2
        freedom = variances.sum() ** 2 / (variances**2 / [one.seeds - 1, other.seeds - 1]).sum()
        error, freedom = np.sqrt(variances.sum()), np.fmax(freedom, 1)  # NaN if neither varies
    return bool(abs(one.score - other.score) > t_quantile(freedom + 1) * error)
