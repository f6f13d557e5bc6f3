"""The lines at the top and the bottom of every screen."""

from collections.abc import Iterable

from rich.segment import Segment
from rich.text import Text
from textual import events

from tui_rl.app.lines import Lines
from tui_rl.views.picture import GOOD, MUTED

TABS = {"train": "F2 Train", "runs": "F3 Runs", "studies": "F4 Studies"}
FIRST = ("run", "stop", "pause")
REPLAYING = ("play", "scrub(1)", "step(1)", "speed(1)", "watch")
ALWAYS = ("back", "help", "quit")  # these stay when the line is too short for all


class TopBar(Lines):
    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        muted, line = self.app.look.style(MUTED), Text()
        for mode, title in TABS.items():
            line.append(f" {title} ", "bold reverse" if mode == self.app.current_mode else muted)
        status = Text(self.app.status(), self.app.look.style(GOOD))
        status.truncate(max(width - line.cell_len - 2, 0), overflow="ellipsis")
        return [
            self.text_line(
                Text.assemble(line, " " * (width - line.cell_len - status.cell_len - 1), status),
                width,
            )
        ]

    def on_click(self, event: events.Click) -> None:
        x = event.x
        for mode, title in TABS.items():
            if 0 <= x < len(title) + 2:
                self.app.switch_mode(mode)
            x -= len(title) + 2


class KeyBar(Lines):
    """The keys that work now. Textual's Footer would remount on every change of focus."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.redraw())

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        entries: dict[str, Text] = {}
        first = REPLAYING if getattr(self.screen.focused, "replaying", False) else ()
        for active in self.screen.active_bindings.values():
            if ((binding := active.binding).show or binding.action in first) and active.enabled:
                key = (
                    self.app.get_key_display(binding),
                    self.app.look.style(1) + self.app.console.get_style("bold"),
                )
                entries.setdefault(
                    binding.action, Text.assemble(" ", key, f" {binding.description} ")
                )
        last = Text.assemble(*(entries.pop(action) for action in ALWAYS if action in entries))
        line = Text()
        for action in filter(entries.get, dict.fromkeys([*first, *FIRST, *entries])):
            if line.cell_len + entries[action].cell_len + last.cell_len <= width:
                line += entries[action]
        return [
            self.text_line(
                Text.assemble(line, " " * (width - line.cell_len - last.cell_len), last), width
            )
        ]
