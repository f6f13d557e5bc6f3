"""The lines at the top and the bottom of every screen."""

from collections.abc import Iterable

from rich.segment import Segment
from rich.text import Text
from textual import events

from tui_rl.app.widgets.lines import Lines
from tui_rl.views.terminal.picture import GOOD, MUTED

TABS = {"train": "F2 Train", "runs": "F3 Runs", "studies": "F4 Studies"}
FIRST = ("run", "stop", "pause", "steer")  # actions that lead the key bar
ALWAYS = ("back", "help", "quit")  # these stay when the line is too short for all


class TopBar(Lines):
    status = ""

    def on_mount(self) -> None:
        self.watch(self.app, "status", self._show)

    def _show(self, status: str) -> None:
        self.status = status
        self.redraw()

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        muted, line = self.look.style(MUTED), Text()
        for mode, title in TABS.items():
            line.append(f" {title} ", "bold reverse" if mode == self.app.current_mode else muted)
        status = Text(self.status, self.look.style(GOOD))
        status.truncate(max(width - line.cell_len - 2, 0), overflow="ellipsis")
        gap = " " * (width - line.cell_len - status.cell_len - 1)
        return [self.text_line(Text.assemble(line, gap, status), width)]

    def on_click(self, event: events.Click) -> None:
        x = event.x
        for mode, title in TABS.items():
            if 0 <= x < len(title) + 2:
                self.app.call_later(self.app.run_action, f"go({mode!r})")
            x -= len(title) + 2


class KeyBar(Lines):
    """The keys that work now. Textual's Footer would remount on every change of focus.

    A key's owner may rename it in `key_words`, and put some first in `leading_actions`.
    """

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.redraw())

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        entries: dict[str, Text] = {}
        first = getattr(self.screen.focused, "leading_actions", ())
        key_style = self.look.style(1) + self.app.console.get_style("bold")
        for node, binding, enabled, _ in self.screen.active_bindings.values():
            if enabled and (binding.show or binding.action in first):
                word = getattr(node, "key_words", {}).get(binding.action, binding.description)
                key = (self.app.get_key_display(binding), key_style)
                entries.setdefault(binding.action, Text.assemble(" ", key, f" {word} "))
        last = Text.assemble(*(entries.pop(action) for action in ALWAYS if action in entries))
        line = Text()
        for action in filter(entries.get, dict.fromkeys([*first, *FIRST, *entries])):
            if line.cell_len + entries[action].cell_len + last.cell_len <= width:
                line += entries[action]
        gap = " " * (width - line.cell_len - last.cell_len)
        return [self.text_line(Text.assemble(line, gap, last), width)]
