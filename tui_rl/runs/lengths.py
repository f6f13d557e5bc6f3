"""How far trials have got, and so which seeds and which length a statistic can cover."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tui_rl.arrays import Flags, Floats, Ints
from tui_rl.experiment import Unit
from tui_rl.runs.estimates import AT_ONCE
from tui_rl.runs.model import DIVERGED, FINISHED, UNDER_WAY, WAITING, Configuration, Record
from tui_rl.runs.series import EPISODE_TABLE, Axis, Table


class Length(NamedTuple):
    """The start of a trial, up to a position on an axis."""

    axis: Axis
    size: float

    @classmethod
    def of(cls, unit: Unit, size: float) -> "Length":
        """From the unit of a budget or of a change."""
        return cls("step" if unit == "steps" else "episode", size)

    @property
    def unit(self) -> str:
        """Its axis in the plural, as a budget names it."""
        return f"{self.axis}s"

    def __str__(self) -> str:
        return f"{self.size:,.0f} {self.axis if self.size == 1 else self.unit}"


def can_tell(table: Table, axis: Axis) -> bool:
    """Whether the table's rows have positions on this axis."""
    return axis in (table.axis, *table.columns) or (axis == "step" and "length" in table.columns)


def is_plain(table: Table, axis: Axis) -> bool:
    """Whether every trial's rows are at 1, 2, 3 and so on."""
    return axis == table.axis and axis not in table.columns


def positions(config: Configuration, table: Table, axis: Axis, trial: int) -> Floats:
    """`Table.positions`, cached where they must be added up from the episodes' lengths."""
    summed = axis not in (table.axis, *table.columns)
    known: dict[int, Floats] = config.derived(("steps", id(table)), dict) if summed else {}
    if trial not in known:
        found = table.positions(axis, trial)
        known[trial] = np.zeros(0) if found is None else found
    return known[trial]


def alike(config: Configuration, table: Table, axis: Axis, trials: Ints) -> Iterator[Ints]:
    """Groups of indices into `trials`, whose rows have the same positions on this axis.

    A group can be reduced with one array operation.
    """

    def like_the_longest() -> Flags:
        longest = table.rows.argmax()
        count = table.rows[longest]
        same = table.rows == count
        if axis in table.columns:
            ends = table.values[table.columns.index(axis), :, :count]
            at_once = max(AT_ONCE // max(count, 1), 1)
            for start in range(0, len(same), at_once):
                some = slice(start, start + at_once)
                if same[some].any():
                    same[some] &= (ends[some] == ends[longest]).all(axis=1)
        return same

    together = np.zeros(len(trials), bool)
    if axis == table.axis and len(trials) > 1:
        together = config.derived(("alike", id(table)), like_the_longest)[trials]
    if together.any():
        yield np.flatnonzero(together)
    yield from np.flatnonzero(~together)[:, None]


def _stopped_by_episodes(log: Configuration) -> bool:
    """Whether its seeds took different numbers of steps, and yet ended as many episodes."""
    sound = log.statuses < DIVERGED
    return len(set(log.episodes[sound])) == 1 < len(set(log.steps[sound]))


def common_axis(configs: Sequence[Configuration], metric: str) -> Axis:
    """The axis on which these compare: that of their budgets, if the series can be placed on it.

    Logs have no budget. If they differ in episodes, it was presumably one of steps, unless a log's
    own seeds show otherwise.
    """
    pairs = [(config, table) for config in configs if (table := config.table_of(metric))]
    if not pairs:
        return "episode"
    if all(c.budget and c.budget.unit == "episodes" and can_tell(t, "episode") for c, t in pairs):
        return "episode"
    by_steps = any(
        table.axis == "step" or (c.budget and c.budget.unit == "steps") for c, table in pairs
    )
    if not by_steps and not all(config.budget for config, _ in pairs):
        in_doubt = (c for c, _ in pairs if c.budget or not _stopped_by_episodes(c))
        counts = {n for c in in_doubt for n in c.episodes[c.statuses < DIVERGED].tolist()}
        by_steps = len(counts) > 1 and all(config.steps.any() for config, _ in pairs)
    if by_steps and all(can_tell(table, "step") for _, table in pairs):
        return "step"
    return pairs[0][1].axis


def reach(config: Configuration, table: Table, axis: Axis, upto: Length | None = None) -> Floats:
    """How far each trial's record goes on this axis, as of the playhead `upto`."""
    trials = range(len(config.seeds))
    if is_plain(table, axis):
        ends = table.rows.astype(float)
    elif axis == "step" and table.axis == "episode" and config.budget:
        limit = config.budget.size if config.budget.unit == "steps" else np.inf
        ends = np.minimum(config.steps, float(limit))  # an episode may still be under way
    else:
        ends, begun = np.zeros(len(config.seeds)), np.flatnonzero(table.rows)
        if axis in table.columns:
            last = table.rows[begun] - 1
            ends[begun] = table.values[table.columns.index(axis), begun, last]
        else:
            for trial in begun.tolist():
                ends[trial] = positions(config, table, axis, trial).max(initial=0.0)
    if upto is None:
        return ends
    if upto.axis == axis:
        return np.minimum(ends, upto.size)
    return np.minimum(ends, [position_at(config, trial, axis, upto) for trial in trials])


def position_at(config: Configuration, trial: int, axis: Axis, upto: Length) -> float:
    """Where a trial stood on one axis when it had reached `upto` on another."""
    if upto.axis == axis:
        return upto.size
    table = config.tables.get(EPISODE_TABLE)
    if not (table and can_tell(table, axis) and can_tell(table, upto.axis)):
        return np.inf
    passed = np.searchsorted(positions(config, table, upto.axis, trial), upto.size, "right")
    return float(positions(config, table, axis, trial)[passed - 1]) if passed else 0.0


def count_ended(config: Configuration, status: int, upto: Length | None) -> int:
    """How many trials had diverged, failed or been pruned, as of the playhead."""
    ended = config.statuses == status
    if upto:
        ended &= (config.steps if upto.axis == "step" else config.episodes) <= upto.size
    return int(np.count_nonzero(ended))


def counted_trials(record: Record, config: Configuration) -> Ints:
    """The trials that have begun. Numbers from fewer than all of them are provisional.

    Trials queue for the cores, and each one that began would take a live chart back to the start.
    So while some wait, or once over half have finished, only the first finished ones count.
    """
    begun = (config.statuses != WAITING) | (config.steps > 0) | (config.episodes > 0)
    if record.header.status in UNDER_WAY:
        first_finished = np.logical_and.accumulate(config.statuses >= FINISHED)
        if first_finished.any() and (not begun.all() or first_finished.mean() > 0.5):
            return np.flatnonzero(first_finished)
    return np.flatnonzero(begun)


def whole_length(records: Sequence[Record]) -> Length:
    """What a replay runs over: the leading score's series, or else the first that has any rows."""
    configs = [config for record in records for config in record.configs[:]]
    scored = [record.details.scores[0].series for record in records]
    for metric in (*scored, *(name for config in configs[:1] for name in config.metrics)):
        axis = common_axis(configs, metric)
        tables = [(config, table) for config in configs if (table := config.table_of(metric))]
        if size := max((reach(*pair, axis).max(initial=0.0) for pair in tables), default=0.0):
            return Length(axis, float(size))
    return Length("episode", 0.0)
