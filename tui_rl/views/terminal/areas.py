"""Areas of braille dots: bands, raw values, and lines too jagged to draw stroke by stroke."""

from typing import Literal, NamedTuple

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.views.terminal.picture import Picture, symbol_of

BRAILLE = 0x2800
DOTS = np.array([[64, 128], [4, 32], [2, 16], [1, 8]])  # a cell's bits, from the bottom up


class Area(NamedTuple):
    least: Floats  # in dots, for each column of dots; NaN where there is nothing
    most: Floats
    ink: int
    fill: Literal["line", "raw", "band"]


def paint(picture: Picture, area: Area, left: int, rows: int, dots: tuple[int, int]) -> None:
    """Fill the blank cells of the picture's top `rows`, from column `left` on."""
    heights = np.arange(rows * dots[1])[:, None]
    least, most = np.rint(area.least), np.rint(area.most)
    lit = (heights >= least) & (heights <= most)
    if dots == (1, 1):
        codes = lit * ord(symbol_of(area.ink))
    else:
        pattern = (heights % 2 == 0) & (np.arange(len(least)) % 2 == 0)
        if area.fill == "raw":  # its extremes and its spikes show in full
            spike = ~np.roll(lit, 1, axis=1) & ~np.roll(lit, -1, axis=1)
            pattern = pattern | spike | (heights == least) | (heights == most)
        lit &= pattern | (area.fill == "line")
        codes = (lit.reshape(rows, 4, -1, 2) * DOTS[:, None, :]).sum(axis=(1, 3))
        codes = np.where(codes, codes + BRAILLE, 0)
    for row, line in enumerate(codes[::-1].tolist()):
        characters, inks = picture.characters[row], picture.inks[row]
        for column, code in enumerate(line, left):
            if code and characters[column] == " ":
                characters[column], inks[column] = chr(code), area.ink
