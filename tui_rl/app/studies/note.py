"""A study's advice, under the charts of its run."""

from collections.abc import Iterable

from rich.segment import Segment
from rich.text import Text
from textual.geometry import Size

from tui_rl.app.widgets.lines import Lines
from tui_rl.experiment import Experiment
from tui_rl.studies.contents import label_of
from tui_rl.views.guide import paragraphs
from tui_rl.views.terminal.picture import MUTED
from tui_rl.views.text import plain


class StudyNote(Lines):
    """One line of keys. A tall screen has room for the advice above it."""

    _shown: tuple[Experiment, str] | None = None

    def show(self, study: Experiment | None, setting: str) -> None:
        """`setting` is the one that a nudge would change."""
        shown = (study, setting) if study else None
        if shown != self._shown:
            if study != (self._shown and self._shown[0]):
                self.refresh(layout=True)
            self._shown = shown
            self.set_class(bool(shown), "filled")
            self.redraw()

    def _text(self, width: int) -> list[Text]:
        if not self._shown:
            return []
        study, setting = self._shown
        is_tall = self.screen.has_class("tall")
        lines = []
        for name, text in paragraphs(study).items():
            if is_tall and name in ("Look for", "Poke"):
                lines += self.wrapped(text, width, 2)
        keys = f"[ ] pokes {plain(setting)} · " if setting else ""
        keys += "^l has the whole text" if is_tall else "^l says what to look for"
        heading = (f" {plain(label_of(study))} ", "bold reverse")
        return [*lines, Text.assemble(heading, " ", (keys, self.look.style(MUTED)))]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._text(width))

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        return [self.text_line(line, width) for line in self._text(width)[-height:]]
