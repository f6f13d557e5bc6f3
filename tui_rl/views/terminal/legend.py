"""A chart's legend, which also reads out the values under a cursor."""

from collections.abc import Iterator

import numpy as np
from rich.text import Text

from tui_rl.runs.labels import Label, as_columns
from tui_rl.views.charts.plot import Plot, Trace
from tui_rl.views.terminal.picture import MUTED, Look
from tui_rl.views.text import number, percentage, without_middle


def legend(
    plot: Plot,
    look: Look,
    width: int,
    wanted: int,
    most: int,
    at: float | None = None,
    heading: str = "",
) -> list[Text]:
    """An entry for each line; with a cursor `at` some x, its value there.

    It keeps to `wanted` lines if nothing is lost by that. Otherwise it takes up to `most`, and only
    then shortens its labels.
    """
    tried = []
    for form in _forms(plot, look, width, at, heading):
        if form is None:
            wanted = most
        else:
            tried.append(form)
        if fitting := [lines for lines in tried if len(lines) <= min(wanted, most)]:
            return min(fitting, key=len) or [Text()]
    return tried[-1][:most]


def _forms(
    plot: Plot, look: Look, width: int, at: float | None, heading: str
) -> Iterator[list[Text] | None]:
    """Ever shorter layouts of the legend. A None marks where they start to lose text."""
    lines = [
        trace
        for trace in plot.traces
        if trace.label or (at is not None and trace.kind == "line" and not trace.faint)
    ]
    names = [trace.label or Label() for trace in lines]
    readings = [trace.remark if at is None else _reading(plot, trace, at) for trace in lines]
    first = ([Text(heading, "bold")] if heading else []) + _changes(plot, look, at)
    note = [Text(plot.note, look.style(MUTED))] if plot.note and plot.traces else []

    def entries(labels: list[str], space: str = " ") -> list[Text]:
        found = []
        for trace, label, reading in zip(lines, labels, readings, strict=True):
            text = (" " if at is None else ":" + space).join(filter(None, (label, reading)))
            key = look.styled_key(trace.colour, trace.faint)
            style = look.style(MUTED) if trace.faint else ""
            found.append(Text.assemble(key, space, (text, style)))
        return found

    # First come whole labels; then the settings that differ are named once, before bare values.
    # Beside its forks, a parent has a title and no settings.
    labels, title = [str(name) for name in names], []
    places = [place for place, name in enumerate(names) if name.settings]
    settings = as_columns([names[place] for place in places])
    differing = {name: values for name, values in settings.items() if len(set(values)) > 1}
    if not (len(places) > 3 and len(settings) == len(differing) == 1):
        changed = at is None and any(trace.changes for trace in lines)
        hint = [Text(f"{look.change} change", look.style(MUTED))] if changed else []
        yield from _packed([*first, *entries(labels), *note, *hint], width)
    if differing:
        title = [Text("/".join(differing))]
        for place, *values in zip(places, *differing.values(), strict=True):
            labels[place] = "/".join(values)
    yield from _packed([*first, *title, *entries(labels), *note], width)
    space = " " if look.key(0) != "●" else ""  # a + or an x would read as part of the label
    yield from _packed([*first, *title, *entries(labels, space), *note], width, " ")
    yield None
    if at is None:
        yield from _packed(entries(labels, space), width, " ")
        longest = min(max(map(len, labels), default=0), width)
        for size in (48, 32, 24, 16, 12, 9, 7, 5):
            if size < longest:
                shortened = [without_middle(label, size) for label in labels]
                yield from _packed(entries(shortened, space), width, " ")
        readings = [""] * len(lines)
    yield from _packed([*first, *entries([""] * len(lines), space)], width, " ", cut=True)


def _changes(plot: Plot, look: Look, at: float | None) -> list[Text]:
    """What changed at the cursor: in its curve's colour, unless several share the change."""
    found: dict[str, int] = {}
    for trace in plot.traces:
        if at is not None and (change := trace.unlabelled_changes.get(at)):
            found[change] = MUTED if change in found else trace.colour
    return [Text.assemble((look.change, look.style(ink)), " ", text) for text, ink in found.items()]


def nearest(trace: Trace, at: float) -> int:
    after = min(int(np.searchsorted(trace.x, at)), len(trace.x) - 1)
    return after - 1 if after and at - trace.x[after - 1] < trace.x[after] - at else after


def _reading(plot: Plot, trace: Trace, at: float) -> str:
    trace = trace.whole or trace
    slack = 1 if plot.axis else 0  # training starts at 0, and its first point is at 1
    if not len(trace.x) or not trace.x[0] - slack <= at <= trace.x[-1] + 1e-9 * abs(at):
        return "–"
    value = trace.y[nearest(trace, at)]
    if np.isinf(value):
        return "no score"
    return percentage(value) if plot.percent else number(value)


def _packed(
    entries: list[Text], width: int, gap: str = "  ", cut: bool = False
) -> Iterator[list[Text]]:
    """The entries in as few lines as they fit. Nothing, if one is too wide and may not be cut."""
    if cut or all(entry.cell_len <= width for entry in entries):
        lines: list[Text] = []
        for entry in entries:
            if lines and lines[-1].cell_len + len(gap) + entry.cell_len <= width:
                lines[-1] = Text.assemble(lines[-1], gap, entry)
            else:
                lines.append(entry.copy())
        yield lines
