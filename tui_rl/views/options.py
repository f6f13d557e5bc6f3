"""Reading the chart options that `show`, `export` and `Run.figure` take."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tui_rl.errors import InputError, quoted
from tui_rl.experiment import check_bounded, read_bounds
from tui_rl.runs.labels import distinct, short_name
from tui_rl.runs.model import Record
from tui_rl.runs.stats import env_name, score_named
from tui_rl.settings import Choice, Count, Switch, Word
from tui_rl.views.charts import CHARTS
from tui_rl.views.shown import metrics_of, shown_of, swept
from tui_rl.views.view import AXES, SPREADS, View, opening_view


def _heights(text: str) -> dict[str, Any]:
    if text == "all":
        return {"y_zoom": (-math.inf, math.inf)}
    with suppress(ValueError):
        low, high = map(float, text.split(".."))
        if -math.inf < low < high < math.inf:
            return {"y_bounds": (low, high)}
    raise InputError(f"y must be all, or a rising range such as 0..500, not {quoted(text)}.", "y")


def checked_view(records: Sequence[Record], **asked: Any) -> View:
    """The opening view, changed as a user asks."""
    shown = shown_of(records)
    settings = tuple(swept(shown)) or ("none",)
    allowed = {
        "chart": Choice("chart", None, "", options=tuple(CHARTS)),
        "metric": Choice("metric", None, "", options=tuple(metrics_of(shown)) or ("reward",)),
        "x": Choice("x", None, "", options=AXES),
        "y": Word("y", None, ""),
        "window": Count("window", None, "", high=1e7),
        "log": Switch("log", None, ""),
        "spread": Choice("spread", None, "", options=SPREADS),
        "score": Word("score", None, ""),
        "against": Choice("against", None, "", options=settings),
        "lines": Choice("lines", None, "", options=settings),
    }
    option = Choice("a chart option", None, "", options=tuple(allowed))
    bounds = read_bounds(asked.pop("score_bounds", None) or {})
    check_bounded(bounds, distinct(short_name(env_name(one.config)) for one in shown))
    changes = {k: allowed[option.one(k)].one(v) for k, v in asked.items() if v is not None}
    changes |= {"score_bounds": bounds, "overview": "chart" not in changes}
    if "y" in changes:
        changes |= _heights(str(changes.pop("y")))
    if "score" in changes:
        changes["score"] = score_named(records, str(changes["score"]))
    if "chart" not in changes and changes.keys() & {"against", "lines", "metric", "x"}:
        changes["chart"] = "sweep" if changes.keys() & {"against", "lines"} else "curves"
    return replace(opening_view(records), **changes)
