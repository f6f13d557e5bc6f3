"""Everything that the command line prints."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache
from typing import TYPE_CHECKING, Any

from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.text import Text

from tui_rl.views.picture import MUTED, Look
from tui_rl.views.text import needs_ascii, plain, to_ascii

if TYPE_CHECKING:
    from tui_rl.runs.model import Record
    from tui_rl.runs.store import Entry, Store
    from tui_rl.training.evaluate import Evaluation
    from tui_rl.views.view import View

MOST_ROWS, CHART_HEIGHT, PANEL_WIDTH, WIDEST = 12, 16, 38, 160


@cache
def _console() -> Console:
    return Console(highlight=False, markup=False, emoji=False)


def _look() -> Look:
    coloured = _console().color_system and not _console().no_color
    return Look("ansi" if coloured else "none", needs_ascii(sys.stdout))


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
        sys.stderr.write(to_ascii(text) if needs_ascii(sys.stderr) else text)
        sys.stderr.flush()
    except OSError:
        return False
    return True


def warn(message: str) -> None:
    write_error(f"tui-rl: {plain(message)}\n")


@contextmanager
def only_ours() -> Iterator[None]:
    """Loading a user's code or env may print, even from C. Keep that out of standard output."""
    sys.stdout.flush()
    real = os.dup(1)
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(real, 1)
            os.close(real)


def print_json(value: Any) -> None:
    import json

    from tui_rl.runs.document import dumps

    print(json.dumps(json.loads(dumps(value))))  # as ASCII, which no terminal acts on


def print_outcome(
    records: Sequence["Record"],
    as_json: bool,
    extra: dict[str, Any] | None = None,
    view: "View | None" = None,
) -> None:
    from tui_rl.runs.report import overview, summary_rows
    from tui_rl.views.listing import headline

    if as_json:
        score = view.score if view else None
        found = [overview(r) | {"summary": summary_rows(r, score)} | (extra or {}) for r in records]
        print_json(found[0] if len(found) == 1 else found)
    for record in records:
        if not as_json:
            say(f"{record.header.id} · {headline(record.header)}", "bold")
            say(str(record.path), _look().style(MUTED))
        if record.header.error:
            warn(record.header.error)


def print_runs(records: Sequence["Record"], as_json: bool, view: "View | None" = None) -> None:
    if not as_json and any(record.longest for record in records):
        _print_charts_and_table(records, view)
    print_outcome(records, as_json, view=view)


def _print_charts_and_table(records: Sequence["Record"], view: "View | None") -> None:
    from tui_rl.views import ranking
    from tui_rl.views.charts import charts
    from tui_rl.views.curves import chosen_colours
    from tui_rl.views.panels import Panel, side_by_side
    from tui_rl.views.tables import fitted
    from tui_rl.views.view import opening_view, subjects_of

    view, subjects, look = view or opening_view(records), subjects_of(records), _look()
    width = min(_console().width, WIDEST)
    for record in records:
        for text in filter(None, (record.details.question, record.header.notes)):
            emit(Text(plain(text), "italic"))
    found = charts(subjects, view)
    across = min(len(found), max(width // PANEL_WIDTH, 1))
    for first in range(0, len(found), across):
        panels = [
            Panel(c, (width + 1) // across - 1, CHART_HEIGHT, look, titled=True)
            for c in found[first : first + across]
        ]
        lines = side_by_side([panel.lines(_console()) for panel in panels])
        emit(Segments(segment for line in [*lines, []] for segment in (*line, Segment.line())))

    rows = ranking.standings(subjects, view)
    colours = chosen_colours(subjects, view, None) if view.chart == "curves" else {}
    emit(fitted(ranking.columns(rows, view, look, colours), rows[:MOST_ROWS], width))
    if len(rows) > MOST_ROWS:
        say(f"… and {len(rows) - MOST_ROWS:,} more; --json has them all.", look.style(MUTED))
    if verdict := ranking.verdict(rows):
        say(verdict)
    if len(records) > 1:
        columns, names = ranking.differences(subjects)
        emit(fitted(columns, names, width) if names else Text("Their settings are the same."))


def print_list(store: "Store", entries: Sequence["Entry"], as_json: bool) -> None:
    from tui_rl.runs.report import listing
    from tui_rl.views.listing import columns, name_of
    from tui_rl.views.tables import aligned

    if as_json:
        return print_json([listing(entry) for entry in entries])
    if not entries:
        return say(f"No runs found in {store.folder}. `tui-rl run a2c` makes one.")
    width = _console().width if _console().is_terminal else 200
    emit(
        aligned(
            columns(_look(), lambda e: name_of(e) if e.header else plain(e.path.name)),
            entries,
            width,
        )
    )
    for entry in entries:
        if entry.problem:
            say(f"{entry.path.name} is damaged: {entry.problem}")


def print_evaluation(record: "Record", result: "Evaluation", best: bool, as_json: bool) -> None:
    from tui_rl.views.evaluation import evaluation_table

    if as_json:
        scores = {name: getattr(result, name) for name in ("greedy", "sampled")}
        facts = {"id": record.header.id, "config": result.config, "seeds": result.seeds}
        facts |= {name: float(rewards.mean()) for name, rewards in scores.items()}
        return print_json(facts | {f"{name}_rewards": rewards for name, rewards in scores.items()})
    emit(evaluation_table(record, result.config, result.greedy, result.sampled, best))
