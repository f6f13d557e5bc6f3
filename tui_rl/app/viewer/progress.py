"""The lines under a dashboard's table: what the user should know, and how far the run has got."""

from collections.abc import Iterable, Sequence

from rich.segment import Segment
from rich.text import Text

from tui_rl.app.widgets.lines import Lines
from tui_rl.views.terminal.picture import MUTED


class Notes(Lines):
    lines: Sequence[Text] = ()

    def show(self, notes: Sequence[Text], width: int, most_lines: int) -> None:
        """The longest notes are cut short first."""
        for each in range(most_lines, 0, -1):
            self.lines = [line for note in notes for line in self.wrapped(note, width, each)]
            if len(self.lines) <= most_lines:
                break
        else:
            more = Text("… t shows more", self.look.style(MUTED))
            self.lines = [*self.lines[: most_lines - 1], more]
        self.styles.height = len(self.lines)
        self.redraw()

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        return [self.text_line(line, width) for line in self.lines]


class Progress(Lines):
    share, words = 0.0, ""

    def show(self, share: float, words: str) -> None:
        self.share, self.words = share, words
        self.redraw()

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        look = self.look
        length = max(width - max(len(self.words), min(40, width // 2)) - 3, 0) if self.words else 0
        done = round(self.share * length)
        rest = ("." if look.ascii else "─") * (length - done)
        bar = Text.assemble(" ", ("━" * done, look.style(0)), (rest, look.style(MUTED)))
        return [self.text_line(bar.append(f" {self.words}"), width)]
