"""Fitting the app to what the terminal can show."""

from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import Theme

from tui_rl.views.picture import Look
from tui_rl.views.text import to_ascii


class AsciiFilter(LineFilter):
    """Applied last, to everything on the screen, so no widget has to know."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(to_ascii(text), style, control) for text, style, control in segments]


def look_for(theme: Theme, no_colour: bool, ascii: bool) -> Look:
    shades = "dark" if theme.dark else "light"
    return Look("none" if no_colour else "ansi" if theme.ansi else shades, ascii)
