"""From a trial's series to one number: its score, when it solved, and whether it collapsed."""

import math

import numpy as np

from tui_rl.arrays import Flags, Floats, Ints
from tui_rl.runs.estimates import binned_moving_average, mean_of_known, moving_average, quietly
from tui_rl.runs.lengths import Length, is_plain, positions
from tui_rl.runs.model import WINDOW, Configuration
from tui_rl.runs.scores import FINAL_REWARD, TAILS, Reduction, Score, tail
from tui_rl.runs.series import Table

AT_ONCE = 2**15  # values to average in one go: that takes several copies of them


def smoothed(config: Configuration, table: Table, metric: str, window: int) -> Floats:
    """Moving averages by trial and row. The window counts episodes, or else rows."""

    def compute() -> Floats:
        values = table.grid(metric)
        by_rows = table.axis != "episode" or is_plain(table, "episode")
        if by_rows and (window <= 1 or len(values) == 1 or values.size <= AT_ONCE):
            return moving_average(values, window)
        averages = np.full(values.shape, np.nan)
        if by_rows:
            begun, count = np.flatnonzero(table.rows), max(AT_ONCE // values.shape[1], 1)
            for some in np.split(begun, range(count, len(begun), count)):
                averages[some] = moving_average(values[some], window)
            return averages
        for trial, means in enumerate(values):
            ends = positions(config, table, "episode", trial)[: len(means)]
            averages[trial, : len(ends)] = binned_moving_average(means[: len(ends)], ends, window)
        return averages

    return config.derived(("smoothed", metric, window), compute)


def rows_within(config: Configuration, table: Table, trials: Ints, length: Length) -> Ints:
    """How many of each trial's rows end within the length."""
    if is_plain(table, length.axis):
        return np.minimum(table.rows[trials], int(length.size))
    ends = (positions(config, table, length.axis, trial) for trial in trials.tolist())
    return np.array([np.searchsorted(own, length.size, "right") for own in ends], int)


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
    power, final = 1 + (score.reduction == "rms"), score.reduction in TAILS
    if is_plain(table, length.axis):
        stop = int(length.size)
        start = max(stop - int(tail(stop, score.reduction)), 0)
        chosen = slice(None) if len(trials) == len(config.seeds) else trials
        values = table.values[table.columns.index(score.series), chosen, start:stop]
        return mean_of_known(values if power == 1 else values**2) ** (1 / power)

    means = []
    for trial in trials.tolist():
        ends = positions(config, table, length.axis, trial)
        rows = _rows_of_tail(ends, length.size, score.reduction)
        rows = rows if final else slice(0, rows.stop)
        weights = np.diff(positions(config, table, table.axis, trial), prepend=0.0)[rows]
        if not final and length.axis != table.axis:  # the area under the curve, against steps
            if "length" in table.columns:
                weights = weights * np.nan_to_num(table.column("length", trial)[rows], nan=1.0)
            else:
                weights = np.diff(ends, prepend=0.0)[rows]
        means.append(mean_of_known(table.column(score.series, trial)[rows] ** power, weights))
    return np.array(means) ** (1 / power)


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
) -> Floats:
    """Moving averages of the reward, with NaN before a window is full and after the length."""
    counts = rows_within(config, table, trials, length)
    averages = smoothed(config, table, "reward", window)[trials, : counts.max(initial=0)]
    if is_plain(table, table.axis):
        averages[:, : window - 1] = np.nan
    for place, trial in enumerate(trials.tolist() if not is_plain(table, length.axis) else ()):
        averages[place, : np.searchsorted(positions(config, table, table.axis, trial), window)] = (
            np.nan
        )
        averages[place, counts[place] :] = np.nan
    return averages


def solved_at(
    config: Configuration, table: Table, trials: Ints, length: Length, window: int
) -> Floats:
    """Where each trial's moving average first reached the threshold, or inf if it never did."""
    window = window if table.axis == "episode" else 1  # other rows are means already
    reached = _full_windows(config, table, trials, length, window) >= (config.threshold or 0.0)
    found = np.full(len(trials), math.inf)
    for place in np.flatnonzero(reached.any(axis=1)):
        row = reached[place].argmax()
        plain = is_plain(table, table.axis)
        found[place] = row + 1 if plain else table.column(table.axis, trials[place])[row]
    return found


@quietly
def collapsed(config: Configuration, table: Table, trials: Ints, length: Length) -> Flags:
    """The trials that learnt, and then gave back over half of their rise."""
    window = WINDOW if table.axis == "episode" else 1
    averages = _full_windows(config, table, trials, length, window)
    if not averages.size:
        return np.zeros(len(trials), bool)
    first = averages[np.arange(len(trials)), np.isfinite(averages).argmax(axis=1)]
    best = np.fmax.reduce(averages, axis=1)
    rise, fall = best - first, best - seed_scores(config, table, FINAL_REWARD, trials, length)
    found = (rise > 0) & (fall > rise / 2)
    for place in np.flatnonzero(found):
        peak = int(np.nanargmax(averages[place]))
        count = int(np.flatnonzero(np.isfinite(averages[place]))[-1]) + 1
        rewards = table.column("reward", trials[place])[:count]
        # Successive differences measure the noise whatever the trend. Rare large rewards make
        # the peak noisier than the rest, so it is measured there too.
        squares = np.diff(rewards) ** 2 / 2
        noise = np.fmax(
            mean_of_known(squares), mean_of_known(squares[max(peak - window, 0) : peak + 1])
        )
        # By luck alone, the best of n means is about sqrt(2 ln n) standard errors above the rest.
        variance = noise * (1 / window + 1 / max(count // 6, 1))
        luck = (math.sqrt(2 * math.log(count)) + 1) * np.sqrt(variance)
        found[place] = min(rise[place], fall[place]) > luck
    return found
