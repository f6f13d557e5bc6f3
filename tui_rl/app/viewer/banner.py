"""The line that says what a nudge will do, while it would fork or steer a run."""

from collections.abc import Iterable, Sequence

from rich.segment import Segment
from rich.text import Text

from tui_rl.app.widgets.lines import Lines


class Banner(Lines):
    heading = ""
    wordings: Sequence[str] = ()

    def show(self, heading: str, wordings: Sequence[str]) -> None:
        """`wordings` go from the longest to the shortest. The first that fits is drawn."""
        self.heading, self.wordings, self.display = heading, wordings, bool(heading)
        self.redraw()

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        heading = (f" {self.heading} ", "bold reverse")
        lines = [Text.assemble(heading, " ", words) for words in self.wordings] or [Text()]
        fitting = next((line for line in lines if line.cell_len <= width), lines[-1])
        return [self.text_line(fitting, width)]
