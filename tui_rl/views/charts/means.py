"""The mean curve of a configuration's seeds. Every point of it averages the same seeds."""

from dataclasses import dataclass

import numpy as np

from tui_rl.arrays import Floats, Ints
from tui_rl.runs import reductions
from tui_rl.runs.estimates import mean_and_margin, quietly
from tui_rl.runs.lengths import Length, alike, is_plain, positions, reach
from tui_rl.runs.model import DIVERGED, Configuration
from tui_rl.runs.series import Axis, Table
from tui_rl.views.view import EPISODES_ENDED

COMMON_POINTS = 2000  # where seeds have different x values, their mean is taken at this many


@dataclass(frozen=True)
class Placed:
    """A configuration's smoothed series, on one axis."""

    config: Configuration
    table: Table
    metric: str
    window: int
    axis: Axis
    timed: bool = False  # whether its steps are turned into seconds
    total: bool = False  # whether it is summed from the start

    @property
    def values(self) -> Floats:
        if self.total:
            return self.config.derived(("total", self.metric), self._totals)
        return reductions.smoothed(self.config, self.table, self.metric, self.window)

    def _totals(self) -> Floats:
        """Running totals. A row that is a bin holds a mean, so it counts times its width."""
        table = self.table
        if self.metric == EPISODES_ENDED:
            values = table.grid(table.columns[0]) * 0 + 1  # 1 for each row; a NaN stays
        else:
            values = table.grid(self.metric)
        if not is_plain(table, table.axis):
            ends = table.grid(table.axis)[:, : values.shape[1]]
            values = values * np.diff(ends, axis=1, prepend=0.0)
        return np.where(np.isnan(values), np.nan, np.nancumsum(values, axis=1))

    def x_of(self, trial: int, places: Floats) -> Floats:
        """From a trial's positions on the axis to the chart's x, which may be seconds."""
        if not self.timed:
            return places
        config = self.config
        now = (config.steps[trial], config.seconds[trial])
        marks = np.array([(0, 0), *config.clocks.get(trial, ()), now])
        return np.interp(places, *np.maximum.accumulate(marks).T)

    def seed_curve(self, trial: int) -> tuple[Floats, Floats]:
        values = self.values[trial]
        places = positions(self.config, self.table, self.axis, trial)[: len(values)]
        return self.x_of(trial, places), values[: len(places)]

    def ends(self, upto: Length | None = None) -> Floats:
        """The x that each trial had got to."""
        found = reach(self.config, self.table, self.axis, upto)
        return np.array([self.x_of(*pair) for pair in enumerate(found)]) if self.timed else found


@dataclass(frozen=True)
class MeanCurve:
    x: Floats
    mean: Floats
    low: Floats  # its 95% band
    high: Floats
    ends: Floats  # the x that each trial has got to
    stuck: bool


def _gaps_filled(values: Floats) -> Floats:
    """Each NaN takes the value before it, so that a gap in one seed is none in the mean."""
    known = ~np.isnan(values)
    if known.all():
        return values
    latest = np.maximum.accumulate(known * np.arange(values.shape[1]), axis=1)
    return np.take_along_axis(values, latest, axis=1)


def _on_common_x(placed: Placed, trials: Ints, end: float) -> tuple[Floats, Floats]:
    """Each trial's latest value at each x, from where all have one up to `end`."""
    if is_plain(placed.table, placed.axis) and not placed.timed:
        everyone = len(trials) == len(placed.config.seeds)
        values = placed.values[slice(None) if everyone else trials, : int(end)]
        x = np.arange(1.0, values.shape[1] + 1)
        return x, _gaps_filled(values) if len(trials) > 1 else values
    together = next(alike(placed.config, placed.table, placed.axis, trials))
    if len(together) == len(trials) > 1 and not placed.timed:
        x = placed.seed_curve(trials[0])[0]
        x = x[: np.searchsorted(x, end, "right")]
        return x, _gaps_filled(placed.values[trials, : len(x)])
    curves = []
    for x, y in map(placed.seed_curve, trials.tolist()):
        count = np.searchsorted(x, end, "right")
        curves.append((x[:count], y[:count]))
    if placed.total:  # it starts from nothing, and holds until the episode under way ends
        curves = [(np.r_[0, x, end], np.r_[0, y, y[-1:].sum()]) for x, y in curves]
    x = curves[0][0]
    if len(curves) == 1:
        return x, curves[0][1][None]
    if not all(len(own) for own, _ in curves):
        return x[:0], np.zeros((len(curves), 0))
    if all(np.array_equal(own, x) for own, _ in curves):
        return x, _gaps_filled(np.array([y for _, y in curves]))
    x = np.unique(np.linspace(max(own[0] for own, _ in curves), end, COMMON_POINTS))
    rows = [_gaps_filled(y[None])[0, np.searchsorted(own, x, "right") - 1] for own, y in curves]
    return x, np.array(rows)


@quietly
def _mean_curve(placed: Placed, trials: Ints) -> MeanCurve:
    config, table, ends = placed.config, placed.table, placed.ends()
    if not len(trials):
        return MeanCurve(ends[:0], ends[:0], ends[:0], ends[:0], ends, False)
    length = Length(placed.axis, float(reach(config, table, placed.axis)[trials].min()))
    sound = trials[config.statuses[trials] < DIVERGED]
    stuck = [] if placed.total else sound[reductions.stuck(config, table, sound, length)].tolist()
    end = min([ends[trials].min(), *(placed.seed_curve(t)[0].max(initial=0.0) for t in stuck)])
    x, values = _on_common_x(placed, trials, end)
    if len(trials) == 1:
        return MeanCurve(x, values[0], values[0], values[0], ends, bool(stuck))
    mean, margin = mean_and_margin(values)
    # The interval of a few seeds is wide, but the mean cannot be outside all that was seen.
    least, most = (f.reduce(values, axis=None, initial=np.nan) for f in (np.fmin, np.fmax))
    low, high = np.maximum(mean - margin, least), np.minimum(mean + margin, most)
    return MeanCurve(x, mean, low, high, ends, bool(stuck))


def mean_curve(placed: Placed, trials: Ints) -> MeanCurve:
    key = ("curve", placed.metric, placed.window, placed.axis, placed.timed, placed.total)
    return placed.config.derived(key, lambda: _mean_curve(placed, trials), len(trials))
