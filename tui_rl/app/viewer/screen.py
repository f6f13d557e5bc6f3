"""One run, or several overlaid, on the whole screen."""

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from tui_rl.app.messages import RunAction
from tui_rl.app.run_source import RunSource
from tui_rl.app.tasks import tell
from tui_rl.app.viewer.dashboard_screen import IMPORTED, DashboardScreen
from tui_rl.app.widgets.bars import KeyBar, TopBar

NO_POINT = "Pick a point with ← → to fork there, or press Enter to load the run into the form."


class ViewerScreen(DashboardScreen):
    AUTO_FOCUS = "Dashboard"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "back", "Back", key_display="esc")]

    def __init__(self, sources: Sequence[RunSource], play: bool = False) -> None:
        super().__init__()
        self._sources, self._play = sources, play

    def compose(self) -> ComposeResult:
        yield from (TopBar(), Horizontal(self.change_form, self.dashboard), self.note)
        yield from (self.banner, KeyBar())

    def on_mount(self) -> None:
        self.dashboard.show(self._sources)
        if self._play and not self.dashboard.is_live:
            self.dashboard.action_play()

    def on_screen_resume(self) -> None:
        self.dashboard.update()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "poke":
            return self.is_changing or bool(self.study and len(self.dashboard.sources) == 1)
        return super().check_action(action, parameters)

    def action_poke(self, direction: int) -> None:
        if self.is_changing:
            super().action_poke(direction)
        else:
            self.post_message(RunAction("load", self, self.dashboard.records, nudge=direction))

    def on_key(self, event: events.Key) -> None:
        """Say why a nudge does nothing. The key gets here only if its binding is disabled."""
        if event.character in ("[", "]") and self.dashboard.shown:
            is_imported = all(record.details.imported_from for record in self.dashboard.records)
            tell(self, IMPORTED if is_imported or self.dashboard.point else NO_POINT)

    def action_back(self) -> None:
        if self.dashboard.enlarged:
            self.dashboard.action_enlarge(None)
        elif self.focused is self.change_form:
            self.remove_class("changing")
            self.dashboard.focus()
        elif self.is_active:
            self.dismiss()
