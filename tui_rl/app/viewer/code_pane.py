"""How the user's code differs between the runs on display."""

from collections.abc import Iterable, Sequence

from rich.segment import Segment
from rich.text import Text

from tui_rl.app.widgets.lines import Lines


class CodePane(Lines):
    def __init__(self) -> None:
        super().__init__("code")
        self.diff: Sequence[Text] = ()
        self._top = 0

    def show(self, diff: Sequence[Text]) -> None:
        self.diff, self._top = diff, 0
        self.redraw()

    def action_move(self, lines: int) -> None:
        self._top = max(self._top + lines, 0)
        self.redraw()

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        is_enlarged = self.screen.has_class("enlarged")
        # A small pane has room for the changes, but not for the lines around them.
        diff = [line for line in self.diff if is_enlarged or line.plain.startswith(("+", "-"))]
        lines: list[Text] = []
        for line in diff:
            lines += line.wrap(self.app.console, width)
            if len(lines) > self._top + height:
                break
        if is_enlarged:
            self._top = max(min(self._top, len(lines) - height), 0)
            keys = "↑↓ Scroll" if len(lines) > height else ""
        else:
            self._top, keys = 0, "D Full"
        self.entitle("Code that differs", keys)
        return [self.text_line(line, width) for line in lines[self._top :][:height]]
