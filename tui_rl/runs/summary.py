"""One configuration's scores over its seeds. docs/scores.md defines them."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tui_rl.arrays import Floats, Ints
from tui_rl.runs import early, estimates, reductions
from tui_rl.runs.lengths import Length, can_tell, common_axis, count_ended, counted_trials, reach
from tui_rl.runs.model import DIVERGED, FAILED, FINISHED, PRUNED, Configuration, Record
from tui_rl.runs.scores import FINAL_REWARD, Score
from tui_rl.runs.series import Axis

PER_STEP = Score("final_reward_per_step", "reward_per_step", "final")  # needs no episode to end


@dataclass(kw_only=True)
class Summary:
    """A configuration's results over one length. A number that does not apply is NaN."""

    length: Length
    trials: Ints  # those that it covers: all, unless some have not begun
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
    pruned: int = 0
    lacks: str = ""  # the series or axis that it finished without, as a log may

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
        kinds = ("diverged", "failed", "pruned", "stuck")
        return next((kind for kind in kinds if getattr(self, kind)), "")

    @property
    def why_unranked(self) -> str:
        return self.trouble or (f"without {self.lacks}" if self.lacks else "unfinished")


class Progress(NamedTuple):
    trials: Ints  # those that count
    size: float  # how far all of them got, but for any that broke down
    diverged: int
    failed: int
    pruned: int
    finished: bool


def progress_of(
    record: Record, config: Configuration, score: Score, axis: Axis, upto: Length | None
) -> Progress:
    def compute() -> Progress:
        trials, table, size = counted_trials(record, config), config.table_of(score.series), 0.0
        if table and can_tell(table, axis) and len(trials):
            ends = reach(config, table, axis, upto)[trials]
            sound = ends[config.statuses[trials] < DIVERGED]
            size = float(sound.min() if len(sound) else ends.max())
        diverged, failed, pruned = (
            count_ended(config, status, upto) for status in (DIVERGED, FAILED, PRUNED)
        )
        finished = bool((config.statuses == FINISHED).all())
        return Progress(trials, size, diverged, failed, pruned, finished)

    return config.derived(("progress", score.series, axis), compute, (upto, record.header.status))


def summarise(
    record: Record,
    config: Configuration,
    score: Score | None = None,
    upto: Length | None = None,
    limit: Length | None = None,
) -> Summary:
    """Results over the length that all its seeds had reached by `upto`, and at most `limit`."""
    chosen = score or record.details.scores[0]
    measured = chosen if config.table_of(chosen.series) else FINAL_REWARD  # it still has a length
    axis = limit.axis if limit else common_axis([config], measured.series)
    progress = progress_of(record, config, measured, axis, upto)
    length = Length(axis, min(progress.size, limit.size) if limit else progress.size)
    return config.derived(
        ("summary", chosen),
        lambda: _summarise(record, config, chosen, progress, length),
        (length, len(progress.trials), upto, record.experiment.solved_window),
    )


@estimates.quietly
def _summarise(
    record: Record, config: Configuration, score: Score, progress: Progress, length: Length
) -> Summary:
    trials, _, diverged, failed, pruned, finished = progress
    summary = Summary(length=length, trials=trials, diverged=diverged, failed=failed, pruned=pruned)
    table = config.table_of(score.series)
    if table is None or not can_tell(table, length.axis) or not len(trials):
        if finished and len(trials):
            summary.lacks = length.unit if table else score.series
        return summary
    sound = trials[config.statuses[trials] < DIVERGED]
    summary.stuck = int(reductions.stuck(config, table, sound, length).sum())
    if not summary.trouble:
        scores = summary.seed_scores = reductions.seed_scores(config, table, score, trials, length)
        if np.isfinite(scores).all():
            summary.score, summary.iqm = float(scores.mean()), estimates.interquartile_mean(scores)
            summary.standard_error = estimates.standard_error(scores)

    rewards = config.table_of("reward")
    if rewards and can_tell(rewards, length.axis) and not score.lower_is_better:
        summary.collapsed = int(reductions.collapsed(config, rewards, sound, length).sum())
        if config.threshold is not None:
            window = record.experiment.solved_window
            solved_at = reductions.solved_at(config, rewards, trials, length, window)
            summary.solved = int(np.isfinite(solved_at).sum())
            if rewards.axis == "episode":
                middle = np.sort(solved_at)[estimates.middle(len(trials))]
                summary.solved_at = float(middle.mean())  # np.median takes 4 ms to load
    return summary


def merit(record: Record, summary: Summary, score: Score | None = None) -> float:
    """What ranks a summary; higher is better. A search takes off a standard error, for luck."""
    value = early.as_merit(summary.score, score or record.details.scores[0])
    if record.experiment.search and math.isfinite(summary.standard_error):
        value -= summary.standard_error
    return value if math.isfinite(value) else -math.inf


@estimates.quietly
def latest(config: Configuration, summary: Summary, metric: str, window: int = 1) -> float:
    """The mean over the summary's seeds of a series' moving average, where its length ends."""
    table, trials = config.table_of(metric), summary.trials
    if table is None or not can_tell(table, summary.length.axis) or not len(trials):
        return math.nan
    values = reductions.smoothed(config, table, metric, window)
    counts = np.minimum(
        reductions.rows_within(config, table, trials, summary.length), values.shape[1]
    )
    broken = summary.diverged or summary.failed
    if summary.stuck or (broken and len(trials) > 1) or not counts.all():
        return math.nan
    return float(values[trials, counts - 1].mean())
