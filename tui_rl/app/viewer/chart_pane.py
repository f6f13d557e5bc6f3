"""One or more charts, side by side and then in rows."""

import math
from collections.abc import Iterable

from rich.segment import Segment
from rich.text import Text

from tui_rl.app.widgets.lines import Lines
from tui_rl.runs.lengths import Length
from tui_rl.views.charts import Charts, shorten_titles
from tui_rl.views.charts.heights import share_of
from tui_rl.views.charts.plot import Plot
from tui_rl.views.terminal.arrangement import paged
from tui_rl.views.terminal.panel import Panel, side_by_side
from tui_rl.views.text import dotted


class ChartPane(Lines):
    def __init__(self, id: str, keyed: bool = True) -> None:
        super().__init__(id)
        self.charts: Charts = []
        self.message: list[Text] = []  # shown while there are no charts
        self.cursor: float | None = None
        self.pinned: Length | None = None  # the cursor stays here, however the axis changes
        self._keyed, self._needed, self._across, self._heading = keyed, 0, 1, ("", "")
        self._panels: tuple[object, list[Panel]] = (None, [])

    def show(
        self, charts: Charts, subtitle: str = "", brief: bool = False, needed: int = 0
    ) -> None:
        """If they do not all fit, it shows the page with the `needed` one."""
        self.charts, self._needed, self._panels = charts, needed, (None, self._panels[1])
        plot = charts[needed] if needed < len(charts) else None
        if self.pinned and isinstance(plot, Plot) and (plot.axis or plot.is_sweep):
            low, high = plot.x_range or (0, 1)
            if plot.axis == self.pinned.axis and low <= self.pinned.size <= high:
                self.cursor = share_of(self.pinned.size, (low, high), plot.x_log)
            else:
                self.pinned = None
        shared = shorten_titles(charts)
        self._heading = (" · ".join(shared[:1] if brief else shared), subtitle)
        self.entitle(*self._heading)
        self.redraw()

    @property
    def _cursor_panel(self) -> Panel | None:
        """The panel that the cursor reads: the selected configuration's, or else the first."""
        panels, needed = self._panels[1], self.charts[self._needed : self._needed + 1]
        own = (panel for panel in panels if any(panel.chart is chart for chart in needed))
        return next(own, panels[0] if panels else None)

    @property
    def point(self) -> Length | None:
        """Where the cursor stands, if that is on a learning curve."""
        if self.pinned or self.cursor is None or not (panel := self._cursor_panel):
            return self.pinned
        x, chart = panel.x_at(self.cursor), panel.chart
        for axis in ("episode", "step"):
            if x is not None and isinstance(chart, Plot) and chart.axis == axis:
                return Length(axis, round(x))
        return None

    def clear_cursor(self) -> None:
        self.cursor = self.pinned = None
        self.redraw()

    def move_cursor(self, direction: int) -> bool:
        """Move by a column, or to the next point if they are sparse. Return False at the edge."""
        panels = self._panels[1]
        step = 1 / max(panels[0].width - panels[0].drawing.left - 1, 1) if panels else 1.0
        edge = 1.0 if direction < 0 else 0.0  # where a new cursor starts
        wanted = edge if self.cursor is None else self.cursor + direction * step
        if self.cursor is not None and (panel := self._cursor_panel):
            old = panel.x_at(self.cursor)
            while old is not None and 0 <= wanted <= 1 and panel.x_at(wanted) == old:
                wanted += direction * step
        self.cursor, self.pinned = min(max(wanted, 0.0), 1.0), None
        self.redraw()
        return abs(wanted - self.cursor) <= step / 2

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        if not self.charts:
            widest = max((line.cell_len for line in self.message), default=0)
            indent = " " * ((width - widest) // 2)
            lines = [Text()] * ((height - len(self.message)) // 2) + self.message
            return [self.text_line(Text.assemble(indent, line), width) for line in lines]
        if self._panels[0] != (key := (width, height, self.look)):
            count = len(self.charts)
            page, self._across = paged(self.charts, width, height, min(self._needed, count - 1))
            size = ((width + 1) // self._across - 1, height // math.ceil(len(page) / self._across))
            panels = [Panel(self.charts[k], *size, self.look, count > 1, self._keyed) for k in page]
            self._panels = (key, panels)
            some = f"{len(page)} of {count} fit" if len(page) < count else ""
            self.entitle(dotted(self._heading[0], some), self._heading[1])
        drawn = [panel.lines(self.app.console, self.cursor) for panel in self._panels[1]]
        return [
            line
            for first in range(0, len(drawn), self._across)
            for line in side_by_side(drawn[first : first + self._across])
        ]
