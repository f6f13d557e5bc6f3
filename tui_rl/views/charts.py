"""The charts that a view asks for, and the ranges of their axes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.views.curves import curve_plots
from tui_rl.views.plot import HeatMap, Plot, thinned
from tui_rl.views.sweeps import heat_maps, sweep_plots
from tui_rl.views.view import Subject, View

BINS = 1000  # finer than any terminal or figure shows
LARGEST = 1e100  # beyond this, a value is simply off the chart


def charts(
    subjects: Sequence[Subject], view: View, selected: Subject | None = None
) -> Sequence[Plot | HeatMap]:
    if not subjects:
        return [Plot("")]
    if view.chart == "curves":
        return framed(curve_plots(subjects, view, selected))
    found = heat_maps(subjects, view) if view.chart == "heat" else sweep_plots(subjects, view)
    plots = [plot for plot in found if isinstance(plot, Plot)]
    return framed(plots, view.zoom) if plots else found


def _extent(parts: list[Floats], log: bool) -> tuple[float, float]:
    values = np.concatenate([np.zeros(0), *parts])
    values = values[(np.abs(values) <= LARGEST) & ((values >= 1 / LARGEST) | (not log))]
    return widened(values.min(), values.max(), log) if len(values) else widened(1.0, 1.0, log)


def widened(low: float, high: float, log: bool) -> tuple[float, float]:
    """A range that is not empty."""
    low, high = sorted(np.clip([low, high], 1 / LARGEST if log else -LARGEST, LARGEST).tolist())
    if high - low > max(1e-9 * max(abs(low), abs(high)), 0 if log else 1 / LARGEST):
        return low, high
    margin = abs(low) / 10 if log or abs(low) > 1 / LARGEST else 1.0
    return low - margin, high + margin


def framed(plots: list[Plot], zoom: tuple[float, float] = (0.0, 1.0)) -> list[Plot]:
    """The same plots, thinned, with both ranges set. Panels share their y axis."""
    result, heights = [], []
    for plot in plots:
        x_range = plot.x_range or _extent([series.x for series in plot.series], plot.x_log)
        if plot.x_names:
            x_range = (-0.25, len(plot.x_names) - 0.75)
        low, high = widened(*x_range, plot.x_log)
        ends = [low * (high / low) ** z if plot.x_log else low + z * (high - low) for z in zoom]
        low, high = widened(ends[0], ends[1], plot.x_log)
        shown = [thinned(series, low, high, BINS) for series in plot.series]
        result.append(replace(plot, series=shown, x_range=(low, high)))
        sound = [series for series in shown if series.diverged_at is None and len(series.x)]
        for series in sound or shown:  # a blow-up would flatten the others
            inside = np.abs(series.x - (low + high) / 2) <= (high - low) * 0.500001
            if series.diverged_at is not None and len(series.x) > 1:
                inside &= series.x < series.diverged_at
            if series.kind != "band":
                heights.append(series.y[inside])
        if plot.threshold is not None and zoom == (0.0, 1.0) and low <= 0:
            heights.append(np.array([plot.threshold]))
    for plot in result:
        plot.y_fixed = plot.y_range is not None
        plot.y_range = (
            widened(*plot.y_range, plot.y_log) if plot.y_range else _extent(heights, plot.y_log)
        )
    return result
