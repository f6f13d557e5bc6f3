"""A search's settings: how much each mattered, and the score against each."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from tui_rl.runs.bootstrap import Estimate
from tui_rl.runs.importance import Tuning
from tui_rl.runs.labels import Label, distinct, is_number
from tui_rl.runs.rungs import RUNGS
from tui_rl.views import tuning as about
from tui_rl.views.charts.panels import MOST_ENVS, x_places
from tui_rl.views.charts.plot import Interval, Intervals, Plot, Trace
from tui_rl.views.shown import Shown
from tui_rl.views.text import dotted, plain
from tui_rl.views.view import View


def points_by_rung(points: Iterable[tuple[float, float, float]], colour: int = 0) -> list[Trace]:
    """A trace for each rung, from points of (share of the budget, x, score).

    The scores of pruned configurations are faint, and labelled with their rung.
    """
    found = np.array(sorted(points, key=lambda point: point[1])).reshape(-1, 3)
    traces, any_pruned = [], bool((found[:, 0] < 1).any())
    for place, share in enumerate((1.0, *RUNGS[::-1])):
        _, x, y = found[found[:, 0] == share].T
        name = f"pruned at {Fraction(share).limit_denominator()}" if place else "not pruned"
        label = Label(name) if any_pruned else None
        if len(x):
            traces.append(Trace(x, y, colour + place, "points", label, faint=bool(place)))
    return traces


def importance_charts(
    shown: Sequence[Shown], view: View, selected: Shown | None = None
) -> list[Intervals]:
    found = about.tunings(shown, view)
    return [_importance(*pair, view) for pair in found.items()] or [
        Intervals("Importance", "", [], (0.0, 1.0), note=about.NO_SEARCH)
    ]


def _importance(tuning: Tuning, name: str, view: View) -> Intervals:
    shares = {k: v for k, v in tuning.importance.items() if not math.isnan(v)}
    return Intervals(
        dotted(name, f"What mattered to {about.score_name(tuning, view)}"),
        "share of the variance in rank",
        [Interval(plain(setting), 0, Estimate(share)) for setting, share in shares.items()],
        (0.0, min(max([0.5, *shares.values()]) * 1.1, 1.0)),
        note=about.too_few(tuning),
        bars=True,
    )


def setting_plots(shown: Sequence[Shown], view: View, selected: Shown | None = None) -> list[Plot]:
    """A panel for each setting, the most important first."""
    found = about.tunings(shown, view)
    return [
        _against(tuning, name, setting, view)
        for tuning, name in found.items()
        for setting in list(tuning.importance)[: max(MOST_ENVS // len(found), 1)]
    ] or [Plot("Settings", note=about.NO_SEARCH)]


def _against(tuning: Tuning, name: str, setting: str, view: View) -> Plot:
    own = [one for one in tuning.outcomes if setting in one.settings]
    values: list[Any] = distinct(one.settings[setting] for one in own)
    values.sort(key=lambda value: (value, "") if is_number(value) else (math.inf, repr(value)))
    places, x_names = x_places(values)
    score, is_log = about.score_name(tuning, view), setting in tuning.record.details.log_settings
    lower = view.score.lower_is_better and len(tuning.outcomes[0].candidate) == 1
    worst, share = math.inf if lower else -math.inf, tuning.importance[setting]
    heading = f"{name} {plain(setting)}".strip()
    if not math.isnan(share):
        heading += f" ({about.importance_text(share)})"
    return Plot(
        f"{heading} · {score}",
        plain(setting),
        score,
        points_by_rung(
            (o.share, places[repr(o.settings[setting])], worst if math.isnan(o.score) else o.score)
            for o in own
        ),
        y_range=view.y_bounds,
        x_log=is_log and not x_names and min(values, default=0) > 0,
        y_log=view.is_y_log,
        best="low" if lower else "high",
        is_sweep=True,
        x_names=x_names,
        env=",".join(tuning.record.experiment.env),
    )
