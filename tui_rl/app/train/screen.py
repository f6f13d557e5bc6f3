"""The form, beside the run that it started last."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from tui_rl.app.keys import TRAIN_KEYS
from tui_rl.app.messages import Train
from tui_rl.app.run_source import RunSource
from tui_rl.app.tasks import show_error, tell
from tui_rl.app.train.form import CHOOSERS, Form
from tui_rl.app.train.form_state import FormState
from tui_rl.app.viewer.dashboard_screen import DashboardScreen
from tui_rl.app.viewer.earlier_pokes import pokes_behind
from tui_rl.app.widgets.bars import KeyBar, TopBar
from tui_rl.experiment import Experiment

WELCOME = {
    "Ctrl-R": "train what the form shows",
    "↑ ↓": "pick a field; Enter opens a list",
    "[ ]": "nudge a value and train again",
    "Ctrl-F": "fork a run; Ctrl-S steers one",
    "Ctrl-G": "copy the algorithm, to edit it",
    "Esc": "go to the charts and back",
    "F3": "replay an example or a saved run",
    "F4": "run a figure of Sutton and Barto's",
    "?": "see every key",
}


class TrainScreen(DashboardScreen):
    AUTO_FOCUS = "#algorithm"
    BINDINGS: ClassVar[list[BindingType]] = [*TRAIN_KEYS]

    def __init__(self, state: FormState, code: Sequence[Path]) -> None:
        super().__init__()
        self.form = Form(state, code)
        self._has_new_code = False
        # Textual would mount the screen, and then style it all again for its size.
        app = self.app
        both = (app.HORIZONTAL_BREAKPOINTS, app.VERTICAL_BREAKPOINTS)
        for size, breakpoints in zip(app.size, both, strict=True):
            self.add_class(max(b for b in breakpoints or () if b[0] <= size)[1], update=False)

    def compose(self) -> ComposeResult:
        self.dashboard.main.message = [Text("Welcome to tui-rl", "bold"), Text()]
        self.dashboard.main.message += [
            Text.assemble((f"{keys:>6}", "bold"), f"  {meaning}")
            for keys, meaning in WELCOME.items()
        ]
        yield TopBar()
        yield Horizontal(self.form, self.change_form, self.dashboard)
        yield self.note
        yield self.banner
        yield KeyBar()

    @property
    def study(self) -> Experiment | None:
        held = self.form.state.study
        return held.experiment if held and held.experiment.guide.has_text else super().study

    def poked_setting(self, study: Experiment) -> str:
        nudges = self.form.state.study and self.form.current not in CHOOSERS
        return self.form.current if nudges else ""

    def on_form_field_changed(self) -> None:
        self.sync()

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        if not self.stack_updates:  # it has only just been styled
            event.refresh_styles = False
        self.dashboard.update()
        self._train_saved_code()

    def on_form_code_saved(self) -> None:
        self._has_new_code = True
        self._train_saved_code()

    def _train_saved_code(self) -> None:
        """Train newly saved code, but only once this screen is in view."""
        if self._has_new_code and self.is_current:
            self._has_new_code = False
            if not (problem := self.form.code.problem):
                self.app.clear_notifications()
                self.post_message(Train(poke=True))
            elif self.dashboard.enlarged:  # the form, which says so too, is hidden
                show_error(self, problem)

    def show(self, source: RunSource, poked: bool = False) -> None:
        earlier = [*self.dashboard.records[::-1], *self.dashboard.earlier_pokes] if poked else []
        self.change_form.current = ""  # a fork of this run opens on its own usual setting
        self.dashboard.show([source], pokes_behind([source.record], earlier))
        self.refresh_bindings()
        if source.session:
            self.form.watch_settings_code(source.record.details.sources)

    def change_began(self) -> None:
        """The run's own settings take the place of the form, which may describe another run."""
        if not self.has_class("changing"):
            self.add_class("changing")
            if self.form.current in self.change_form.settings:
                self.change_form.current = self.form.current
        if self.focused and self.form in self.focused.ancestors:
            self.change_form.focus()

    def change_ended(self) -> None:
        had_focus = self.focused is self.change_form
        super().change_ended()
        if had_focus:
            self.form.focus_current()

    async def open_form(self) -> None:
        self.stop_changing()
        self.dashboard.action_enlarge(None)
        await self.form.rebuild()
        self.form.focus_suggested()

    def action_poke(self, direction: int) -> None:
        if self.is_changing:
            super().action_poke(direction)
        elif self.form.current in CHOOSERS:
            tell(self, "Move down to a setting to nudge it.")
        elif self.form.nudge(direction):
            self.post_message(Train(poke=True))

    def action_cross(self) -> None:
        if self.dashboard.enlarged:
            self.dashboard.action_enlarge(None)
        elif self.dashboard.has_focus and self.is_changing:
            self.change_form.focus()
        elif self.dashboard.has_focus:
            self.form.focus_current()
        else:
            self.dashboard.focus()

    def action_reset(self) -> None:
        self.stop_changing()
        self.form.reset()

    def action_copy_code(self) -> None:
        self.stop_changing()
        self.form.copy_code()
