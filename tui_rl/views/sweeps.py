"""Scores against the settings that were swept: as lines, or as a heat map."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tui_rl.runs import stats
from tui_rl.runs.labels import distinct, values_taken
from tui_rl.views.plot import (
    MOST_LINES,
    MOST_PANELS,
    HeatMap,
    Plot,
    Series,
    grouped,
    is_number,
    value_name,
    value_of,
)
from tui_rl.views.text import plain
from tui_rl.views.view import Subject, View, swept

MOST_CELLS = 24  # along a side of a heat map; more values share cells
SEARCH_CELLS = 6


def sweep_axis(subjects: Sequence[Subject], view: View) -> str | None:
    """The setting asked for, or else the one with the most values."""
    names = swept(subjects)
    if view.against in names:
        return view.against
    taken = values_taken([subject.config for subject in subjects])
    return max(names, key=lambda name: len(taken.get(name, ())), default=None)


def second_axis(panel: Sequence[Subject], view: View, against: str) -> str | None:
    others = [name for name in swept(panel) if name != against]
    return view.lines if view.lines in others else next(iter(others), None)


def _panels(subjects: Sequence[Subject], view: View, against: str) -> dict[str, list[Subject]]:
    usable = [s for s in subjects if against == "algorithm" or against in s.config.settings]
    split = view.panels
    if split is None and len(swept(usable)) > 2 and "algorithm" in swept(usable):
        split = "algorithm"
    groups = grouped(usable, None if split in (against, view.lines) else split)
    return dict(list(groups.items())[:MOST_PANELS])


def _in_order(subjects: Sequence[Subject], name: str | None) -> list[Any]:
    values = distinct(value_of(subject, name) for subject in subjects)
    return sorted(values, key=lambda value: value if is_number(value) else math.inf)


def _score(subject: Subject, view: View) -> float:
    """A diverged configuration is infinitely bad."""
    summary = subject.summary(view)
    worst = math.inf if stats.lower_is_better(view.score) else -math.inf
    return worst if summary.diverged else summary.score


def _y_range(subjects: Sequence[Subject], view: View) -> tuple[float, float] | None:
    own = subjects[0].record.header.score_name
    fits = stats.lower_is_better(own) == stats.lower_is_better(view.score) and not view.log
    return view.y_range if fits else None


def sweep_plots(subjects: Sequence[Subject], view: View) -> list[Plot]:
    score = stats.SCORE_TITLES[view.score]
    against = sweep_axis(subjects, view)
    if against is None:
        return [Plot("Sweep", note="Give a setting several values, such as 1e-4..1e-2/5")]
    is_search = any(subject.record.details.search for subject in subjects)
    plots = []
    for name, panel in _panels(subjects, view, against).items():
        values = _in_order(panel, against)
        numeric = all(map(is_number, values))
        places = {repr(v): float(v if numeric else place) for place, v in enumerate(values)}
        lines = second_axis(panel, view, against)
        if is_search and (lines != view.lines or len(_in_order(panel, lines)) > MOST_LINES):
            lines = None
        groups = list(grouped(panel, lines).items())
        plot = Plot(
            f"{name + ' · ' if name else ''}{score} by {plain(against)}",
            plain(against),
            score,
            y_range=_y_range(subjects, view),
            x_log=numeric and values[0] > 0 and against in panel[0].record.details.log_settings,
            y_log=view.log,
            x_names=None if numeric else [value_name(value) for value in values],
        )
        if len(groups) > MOST_LINES:
            plot.note = f"{MOST_LINES} of {len(groups):,} lines"
            groups = [
                groups[i] for i in np.linspace(0, len(groups) - 1, MOST_LINES).round().astype(int)
            ]
        elif not is_search and set(swept(panel)) - {against, lines}:
            plot.note = "best over other settings"
        for colour, (label, members) in enumerate(groups):
            x = np.array([places[repr(value_of(subject, against))] for subject in members])
            plot.series += _series(members, x, view, colour, label, not is_search, len(groups) <= 3)
        plots.append(plot)
    return plots


def _series(
    members: list[Subject], x: Any, view: View, colour: int, label: str, joined: bool, banded: bool
) -> list[Series]:
    y = np.array([_score(subject, view) for subject in members])
    margin = np.array([subject.summary(view).margin for subject in members])
    order = np.lexsort(
        (y if stats.lower_is_better(view.score) else -y, x)
    )  # the best first at each x
    x, y, margin = x[order], y[order], margin[order]
    if not joined:
        return [Series(x, y, colour, "points", label)]
    x, best = np.unique(x, return_index=True)
    y, margin = y[best], margin[best]
    band = [Series(x, y - margin, colour, "band", high=y + margin)] * (
        banded and view.spread != "none"
    )
    return [*band, Series(x, y, colour, "line" if len(x) > 1 else "points", label)]


def _cells(subjects: Sequence[Subject], name: str | None, most: int) -> tuple[list[int], list[str]]:
    """Each configuration's cell along one side, and the cells' names: their lowest values."""
    values = _in_order(subjects, name)
    count = min(len(values), most if all(map(is_number, values)) else MOST_CELLS)
    cell = {repr(value): place * count // len(values) for place, value in enumerate(values)}
    names = {cell[repr(value)]: value_name(value) if name else "" for value in reversed(values)}
    return [cell[repr(value_of(s, name))] for s in subjects], [names[k] for k in range(count)]


def heat_maps(subjects: Sequence[Subject], view: View) -> list[HeatMap] | list[Plot]:
    against = sweep_axis(subjects, view)
    if against is None:
        return sweep_plots(subjects, view)
    lower = stats.lower_is_better(view.score)
    most = SEARCH_CELLS if any(s.record.details.search for s in subjects) else MOST_CELLS
    finite = [score for subject in subjects if math.isfinite(score := _score(subject, view))]
    limits = _y_range(subjects, view) or (min(finite, default=0.0), max(finite, default=1.0))
    maps = []
    for name, panel in _panels(subjects, view, against).items():
        second = second_axis(panel, view, against)
        (columns, x_names), (rows, y_names) = (
            _cells(panel, against, most),
            _cells(panel, second, most),
        )
        cells = np.full((len(y_names), len(x_names)), np.nan)
        (np.fmin if lower else np.fmax).at(cells, (rows, columns), [_score(s, view) for s in panel])
        shared = len(set(zip(rows, columns, strict=True))) < len(panel)
        title = f"{name + ' · ' if name else ''}{'best ' * shared}{stats.SCORE_TITLES[view.score]}"
        maps.append(
            HeatMap(
                title, plain(against), plain(second or ""), x_names, y_names, cells, limits, lower
            )
        )
    return maps
