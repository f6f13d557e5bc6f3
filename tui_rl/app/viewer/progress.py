"""The lines under a dashboard: the runs' notes, and then their progress or what went wrong."""

from collections.abc import Iterable

from rich.segment import Segment
from rich.text import Text

from tui_rl.app.widgets.lines import Lines
from tui_rl.views.picture import ALERT, MUTED

ERROR_LINES = 4


class Progress(Lines):
    share, words, problem = 0.0, "", ""

    def show(self, share: float, words: str, problem: str, width: int) -> None:
        self.share, self.words, self.problem = share, words, problem
        self.styles.height = min(len(self._wrapped_problem(width)), ERROR_LINES)
        self.redraw()

    def _wrapped_problem(self, width: int) -> list[Text]:
        text = Text(self.problem, self.look.style(ALERT))
        return list(text.wrap(self.app.console, max(width - 1, 1)))

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        look = self.look
        if self.problem:
            lines = self._wrapped_problem(width)
            lines[height - 1 :] = [Text(" ", look.style(ALERT)).join(lines[height - 1 :])]
            return [self.text_line(Text.assemble(" ", line), width) for line in lines]
        length = max(width - max(len(self.words), min(40, width // 2)) - 3, 0) if self.words else 0
        done = round(self.share * length)
        rest = ("." if look.ascii else "─") * (length - done)
        bar = Text.assemble(" ", ("━" * done, look.style(0)), (rest, look.style(MUTED)))
        return [self.text_line(bar.append(f" {self.words}"), width)]
