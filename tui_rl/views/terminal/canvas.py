"""A plotext figure to draw strokes on."""

from typing import Any

import numpy as np
from plotext._figure import _figure_class  # its public functions share one global figure

from tui_rl.views.terminal.picture import MUTED, Look, Picture, symbol_of


class Canvas:
    """Its coordinates are its own dots."""

    def __init__(self, width: int, height: int, look: Look, left: int = 0, bottom: int = 0) -> None:
        self.look, self.left, self.bottom = look, left, bottom
        self.columns, self.rows = width - left, height - bottom
        self.across, self.down = look.dots
        self.aspect = 2 * self.across / self.down  # a dot's height over its width
        self.x_dots, self.y_dots = self.columns * self.across, self.rows * self.down
        self.figure = figure = _figure_class()
        figure._limit_size(False, False)
        figure.plot_size(width, height)
        figure.xaxes(bottom > 1, False)
        figure.yaxes(left > 0, False)
        figure.xlim(0, self.x_dots - 1)
        figure.ylim(0, self.y_dots - 1)
        figure.xticks([])
        figure.yticks([])
        figure.ticks_color(MUTED)
        figure.scatter([-2], [-2])  # without any data it would leave the axes out

    def stroke(
        self, x: Any, y: Any, ink: int, joined: bool = True, symbol: str | None = None
    ) -> None:
        if len(x):
            marker = "braille" if self.down > 1 else symbol or symbol_of(ink)
            draw = self.figure.plot if joined else self.figure.scatter
            x, y = np.rint(x).tolist(), np.rint(y).tolist()
            draw(x, y, color=ink, marker=marker)

    def cell(self, x: float, y: float) -> tuple[int, int]:
        """The row and column of a dot."""
        return self.rows - 1 - round(y) // self.down, self.left + round(x) // self.across

    def picture(self) -> Picture:
        monitor = self.figure.monitor
        monitor.matrix.set_canvas = lambda: None  # the cells are wanted, not a string of escapes
        monitor.build_plot()
        picture = Picture(self.columns + self.left, self.rows + self.bottom)
        picture.characters = monitor.matrix.marker[::-1]
        picture.inks = [
            [ink if type(ink) is int else MUTED for ink in row]
            for row in monitor.matrix.fullground[::-1]
        ]
        return picture
