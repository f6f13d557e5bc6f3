"""Fitting the app to what the terminal can show."""

from rich.segment import Segment
from textual.color import Color
from textual.dom import DOMNode
from textual.filter import LineFilter

from tui_rl.views.terminal.picture import Look
from tui_rl.views.text import to_ascii

ASCII = "ascii"  # the app has this class in ASCII mode


class AsciiFilter(LineFilter):
    """Applied last, to everything on the screen, so no widget has to know."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(to_ascii(text), style, control) for text, style, control in segments]


def terminal_style(node: DOMNode) -> Look:
    app = node.app
    if app.no_color:
        palette = "none"
    elif app.current_theme.ansi:
        palette = "ansi"
    else:
        palette = "dark" if app.current_theme.dark else "light"
    return Look(palette, app.has_class(ASCII))
