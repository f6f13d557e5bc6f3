"""The base of the widgets that draw themselves."""

from collections.abc import Iterable

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from tui_rl.app.widgets.terminal_style import terminal_style
from tui_rl.views.terminal.picture import MUTED, Look, segments_of

STYLE_BYTES = 40  # of escape codes around each stretch of one colour


class Lines(Widget):
    """Shows what `draw` returns, and sends the terminal only the stretches that changed."""

    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._lines: list[Strip] = []
        self._titles = ("", "")
        self._style: Style | None = None
        self._drawn_for: tuple[int, int] | None = None  # None if it has missed a redraw
        self.bytes_changed = 0  # roughly, by the last redraw

    @property
    def look(self) -> Look:
        return terminal_style(self)

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        raise NotImplementedError

    def redraw(self) -> None:
        width, height = self.size
        self._drawn_for = None
        if not (width and height and self.display):
            return
        self._drawn_for = (width, height)
        old = self._lines
        self._lines = [Strip(line).adjust_cell_length(width) for line in self.draw(width, height)]
        if len(old) != len(self._lines) or (old and old[0].cell_length != width):
            self.refresh()
            return
        self.bytes_changed = 0
        for y, (before, after) in enumerate(zip(old, self._lines, strict=True)):
            if before != after:
                self.bytes_changed += len(after.text.encode()) + STYLE_BYTES * len(after)
                start = _shared_width(before, after)
                end = width - _shared_width(reversed(before), reversed(after))
                self.refresh(Region(start, y, max(end - start, 1), 1))

    def text_line(self, text: Text, width: int) -> list[Segment]:
        text.truncate(width, overflow="ellipsis")
        return segments_of(text, self.app.console)

    def wrapped(self, text: Text, width: int, most_lines: int) -> list[Text]:
        """The text in at most `most_lines`, ending in … if it was cut."""
        lines = list(text.wrap(self.app.console, max(width, 1)))
        if len(lines) > most_lines > 0:  # say so, or half a sentence reads as the whole
            last = lines[most_lines - 1]
            last.rstrip()
            last.truncate(width - 1)
            last.append("…", self.look.style(MUTED))
        return lines[:most_lines]

    def entitle(self, title: str, subtitle: str = "") -> None:
        if (title, subtitle) != self._titles:
            self._titles = (title, subtitle)
            self.border_title, self.border_subtitle = Text(title), Text(subtitle)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual sends no Resize if anything asks for a widget's size between a scroll and the
        # layout that shows it.
        self.on_resize()
        self._style = None
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else Strip.blank(self.size.width)
        if self._style is None:  # once for each paint, as it walks up through every ancestor
            self._style = self.rich_style
        return line.apply_style(self._style)

    def on_resize(self) -> None:
        if self._drawn_for != self.size:
            self.redraw()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.redraw())


def _shared_width(before: Iterable[Segment], after: Iterable[Segment]) -> int:
    width = 0
    for old, new in zip(before, after, strict=False):
        if old != new:
            break
        width += old.cell_length
    return width
