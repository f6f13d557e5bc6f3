"""The settings in force on the run that is shown, to fork it or steer it with other values."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from tui_rl.app.keys import FIELD_KEYS
from tui_rl.app.nudging import nudged
from tui_rl.app.tasks import showing_errors
from tui_rl.app.widgets.lines import Lines
from tui_rl.errors import InputError
from tui_rl.settings import Choice, Setting, show
from tui_rl.views.terminal.picture import MUTED
from tui_rl.views.text import plain

STEP_SIZES = ("lr", "alpha")  # what a nudge moves, until the user picks another setting
HELP_LINES = 6
STRUCTURAL = "is structural: the agent is built on it, so only a new run can change it."


class ChangeForm(Lines, can_focus=True):
    """The form draws its own fields, as mounting a widget for each would slow the cursor."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *FIELD_KEYS,
        Binding("enter", "submit", "Apply", key_display="enter"),
    ]

    @dataclass
    class Submitted(Message):
        changes: dict[str, str]

    def __init__(self) -> None:
        super().__init__()
        self.settings: dict[str, Setting] = {}
        self.values: dict[str, Any] = {}
        self.edited: dict[str, str] = {}  # what has been asked for, but is not yet in `values`
        self.current = ""
        self._typing = False

    def show(self, settings: dict[str, Setting], values: dict[str, Any], advised: str = "") -> None:
        """The live settings come first. It opens on the `advised` one, if that is live."""
        usable = (s for s in settings.values() if s.name in values)
        self.settings = {s.name: s for s in sorted(usable, key=lambda s: not s.live)}
        self.values = values
        if self.current not in self.settings:
            names = [*STEP_SIZES, *self.settings]
            if advised in self.settings and self.settings[advised].live:
                names.insert(0, advised)
            self.current = next((name for name in names if name in self.settings), "")
        self.redraw()

    def text(self, name: str) -> str:
        return plain(self.edited.get(name, show(self.values[name])))

    def forget_edits(self) -> None:
        self.edited, self._typing = {}, False
        self.redraw()

    def _live_setting(self) -> Setting:
        if not (setting := self.settings.get(self.current)):
            raise InputError("This run has no settings to change.")
        if not setting.live:
            raise InputError(f"{setting.name} {STRUCTURAL}", setting.name)
        return setting

    def nudge(self, direction: int) -> None:
        setting = self._live_setting()
        moved = nudged(setting, self.text(setting.name), direction)
        if moved != self.text(setting.name):
            self.edited[setting.name] = moved
            self.action_submit()

    def action_submit(self) -> None:
        """Enter steps through a field's few choices, as it does in the experiment's form."""
        with showing_errors(self):
            setting = self._live_setting()
            if not self.edited and isinstance(setting, Choice):
                return self.nudge(1)
            changes = {name: text for name, text in self.edited.items() if text.strip()}
            if not changes:
                raise InputError(f"Type a new value for {setting.name}, or nudge it with [ ].")
            self._typing = False
            self.post_message(self.Submitted(changes))
            self.redraw()

    def action_move(self, step: int) -> None:
        if names := list(self.settings):
            self.current = names[(names.index(self.current) + step) % len(names)]
            self._typing = False
            self.post_message(events.DescendantFocus(self))

    def _type(self, text: str, erased: int = 0) -> None:
        """Type or erase in the current field. The first character replaces the whole value."""
        with showing_errors(self):
            name = self._live_setting().name
            old = self.edited.get(name, "") if self._typing else ""
            self.edited[name], self._typing = old[: max(len(old) - erased, 0)] + plain(text), True
            self.redraw()

    def on_key(self, event: events.Key) -> None:
        if event.key == "backspace":
            self._type("", erased=1)
        elif event.key == "ctrl+u":
            self._type("", erased=len(self.edited.get(self.current, "")))
        elif event.is_printable and event.character:
            self._type(event.character)
        else:
            return
        event.stop()

    def on_paste(self, event: events.Paste) -> None:
        self._type(event.text.strip())

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        if not (setting := self.settings.get(self.current)):
            return []
        muted, room = self.look.style(MUTED), max(height - HELP_LINES - 1, 1)
        rows = [self._row(own, width * 4 // 7) for own in self.settings.values()]
        top = max(list(self.settings).index(self.current) + 1 - room, 0)
        said = Text.assemble(plain(setting.help), (f" Takes {plain(setting.allowed)}.", muted))
        said = said if setting.live else Text(f"{plain(setting.name)} {STRUCTURAL}")
        lines = [*(rows[top:] + [Text()] * room)[:room], Text("─" * width, muted)]
        lines += self.wrapped(said, width, HELP_LINES)
        return [self.text_line(line, width) for line in lines[:height]]

    def _row(self, setting: Setting, label_width: int) -> Text:
        name, text = setting.name, self.text(setting.name)
        mark = "◆" if setting.live else " "
        label = Text(mark + plain(name), "bold" if name in self.edited else "")
        label.truncate(label_width, overflow="ellipsis", pad=True)
        if name == self.current and self._typing:
            text = f"{text}_"[label_width + 1 - self.size.width :]
        highlight = "bold reverse" if self.has_focus else "bold underline"
        style = "" if setting.live else self.look.style(MUTED)
        value = (text, highlight if name == self.current else "")
        return Text.assemble(label, " ", value, style=style)
