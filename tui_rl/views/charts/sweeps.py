"""Scores against the settings that were swept: as lines, or as a heat map."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.experiment import Grid
from tui_rl.runs import early
from tui_rl.runs.labels import Label, distinct, is_number
from tui_rl.runs.scores import Score
from tui_rl.views.charts.axes import add_beside, framed, styled
from tui_rl.views.charts.panels import Group, by_setting, numbers_first, panels_of, x_places
from tui_rl.views.charts.plot import HeatMap, Plot, Trace
from tui_rl.views.charts.tuning import points_by_rung
from tui_rl.views.shown import Row, Shown, standings, swept
from tui_rl.views.text import is_a_share, plain, score_title, value_name
from tui_rl.views.view import MOST_LINES, View

MOST_CELLS = 24  # along a side of a heat map; more values share cells
SEARCH_CELLS = 6


def sweep_axis(shown: Sequence[Shown], view: View) -> str | None:
    """The setting asked for, or else the one with the most values."""
    names = swept(shown)
    if view.against in names:
        return view.against
    settings = [name for name in names if name != "algorithm"]

    def count(name: str) -> int:
        return len(distinct(one.value_of(name) for one in _with_setting(shown, name)))

    return max(settings or names, key=count, default=None)


def _with_setting(shown: Sequence[Shown], name: str) -> list[Shown]:
    return [s for s in shown if name == "algorithm" or s.setting_behind(name) in s.config.settings]


def second_axis(shown: Sequence[Shown], view: View, against: str) -> str | None:
    others = [name for name in swept(shown) if name != against]
    return view.lines if view.lines in others else next(iter(others), None)


def _panels(shown: Sequence[Shown], view: View, against: str) -> list[Group]:
    usable = _with_setting(shown, against)
    split, names = view.panels, swept(usable)
    if split is None and len(names) > 2 and "algorithm" in names:
        split = "algorithm"
    return panels_of(usable, None if split in (against, view.lines) else split)


def _sorted_values(shown: Sequence[Shown], name: str | None) -> list[Any]:
    return sorted(distinct(one.value_of(name) for one in shown), key=numbers_first)


def _rows_by_entry(shown: Sequence[Shown], view: View) -> dict[Shown, Row]:
    return {row.entry: row for row in standings(shown, view)}


def _scores(rows: Sequence[Row], view: View) -> Floats:
    """Each row's score: the worst if a seed broke down, NaN if it is pruned or unfinished."""

    def score(row: Row) -> float:
        if row.compared:
            return row.summary.score
        return math.nan if row.summary.trouble in ("", "pruned") else view.score.worst

    return np.array([score(row) for row in rows])


def _basis(rows: Sequence[Row]) -> str:
    """For a title: the length that the scores cover, and the seeds if some have not trained."""
    compared = [row for row in rows if row.compared]
    lengths = {row.summary.length for row in compared}
    parts = [str(lengths.pop())] if len(lengths) == 1 else []
    if partial := [(r.summary.seeds, len(r.config.seeds)) for r in compared if r.provisional]:
        parts.append("{}/{} seeds".format(*min(partial)))
    return ", ".join(parts)


def _is_search(shown: Sequence[Shown]) -> bool:
    return any(one.record.experiment.search for one in shown)


def sweep_plots(shown: Sequence[Shown], view: View, selected: Shown | None = None) -> list[Plot]:
    against = sweep_axis(shown, view)
    if against is None:
        return framed([Plot("Sweep", note="Give a setting several values, such as 1e-4..1e-2/5")])
    rows = _rows_by_entry(shown, view)
    names = [name.strip() for name in (view.against or "").split(",")]
    if len(names) > 1:
        plots = [
            _sweep_of_several_settings(panel, rows, view, names)
            for panel in panels_of(shown, view.panels)
        ]
    else:
        plots = [_sweep(panel, rows, view, against) for panel in _panels(shown, view, against)]
    return framed([styled(plot, view) for plot in plots], view.zoom, view.y_zoom)


def _empty_sweep(panel: Group, rows: dict[Shown, Row], view: View, against: str) -> Plot:
    score = plain(view.styling.y_label or score_title(view.score))
    basis = _basis([rows[one] for one in panel.members])
    return Plot(
        panel.heading(f"{score} by {plain(view.styling.x_label or against)}", basis),
        plain(against),
        score,
        best="low" if view.score.lower_is_better else "high",
        is_sweep=True,
        percent=is_a_share(view.score.series),
        env=panel.env,
    )


def _are_powers_of_two(values: Sequence[Any]) -> bool:
    return len({*values}) > 3 and all(math.frexp(value)[0] == 0.5 for value in values)


def _grid_of(one: Shown) -> Grid:
    """The first grid of its run that holds this configuration."""
    given = one.config.settings | {"algorithm": one.config.algorithm}
    grids = one.record.experiment.grids
    return next((g for g in grids if all(given[k] in g[k] for k in g if k in given)), {})


def _sweep_of_several_settings(
    panel: Group, rows: dict[Shown, Row], view: View, names: list[str]
) -> Plot:
    """Several settings on one x axis. A configuration's x is the one that its grid varies."""
    lines: dict[tuple[str, bool], dict[float, Shown]] = {}  # by label and faintness, then by x
    for one in panel.members:
        grid = _grid_of(one)
        name = next((name for name in names if len(grid.get(name, ())) > 1), None)
        if name and is_number(value := one.value_of(name)):
            unsaid = {name, *(k for k in names if k not in grid)}
            others = {k: v for k, v in one.label.settings.items() if k not in unsaid}
            label = f"{Label(one.label.title, others)} by {plain(name)}".strip()
            lines.setdefault((label, one.faint), {})[value] = one
    plot = _empty_sweep(panel, rows, view, ", ".join(names))
    values = [value for line in lines.values() for value in line]
    plot.x_log, plot.x_powers = min(values, default=0) > 0, _are_powers_of_two(values)
    if len(lines) > MOST_LINES:
        plot.note = f"{MOST_LINES} of {len(lines):,} lines"
    for colour, ((label, faint), line) in enumerate([*lines.items()][:MOST_LINES]):
        x, y = np.array(sorted(line), float), _scores([rows[line[v]] for v in sorted(line)], view)
        plot.traces.append(Trace(x, y, colour, label=Label(label), faint=faint))
    return plot


