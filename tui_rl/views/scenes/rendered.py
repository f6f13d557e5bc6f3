"""A frame that an env rendered, in a terminal's cells: its text, or its picture in half blocks."""

from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from rich.terminal_theme import DEFAULT_TERMINAL_THEME

from tui_rl.runs.ansi import styled_lines
from tui_rl.views.terminal.picture import Look
from tui_rl.views.text import plain

Line = list[Segment]
LEVELS = 12  # of each primary. Fewer colours make longer stretches of one, and so fewer bytes
ANSI = np.array([DEFAULT_TERMINAL_THEME.ansi_colors[number] for number in range(16)])
ASCII_SHADES, BLOCK_SHADES = " .:-=+*#%@", " ░▒▓█"
BRIGHTNESS = np.array([0.3, 0.59, 0.11])
# By whether a cell's top half has ink, and whether its bottom half has.
BLOCKS = {(False, False): " ", (True, False): "▀", (False, True): "▄", (True, True): "█"}


def lines_of(frame: Any, width: int, height: int, look: Look) -> list[Line]:
    """A rendered frame, text or pixels, centred in this width and height."""
    is_text = isinstance(frame, str)
    lines = _text(frame, look) if is_text else _picture(frame, width, height, look)
    left = max(width - max(map(Segment.get_line_length, lines), default=0), 0) // 2
    margin: list[Line] = [[]] * (max(height - len(lines), 0) // 2)
    placed = margin + [[Segment(" " * left, Style()), *line] for line in lines]
    return (placed + [[]] * height)[:height]


def _text(frame: str, look: Look) -> list[Line]:
    """A frame of text. Of its escape codes, only colours and emphasis are kept."""

    def kept(style: Style | None) -> Style:
        if style is None:
            return Style()
        if not look.has_colour:
            return Style(bold=style.bold, reverse=bool(style.bgcolor or style.reverse))
        return Style(
            color=style.color, bgcolor=style.bgcolor, bold=style.bold, reverse=style.reverse
        )

    return [
        [Segment(plain(part.text), kept(part.style)) for part in line]
        for line in styled_lines(frame)
    ]


def _picture(pixels: Any, width: int, height: int, look: Look) -> list[Line]:
    from PIL import Image

    image = Image.fromarray(pixels)
    scale = min(width / image.width, 2 * height / image.height)
    scale = int(scale) if scale >= 1 else scale  # so that a small picture's pixels stay alike
    size = max(round(image.width * scale), 1), max(round(image.height * scale / 2), 1) * 2
    if scale >= 1:
        small = np.asarray(image.resize(size, Image.Resampling.NEAREST), float)
    else:
        # Averaging pixels would fade a ball or a pole into the background. So each cell's
        # difference from the background is scaled up to the root mean square of its pixels'.
        background = np.median(pixels[::4, ::4], axis=(0, 1))
        squares = Image.fromarray(((pixels - background) ** 2).sum(axis=2, dtype=np.float32))
        wanted = np.sqrt(np.asarray(squares.resize(size, Image.Resampling.BOX)))
        mean = np.asarray(image.resize(size, Image.Resampling.BOX)) - background
        gain = (wanted / np.maximum(np.linalg.norm(mean, axis=2), 1)).clip(1, 3)
        small = (background + mean * gain[:, :, None]).clip(0, 255)
    if look.ascii or not look.has_colour:
        return _shaded((small[::2] + small[1::2]) / 2, look)
    colours = _colours(small, look).tolist()
    return [_half_blocks(*rows, look) for rows in zip(colours[::2], colours[1::2], strict=True)]


def _colours(pixels: Any, look: Look) -> Any:
    """Each pixel's number among the terminal's 16 colours, or else its 24 bits."""
    if not look.has_shades:
        # Most pictures are paler than those colours, and would all become grey.
        grey = pixels.mean(axis=2, keepdims=True)
        vivid = (grey + 3 * (pixels - grey)).clip(0, 255)
        return ((vivid[:, :, None] - ANSI) ** 2).sum(axis=3).argmin(axis=2)
    step = 255 / (LEVELS - 1)
    return np.rint(np.rint(pixels / step) * step).astype(int) @ [2**16, 2**8, 1]


@lru_cache(maxsize=4096)
def _style(ink: int, background: int | None, has_shades: bool) -> Style:
    def colour(number: int) -> Color:
        return Color.parse(f"#{number:06x}") if has_shades else Color.from_ansi(number)

    return Style(color=colour(ink), bgcolor=None if background is None else colour(background))


def _half_blocks(tops: list[int], bottoms: list[int], look: Look) -> Line:
    """Two rows of pixels as one line, in stretches of two colours: each new pair costs bytes."""
    stretches: list[tuple[list[int], list[tuple[int, int]]]] = []
    for cell in zip(tops, bottoms, strict=True):
        if not stretches or len({*stretches[-1][0], *cell}) > 2:
            stretches.append(([], []))
        colours, cells = stretches[-1]
        colours += [colour for colour in dict.fromkeys(cell) if colour not in colours]
        cells.append(cell)
    line = []
    for colours, cells in stretches:
        background, ink = colours[0], colours[-1]
        text = "".join(BLOCKS[top != background, bottom != background] for top, bottom in cells)
        line.append(Segment(text, _style(ink, background, look.has_shades)))
    return line


def _shaded(cells: Any, look: Look) -> list[Line]:
    """A picture in characters alone. The more a cell differs from the background, the heavier."""
    shades = ASCII_SHADES if look.ascii else BLOCK_SHADES
    contrast = np.sqrt((cells - np.median(cells, axis=(0, 1))) ** 2 @ BRIGHTNESS)
    levels = (contrast / max(contrast.max(), 32) * (len(shades) - 0.9)).astype(int)
    rows = ["".join(shades[level] for level in row) for row in levels.tolist()]
    if not look.has_colour:
        return [[Segment(row, Style())] for row in rows]
    # Greys are left to the terminal, whose own background may be black or white.
    inks = np.where((np.ptp(cells, axis=2) > 60) & (levels > 0), _hues(cells), -1).tolist()
    return [
        [
            Segment(
                "".join(mark for mark, _ in run), Style() if ink < 0 else _style(ink, None, False)
            )
            for ink, run in groupby(zip(row, own, strict=True), key=lambda cell: cell[1])
        ]
        for row, own in zip(rows, inks, strict=True)
    ]


def _hues(cells: Any) -> Any:
    """The terminal's colours 1 to 6 have a bit for each of red, green and blue."""
    middle = (cells.max(axis=2, keepdims=True) + cells.min(axis=2, keepdims=True)) / 2
    hues = (cells > middle) @ [1, 2, 4]
    return np.where(hues == 4, 12, hues)  # the plain blue is often too dark to see
