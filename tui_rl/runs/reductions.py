"""From a trial's series to one number: its score, when it solved, and whether it collapsed."""

import math

import numpy as np

from tui_rl.arrays import Flags, Floats, Ints
from tui_rl.runs.estimates import (
    AT_ONCE,
    binned_moving_average,
    mean_of_known,
    moving_average,
    quietly,
)
from tui_rl.runs.lengths import Length, alike, is_plain, positions
from tui_rl.runs.model import WINDOW, Configuration
from tui_rl.runs.scores import FINAL_REWARD, TAILS, Reduction, Score, tail
from tui_rl.runs.series import Table

FINE = 1000  # with a lower resolution, a row's noise is not known well enough to judge a collapse


def _in_parts(trials: Ints, rows: int) -> list[Ints]:
    count = max(AT_ONCE // max(rows, 1), 1)
    return np.split(trials, range(count, len(trials), count))


def smoothed(config: Configuration, table: Table, metric: str, window: int) -> Floats:
    """Moving averages by trial and row. The window counts episodes, or else rows."""

    def compute() -> Floats:
        values = table.grid(metric)
        by_rows = table.axis != "episode" or is_plain(table, "episode")
        if by_rows and (window <= 1 or len(values) == 1 or values.size <= AT_ONCE):
            return moving_average(values, window)
        averages = np.full(values.shape, np.nan)
        if by_rows:
            for some in _in_parts(np.flatnonzero(table.rows), values.shape[1]):
                averages[some] = moving_average(values[some], window)
            return averages
        begun = np.flatnonzero(table.rows)
        for places in alike(config, table, "episode", begun):
            ends = positions(config, table, "episode", begun[places[0]])[: values.shape[1]]
            for some in _in_parts(begun[places], len(ends)):
                means = values[some, : len(ends)]
                averages[some, : len(ends)] = binned_moving_average(means, ends, window)
        return averages

    return config.derived(("smoothed", metric, window), compute)


def rows_within(config: Configuration, table: Table, trials: Ints, length: Length) -> Ints:
    """How many of each trial's rows end within the length."""
    if is_plain(table, length.axis):
        return np.minimum(table.rows[trials], int(length.size))
    counts = np.zeros(len(trials), int)
    for places in alike(config, table, length.axis, trials):
        ends = positions(config, table, length.axis, trials[places[0]])
        counts[places] = np.searchsorted(ends, length.size, "right")
    return counts


def _rows_of_tail(ends: Floats, size: float, reduction: Reduction = "final") -> slice:
    """The rows that end in the part that is scored. If none does, it moves back to the last row."""
    part, stop = tail(size, reduction), int(np.searchsorted(ends, size, "right"))
    end = ends[stop - 1] if stop and ends[stop - 1] <= size - part else size
    return slice(int(np.searchsorted(ends, end - part, "right")), stop)


@quietly
def seed_scores(
    config: Configuration, table: Table, score: Score, trials: Ints, length: Length
) -> Floats:
    """The score of each of these trials, all of which have reached the length."""
    column, is_tail = table.values[table.columns.index(score.series)], score.reduction in TAILS

    def reduced(values: Floats, weights: Floats | None = None) -> Floats:
        if score.reduction == "rms":
            return np.sqrt(mean_of_known(values**2, weights))
        return mean_of_known(values, weights)

    if is_plain(table, length.axis):
        stop = int(length.size)
        start = max(stop - int(tail(stop, score.reduction)), 0)
        chosen = slice(None) if len(trials) == len(config.seeds) else trials
        return reduced(column[chosen, start:stop])

    scores = np.zeros(len(trials))
    for places in alike(config, table, length.axis, trials):
        trial = trials[places[0]]
        ends = positions(config, table, length.axis, trial)
        rows = _rows_of_tail(ends, length.size, score.reduction)
        rows = rows if is_tail else slice(0, rows.stop)
        weights = np.diff(positions(config, table, table.axis, trial), prepend=0.0)[rows]
        if not is_tail and length.axis != table.axis:  # the area under the curve, against steps
            if "length" in table.columns:
                weights = weights * np.nan_to_num(table.column("length", trial)[rows], nan=1.0)
            else:
                weights = np.diff(ends, prepend=0.0)[rows]
        scores[places] = reduced(column[trials[places], rows], weights)
    return scores


def stuck(config: Configuration, table: Table, trials: Ints, length: Length) -> Flags:
    """The trials that had stopped ending episodes, so that the ones they did end say nothing.

    Such a trial has ended none, or none for a twelfth of its steps and for three times as long
    as any of its latest episodes took.
    """
    if table.axis != "episode":
        return np.zeros(len(trials), bool)
    if length.axis != "step":
        return (table.rows[trials] == 0) & (config.steps[trials] > 0)
    envs = config.settings.get("n_envs")
    found = []
    for trial in trials.tolist():
        ends = positions(config, table, "step", trial)
        rows = _rows_of_tail(ends, length.size)
        if not rows.stop:
            found.append(length.size > 0)
            continue
        longest = np.diff(ends, prepend=0.0)[rows].max()
        if "length" in table.columns and type(envs) is int:  # envs take their steps in turn
            longest = max(longest, envs * table.column("length", trial)[rows].max())
        found.append(length.size - ends[rows.stop - 1] > max(length.size / 12, 3 * longest))
    return np.array(found, bool)


def _full_windows(
    config: Configuration, table: Table, trials: Ints, length: Length, window: int
) -> tuple[Floats, int]:
    """The reward's moving averages, and how many of the first rows they leave out.

    They are NaN before a window is full, and after the length.
    """
    counts = rows_within(config, table, trials, length)
    averages = smoothed(config, table, "reward", window)[:, : counts.max(initial=0)]
    if is_plain(table, length.axis):
        everyone = len(trials) == len(config.seeds)  # a long run's are not worth copying
        return averages[slice(None) if everyone else trials, window - 1 :], window - 1
    averages = averages[trials]
    for places in alike(config, table, length.axis, trials):
        ends = positions(config, table, table.axis, trials[places[0]])
        averages[places, : np.searchsorted(ends, window)] = np.nan
        averages[places, counts[places[0]] :] = np.nan
    return averages, 0


def solved_at(
    config: Configuration, table: Table, trials: Ints, length: Length, window: int
) -> Floats:
    """Where each trial's moving average first reached the threshold, or inf if it never did."""
    window = window if table.axis == "episode" else 1  # other rows are means already
    averages, skipped = _full_windows(config, table, trials, length, window)
    reached = averages >= (config.threshold or 0.0)
    found = np.full(len(trials), math.inf)
    if (solved := reached.any(axis=1)).any():
        rows = skipped + reached[solved].argmax(axis=1)
        if is_plain(table, table.axis):
            found[solved] = rows + 1
        else:
            found[solved] = table.values[table.columns.index(table.axis), trials[solved], rows]
    return found


def can_judge_collapse(config: Configuration) -> bool:
    return config.resolution is None and (config.binned_after or FINE) >= FINE


@quietly
def collapsed(config: Configuration, table: Table, trials: Ints, length: Length) -> Flags:
    """The trials that learnt, and then gave back over half of their rise."""
    if not can_judge_collapse(config):
        return np.zeros(len(trials), bool)
    window = WINDOW if table.axis == "episode" else 1
    averages, skipped = _full_windows(config, table, trials, length, window)
    if not averages.size:
        return np.zeros(len(trials), bool)
    first = averages[np.arange(len(trials)), np.isfinite(averages).argmax(axis=1)]
    best = np.fmax.reduce(averages, axis=1)
    rise, fall = best - first, best - seed_scores(config, table, FINAL_REWARD, trials, length)
    found = (rise > 0) & (fall > rise / 2)
    for place in np.flatnonzero(found):
        peak = skipped + int((averages[place] == best[place]).argmax())
        count = skipped + averages.shape[1] - int(np.isfinite(averages[place, ::-1]).argmax())
        rewards = table.column("reward", trials[place])[:count]
        # Successive differences measure the noise whatever the trend. Rare large rewards make
        # the peak noisier than the rest, so it is measured there too.
        squares = np.diff(rewards)
        squares **= 2
        around_peak = squares[max(peak - window, 0) : peak + 1]
        noise = np.fmax(mean_of_known(squares), mean_of_known(around_peak)) / 2
        # By luck alone, the best of n means is about sqrt(2 ln n) standard errors above the rest.
        variance = noise * (1 / window + 1 / max(count // 6, 1))
        luck = (math.sqrt(2 * math.log(count)) + 1) * np.sqrt(variance)
        found[place] = min(rise[place], fall[place]) > luck
    return found
