"""Results are named series. Those that are recorded together share a table, and so an axis."""

import math
import mmap
from typing import Literal

import numpy as np

from tui_rl import limits
from tui_rl.arrays import Floats, Ints

Axis = Literal["episode", "step", "sweep"]
AXES: tuple[Axis, ...] = ("episode", "step", "sweep")
# The tables that training fills.
EPISODE_TABLE, STEP_TABLE, EVALUATION_TABLE = "episodes", "steps", "evaluations"
HUGE_PAGES_FROM = 2**22  # bytes


def _sparse_zeros(shape: tuple[int, ...]) -> Floats:
    """NumPy puts a large array on huge pages, so that writing one row would take up 2 MB."""
    if (size := 8 * math.prod(shape)) < HUGE_PAGES_FROM:
        return np.zeros(shape)
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY)).reshape(shape)


class Table:
    """Rows of numbers for each trial. A column that is named after an axis holds positions on it.

    Two such columns can be left out, to save space. Without its own axis, the rows are at 1, 2, 3
    and so on. Without `step`, a table of episodes adds up their `length`.

    A row stands for everything since the row before it. So a long series can be binned as it is
    made: its rows are then means, at the last episode of each bin.
    """

    def __init__(self, axis: Axis, columns: list[str], trials: int) -> None:
        self.axis, self.columns = axis, columns
        self.values: Floats = np.zeros((len(columns), trials, 0))  # by column, trial and row
        self.rows: Ints = np.zeros(trials, np.int64)  # how many each trial has

    @property
    def names(self) -> list[str]:
        """The columns that are series, and not positions."""
        return [name for name in self.columns if name not in AXES]

    def column(self, name: str, trial: int = 0) -> Floats:
        count = self.rows[trial]  # first, as a writer adds the rows before it counts them
        return self.values[self.columns.index(name), trial, :count]

    def grid(self, name: str) -> Floats:
        """A column by trial and row, with NaN where a trial has no such row."""
        counts = self.rows
        width = counts.max(initial=0)
        values = self.values[self.columns.index(name), :, :width]
        if counts.min(initial=width) == width:
            return values
        return np.where(np.arange(width) < counts[:, None], values, np.nan)

    def positions(self, axis: Axis, trial: int = 0) -> Floats | None:
        """Where each of a trial's rows stands on an axis, if the table can tell."""
        if axis in self.columns:
            return self.column(axis, trial)
        if axis == self.axis:
            return np.arange(1.0, self.rows[trial] + 1)
        if axis != "step" or "length" not in self.columns:
            return None
        lengths = np.clip(np.nan_to_num(self.column("length", trial), nan=1.0), 0, 1e15)
        if "episode" in self.columns:
            lengths = lengths * np.diff(self.column("episode", trial)[: len(lengths)], prepend=0)
        return np.cumsum(lengths)

    def write(self, rows: Floats, names: list[str] | None = None) -> None:
        """Each row is: trial, row number, then the columns. Writing it twice does no harm.

        With `names` for its columns, it may lack some of the table's, or bring new ones.
        """
        if not len(rows):
            return
        if names and names != self.columns:
            rows = self._aligned(rows, names)
        trials, numbers = rows[:, :2].T.astype(np.int64)
        self._reserve(int(numbers.max()) + 1)
        places = trials * self.values.shape[2] + numbers
        self.values = np.ascontiguousarray(self.values)  # so that a flat column is no copy
        for column, new in zip(self.values, rows[:, 2:].T, strict=True):
            column.reshape(-1)[places] = new
        counts = self.rows.copy()
        last = np.flatnonzero(np.diff(trials, append=-1))  # of each stretch of one trial's rows
        np.maximum.at(counts, trials[last], numbers[last] + 1)
        self.rows = counts

    def _aligned(self, rows: Floats, names: list[str]) -> Floats:
        room = max(limits.METRICS - len(self.columns), 0)
        if new := [name for name in dict.fromkeys(names) if name not in self.columns][:room]:
            unknown = np.full((len(new), *self.values.shape[1:]), np.nan)
            # The values grow first, so that a reader never finds a name without its column.
            self.values = np.concatenate([self.values, unknown])
            self.columns = self.columns + new
        aligned = np.full((len(rows), 2 + len(self.columns)), np.nan)
        aligned[:, :2] = rows[:, :2]
        for place, name in enumerate(names, 2):
            if name in self.columns:
                aligned[:, 2 + self.columns.index(name)] = rows[:, place]
        return aligned

    def _reserve(self, rows: int) -> None:
        columns, trials, room = self.values.shape
        if rows > room:
            used = self.rows > 0  # rows of waiting trials stay untouched, and cost no memory
            shape = (columns, trials, max(rows, 2 * room))
            grown = np.zeros(shape) if used.all() else _sparse_zeros(shape)
            grown[:, used, :room] = self.values[:, used]
            self.values = grown
