"""What a dashboard shows at one moment. It needs no widget, so any thread can compute it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rich.text import Text

from tui_rl.runs.aggregates import Aggregate
from tui_rl.runs.importance import Tuning
from tui_rl.runs.model import WINDOW
from tui_rl.runs.notes import notes
from tui_rl.views import overall, tuning
from tui_rl.views.charts import OF_A_SEARCH, OF_SAMPLES, OVER_ENVS, Charts, charts
from tui_rl.views.charts.curves import chosen_colours
from tui_rl.views.charts.panels import panels_of
from tui_rl.views.shown import Row, Shown, is_measured, metrics_of, standings
from tui_rl.views.tables import aggregate, ranking
from tui_rl.views.tables import tuning as settings_table
from tui_rl.views.tables.layout import Column
from tui_rl.views.terminal.picture import ALERT, MUTED, Look
from tui_rl.views.text import plain
from tui_rl.views.verdict import seed_rule, verdicts
from tui_rl.views.view import View

LEADING_ROWS = 8


@dataclass
class Contents:
    shown: list[Shown]
    selected: Shown | None = None
    main: Charts = ()
    side: Charts = ()
    rows: Sequence[Row] = ()
    columns: Sequence[Column[Row]] = ()
    notes: Sequence[Text] = ()
    panel: int = 0  # the main chart that must be in view: the selected one's, or the last map


def contents_of(
    shown: list[Shown], view: View, chosen: Shown | None, look: Look, live: bool, sides: int
) -> Contents:
    """The charts, table and notes for this view, with at most `sides` side charts."""
    rows = standings(shown, view)
    leader = next((row.entry for row in rows if not row.entry.faint), None)
    selected = chosen if chosen in shown else leader
    colours = chosen_colours(shown, view, selected) if view.chart == "curves" else {}
    panels = [panel.members for panel in panels_of(shown, view.panels)]
    place = next((i for i, members in enumerate(panels) if selected in members), 0)
    current = [one for one in shown if not one.faint]
    errors = dict.fromkeys(one.record.header.error for one in current)
    judged = [] if live or current != shown else verdicts(rows)
    columns = ranking.columns(
        rows, view, look, colours, live or view.upto is not None, tabulate=True
    )
    if view.chart in OVER_ENVS:
        found = overall.aggregate(shown, view)
        judged = [*(seed_rule(rows) if judged else []), *overall.remarks(found)]
        rows, columns = _aggregate_table(found, look)
        selected = next((row.entry for row in rows if row.entry is chosen), rows[0].entry)
    elif judged and view.chart not in OF_SAMPLES and overall.is_worth_summing_up(shown):
        found = overall.aggregate(shown, view)
        summed_up = filter(None, (overall.headline(found), *overall.remarks(found)))
        # The first verdict was the seeds' rule, or only said that each env is ranked by itself.
        judged = [*seed_rule(rows), *summed_up, *judged[1:]]
    if view.chart in OF_A_SEARCH and (tunings := tuning.tunings(shown, view)):
        judged, (rows, columns) = tuning.remarks(tunings), _settings_table(tunings, view, rows)
        selected = next((row.entry for row in rows if row.entry is chosen), rows[0].entry)
    elif judged:
        judged += tuning.headlines(tuning.tunings(shown, view))
    main = charts(shown, view, selected)
    return Contents(
        shown,
        selected,
        main,
        _side_charts(panels[place], view, selected, sides) if selected else (),
        rows,
        [_precomputed(column, rows) for column in columns] if live else columns,
        [
            *(Text(plain(error), look.style(ALERT)) for error in errors if error),
            *(Text(plain(note), "italic") for note in _training_notes(current)),
            *(Text(verdict, look.style(MUTED)) for verdict in judged),
        ],
        len(main) - 1 if view.chart == "map" else place,
    )


def _aggregate_table(found: Aggregate[Shown], look: Look) -> tuple[list[Row], list[Column[Row]]]:
    """Each row stands for its configuration on its first env, which is what it selects."""
    rows = {replace(next(iter(row.rows.values()))): row for row in found.ranked}
    return _as_ranking(rows, aggregate.columns(found, look))


def _settings_table(
    found: dict[Tuning, str], view: View, standings: Sequence[Row]
) -> tuple[list[Row], list[Column[Row]]]:
    """Each row selects the best configuration that has its values."""
    best_only, places = view.chart == "importance", {row.config: row for row in standings}
    listed = settings_table.rows(found, best_only)
    rows = {
        replace(places.get(row.level.outcomes[0].candidate[0], standings[0])): row for row in listed
    }
    return _as_ranking(rows, settings_table.columns(listed, best_only))


def _as_ranking(
    rows: dict[Row, Any], columns: Sequence[Column[Any]]
) -> tuple[list[Row], list[Column[Row]]]:
    """Adapt another table to the ranking's widget: `rows` maps a ranking row to its own.

    Its keys are copies, made by `replace`, as several rows may select one configuration.
    """

    def adapted(column: Column[Any]) -> Column[Row]:
        cell, key = column.cell, column.key
        functions: dict[str, Any] = {
            "cell": lambda r: cell(rows[r]),
            "key": key and (lambda r: key(rows[r])),
        }
        return Column(**vars(column) | functions)

    return list(rows), [adapted(column) for column in columns]


def _precomputed(column: Column[Row], rows: Sequence[Row]) -> Column[Row]:
    """The column with its first cells computed off the event loop, as a live run's are slow."""
    cells = {row.entry: column.cell(row) for row in rows[:LEADING_ROWS]}
    return replace(column, cell=lambda row: cells.get(row.entry) or column.cell(row))


def _training_notes(shown: list[Shown]) -> list[str]:
    """Each note once, after its configurations' label unless it is about them all."""
    about: dict[str, list[Shown]] = {}
    for one in shown:
        for note in notes(one.record, one.config):
            about.setdefault(note, []).append(one)
    lines = []
    for note, some in about.items():
        more = f" and {len(some) - 1:,} more" if len(some) > 1 else ""
        lines.append(note if some == shown else f"{some[0].label}{more}: {note}")
    return lines


def _side_charts(shown: list[Shown], view: View, selected: Shown, count: int) -> Charts:
    """The metrics that the main chart leaves out, the most telling first."""
    main = (view.metric, *view.beside) if view.chart == "curves" else ()
    names = [name for name in metrics_of(shown) if name not in main and is_measured(selected, name)]
    names.sort(key=lambda name: name != view.metric)  # what a sweep or a map was scored by
    bare = replace(view, chart="curves", panels=None, spread="none", y_bounds=None)
    bare = replace(bare, log=False, total=False, beside=())
    windows = {name: max(view.window, WINDOW if name == "reward" else 1) for name in names[:count]}
    views = [replace(bare, metric=name, window=window) for name, window in windows.items()]
    return [charts(shown, own, selected)[0] for own in views]
