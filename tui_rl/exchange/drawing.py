"""Drawing one chart on matplotlib's axes."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from tui_rl.exchange import maps
from tui_rl.views.charts.heights import overflows, value_at
from tui_rl.views.charts.plot import Chart, GridMap, HeatMap, Intervals, PlaneMap, Plot, Trace
from tui_rl.views.overall import places_for, with_interval
from tui_rl.views.terminal.ticks import round_ticks
from tui_rl.views.text import compact, percentage, without_middle

MOST_NAMED = 6  # changes of settings: more are only marked
LONG_NAME = 16
DASHES = ("-", "--", "-.", ":")
WHITE_BOX = {"facecolor": "white", "linewidth": 0, "pad": 0.5}  # behind text


def draw_chart(axes: Any, chart: Chart, keyed: bool = True) -> None:
    """A chart that is not `keyed` shares the figure's legend."""
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label, title=chart.title)
    if isinstance(chart, GridMap):
        maps.draw_grid(axes, chart)
    elif isinstance(chart, PlaneMap):
        maps.draw_plane(axes, chart)
    elif isinstance(chart, HeatMap):
        maps.draw_scores(axes, chart)
    elif isinstance(chart, Intervals) and chart.bars and chart.rows:
        _bars(axes, chart)
    elif isinstance(chart, Intervals):
        _intervals(axes, chart)
    else:
        _plot(axes, chart, keyed)


def dashes(colour: int) -> Any:
    """A line style for each colour, so that lines differ in black and white too."""
    return DASHES[colour % len(DASHES)]


def _bars(axes: Any, chart: Intervals) -> None:
    bars = axes.barh([row.name for row in chart.rows], [row.estimate.value for row in chart.rows])
    axes.bar_label(bars, fmt="{:.0%}", padding=3)
    axes.set(xlim=chart.x_range, ylim=axes.get_ylim()[::-1])
    axes.xaxis.set_major_formatter("{x:.0%}")


def _labelled(name: str, numbers: str) -> str:
    """An interval's name and numbers, on at most two lines that are short enough for a panel."""
    if len(name) <= 2 * LONG_NAME:
        return f"{name}:" + ("\n" if len(name) > LONG_NAME else " ") + numbers
    first, sign, second = name.partition(" > ")
    first = without_middle(first, 2 * LONG_NAME)
    if sign:
        return f"{first}\n> {without_middle(second, LONG_NAME)}: {numbers}"
    return f"{first}:\n{numbers}"


