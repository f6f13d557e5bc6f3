"""The ranges of a plot's axes, and its points thinned to what they can show."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.runs.labels import Label
from tui_rl.runs.model import Configuration
from tui_rl.views.charts.heights import Range, share_of, value_at, within, without_outliers
from tui_rl.views.charts.plot import Plot, Trace
from tui_rl.views.samples import unit_name
from tui_rl.views.text import metric_title, plain
from tui_rl.views.view import MOST_LINES, View

X_LABELS = {"episode": "episode", "step": "environment steps", "sweep": "sweep", "time": "seconds"}
BINS = 1000  # finer than any terminal or figure shows
LARGEST = 1e100  # beyond this, a value is simply off the chart


def axis_name(configs: Iterable[Configuration], axis: str) -> str:
    unit = unit_name(configs, axis)
    return X_LABELS.get(unit, unit)


def _suits(y_range: Range, plot: Plot) -> bool:
    """Whether a study's range still fits: a poke can move a curve, or a sweep's best, out of it,
    or flatten them all."""
    heights = [trace.y for trace in plot.traces if not trace.is_dim]
    low, high = _extent(heights, False)
    is_flat = 0 < high - low < (y_range[1] - y_range[0]) / 10
    best = {"low": low, "high": high}.get(plot.best or "") if plot.is_sweep else None
    extents = [(low, high)]
    if not plot.is_sweep:
        extents += [_extent([y], False) for y in heights if np.isfinite(y).any()]
    is_outside = any(top < y_range[0] or bottom > y_range[1] for bottom, top in extents)
    return not (is_flat or is_outside) and (best is None or y_range[0] <= best <= y_range[1])


def styled(plot: Plot, view: View) -> Plot:
    """Apply the scales, ranges, labels and level lines that the user or the study asks for."""
    own = view.styling
    plot.x_label = plain(own.x_label or plot.x_label)
    plot.y_label = plain(own.y_label or plot.y_label)
    plot.y_log = view.is_y_log
    if view.y_range and (view.y_bounds or view.upto or _suits(view.y_range, plot)):
        plot.y_range = view.y_range
    plot.x_range = own.x_range or plot.x_range
    plot.levels = {plain(name): height for name, height in own.levels.items()}
    if view.is_x_log is not None and not plot.x_names:
        plot.x_log = view.is_x_log
    if plot.x_log and plot.x_range and plot.x_range[0] <= 0:
        starts = [trace.x[trace.x > 0].min(initial=plot.x_range[1]) for trace in plot.traces]
        plot.x_range = (float(min(starts, default=1.0)), plot.x_range[1])
    return plot


def add_beside(plot: Plot, series: str, traces: list[Trace]) -> None:
    """Add another series' traces, dashed. One gets a new colour; several keep their lines'."""
    title = metric_title(series.removeprefix("train/"))
    for trace in traces:
        trace.dashed = True
    if len(traces) == 1:
        traces[0].label = Label(title)
        traces[0].colour = (max(trace.colour for trace in plot.traces) + 1) % MOST_LINES
    elif traces:
        plot.note = f"dashed: {title}"
    plot.traces += traces


def thinned(trace: Trace, low: float, high: float, bins: int, log: bool = False) -> Trace:
    """At most two points for each of `bins` slices of the visible range: its lowest and highest.

    So one 0 among 100,000 rewards of 500 is still there.
    """
    first, last = np.searchsorted(trace.x, [low, high])
    visible = slice(max(first - 1, 0), last + 1)  # one beyond each edge, so lines reach it
    x, y = trace.x[visible], trace.y[visible]
    top = y if trace.high is None else trace.high[visible]
    if len(x) > 2 * bins and trace.kind != "points":
        spaced = np.geomspace if log else np.linspace
        edges = spaced(max(x[0], low) if log else x[0], x[-1], bins, endpoint=False)
        starts = np.unique(np.append(0, np.searchsorted(x, edges)).clip(max=len(x) - 1))
        ends = np.append(starts[1:], len(x)) - 1
        least, most = np.minimum.reduceat(y, starts), np.maximum.reduceat(top, starts)
        if np.isnan(least).any():  # the slower pair skips gaps
            least, most = np.fmin.reduceat(y, starts), np.fmax.reduceat(top, starts)
        x = np.column_stack([x[starts], x[ends]]).ravel()
        if trace.high is None:
            falls = (y[ends] < y[starts])[:, None]
            rising = np.column_stack([least, most])
            y = np.where(falls, rising[:, ::-1], rising).ravel()
        else:
            y, top = least.repeat(2), most.repeat(2)
    return replace(trace, x=x, y=y, high=None if trace.high is None else top, whole=trace)


def _drawable(values: Floats, log: bool) -> Floats:
    return values[(np.abs(values) <= LARGEST) & ((values >= 1 / LARGEST) | (not log))]


def _extent(parts: list[Floats], log: bool) -> Range:
    values = _drawable(np.concatenate([np.zeros(0), *parts]), log)
    return widened(values.min(), values.max(), log) if len(values) else widened(1.0, 1.0, log)


def widened(low: float, high: float, log: bool) -> tuple[float, float]:
    """The range, clipped to what can be drawn, and widened if its ends are equal."""
    low, high = sorted(np.clip([low, high], 1 / LARGEST if log else -LARGEST, LARGEST).tolist())
    if high - low > max(1e-9 * max(abs(low), abs(high)), 0 if log else 1 / LARGEST):
        return low, high
    margin = abs(low) / 10 if log or abs(low) > 1 / LARGEST else 1.0
    return low - margin, high + margin


def _part_of(span: Range, shares: Range, log: bool) -> Range:
    return widened(value_at(shares[0], span, log), value_at(shares[1], span, log), log)


def framed(plots: list[Plot], zoom: Range = (0.0, 1.0), y_zoom: Range = (0.0, 1.0)) -> list[Plot]:
    """The same plots, thinned, with both ranges set. Panels of one env share their y axis."""
    result = []
    by_env: dict[str, list[Floats]] = {}
    for plot in plots:
        heights = by_env.setdefault(plot.env, [])
        x_range = plot.x_range or _extent([trace.x for trace in plot.traces], plot.x_log)
        if plot.x_names:
            x_range = (-0.25, len(plot.x_names) - 0.75)
        low, high = _part_of(widened(*x_range, plot.x_log), zoom, plot.x_log)
        shown = [thinned(trace, low, high, BINS, plot.x_log) for trace in plot.traces]
        result.append(replace(plot, traces=shown, x_range=(low, high)))
        sound = [trace for trace in shown if trace.trouble_at is None and len(trace.x)]
        for trace in sound or shown:  # a blow-up would flatten the others
            inside = np.abs(trace.x - (low + high) / 2) <= (high - low) * 0.500001
            if trace.trouble_at is not None and len(trace.x) > 1:
                inside &= trace.x < trace.trouble_at
            if trace.kind != "band":
                heights.append(trace.y[inside])
    for plot in result:
        levels = [y for p in result if p.env == plot.env for y in p.level_lines.values()]
        _set_heights(plot, by_env[plot.env], np.array(levels if zoom[0] == 0 else []), y_zoom)
    return result


def _set_heights(plot: Plot, heights: list[Floats], thresholds: Floats, zoom: Range) -> None:
    """Set the y range from the data or the chosen bounds, then apply the zoom."""
    log = plot.y_log
    parts = [y for own in heights if len(y := _drawable(own, log))]
    opening = whole = _extent([*parts, thresholds], log)
    if plot.y_range:
        low, high = plot.y_range
        opening = widened(whole[0] if log and low <= 0 else low, high, log)
    elif parts and not log:
        unbounded = any(np.isinf(own).any() for own in heights)
        opening = _extent([np.array(without_outliers(parts, plot, unbounded)), thresholds], log)
    low, high = (share_of(end, opening, log) for end in whole)
    plot.y_limits = min(low, 0.0), max(high, 1.0)
    plot.y_focus = share_of(_focus_height(plot, opening), opening, log)
    plot.y_fixed, plot.y_range = bool(plot.y_range), opening
    if zoom != (0.0, 1.0):
        plot.y_range = _part_of(opening, within(zoom[0], zoom[1] - zoom[0], plot.y_limits), log)


def _focus_height(plot: Plot, opening: Range) -> float:
    """The height that zooming centres on: a sweep's best score, or the best end of a curve."""
    parts = [_drawable(trace.y, plot.y_log) for trace in plot.traces if not trace.is_dim]
    values = np.concatenate([[], *(y if plot.is_sweep else y[-1:] for y in parts)])
    if not len(values):
        return value_at(0.5, opening, plot.y_log)
    return float(values.max() if plot.best == "high" else values.min())
