"""A chart's legend, which also reads out the values under a cursor."""

import numpy as np
from rich.text import Text

from tui_rl.views.picture import FAINT, MUTED, Look
from tui_rl.views.plot import Plot, Series
from tui_rl.views.text import number, settings_named


def legend(plot: Plot, look: Look, at: float | None = None, brief: bool = False) -> list[Text]:
    """An entry for each line; with a cursor, its value there.

    A shared setting is named once. If `brief`, so are several, and only those that differ.
    """
    lines = [
        series
        for series in plot.series
        if series.label or (at is not None and series.kind == "line" and not series.faint)
    ]
    labels, entries = [series.label for series in lines], []
    settings = settings_named(labels)
    if brief:
        settings = {name: values for name, values in settings.items() if len(set(values)) > 1}
    if settings and (brief or (len(lines) > 3 and len(settings) == 1)):
        entries.append(Text("/".join(settings)))
        labels = ["/".join(values) for values in zip(*settings.values(), strict=True)]
    for series, label in zip(lines, labels, strict=True):
        if at is not None:
            label += f"{': ' * bool(label)}{_reading(series, at)}"
        elif series.diverged_at is not None:
            label += " ✕ diverged"
        key = (look.key(series.colour), look.style(series.colour + FAINT * series.faint))
        entries.append(Text.assemble(key, " ", (label, look.style(MUTED) if series.faint else "")))
    return entries + [Text(plot.note, look.style(MUTED))] * bool(plot.note and plot.series)


def nearest(series: Series, at: float) -> int:
    after = min(int(np.searchsorted(series.x, at)), len(series.x) - 1)
    return after - 1 if after and at - series.x[after - 1] < series.x[after] - at else after


def _reading(series: Series, at: float) -> str:
    series = series.whole or series
    if not len(series.x) or not series.x[0] - 1 <= at <= series.x[-1] * (1 + 1e-9):
        return "–"
    value = series.y[nearest(series, at)]
    return "diverged" if np.isinf(value) else number(value)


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
