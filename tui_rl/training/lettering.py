"""What an env renders as text, drawn as a terminal would show it."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.terminal_theme import MONOKAI

from tui_rl.runs.ansi import styled_lines

CELL_WIDTH, CELL_HEIGHT = 0.6, 1.16  # of DejaVu Sans Mono, for a size of 1
LARGEST_SIZE = 40
MOST_COLUMNS, MOST_ROWS = 160, 80  # any more would be too small to read


def pictures_of(texts: list[str], most_pixels: int) -> Iterator[Image.Image]:
    """All of one size, with letters as large as will fit. Their ANSI colours are kept."""
    import matplotlib

    pages = [styled_lines(text) for text in texts]
    longest = max(Segment.get_line_length(line) for page in pages for line in page)
    columns, rows = min(longest + 2, MOST_COLUMNS), min(max(map(len, pages)) + 1, MOST_ROWS)
    size = min(int(most_pixels / max(columns * CELL_WIDTH, rows * CELL_HEIGHT)), LARGEST_SIZE)
    width, height = int(size * CELL_WIDTH), int(size * CELL_HEIGHT)
    font = ImageFont.truetype(
        Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf"), size
    )
    for page in pages:
        image = Image.new("RGB", (columns * width, rows * height), MONOKAI.background_color)
        draw = ImageDraw.Draw(image)
        for row, line in enumerate(page):
            x, y = width, row * height + height // 2
            for text, style, _ in line:
                ink, paper = _colours(style or Style())
                for letter in text:
                    wide = width * cell_len(letter)
                    if wide:
                        draw.rectangle((x, y, x + wide - 1, y + height - 1), paper)
                    draw.text((x, y), letter, ink, font)
                    x += wide
        yield image


def _colours(style: Style) -> tuple[tuple[int, ...], tuple[int, ...]]:
    ink, paper = MONOKAI.foreground_color, MONOKAI.background_color
    if style.color:
        ink = style.color.get_truecolor(MONOKAI)
    if style.bgcolor:
        paper = style.bgcolor.get_truecolor(MONOKAI, foreground=False)
    return (paper, ink) if style.reverse else (ink, paper)
