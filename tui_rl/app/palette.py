"""What the command palette lists, from the keys' own declarations and the studies."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from tui_rl.app.messages import StartStudy
from tui_rl.app.viewer.dashboard_screen import DashboardScreen
from tui_rl.studies.contents import contents


def _is_listed(binding: Binding) -> bool:
    """A pair of keys needs a direction, so it is left out, as is the palette itself."""
    is_pair = binding.action.endswith("(1)")
    return bool(binding.tooltip) and not is_pair and binding.action != "command_palette"


def key_commands(app: App[Any], screen: Screen[Any]) -> Iterator[SystemCommand]:
    for node in (*screen.query("Dashboard, RunTable, StudyTable"), screen, app):
        inherited = DashboardScreen.BINDINGS if isinstance(node, DashboardScreen) else []
        for binding in (*inherited, *node.BINDINGS):
            if isinstance(binding, Binding) and _is_listed(binding):
                run = partial(app.call_later, app.run_action, binding.action, node)
                yield SystemCommand(
                    binding.tooltip, app.get_key_display(binding).split(",")[0], run
                )


def study_commands(app: App[Any]) -> Iterator[SystemCommand]:
    for study in contents():
        start = partial(app.post_message, StartStudy(study.name or ""))
        yield SystemCommand(f"Run study {study.name}", study.guide.title, start)
