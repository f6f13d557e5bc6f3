"""The app's charts, drawn with matplotlib for a report. No display is needed."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from tui_rl.runs.model import Record
from tui_rl.views.charts import charts
from tui_rl.views.plot import HeatMap, Plot
from tui_rl.views.text import number, plain
from tui_rl.views.view import View, subjects_of

STYLE: Any = {
    "text.parse_math": False,  # a name with $ signs is text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
}


def draw(records: Sequence[Record], view: View) -> Figure:
    found = charts(subjects_of(records), view)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(1.6 + 4.6 * len(found), 4.6), dpi=160, layout="constrained")
        for axes, chart in zip(
            figure.subplots(1, len(found), squeeze=False)[0], found, strict=True
        ):
            axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
            axes.set_title(chart.title, fontsize=10)
            if isinstance(chart, HeatMap):
                _heat_map(figure, axes, chart)
            else:
                _plot(axes, chart)
        names = dict.fromkeys(record.header.name for record in records)
        figure.suptitle(plain(f"{', '.join(names)} · {records[0].header.env}")[:110], fontsize=11)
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
    for series in plot.series:
        colour, y = f"C{series.colour}", np.clip(series.y, *outside)
        if series.high is not None:
            axes.fill_between(
                series.x, y, np.clip(series.high, *outside), color=colour, alpha=0.16, linewidth=0
            )
            continue
        behind = series.faint or series.kind == "raw"
        style = {"linewidth": 0.6, "alpha": 0.3} if behind else {"linewidth": 1.5}
        shape = "o" if series.kind == "points" else ".-" if len(y) <= 30 else "-"
        (line,) = axes.plot(series.x, y, shape, color=colour, markersize=4, **style)
        if series.label:
            handles.append(line)
            labels.append(series.label + ("" if series.diverged_at is None else " (× diverged)"))
            if series.diverged_at is not None:
                axes.plot(series.diverged_at, high, "x", color=colour, markersize=8, clip_on=False)
    if plot.threshold is not None and low <= plot.threshold <= high:
        handles.append(axes.axhline(plot.threshold, color="grey", linestyle=":", linewidth=1))
        labels.append("solved")
    if plot.x_names:
        axes.set_xticks(range(len(plot.x_names)), plot.x_names)
    if plot.x_label in ("episode", "environment steps", "seconds"):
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
    axes.plot(columns, rows, "x", color="crimson")  # diverged
    axes.set_xticks(range(len(heat.x_names)), heat.x_names, rotation=90 * (len(heat.x_names) > 8))
    axes.set_yticks(range(len(heat.y_names)), heat.y_names)
    figure.colorbar(image, ax=axes)
