"""A table with a cursor, which draws only the rows that are in view."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.message import Message

from tui_rl.app.widgets.lines import Lines
from tui_rl.views.tables.layout import Column, Row, fitted

CURSOR_BANDS = {"dark": Style(bgcolor="#303a4a"), "light": Style(bgcolor="#c6d4e8")}


class TableView(Lines, Generic[Row]):
    class Moved(Message):
        pass

    def __init__(self, layout: Callable[..., Any] = fitted, id: str | None = None) -> None:
        super().__init__(id)
        self.columns: Sequence[Column[Row]] = []
        self.rows: list[Row] = []
        self.cursor, self.shows_cursor = 0, True
        self.sorted_by: str | None = None
        self.reverse = False
        self._lay_out = layout
        self._top = 0
        self._drawn: tuple[Any, list[list[Segment]]] = (None, [])

    @property
    def selected(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    def in_order(self, columns: Sequence[Column[Row]], rows: Iterable[Row]) -> list[Row]:
        key = next((column.key for column in columns if column.title == self.sorted_by), None)
        ordered = sorted(rows, key=key) if key else list(rows)
        return ordered[::-1] if self.reverse else ordered

    def sort_by_next(self) -> None:
        sortable = (column.title for column in self.columns if column.key and column.title != "#")
        titles = [None, *sortable]
        place = titles.index(self.sorted_by) if self.sorted_by in titles else 0
        self.sorted_by, self.reverse = titles[(place + 1) % len(titles)], False

    def show(self, columns: Sequence[Column[Row]], rows: list[Row], cursor: int) -> None:
        self.columns, self.rows = columns, rows
        self.cursor, self._drawn = max(min(cursor, len(rows) - 1), 0), (None, [])
        self.redraw()

    def action_move(self, rows: int) -> None:
        self.cursor = max(min(self.cursor + rows, len(self.rows) - 1), 0)
        self.redraw()
        self.post_message(self.Moved())

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        room = max(height - 1, 1)
        top = min(self._top, self.cursor, len(self.rows) - room)
        self._top = max(top, self.cursor - room + 1, 0)  # the cursor stays in view
        key = (self._top, width, room, self.look)
        if self.rows and self._drawn[0] != key:
            in_view, console = self.rows[self._top : self._top + room], self.app.console
            table = self._lay_out(self.columns, in_view, width, self.sorted_by, self.reverse)
            options = console.options.update(width=width, height=None)
            self._drawn = (key, console.render_lines(table, options))
        lines = self._drawn[1][:]
        if self.rows and self.shows_cursor:
            look, place = self.look, 1 + self.cursor - self._top
            band = CURSOR_BANDS.get(look.palette, Style(reverse=True))
            lines[place] = list(Segment.apply_style(lines[place], post_style=band))
        return lines

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.action_move(self._top + offset.y - 1 - self.cursor)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)
