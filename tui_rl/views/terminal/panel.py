"""A chart with its title and legend, as lines of text for either front end."""

from rich.console import Console
from rich.segment import Segment
from rich.text import Text

from tui_rl.views.charts.plot import HeatMap, Plot
from tui_rl.views.terminal import heat, plots
from tui_rl.views.terminal.legend import legend, nearest, packed
from tui_rl.views.terminal.picture import MUTED, Look
from tui_rl.views.text import number

Lines = list[list[Segment]]


class Panel:
    """Drawn once. A cursor can then move over it without drawing it again."""

    def __init__(
        self,
        chart: Plot | HeatMap,
        width: int,
        height: int,
        look: Look,
        titled: bool = False,
        keyed: bool = True,
    ) -> None:
        self.chart, self.width, self.look, self.titled = chart, width, look, titled
        height -= titled
        self.legend_height, self.brief = 0, False
        if isinstance(chart, HeatMap):
            self.drawing = plots.Drawing(heat.draw(chart, width, height, look))
            return
        if keyed and height > 4:
            most, whole = max(height // 5, 1), legend(chart, look)
            self.brief = len(packed(whole, width, most + 1)) > most or any(
                entry.cell_len > width for entry in whole
            )
            entries = legend(chart, look, brief=True) if self.brief else whole
            self.legend_height = max(len(packed(entries, width, most)), 1)
        self.drawing = plots.draw(chart, width, height - self.legend_height, look)

    def lines(self, console: Console, cursor: float | None = None) -> Lines:
        """`cursor` is a share of the x axis."""
        picture, footer = self.drawing.picture, []
        if isinstance(self.chart, Plot) and self.legend_height:
            entries = legend(self.chart, self.look, brief=self.brief)
            if cursor is not None and self.drawing.x:
                at = self._snapped(self.chart, self.drawing.x.value(cursor))
                picture = self.drawing.with_cursor(at)
                place = self.chart.x_names[round(at)] if self.chart.x_names else number(at)
                entries = [
                    Text(f"{self.chart.x_label} {place}", "bold"),
                    *legend(self.chart, self.look, at, self.brief),
                ]
            footer = packed(entries, self.width, self.legend_height)
            footer += [Text()] * (self.legend_height - len(footer))
            room = self.width - footer[-1].cell_len - len(self.chart.x_label)
            if room >= 2 and cursor is None and self.drawing.x:
                footer[-1] = Text.assemble(
                    footer[-1], " " * room, (self.chart.x_label, self.look.style(MUTED))
                )
        title = [Text(self.chart.title, "bold")] * self.titled
        return [*self._fit(title, console), *picture.lines(self.look), *self._fit(footer, console)]

    @staticmethod
    def _snapped(plot: Plot, at: float) -> float:
        """The nearest x that has a value, so that what is read out was measured."""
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
        return [
            list(Segment.apply_style(text.render(console), console.get_style(text.style or "none")))
            for text in texts
        ]


def side_by_side(panels: list[Lines]) -> Lines:
    return [
        [segment for line in row for segment in (*line, Segment(" "))][:-1]
        for row in zip(*panels, strict=True)
    ]
