"""What a dashboard shows at one moment. It needs no widget, so any thread can make it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tui_rl.runs.model import WINDOW
from tui_rl.views import ranking
from tui_rl.views.charts import charts
from tui_rl.views.curves import chosen_colours
from tui_rl.views.picture import Look
from tui_rl.views.plot import HeatMap, Plot, grouped
from tui_rl.views.ranking import Standing
from tui_rl.views.tables import Column
from tui_rl.views.view import Subject, View, is_measured, metrics_of


@dataclass
class Contents:
    subjects: list[Subject]
    selected: Subject | None = None
    main: Sequence[Plot | HeatMap] = ()
    side: Sequence[Plot | HeatMap] = ()
    standings: Sequence[Standing] = ()
    columns: Sequence[Column[Standing]] = ()
    verdict: str = ""


def contents_of(
    subjects: list[Subject], view: View, chosen: Subject | None, look: Look, live: bool, sides: int
) -> Contents:
    standings = ranking.standings(subjects, view)
    leader = next((row.subject for row in standings if not row.subject.faint), None)
    selected = chosen if chosen in subjects else leader
    colours = chosen_colours(subjects, view, selected) if view.chart == "curves" else {}
    poking = any(subject.faint for subject in subjects)
    return Contents(
        subjects,
        selected,
        list(charts(subjects, view, selected)),
        _side_charts(subjects, view, selected, sides) if selected else [],
        standings,
        ranking.columns(
            standings, view, look, colours, live or view.upto is not None, tabulate=True
        ),
        "" if live or poking else ranking.verdict(standings),
    )


def _side_charts(
    subjects: list[Subject], view: View, selected: Subject, count: int
) -> list[Plot | HeatMap]:
    """The metrics that the main chart leaves out, the most telling first."""
    shown = view.metric if view.chart == "curves" else None
    names = [name for name in metrics_of(subjects) if name != shown and is_measured(selected, name)]
    panel = next(group for group in grouped(subjects, view.panels).values() if selected in group)
    plain = replace(view, chart="curves", panels=None, log=False, spread="none")
    windows = {name: max(view.window, WINDOW if name == "reward" else 1) for name in names[:count]}
    views = [replace(plain, metric=name, window=window) for name, window in windows.items()]
    return [charts(panel, own, selected)[0] for own in views]
