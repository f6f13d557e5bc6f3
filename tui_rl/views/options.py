"""Reading the chart options that `show`, `export` and `Run.figure` take."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tui_rl import limits
from tui_rl.errors import InputError, quoted
from tui_rl.experiment import MOST_TIMES, check_bounded, read_bounds
from tui_rl.runs.labels import distinct, short_name
from tui_rl.runs.model import Record
from tui_rl.runs.stats import env_name, score_named
from tui_rl.settings import Choice, Count, Switch, Word
from tui_rl.views.charts import CHARTS, OF_SAMPLES
from tui_rl.views.charts.sampled import kinds_of
from tui_rl.views.shown import curve_metrics, shown_of, swept
from tui_rl.views.view import AXES, SPREADS, View, opening_view, times_in


def _heights(text: str) -> dict[str, Any]:
    if text == "all":
        return {"y_zoom": (-math.inf, math.inf)}
    with suppress(ValueError):
        low, high = map(float, text.split(".."))
        if -math.inf < low < high < math.inf:
            return {"y_bounds": (low, high)}
    raise InputError(f"y must be all, or a rising range such as 0..500, not {quoted(text)}.", "y")


def _times(given: Any) -> list[int]:
    """The `at` option, from a list or text with commas. "last" alone gives no times."""
    parts = given if isinstance(given, list | tuple) else str(given).split(",")
    if len(parts) > MOST_TIMES:
        raise InputError(f"A chart draws at most {MOST_TIMES} times.", "at")
    time = Count("at", None, "", low=0, high=limits.STEPS, words=("last",))
    found = [time.one(part) for part in parts]
    return [] if found == ["last"] else [limits.STEPS if at == "last" else at for at in found]


def checked_view(records: Sequence[Record], **asked: Any) -> View:
    """The opening view, changed as a user asks."""
    shown = shown_of(records)
    settings = tuple(swept(shown)) or ("none",)
    allowed = {
        "chart": Choice("chart", None, "", options=tuple(CHARTS)),
        "metric": Choice("metric", None, "", options=tuple(curve_metrics(shown)) or ("reward",)),
        "x": Choice("x", None, "", options=AXES),
        "y": Word("y", None, ""),
        "window": Count("window", None, "", high=1e7),
        "log": Switch("log", None, ""),
        "x_log": Switch("x_log", None, ""),
        "total": Switch("total", None, ""),
        "spread": Choice("spread", None, "", options=SPREADS),
        "score": Word("score", None, ""),
        "against": Choice("against", None, "", options=settings),
        "lines": Choice("lines", None, "", options=settings),
    }
    option = Choice("a chart option", None, "", options=tuple(allowed))
    bounds = read_bounds(asked.pop("score_bounds", None) or {})
    check_bounded(bounds, distinct(short_name(env_name(one.config)) for one in shown))
    at = asked.pop("at", None)
    changes = {k: allowed[option.one(k)].one(v) for k, v in asked.items() if v is not None}
    changes |= {"score_bounds": bounds, "overview": "chart" not in changes}
    if at is not None:
        changes["at"] = tuple(times_in([one.config for one in shown], _times(at)))
    if "y" in changes:
        changes |= _heights(str(changes.pop("y")))
    if "score" in changes:
        changes["score"] = score_named(records, str(changes["score"]))
    if "chart" not in changes and changes.keys() & {"against", "lines", "metric", "x", "total"}:
        changes["chart"] = "sweep" if changes.keys() & {"against", "lines"} else "curves"
    view = replace(opening_view(records), **changes)
    if at is not None and "chart" not in changes and view.chart not in OF_SAMPLES:
        kinds = {kind for one in shown for kind in kinds_of(one.config)}
        return replace(view, chart="map" if "map" in kinds else "values")
    return view