def _intervals(axes: Any, chart: Intervals) -> None:
    """Each name and its numbers stand above its bar, so that long names take no width."""
    places = places_for([row.estimate for row in chart.rows])
    for place, (name, colour, estimate, remark) in enumerate(chart.rows):
        axes.plot(
            estimate[1:],
            [place] * 2,
            color=f"C{colour}",
            linewidth=5,
            alpha=0.45,
            solid_capstyle="butt",
        )
        axes.plot(estimate.value, place, "o", color=f"C{colour}", markersize=4)
        text = _labelled(name, remark or with_interval(estimate, places))
        where = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        axes.annotate(text, (0, place), (0, 6), fontsize="small", bbox=WHITE_BOX, **where)
    if not chart.rows:
        _say_why_empty(axes, chart.note)
    if chart.reference is not None:
        axes.axvline(chart.reference, color="grey", linewidth=0.8)
    axes.set(xlim=chart.x_range, ylim=(len(chart.rows) - 0.5, -0.8), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", alpha=0.2)


def _say_why_empty(axes: Any, note: str) -> None:
    text = textwrap.fill(note, 40)
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", bbox=WHITE_BOX)


def _plot(axes: Any, plot: Plot, keyed: bool) -> None:
    if not (plot.x_range and plot.y_range):
        return
    if plot.note and not any(len(trace.x) for trace in plot.traces):
        _say_why_empty(axes, plot.note)
    low, high = plot.y_range
    bottom, top = (value_at(share, plot.y_range, plot.y_log) for share in (-0.03, 1.03))
    # Values are clipped well outside the frame, so that lines still leave it steeply.
    if plot.y_log:
        outside = low / 1e3, high * 1e3
    else:
        outside = low - 3 * (high - low), high + 3 * (high - low)
    if plot.x_log:
        axes.set_xscale("log")
        _log_ticks(axes.xaxis, *plot.x_range)
    if plot.y_log:
        axes.set_yscale("log")
        _log_ticks(axes.yaxis, low, high)

    handles, labels = [], []
    for trace in plot.traces:
        colour, y = f"C{trace.colour}", np.clip(trace.y, *outside)
        if trace.high is not None:
            upper, edge = np.clip(trace.high, *outside), float(trace.outlined)
            axes.fill_between(trace.x, y, upper, color=colour, alpha=0.16, linewidth=edge)
            continue
        style = {"linewidth": 0.6, "alpha": 0.3} if trace.is_dim else {}
        shape = _format_string(trace, plot, keyed)
        (line,) = axes.plot(trace.x, y, shape, color=colour, markersize=4, **style)
        if trace.label:
            handles.append(line)
            labels.append(f"{trace.label} {trace.remark}".replace("✕", "×").rstrip())
            if trace.trouble_at is not None:
                # On the frame, where it cannot be read as a value.
                axes.plot(trace.trouble_at, top, "x", color=colour, markersize=8, clip_on=False)
    _mark_overflows(axes, plot, bottom, top)
    _mark_changes(axes, plot)
    for place, (name, height) in enumerate(plot.level_lines.items()):
        if low <= height <= high:
            dots = DASHES[-1 - place % 3]
            handles.append(axes.axhline(height, color="0.3", linestyle=dots, linewidth=1))
            labels.append(name)
    if named := plot.named_ticks:
        axes.set_xticks([*named], [*named.values()])
    elif plot.x_whole and not plot.x_log:
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(lambda value, _: compact(value, 6))
    if plot.percent:
        axes.yaxis.set_major_formatter(lambda value, _: percentage(value))
    if plot.axis or not (plot.is_sweep or plot.x_names):
        axes.set_xlim(plot.x_range)
    axes.set_ylim(bottom, top)
    axes.grid(alpha=0.2)
    if handles and keyed:
        _add_legend(axes, handles, labels, plot.note)


def _log_ticks(axis: Any, low: float, high: float) -> None:
    axis.set_major_formatter(lambda value, _: compact(value, 4))
    axis.set_minor_formatter(lambda value, _: "")
    if high < 1000 * low:  # powers of ten alone would give no scale
        axis.set_ticks(round_ticks(low, high, 6, log=True))


def _format_string(trace: Trace, plot: Plot, keyed: bool) -> str:
    """Its marker and line style. A line of few points has a dot at each."""
    if trace.kind == "points":
        return "o"
    if trace.dashed:
        return "--"
    line = "-" if keyed or trace.is_dim else dashes(trace.colour)
    most_dots = 12 if plot.axis else 30
    return f".{line}" if len(trace.y) <= most_dots else line


def _add_legend(axes: Any, handles: list[Any], labels: list[str], title: str) -> None:
    letters = 13 * axes.figure.get_figwidth() / axes.get_gridspec().ncols
    columns = max(min(len(labels), int(letters) // (max(map(len, labels)) + 7)), 1)
    axes.legend(
        handles,
        labels,
        title=title or None,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(axes.transAxes, axes.figure, y=-0.42),  # below its label
        ncols=columns,
        fontsize=8,
        title_fontsize=8,
    )


def _mark_overflows(axes: Any, plot: Plot, low: float, high: float) -> None:
    found = overflows(plot, low, high)
    for above, edge, marker in ((True, high, "^"), (False, low, "v")):
        own = [one for one in found if one.above == above]
        for one in own:
            style = {"color": f"C{one.trace.colour}", "alpha": 0.3 if one.trace.is_dim else 1}
            axes.plot(one.x, [edge] * len(one.x), marker, markersize=5, clip_on=False, **style)
        far = max(own, key=lambda one: one.distance, default=None)
        if far and np.isfinite(far.furthest) and not plot.y_fixed:
            place = (far.x[np.abs(far.x - far.furthest_at).argmin()], edge)
            _note(axes, f"to {compact(far.furthest)}", place, below=above)


def _mark_changes(axes: Any, plot: Plot) -> None:
    named: dict[tuple[float, str], float] = {}
    for trace in (trace for trace in plot.traces if trace.changes):
        x, y = trace.change_points()
        axes.plot(x, y, "D", color=f"C{trace.colour}", markersize=5, markeredgecolor="black")
        heights = dict(zip(trace.changes, y, strict=True))
        named |= {(at, text): heights[at] for at, text in trace.unlabelled_changes.items()}
    if len(named) <= MOST_NAMED:
        for (at, text), height in named.items():
            _note(axes, text, (at, height), below=True)


def _note(axes: Any, text: str, place: tuple[float, float], below: bool) -> None:
    offset = (6, -12 if below else 7)
    box = WHITE_BOX | {"alpha": 0.8, "pad": 1}
    axes.annotate(text, place, offset, textcoords="offset points", fontsize=8, bbox=box)
