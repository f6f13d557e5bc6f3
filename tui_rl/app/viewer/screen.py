"""One run, or several overlaid, on the whole screen."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from tui_rl.app.run_source import RunSource
from tui_rl.app.viewer.dashboard import Dashboard
from tui_rl.app.widgets.bars import KeyBar, TopBar


class ViewerScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "back", "Back", key_display="esc")]

    def __init__(self, sources: Sequence[RunSource], play: bool = False) -> None:
        super().__init__()
        self.dashboard = Dashboard()
        self._sources, self._play = sources, play

    def compose(self) -> ComposeResult:
        yield from (TopBar(), self.dashboard, KeyBar())

    def on_mount(self) -> None:
        self.dashboard.show(self._sources)
        if self._play and not self.dashboard.is_live:
            self.dashboard.action_play()

    def on_screen_resume(self) -> None:
        self.dashboard.update()

    def action_back(self) -> None:
        if self.dashboard.enlarged:
            self.dashboard.action_enlarge(None)
        elif self.is_active:
            self.dismiss()
