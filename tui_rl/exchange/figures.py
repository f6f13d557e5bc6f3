"""The app's charts, drawn with matplotlib for a report. No display is needed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from tui_rl.runs.labels import short_name
from tui_rl.runs.model import Record
from tui_rl.views.charts import charts
from tui_rl.views.charts.curves import X_LABELS
from tui_rl.views.charts.heights import overflows
from tui_rl.views.charts.panels import MOST_PANELS
from tui_rl.views.charts.plot import HeatMap, Plot
from tui_rl.views.shown import shown_of
from tui_rl.views.text import compact, number, plain
from tui_rl.views.view import View

MOST_NAMED = 6  # changes of settings: more are only marked
STYLE: Any = {
    "text.parse_math": False,  # a name with $ signs is text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
}


def draw(records: Sequence[Record], view: View) -> Figure:
    found = charts(shown_of(records), replace(view, still=True))
    with matplotlib.rc_context(STYLE):
        rows, columns = -(-len(found) // MOST_PANELS), min(len(found), MOST_PANELS)
        figure = Figure(figsize=(1.6 + 4.6 * columns, 4.6 * rows), dpi=160, layout="constrained")
        for place, chart in enumerate(found, 1):
            axes = figure.add_subplot(rows, columns, place)
            axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
            axes.set_title(chart.title, fontsize=10)
            if isinstance(chart, HeatMap):
                _heat_map(figure, axes, chart)
            else:
                _plot(axes, chart)
        headers = {record.header.id: record.header for record in records}
        names = dict.fromkeys(
            "forked" if h.parent and h.parent.id in headers else h.name for h in headers.values()
        )
        envs = dict.fromkeys(short_name(c.env) for record in records for c in record.configs)
        figure.suptitle(plain(f"{', '.join(names)} · {', '.join(envs)}")[:110], fontsize=11)
    return figure


def _plot(axes: Any, plot: Plot) -> None:
    if not (plot.x_range and plot.y_range):
        return
    low, high = plot.y_range
    margin = 0 if plot.y_log else (high - low) * 0.03
    outside = (
        (low / 1e3, high * 1e3) if plot.y_log else (low - 3 * (high - low), high + 3 * (high - low))
    )
    for name, is_log in (("x", plot.x_log), ("y", plot.y_log)):
        if is_log:
            axes.set(**{f"{name}scale": "log"})
            axis = getattr(axes, f"{name}axis")
            axis.set_major_formatter(lambda value, _: number(value))
            axis.set_minor_formatter(lambda value, _: "")

    handles, labels = [], []
    for trace in plot.traces:
        colour, y = f"C{trace.colour}", np.clip(trace.y, *outside)
        if trace.high is not None:
            axes.fill_between(
                trace.x, y, np.clip(trace.high, *outside), color=colour, alpha=0.16, linewidth=0
            )
            continue
        style = {"linewidth": 0.6, "alpha": 0.3} if trace.is_dim else {"linewidth": 1.5}
        shape = "o" if trace.kind == "points" else ".-" if len(y) <= 30 else "-"
        (line,) = axes.plot(trace.x, y, shape, color=colour, markersize=4, **style)
        if trace.label:
            handles.append(line)
            labels.append(f"{trace.label} {trace.remark}".replace("✕", "×").rstrip())
            if trace.trouble_at is not None:
                top = high + margin  # on the frame, where it cannot be read as a value
                axes.plot(trace.trouble_at, top, "x", color=colour, markersize=8, clip_on=False)
    _mark_overflows(axes, plot, low - margin, high + margin)
    _mark_changes(axes, plot)
    if plot.threshold is not None and low <= plot.threshold <= high:
        handles.append(axes.axhline(plot.threshold, color="grey", linestyle=":", linewidth=1))
        labels.append("solved")
    if plot.x_names:
        axes.set_xticks(range(len(plot.x_names)), plot.x_names)
    if plot.x_label in X_LABELS.values():
        axes.set_xlim(plot.x_range)
    axes.set_ylim(low - margin, high + margin)
    axes.grid(alpha=0.2)
    if handles:
        columns = max(min(len(labels), 54 // (max(map(len, labels)) + 5)), 1)
        axes.legend(
            handles,
            labels,
            title=plot.note or None,
            loc="upper center",
            bbox_to_anchor=(0.5, -0.14),
            ncols=columns,
            fontsize=8,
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
    for (at, text), height in named.items() if len(named) <= MOST_NAMED else ():
        _note(axes, text, (at, height), below=True)


def _note(axes: Any, text: str, place: tuple[float, float], below: bool) -> None:
    offset = (6, -12 if below else 7)
    box = {"facecolor": "white", "linewidth": 0, "alpha": 0.8, "pad": 1}
    axes.annotate(text, place, offset, textcoords="offset points", fontsize=8, bbox=box)


def _heat_map(figure: Figure, axes: Any, heat: HeatMap) -> None:
    colours = "viridis_r" if heat.lower_is_better else "viridis"
    finite = np.where(np.isfinite(heat.cells), heat.cells, np.nan)
    image = axes.imshow(
        finite,
        cmap=colours,
        vmin=heat.limits[0],
        vmax=heat.limits[1],
        origin="lower",
        aspect="auto",
    )
    rows, columns = np.nonzero(np.isinf(heat.cells))
    axes.plot(columns, rows, "x", color="crimson")  # no score
    axes.set_xticks(range(len(heat.x_names)), heat.x_names, rotation=90 * (len(heat.x_names) > 8))
    axes.set_yticks(range(len(heat.y_names)), heat.y_names)
    figure.colorbar(image, ax=axes)
