"""Reading a frame that an env has rendered as text."""

from rich.console import Console
from rich.segment import Segment
from rich.text import Text


def styled_lines(frame: str) -> list[list[Segment]]:
    """The frame's lines. Its colours become styles, and other escapes are dropped."""
    frame = frame.replace("\r\n", "\n").replace("\a", "\x1b\\")  # rich knows only this ending
    text, console = Text.from_ansi(frame.strip("\n")), Console()
    text.expand_tabs(8)
    return [list(line.render(console)) for line in text.split("\n")]
