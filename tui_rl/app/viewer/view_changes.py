"""What the chart keys do to a view."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tui_rl.runs.model import Record
from tui_rl.runs.stats import scores_of
from tui_rl.views.charts import OF_A_SEARCH, OF_SAMPLES, OVER_ENVS
from tui_rl.views.charts.sampled import kinds_of
from tui_rl.views.charts.sweeps import second_axis, sweep_axis
from tui_rl.views.overall import spans_envs
from tui_rl.views.shown import Shown, records_of, swept
from tui_rl.views.view import AXES, SPREADS, View, opening_view

WINDOWS = (1, 5, 10, 20, 50, 100, 200, 500, 1000, 5000, 20_000)
NARROWEST = 1e-7
WHOLE = (0.0, 1.0)


def _showing(view: View, start: float, width: float) -> View:
    start = min(max(start, 0.0), 1 - width)
    return replace(view, zoom=(start, start + width))


def zoomed(view: View, direction: int, anchor: float) -> View:
    low, high = view.zoom
    width = min(max((high - low) / 2**direction, NARROWEST), 1.0)
    return _showing(view, low + anchor * (high - low - width), width)


def panned(view: View, direction: int) -> View:
    low, high = view.zoom
    return _showing(view, low + direction * (high - low) / 4, high - low)


def smoothed(view: View, direction: int) -> View:
    beyond = (w for w in WINDOWS[::direction] if (w - view.window) * direction > 0)
    return replace(view, window=next(beyond, view.window))


def _kinds(shown: Sequence[Shown]) -> list[str]:
    """The charts that these runs have. With nothing swept, a sweep only says how to make one."""
    searched = any(one.record.experiment.search for one in shown)
    of_scores = ["sweep", *OF_A_SEARCH, "heat"] if searched else ["sweep", "heat"]
    sampled = {kind for one in shown for kind in kinds_of(one.config)}
    of_samples = [kind for kind in OF_SAMPLES if kind in sampled]
    others = of_samples + of_scores if swept(shown) else of_samples or of_scores
    over_envs = OVER_ENVS if spans_envs(shown) else ()
    return ["curves", *over_envs, *others]


def toggled(view: View, option: str, records: Sequence[Record]) -> View:
    """The view with one of its switches flipped."""
    if option == "at":
        return replace(view, at=() if view.at else opening_view(records).at)
    if option == "x_log":
        return replace(view, x_log=not view.is_x_log, zoom=WHOLE)
    if option == "total":
        return replace(view, chart="curves", total=not view.is_total, y_zoom=WHOLE)
    return replace(view, log=not view.is_y_log, y_zoom=WHOLE)


def cycled(view: View, option: str, shown: Sequence[Shown]) -> View:
    """The view with the next choice for one of its options."""
    against = sweep_axis(shown, view)
    if option == "against":
        choices: Sequence[Any] = swept(shown)
        current = against
    elif option == "lines":
        choices = [name for name in swept(shown) if name != against]
        current = second_axis(shown, view, against or "")
    else:
        scores = scores_of(records_of(shown))
        choices = {"chart": _kinds(shown), "x": AXES, "spread": SPREADS, "score": scores}[option]
        current = getattr(view, option)
    later = choices[choices.index(current) + 1 :] if current in choices else []
    changes: dict[str, Any] = {option: next(iter(later or choices), None)}
    if option in ("against", "lines") and view.chart in ("curves", *OF_A_SEARCH, *OF_SAMPLES):
        changes["chart"] = "sweep"
    if option not in ("spread", "score"):
        changes["zoom"] = changes["y_zoom"] = WHOLE
    return replace(view, **changes)
