"""A chart with its title and legend, as lines of text for either front end."""

import re

import numpy as np
from rich.console import Console
from rich.segment import Segment
from rich.text import Text

from tui_rl.views.charts.axes import X_LABELS
from tui_rl.views.charts.plot import Chart, GridMap, HeatMap, Intervals, Plot
from tui_rl.views.terminal import grid, heat, intervals, plots
from tui_rl.views.terminal.legend import legend, nearest
from tui_rl.views.terminal.picture import MUTED, Look, Picture, segments_of
from tui_rl.views.text import number

Lines = list[list[Segment]]
LEAST_ABOVE_READOUT = 6  # rows
LEAST_OF_A_PART = 6  # characters
LABEL_GAP = 2  # characters between the legend and the x label


def picture_of(chart: Chart, width: int, height: int, look: Look) -> Picture:
    """The chart without its title or legend."""
    if isinstance(chart, HeatMap):
        return heat.draw(chart, width, height, look)
    if isinstance(chart, GridMap):
        return grid.draw(chart, width, height, look)
    if isinstance(chart, Intervals):
        return intervals.draw(chart, width, height, look)
    return plots.draw(chart, width, height, look).picture


class Panel:
    """A chart that is drawn once, so that a cursor can move over it cheaply."""

    def __init__(
        self,
        chart: Chart,
        width: int,
        height: int,
        look: Look,
        titled: bool = False,
        keyed: bool = True,
    ) -> None:
        self.chart, self.width, self.look, self.titled = chart, width, look, titled
        self.height = height = height - titled
        self.legend: list[Text] = []
        self._shorter: plots.Drawing | None = None  # for a readout that is taller than the legend
        if not isinstance(chart, Plot):
            self.drawing = plots.Drawing(picture_of(chart, width, height, look))
            return
        if keyed and height > plots.SMALLEST[1]:
            most = min(max(height // 3, 2), height - plots.SMALLEST[1])
            self.legend = legend(chart, look, width, max(height // 5, 1), most)
            if len(self.legend) < most and self._label_needs_a_line(chart):
                self.legend.append(Text())
        self.drawing = plots.draw(chart, width, height - len(self.legend), look)

    def _label_needs_a_line(self, plot: Plot) -> bool:
        """Whether the x label fits only below the legend. A usual one is not worth the row."""
        size = LABEL_GAP + len(plot.x_label)
        is_usual = plot.x_label in ("", *X_LABELS.values())
        return not is_usual and size <= self.width < self.legend[-1].cell_len + size

    def lines(self, console: Console, cursor: float | None = None) -> Lines:
        """`cursor` is a share of the x axis."""
        picture, footer = self.drawing.picture, [line.copy() for line in self.legend]
        if isinstance(self.chart, Plot) and footer and self.drawing.x:
            room = self.width - footer[-1].cell_len - len(self.chart.x_label)
            if cursor is not None and (at := self.x_at(cursor)) is not None:
                footer = self._readout(self.chart, at)
                picture = self._drawing_above(self.chart, len(footer)).with_cursor(at)
            elif room >= LABEL_GAP:
                label = (self.chart.x_label, self.look.style(MUTED))
                footer[-1] = Text.assemble(footer[-1], " " * room, label)
        drawn = picture.lines(self.look)
        title = [Text(self._title, "bold")] if self.titled else []
        return [*self._fit(title, console), *drawn, *self._fit(footer, console)]

    @property
    def _title(self) -> str:
        """If the title is too long, a time at its end loses its unit and keeps its number.

        Then its longest part loses its middle, as panels differ in the ends of their parts.
        """
        if len(title := self.chart.title) <= self.width:
            return title
        title = re.sub(r"· \w+ (?=\d\S*$)", "· ", title)
        longest = max(title.split(" · "), key=len)
        kept = len(longest) - (len(title) - self.width) - 1
        if len(title) <= self.width or kept < LEAST_OF_A_PART:
            return title
        return title.replace(longest, f"{longest[: kept // 2]}…{longest[kept // 2 - kept :]}", 1)

    def x_at(self, cursor: float) -> float | None:
        """What a cursor at this share of the x axis stands on."""
        if isinstance(self.chart, Plot) and self.drawing.x:
            return self._snapped(self.chart, self.drawing.x.value(cursor))
        return None

    def _readout(self, plot: Plot, at: float) -> list[Text]:
        """The values at the cursor, in place of the legend.

        It keeps any rows that it has taken, so the chart holds still.
        """
        place = plot.x_names[round(at)] if plot.x_names else number(at)
        wanted = self.height - (self._shorter or self.drawing).picture.height
        most = max(min(len(self.legend) + 2, self.height - LEAST_ABOVE_READOUT), wanted)
        lines = legend(plot, self.look, self.width, wanted, most, at, f"{plot.x_label} {place}")
        return lines + [Text() for _ in range(wanted - len(lines))]

    def _drawing_above(self, plot: Plot, rows: int) -> plots.Drawing:
        """The chart, in what a footer of so many rows leaves of the panel."""
        if (self._shorter or self.drawing).picture.height != self.height - rows:
            self._shorter = plots.draw(plot, self.width, self.height - rows, self.look)
        return self._shorter or self.drawing

    def _snapped(self, plot: Plot, at: float) -> float:
        """A change of settings under the cursor, or else the nearest x that was measured."""
        changes = np.array([x for trace in plot.traces for x in trace.changes])
        if len(changes) and (scale := self.drawing.x):
            distances = np.abs(scale.place(changes) - scale.place(at))
            if distances.min() <= 0.6 * self.look.dots[0]:
                return float(changes[distances.argmin()])
        lines = [
            trace.whole or trace
            for trace in plot.traces
            if len(trace.x) and trace.kind in ("line", "points")
        ]
        return min(
            (float(s.x[nearest(s, at)]) for s in lines),
            key=lambda x: abs(x - at),
            default=0.0,
        )

    def _fit(self, texts: list[Text], console: Console) -> Lines:
        for text in texts:
            text.truncate(self.width, overflow="ellipsis" if self.width else "crop", pad=True)
        return [segments_of(text, console) for text in texts]


def side_by_side(panels: list[Lines]) -> Lines:
    return [
        [segment for line in row for segment in (*line, Segment(" "))][:-1]
        for row in zip(*panels, strict=True)
    ]
