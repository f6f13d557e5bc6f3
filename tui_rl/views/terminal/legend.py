"""A chart's legend, which also reads out the values under a cursor."""

import numpy as np
from rich.text import Text

from tui_rl.runs.labels import Label, as_columns
from tui_rl.views.charts.plot import Plot, Trace
from tui_rl.views.terminal.picture import FAINT, MUTED, Look
from tui_rl.views.text import number


def legend(plot: Plot, look: Look, at: float | None = None, brief: bool = False) -> list[Text]:
    """An entry for each line; with a cursor, its value there.

    A shared setting is named once. If `brief`, so are several, and only those that differ.
    """
    lines = [
        trace
        for trace in plot.traces
        if trace.label or (at is not None and trace.kind == "line" and not trace.faint)
    ]
    names = [trace.label or Label() for trace in lines]
    labels, settings, entries = [str(name) for name in names], as_columns(names), []
    if brief:
        settings = {name: values for name, values in settings.items() if len(set(values)) > 1}
    if settings and (brief or (len(lines) > 3 and len(settings) == 1)):
        entries.append(Text("/".join(settings)))
        labels = ["/".join(values) for values in zip(*settings.values(), strict=True)]
    for trace, label in zip(lines, labels, strict=True):
        if at is not None:
            label += f"{': ' * bool(label)}{_reading(trace, at)}"
        elif trace.remark:
            label += f" {trace.remark}"
        key = (look.key(trace.colour), look.style(trace.colour + FAINT * trace.faint))
        entries.append(Text.assemble(key, " ", (label, look.style(MUTED) if trace.faint else "")))
    return entries + [Text(plot.note, look.style(MUTED))] * bool(plot.note and plot.traces)


def nearest(trace: Trace, at: float) -> int:
    after = min(int(np.searchsorted(trace.x, at)), len(trace.x) - 1)
    return after - 1 if after and at - trace.x[after - 1] < trace.x[after] - at else after


def _reading(trace: Trace, at: float) -> str:
    trace = trace.whole or trace
    if not len(trace.x) or not trace.x[0] - 1 <= at <= trace.x[-1] * (1 + 1e-9):
        return "–"
    value = trace.y[nearest(trace, at)]
    return "no score" if np.isinf(value) else number(value)


def packed(entries: list[Text], width: int, most_lines: int) -> list[Text]:
    """Legend entries in as few lines as they fit; the last says how many were left out."""
    lines: list[Text] = []
    for place, entry in enumerate(entries):
        if lines and lines[-1].cell_len + 2 + entry.cell_len <= width:
            lines[-1] = Text.assemble(lines[-1], "  ", entry)
        elif len(lines) < most_lines:
            lines.append(entry.copy())
        elif lines:
            more = f" +{len(entries) - place}"
            lines[-1].truncate(width - len(more), overflow="ellipsis")
            lines[-1].append(more)
            break
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return lines