def _sweep(panel: Group, rows: dict[Shown, Row], view: View, against: str) -> Plot:
    members, plot = panel.members, _empty_sweep(panel, rows, view, against)
    values, is_search = _sorted_values(members, against), _is_search(members)
    places, plot.x_names = x_places(values)
    numeric = plot.x_names is None
    lines = second_axis(members, view, against)
    if is_search and (lines != view.lines or len(_sorted_values(members, lines)) > MOST_LINES):
        lines = None
    groups = by_setting(members, lines)
    is_log = members[0].setting_behind(against) in members[0].record.details.log_settings
    plot.x_log = numeric and values[0] > 0 and is_log
    plot.x_powers = numeric and _are_powers_of_two(values)
    if len(groups) > MOST_LINES:
        plot.note = f"{MOST_LINES} of {len(groups):,} lines"
        kept = np.linspace(0, len(groups) - 1, MOST_LINES).round().astype(int)
        groups = [groups[place] for place in kept]
    elif not is_search and set(swept(members)) - {against, lines}:
        plot.note = "best over other settings"

    pruned = [one for one in members if rows[one].summary.trouble == "pruned"]
    if pruned and not lines:
        final = zip(members, _scores([rows[one] for one in members], view), strict=True)
        heights = {one: (1.0, y) for one, y in final}  # the share of the budget, and the score
        heights |= {one: early.last_score(one.config, view.score) for one in pruned}
        plot.traces = points_by_rung(
            (share, places[repr(one.value_of(against))], y) for one, (share, y) in heights.items()
        )
        return plot
    plot.note = f"{len(pruned):,} pruned left out" if pruned else plot.note

    beside = {}
    for series in view.styling.also:
        mean = Score(series, series, "mean", view.score.lower_is_better)
        beside[series] = _rows_by_entry(members, replace(view, score=mean))
    dashed: dict[str, list[Trace]] = {series: [] for series in beside}
    for colour, (label, own) in enumerate(groups):
        x = np.array([places[repr(one.value_of(against))] for one in own])
        y = _scores([rows[one] for one in own], view)
        order = np.lexsort((y if view.score.lower_is_better else -y, x))
        if not is_search:
            order = order[np.unique(x[order], return_index=True)[1]]  # the best at each x
        x, y = x[order], y[order]
        if not is_search and len(groups) <= 3 and view.spread != "none":
            margin = np.array([rows[own[place]].summary.margin for place in order])
            plot.traces.append(Trace(x, y - margin, colour, "band", high=y + margin))
        joined = len(x) > 1 and not is_search
        plot.traces.append(
            Trace(x, y, colour, "line" if joined else "points", label if lines else None)
        )
        if beside and not lines:
            plot.traces[-1].label = Label(plot.y_label)
        for series, found in beside.items():
            dashed[series].append(Trace(x, _scores([found[own[i]] for i in order], view), colour))
    for series, traces in dashed.items():
        add_beside(plot, series, traces)
    return plot


def _cells(shown: Sequence[Shown], name: str | None, most: int) -> tuple[list[int], list[str]]:
    """Each configuration's cell along one side, and the cells' names: their lowest values."""
    values = _sorted_values(shown, name)
    count = min(len(values), most if all(map(is_number, values)) else MOST_CELLS)
    cell = {repr(value): place * count // len(values) for place, value in enumerate(values)}
    names = {cell[repr(value)]: value_name(value) if name else "" for value in reversed(values)}
    return [cell[repr(one.value_of(name))] for one in shown], [names[k] for k in range(count)]


def heat_maps(
    shown: Sequence[Shown], view: View, selected: Shown | None = None
) -> list[HeatMap] | list[Plot]:
    against = sweep_axis(shown, view)
    if against is None:
        return sweep_plots(shown, view)
    lower, most = view.score.lower_is_better, SEARCH_CELLS if _is_search(shown) else MOST_CELLS
    rows, panels = _rows_by_entry(shown, view), _panels(shown, view, against)
    maps = []
    for panel in panels:
        members, second = panel.members, second_axis(panel.members, view, against)
        own = [rows[one] for one in members]
        (xs, x_names), (ys, y_names) = _cells(members, against, most), _cells(members, second, most)
        cells = np.full((len(y_names), len(x_names)), np.nan)
        (np.fmin if lower else np.fmax).at(cells, (ys, xs), _scores(own, view))
        on_env = _scores([rows[s] for p in panels if p.env == panel.env for s in p.members], view)
        finite = on_env[np.isfinite(on_env)].tolist()
        limits = view.y_range or (min(finite, default=0.0), max(finite, default=1.0))
        shared = len(set(zip(ys, xs, strict=True))) < len(members)
        pruned = sum(row.summary.trouble == "pruned" for row in own)
        left_out = f"{pruned:,} pruned left out" if pruned else ""
        score = ("best " if shared else "") + score_title(view.score)
        title = panel.heading(score, _basis(own), left_out)
        maps.append(
            HeatMap(
                title, plain(against), plain(second or ""), x_names, y_names, cells, limits, lower
            )
        )
    return maps
