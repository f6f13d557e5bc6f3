"""Everything that the command line prints."""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import IO, TYPE_CHECKING, Any

from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.text import Text

from tui_rl.views.terminal.picture import MUTED, Look
from tui_rl.views.text import needs_ascii, plain, to_ascii

if TYPE_CHECKING:
    from tui_rl.execution.evaluation import Evaluation
    from tui_rl.runs.importance import Tuning
    from tui_rl.runs.model import Record
    from tui_rl.runs.storage.store import Entry, Store
    from tui_rl.views.shown import Shown
    from tui_rl.views.view import View

WIDEST, MOST_NOTES = 160, 10
_ascii_chosen = False


@cache
def _console() -> Console:
    return Console(highlight=False, markup=False, emoji=False)


def choose_ascii() -> None:
    """For `--ascii`."""
    global _ascii_chosen
    _ascii_chosen = True


def is_ascii(stream: IO[Any] | None) -> bool:
    return _ascii_chosen or needs_ascii(stream)


def _look() -> Look:
    coloured = _console().color_system and not _console().no_color
    return Look("ansi" if coloured else "none", is_ascii(sys.stdout))


def emit(renderable: RenderableType) -> None:
    segments = _console().render(renderable)
    if _look().ascii:
        segments = (Segment(to_ascii(segment.text), segment.style) for segment in segments)
    _console().print(Segments(segments), end="", crop=False)


def say(message: str, style: Any = "") -> None:
    """One line, left for the terminal to wrap, so that a path in it can be copied."""
    _console().print(
        to_ascii(plain(message)) if _look().ascii else plain(message), style=style, soft_wrap=True
    )


def write_error(text: str) -> bool:
    try:
        sys.stderr.write(to_ascii(text) if is_ascii(sys.stderr) else text)
        sys.stderr.flush()
    except OSError:
        return False
    return True


def warn(message: str) -> None:
    write_error(f"tui-rl: {plain(message)}\n")


def print_json(value: Any) -> None:
    import json

    from tui_rl.runs.storage.streaming import dumps

    print(json.dumps(json.loads(dumps(value))))  # as ASCII, which no terminal acts on


def _notes(record: "Record") -> list[str]:
    """Each once, and with its configuration's name if it is about one of several."""
    from tui_rl.runs.labels import labels
    from tui_rl.runs.notes import notes

    places: dict[str, list[int]] = {}
    for place, config in enumerate(record.configs):
        for note in notes(record, config):
            places.setdefault(note, []).append(place)
    names = labels(record.configs) if places and len(record.configs) > 1 else []
    found = [f"{names[own[0]]}: {n}" if names and len(own) == 1 else n for n, own in places.items()]
    return found[:MOST_NOTES]


def print_outcome(
    records: Sequence["Record"],
    as_json: bool,
    extra: dict[str, Any] | None = None,
    view: "View | None" = None,
) -> None:
    from tui_rl.runs.report import overview, results
    from tui_rl.views.tables.listing import headline

    if as_json:
        score, bounds = (view.score, view.score_bounds) if view else (None, None)
        found = [overview(r) | results(r, score, bounds) | (extra or {}) for r in records]
        print_json(found[0] if len(found) == 1 else found)
    for record in records:
        if not as_json:
            say(f"{record.header.id} · {headline(record.header)}", "bold")
            say(str(record.path), _look().style(MUTED))
        for note in _notes(record):
            (warn if as_json else say)(note)
        if record.header.error:
            warn(record.header.error)


def print_runs(records: Sequence["Record"], as_json: bool, view: "View | None" = None) -> None:
    tables = (table for r in records for config in r.configs for table in config.tables.values())
    if not as_json and (any(r.env_steps for r in records) or any(t.rows.any() for t in tables)):
        _print_charts_and_table(records, view)
    print_outcome(records, as_json, view=view)


