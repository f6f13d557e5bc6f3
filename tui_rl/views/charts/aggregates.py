"""Charts over all the envs: the IQM, the probability of improvement, and performance profiles."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from tui_rl.runs import bootstrap
from tui_rl.runs.aggregates import Aggregate
from tui_rl.runs.labels import Label
from tui_rl.views import overall
from tui_rl.views.charts.axes import framed, widened
from tui_rl.views.charts.plot import Interval, Intervals, Plot, Trace
from tui_rl.views.shown import Shown
from tui_rl.views.text import plural, score_title
from tui_rl.views.view import View

ALL_PAIRS = 3  # with more configurations than this, each is compared only with the baseline
LEVELS, MARGIN = 300, 0.05
NARROWEST = 0.05  # of an axis of normalised scores, so that a tiny gap does not fill the chart


def _padded(values: Sequence[float]) -> tuple[float, float]:
    known = [value for value in values if np.isfinite(value)] or [0.0, 1.0]
    low, high = widened(min(known), max(known) + 1e-6, log=False)
    margin = max(MARGIN * (high - low), (NARROWEST - (high - low)) / 2)
    return low - margin, high + margin


def _iqms(found: Aggregate[Shown]) -> Intervals:
    rows = [
        Interval(overall.name_of(row), colour, row.estimate, row.trouble)
        for row, colour in overall.coloured(found).items()
    ]
    return Intervals(
        f"IQM over {plural(len(found.tasks), 'env')}",
        f"normalised {score_title(found.score)}",
        rows,
        _padded([end for row in rows for end in row.estimate]),
        note="none has a score",
    )


def _improvements(found: Aggregate[Shown]) -> Intervals:
    colours, baseline = overall.coloured(found), found.baseline
    scored = [row for row in colours if row.scores]
    pairs = [(baseline, row) for row in scored if baseline and row is not baseline]
    rows = [
        Interval(
            f"{overall.name_of(ours)} > {overall.name_of(theirs)}",
            colours[ours],
            ours.improvement(theirs),
        )
        for theirs, ours in (combinations(scored, 2) if len(scored) <= ALL_PAIRS else pairs)
    ]
    title, x_label = "Probability of improvement", "P(X > Y), for a seed of each"
    return Intervals(title, x_label, rows, (0.0, 1.0), 0.5, "it takes two configurations")


def aggregate_charts(
    shown: Sequence[Shown], view: View, selected: Shown | None = None
) -> list[Intervals]:
    found = overall.aggregate(shown, view)
    return [_iqms(found), *([_improvements(found)] if len(found.rows) > 1 else [])]


def profile_plots(shown: Sequence[Shown], view: View, selected: Shown | None = None) -> list[Plot]:
    found = overall.aggregate(shown, view)
    colours = {row: colour for row, colour in overall.coloured(found).items() if row.scores}
    ends = [end for row in colours for own in row.scores for end in (own.min(), own.max())]
    levels = np.linspace(*_padded(ends), LEVELS)
    plot = Plot(
        f"Performance profile · {plural(len(found.tasks), 'env')}",
        f"normalised {score_title(found.score)}, τ",
        "Share of seeds > τ",
        y_range=view.y_bounds or (0.0, 1.0),
        note=f"best of {len(found.rows):,}" if len(found.scored) > len(colours) else "",
    )
    for row, colour in colours.items():
        shares, low, high = bootstrap.profile(row.scores, levels)
        if view.spread == "band" and np.isfinite(low).all():
            plot.traces.append(Trace(levels, low, colour, "band", high=high))
        plot.traces.append(Trace(levels, shares, colour, label=Label(overall.name_of(row))))
    return framed([plot], view.zoom, view.y_zoom)
