"""A grid of characters with an ink each, and the palettes that turn inks into colours."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby

from rich.color import Color, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

# An ink is a trace's number, FAINT or BAND plus one, HEAT plus a level, or one of the named ones.
FAINT, BAND, HEAT, HEAT_LEVELS = 20, 30, 40, 11  # a level for each of -5 to 5
PLAIN, MUTED, ALERT, GOOD = 60, 61, 62, 63
# A shade is a level of heat, or WALL, PATH or BLANK. An ink from HALVES on is for a half block,
# and packs the shades of its foreground and its background.
WALL, PATH, BLANK, SHADES, HALVES = 11, 12, 13, 14, 100
SYMBOLS = "*o+x#@%&$="  # tell traces apart where colour cannot
VIRIDIS = (
    "#440154",
    "#482475",
    "#414487",
    "#355f8d",
    "#2a788e",
    "#21918c",
    "#22a884",
    "#44bf70",
    "#7ad151",
    "#bddf26",
    "#fde725",
)


SHADE_COLOURS = (*VIRIDIS, "#6c6c6c", "#ff5f5f", None)


def halves(upper: int, lower: int) -> tuple[str, int]:
    """The character and the ink of a cell with these two shades."""
    if upper == lower and upper not in (WALL, PATH):
        return " ", PLAIN if upper == BLANK else HEAT + upper
    if upper == BLANK:
        return "▄", HALVES + lower * SHADES + upper
    return "█" if upper == lower else "▀", HALVES + upper * SHADES + lower


def line_ink(colour: int, faint: bool) -> int:
    return FAINT + colour if faint else colour


def symbol_of(ink: int) -> str:
    return "." if ink >= FAINT else SYMBOLS[ink % len(SYMBOLS)]


@dataclass(frozen=True)
class Look:
    """What the terminal can show."""

    palette: str = "ansi"  # the terminal's own 16 colours, or dark, light or none
    ascii: bool = False

    @property
    def has_colour(self) -> bool:
        return self.palette != "none"

    @property
    def has_shades(self) -> bool:
        return self.palette in ("dark", "light")

    @property
    def dots(self) -> tuple[int, int]:
        """How many dots a cell has, across and down."""
        return (1, 1) if self.ascii else (2, 4)

    @property
    def needs_symbols(self) -> bool:
        """Whether lines would all look alike: braille, and in one colour."""
        return not (self.has_colour or self.ascii)

    @property
    def change(self) -> str:
        """What marks a change of settings on a curve."""
        return "!" if self.ascii else "◆"

    def key(self, colour: int) -> str:
        """What stands for a trace in a legend."""
        return "●" if self.has_colour and not self.ascii else symbol_of(colour)

    def styled_key(self, colour: int, faint: bool = False) -> tuple[str, Style]:
        return self.key(colour), self.style(line_ink(colour, faint))

    def style(self, ink: int) -> Style:
        return _style(self.palette, ink)


COLOURS = {
    "dark": "#5fafff #ffaf5f #5fd787 #ff87d7 #d7d75f #5fd7d7 #af87ff #ff6b6b #afd7af #d7af87",
    "light": "#005fd7 #d75f00 #008700 #d70087 #878700 #008787 #8700d7 #d70000 #5f5f87 #875f00",
    "ansi": "cyan yellow green magenta blue red color(14) color(11) color(10) color(13)",
}
NAMED = {  # muted, alert, good
    "dark": ("#8a8a8a", "#ff6b6b", "#5fd787"),
    "light": ("#6c6c6c", "#d70000", "#008700"),
    "ansi": ("dim", "red", "green"),
    "none": ("dim", "bold", "none"),
}


@cache
def _style(palette: str, ink: int) -> Style:
    if ink >= HALVES:
        first, second = divmod(ink - HALVES, SHADES)
        return Style(color=SHADE_COLOURS[first], bgcolor=SHADE_COLOURS[second])
    if ink >= PLAIN:
        return Style() if ink == PLAIN else Style.parse(NAMED[palette][ink - MUTED])
    if ink >= HEAT:
        return Style(color="#ffffff" if ink - HEAT < 6 else "#000000", bgcolor=VIRIDIS[ink - HEAT])
    if palette == "none":
        return Style(dim=ink >= FAINT)
    colours = COLOURS[palette].split()
    colour = colours[ink % len(colours)]
    if palette == "ansi" or ink < FAINT:
        return Style(color=colour, dim=ink >= FAINT)
    background = ColorTriplet(*[18 if palette == "dark" else 230] * 3)
    faded = blend_rgb(Color.parse(colour).get_truecolor(), background, 0.58 if ink >= BAND else 0.4)
    return Style(color=Color.from_triplet(faded))


class Picture:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = max(width, 0), max(height, 0)
        self.characters = [[" "] * self.width for _ in range(self.height)]
        self.inks = [[PLAIN] * self.width for _ in range(self.height)]

    def write(
        self, row: int, column: int, text: str, ink: int = PLAIN, under: bool = False
    ) -> None:
        """Rows count from the top. With `under`, only blank cells are filled."""
        if 0 <= row < self.height:
            for place, character in enumerate(text, column):
                if 0 <= place < self.width and not (under and self.characters[row][place] != " "):
                    self.characters[row][place], self.inks[row][place] = character, ink

    def centre(self, row: int, text: str) -> None:
        self.write(row, max((self.width - len(text)) // 2, 0), text, MUTED)

    def copy(self) -> "Picture":
        twin = Picture(0, 0)
        twin.width, twin.height = self.width, self.height
        twin.characters, twin.inks = [r[:] for r in self.characters], [r[:] for r in self.inks]
        return twin

    def lines(self, look: Look) -> Iterator[list[Segment]]:
        for characters, inks in zip(self.characters, self.inks, strict=True):
            line, start = [], 0
            for ink, run in groupby(_inks_over_blanks(characters, inks)):
                end = start + len(list(run))
                line.append(Segment("".join(characters[start:end]), look.style(ink)))
                start = end
            yield line

    def __str__(self) -> str:
        return "\n".join("".join(row) for row in self.characters)


def message(text: str, width: int, height: int) -> Picture:
    """A picture with only this text, in its middle."""
    picture = Picture(width, height)
    picture.centre(height // 2, text)
    return picture


def segments_of(text: Text, console: Console) -> list[Segment]:
    """With the style of the whole text, which `Text.render` leaves out."""
    return list(Segment.apply_style(text.render(console), console.get_style(text.style or "none")))


def _inks_over_blanks(characters: list[str], inks: list[int]) -> Iterator[int]:
    """A blank takes the ink before it: each change of ink is bytes to send over SSH."""
    current = PLAIN
    for character, ink in zip(characters, inks, strict=True):
        if character != " " or HEAT <= ink < PLAIN or HEAT <= current < PLAIN or current >= HALVES:
            current = ink
        yield current