def _print_charts_and_table(records: Sequence["Record"], view: "View | None") -> None:
    from tui_rl.runs.storage.store import load_confirmation
    from tui_rl.views import tuning
    from tui_rl.views.charts import OF_A_SEARCH, charts
    from tui_rl.views.guide import paragraphs
    from tui_rl.views.shown import named_as_in, shown_of
    from tui_rl.views.tables.differences import code_diff, differences
    from tui_rl.views.tables.layout import fitted
    from tui_rl.views.terminal.arrangement import good_size
    from tui_rl.views.terminal.panel import Panel, side_by_side
    from tui_rl.views.view import opening_view

    view, shown, look = view or opening_view(records), shown_of(records), _look()
    width = min(_console().width, WIDEST)
    for record in records:
        for text in filter(None, (record.experiment.question, record.header.notes)):
            emit(Text(plain(text), "italic"))
    guide = paragraphs(records[0].experiment) if len(records) == 1 else {}
    found = charts(shown, replace(view, still=True))
    sizes = [good_size(chart) for chart in found]
    fitting = max((width + 1) // max(wide + 1 for wide, _ in sizes), 1)
    across = math.ceil(len(found) / math.ceil(len(found) / fitting))  # as even as rows can be
    height = max(high for _, high in sizes)
    for first in range(0, len(found), across):
        panels = [
            Panel(c, (width + 1) // across - 1, height, look, titled=True)
            for c in found[first : first + across]
        ]
        lines = side_by_side([panel.lines(_console()) for panel in panels])
        emit(Segments(segment for line in [*lines, []] for segment in (*line, Segment.line())))

    for name in filter(guide.get, ("Look for", "Poke")):
        emit(guide[name])
    tunings = tuning.tunings(shown, view)
    if view.chart in OF_A_SEARCH and tunings:
        return _print_settings(tunings, view, width)
    _print_ranking(shown, view, width)
    for line in tuning.headlines(tunings):
        say(line)
    if len(records) > 1:
        columns, names = differences(shown)
        emit(fitted(columns, names, width) if names else Text("Their settings are the same."))
        for diff in code_diff(records):
            emit(diff)
    elif fresh := load_confirmation(records[0]):
        say("")
        say("On fresh seeds", "bold")
        _print_ranking(named_as_in(shown, shown_of([fresh])), replace(view, chart="sweep"), width)


def _print_settings(tunings: dict["Tuning", str], view: "View", width: int) -> None:
    from tui_rl.views.tables import tuning
    from tui_rl.views.tables.layout import fitted
    from tui_rl.views.tuning import remarks

    best_only = view.chart == "importance"
    rows = tuning.rows(tunings, best_only)
    emit(fitted(tuning.columns(rows, best_only), rows, width))
    for remark in remarks(tunings):
        say(remark)


def _print_ranking(shown: Sequence["Shown"], view: "View", width: int) -> None:
    from tui_rl.views.charts import OVER_ENVS
    from tui_rl.views.charts.curves import chosen_colours
    from tui_rl.views.overall import is_worth_summing_up
    from tui_rl.views.shown import standings
    from tui_rl.views.tables import ranking
    from tui_rl.views.tables.layout import fitted
    from tui_rl.views.verdict import verdicts

    look = _look()
    rows = standings(shown, view)
    colours = chosen_colours(shown, view, None) if view.chart == "curves" else {}
    leading = ranking.leading(rows)
    emit(fitted(ranking.columns(rows, view, look, colours), leading, width))
    if more := len(rows) - len(leading):
        say(f"… and {more:,} more; --json has them all.", look.style(MUTED))
    for verdict in verdicts(rows):
        say(verdict)
    if is_worth_summing_up(shown) or view.chart in OVER_ENVS:
        _print_aggregate(shown, view, width)


def _print_aggregate(shown: Sequence["Shown"], view: "View", width: int) -> None:
    from tui_rl.views import overall
    from tui_rl.views.tables import aggregate, ranking
    from tui_rl.views.tables.layout import fitted

    found = overall.aggregate(shown, view)
    say("")
    emit(fitted(aggregate.columns(found, _look()), found.ranked[: ranking.MOST_ROWS], width))
    if (more := len(found.rows) - ranking.MOST_ROWS) > 0:
        say(f"… and {more:,} more; --json has them all.", _look().style(MUTED))
    for remark in overall.remarks(found):
        say(remark)


def print_list(store: "Store", entries: Sequence["Entry"], as_json: bool) -> None:
    from tui_rl.runs.report import listing
    from tui_rl.views.tables.layout import aligned
    from tui_rl.views.tables.listing import columns, families, name_of

    if as_json:
        return print_json([listing(entry) for entry in entries])
    if not entries:
        return say(f"No runs found in {store.folder}. `tui-rl run a2c` makes one.")
    width = _console().width if _console().is_terminal else 200
    rows = families(entries)
    names = {
        e.path: indent + (name_of(e, bool(indent)) if e.header else plain(e.path.name))
        for indent, e in rows
    }
    emit(aligned(columns(_look(), lambda e: names[e.path]), [entry for _, entry in rows], width))
    for entry in entries:
        if entry.problem:
            say(f"{entry.path.name} is damaged: {entry.problem}")


def print_evaluation(record: "Record", result: "Evaluation", best: bool, as_json: bool) -> None:
    from tui_rl.runs.notes import evaluation_caveat
    from tui_rl.views.tables.evaluation import evaluation_table

    if as_json:
        scores = {name: getattr(result, name) for name in ("greedy", "sampled")}
        facts = {"id": record.header.id, "config": result.config, "seeds": result.seeds}
        if caveat := evaluation_caveat(record.configs[result.config], len(result.seeds)):
            warn(caveat)
        facts |= {name: None if caveat else float(own.mean()) for name, own in scores.items()}
        facts["metrics"] = {} if caveat else result.metrics
        return print_json(facts | {f"{name}_rewards": rewards for name, rewards in scores.items()})
    emit(
        evaluation_table(record, result.config, result.greedy, result.sampled, result.metrics, best)
    )
