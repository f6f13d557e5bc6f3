"""The searches on display, and what to say about which of their settings mattered."""

import math
from collections.abc import Sequence

from tui_rl.runs import importance
from tui_rl.runs.importance import Tuning
from tui_rl.runs.labels import short_name
from tui_rl.views.shown import Shown, records_of
from tui_rl.views.text import plain, score_title
from tui_rl.views.view import View

NO_SEARCH = "Only a search with results has this"
IN_A_LINE = 6  # settings that a sentence names


def tunings(shown: Sequence[Shown], view: View) -> dict[Tuning, str]:
    """The searches' tunings, each with a name. The name is empty if there is only one."""
    records = records_of(one for one in shown if not one.faint)
    found = [tuning for record in records for tuning in importance.tunings(record, view.score)]
    several_runs = len({tuning.record for tuning in found}) > 1

    def name(tuning: Tuning) -> str:
        run = f"{tuning.record.header.id[:4]} " if several_runs else ""
        return plain(run + short_name(tuning.algorithm))

    return {tuning: name(tuning) if len(found) > 1 else "" for tuning in found}


def score_name(tuning: Tuning, view: View) -> str:
    return "normalised IQM" if len(tuning.outcomes[0].candidate) > 1 else score_title(view.score)


def percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{share:.0%}"


def importance_text(share: float) -> str:
    """0% is kept for a setting that showed no effect."""
    return "<1%" if 0 < share <= 0.005 else percent(share)


def too_few(tuning: Tuning) -> str:
    """A message if the search has too few configurations to estimate importance."""
    has = len(tuning.outcomes)
    return f"Importance needs {tuning.needs} configs, not {has}" if has < tuning.needs else ""


def _listed(items: list[str]) -> str:
    return plain(", ".join(items[:IN_A_LINE])) + (", …" if len(items) > IN_A_LINE else "")


def headlines(found: dict[Tuning, str]) -> list[str]:
    """A line on what mattered, for each tuning with several settings and enough draws."""
    lines = []
    for tuning, name in found.items():
        if len(tuning.settings) > 1 and not too_few(tuning):
            shares = [f"{k} {importance_text(v)}" for k, v in tuning.importance.items() if v]
            idle = [setting for setting, share in tuning.importance.items() if not share]
            listed = _listed(shares) + (f"; no evidence for {_listed(idle)}" if idle else "")
            listed = listed if shares else "nothing clearly"
            whose = (f" to {name}" if name else "") + (", roughly" if tuning.is_rough else "")
            lines.append(f"What mattered{whose}: {listed}.")
    return lines


def remarks(found: dict[Tuning, str]) -> list[str]:
    """How to read the charts and tables."""
    lines = [
        (f"{name}: " if name else "") + f"{too_few(t)}." for t, name in found.items() if too_few(t)
    ]
    fitted = [tuning for tuning in found if not too_few(tuning)]
    if fitted:
        lines.append("Importance is the share of the variance in rank that goes with a setting.")
    if any(0 in tuning.importance.values() for tuning in fitted):
        lines.append("0% means that these configs give no evidence of an effect.")
    if any(one.share < 1 for tuning in found for one in tuning.outcomes):
        lines.append("Pruned configs rank by how far they got, so early speed counts for more.")
    if any(tuning.is_rough for tuning in fitted):
        lines.append(f"With under {importance.ENOUGH_EACH} configs for each setting, it is rough.")
    return lines
