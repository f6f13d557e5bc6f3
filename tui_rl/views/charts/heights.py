"""The y axis: the range that a chart opens on, zooming and panning it, and what lies beyond."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.views.charts.plot import Chart, Plot, Trace
from tui_rl.views.view import View

Range = tuple[float, float]
# How far from the usual values an outlier lies, in multiples of their size.
OUTLIER, LATE_OUTLIER = 10, 100  # the first is for sweeps, and for the start of a curve
FEWEST_POINTS = 20  # a shorter curve has no outliers
NARROWEST = 1e-6  # the closest zoom, as a share of the opening range


def _usual(y: Floats) -> Floats:
    """After its first tenth: the middle 90% of a curve's values, and where it ends."""
    if len(y) < FEWEST_POINTS:
        return y
    later = np.sort(y[len(y) // 10 :])
    return np.array([later[len(later) // 20], later[-1 - len(later) // 20], y[-1]])


def without_outliers(parts: list[Floats], plot: Plot, unbounded: bool) -> Range:
    """The range of these finite values, less any that would flatten the rest.

    A sweep is `unbounded` if it also has infinitely bad scores, and so runs off the chart anyway.
    Distance is measured against the usual values' size, and not only their spread: so a climb
    from 20 to a steady 500 stays whole, and so does one fall to 0.
    """
    values = np.concatenate(parts)
    if plot.is_sweep:  # only its better half must be readable
        usual = np.sort(values)[:: 1 if plot.best == "low" else -1][: len(values) // 2 + 1]
        early = values
    else:
        usual = np.concatenate([_usual(y) for y in parts])
        early = np.concatenate([y[: len(y) // 10] for y in parts])
    size = max(np.ptp(usual), np.abs(usual).max())

    def end(sign: int, is_best: bool) -> float:
        """The top of the range, or with a sign of -1 its bottom."""
        edge, furthest = (sign * usual).max(), (sign * values).max()
        far = furthest > edge + LATE_OUTLIER * size or (sign * early > edge + OUTLIER * size).any()
        if (far or (unbounded and plot.is_sweep)) and size and not is_best:
            furthest = (sign * values)[sign * values <= edge + size].max()
        return float(sign * furthest)

    return end(-1, plot.best == "low"), end(1, plot.best == "high")


def share_of(value: float, span: Range, log: bool) -> float:
    value, low, high = (math.log(v) if log else v for v in (value, *span))
    return (value - low) / (high - low)


def value_at(share: float, span: Range, log: bool) -> float:
    low, high = span
    if share in (0, 1):  # exactly, so that a point on an edge stays on the chart
        return high if share else low
    if log:
        return math.exp((1 - share) * math.log(low) + share * math.log(high))
    return low + share * (high - low)


def within(start: float, size: float, limits: Range) -> Range:
    """The window of this start and size, moved or narrowed to lie within the limits."""
    if size >= limits[1] - limits[0]:
        return limits
    start = min(max(start, limits[0]), limits[1] - size)
    return start, start + size


def y_moved(view: View, charts: Sequence[Chart], zoom: int = 0, pan: int = 0) -> View:
    """The view, zoomed in y by halves or panned by quarters, but never beyond the data."""
    plots = [chart for chart in charts if isinstance(chart, Plot)]
    if not plots:
        return view
    limits = min(plot.y_limits[0] for plot in plots), max(plot.y_limits[1] for plot in plots)
    low, high = within(view.y_zoom[0], view.y_zoom[1] - view.y_zoom[0], limits)
    size = max((high - low) / 2**zoom, NARROWEST)
    anchor = plots[0].y_focus if low <= plots[0].y_focus <= high else (low + high) / 2
    start = anchor - (anchor - low) * size / (high - low) + pan * size / 4
    return replace(view, y_zoom=within(start, size, limits))


class Overflow(NamedTuple):
    """The part of a trace that lies beyond one edge of a chart."""

    trace: Trace
    above: bool
    x: Floats  # where to mark it
    furthest: float
    furthest_at: float
    distance: float


def overflows(plot: Plot, low: float, high: float) -> list[Overflow]:
    """The traces that pass `low` or `high`.

    A line is marked where it crosses the edge, or at its middle if it is wholly outside.
    """
    assert plot.x_range
    found = []
    for trace in plot.traces:
        if trace.kind == "band" or not ((trace.y < low) | (trace.y > high)).any():
            continue
        shown = ~np.isnan(trace.y) if trace.kind == "line" else np.isfinite(trace.y)
        x, y = trace.x[shown], trace.y[shown]
        visible = (x >= plot.x_range[0]) & (x <= plot.x_range[1])
        for sign, edge in ((1, high), (-1, low)):
            beyond = np.clip(sign * (y - edge), -1e300, 1e300)
            out = beyond > 0
            if not (out & visible).any():
                continue
            at = x[out & visible]
            if trace.kind == "line":
                i = np.flatnonzero(np.diff(out))
                crossed = x[i] + (x[i + 1] - x[i]) * (beyond[i] / (beyond[i] - beyond[i + 1]))
                at = np.clip(crossed, *plot.x_range) if len(i) else at[[len(at) // 2]]
            peak = np.argmax(beyond * visible)
            found.append(Overflow(trace, sign > 0, at, y[peak], x[peak], beyond[peak]))
    return found
