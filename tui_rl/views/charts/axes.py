"""The ranges of a plot's axes, and its points thinned to what they can show."""

from dataclasses import replace

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.views.charts.heights import Range, share_of, value_at, within, without_outliers
from tui_rl.views.charts.plot import Plot, Trace

BINS = 1000  # finer than any terminal or figure shows
LARGEST = 1e100  # beyond this, a value is simply off the chart


def thinned(trace: Trace, low: float, high: float, bins: int) -> Trace:
    """At most two points for each of `bins` slices of the visible range: its lowest and highest.

    So one 0 among 100,000 rewards of 500 is still there.
    """
    first, last = np.searchsorted(trace.x, [low, high])
    visible = slice(max(first - 1, 0), last + 1)  # one beyond each edge, so lines reach it
    x, y = trace.x[visible], trace.y[visible]
    top = y if trace.high is None else trace.high[visible]
    if len(x) > 2 * bins and trace.kind != "points":
        starts = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], bins, endpoint=False)))
        ends = np.append(starts[1:], len(x)) - 1
        least, most = np.minimum.reduceat(y, starts), np.maximum.reduceat(top, starts)
        if np.isnan(least).any():  # the slower pair skips gaps
            least, most = np.fmin.reduceat(y, starts), np.fmax.reduceat(top, starts)
        x = np.column_stack([x[starts], x[ends]]).ravel()
        if trace.high is None:
            falls = (y[ends] < y[starts])[:, None]
            y = np.where(
                falls, np.column_stack([most, least]), np.column_stack([least, most])
            ).ravel()
        else:
            y, top = least.repeat(2), most.repeat(2)
    return replace(trace, x=x, y=y, high=None if trace.high is None else top, whole=trace)


def _drawable(values: Floats, log: bool) -> Floats:
    return values[(np.abs(values) <= LARGEST) & ((values >= 1 / LARGEST) | (not log))]


def _extent(parts: list[Floats], log: bool) -> Range:
    values = _drawable(np.concatenate([np.zeros(0), *parts]), log)
    return widened(values.min(), values.max(), log) if len(values) else widened(1.0, 1.0, log)


def widened(low: float, high: float, log: bool) -> tuple[float, float]:
    """A range that is not empty."""
    low, high = sorted(np.clip([low, high], 1 / LARGEST if log else -LARGEST, LARGEST).tolist())
    if high - low > max(1e-9 * max(abs(low), abs(high)), 0 if log else 1 / LARGEST):
        return low, high
    margin = abs(low) / 10 if log or abs(low) > 1 / LARGEST else 1.0
    return low - margin, high + margin


def framed(plots: list[Plot], zoom: Range = (0.0, 1.0), y_zoom: Range = (0.0, 1.0)) -> list[Plot]:
    """The same plots, thinned, with both ranges set. Panels of one env share their y axis."""
    result = []
    by_env: dict[str, list[Floats]] = {}
    for plot in plots:
        heights = by_env.setdefault(plot.env, [])
        x_range = plot.x_range or _extent([trace.x for trace in plot.traces], plot.x_log)
        if plot.x_names:
            x_range = (-0.25, len(plot.x_names) - 0.75)
        low, high = widened(*x_range, plot.x_log)
        ends = [value_at(share, (low, high), plot.x_log) for share in zoom]
        low, high = widened(ends[0], ends[1], plot.x_log)
        shown = [thinned(trace, low, high, BINS) for trace in plot.traces]
        result.append(replace(plot, traces=shown, x_range=(low, high)))
        sound = [trace for trace in shown if trace.trouble_at is None and len(trace.x)]
        for trace in sound or shown:  # a blow-up would flatten the others
            inside = np.abs(trace.x - (low + high) / 2) <= (high - low) * 0.500001
            if trace.trouble_at is not None and len(trace.x) > 1:
                inside &= trace.x < trace.trouble_at
            if trace.kind != "band":
                heights.append(trace.y[inside])
    for plot in result:
        whole = zoom == (0.0, 1.0) and plot.x_range is not None and plot.x_range[0] <= 0
        thresholds = [p.threshold for p in result if p.env == plot.env and p.threshold is not None]
        _set_heights(plot, by_env[plot.env], np.array(thresholds * whole), y_zoom)
    return result


def _set_heights(plot: Plot, heights: list[Floats], thresholds: Floats, zoom: Range) -> None:
    log, parts = plot.y_log, [y for own in heights if len(y := _drawable(own, plot.y_log))]
    opening = whole = _extent([*parts, thresholds], log)
    if plot.y_range:
        low, high = plot.y_range
        opening = widened(whole[0] if log and low <= 0 else low, high, log)
    elif parts and not log:
        unbounded = any(np.isinf(own).any() for own in heights)
        opening = _extent([np.array(without_outliers(parts, plot, unbounded)), thresholds], log)
    low, high = (share_of(end, opening, log) for end in whole)
    plot.y_limits = min(low, 0.0), max(high, 1.0)
    plot.y_focus = share_of(_result(plot, opening), opening, log)
    plot.y_fixed, plot.y_range = bool(plot.y_range), opening
    if zoom != (0.0, 1.0):
        ends = [
            value_at(s, opening, log) for s in within(zoom[0], zoom[1] - zoom[0], plot.y_limits)
        ]
        plot.y_range = widened(ends[0], ends[1], log)


def _result(plot: Plot, opening: Range) -> float:
    """A sweep's best score, or the best of where the curves end."""
    parts = [_drawable(trace.y, plot.y_log) for trace in plot.traces if not trace.is_dim]
    values = np.concatenate([[], *(y if plot.is_sweep else y[-1:] for y in parts)])
    if not len(values):
        return value_at(0.5, opening, plot.y_log)
    return float(values.max() if plot.best == "high" else values.min())
