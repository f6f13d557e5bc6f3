"""Traces as the dots that they cover in each column, and how they share character cells."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from tui_rl.arrays import Floats, Ints
from tui_rl.views.terminal.picture import FAINT, Look, Picture

BRAILLE = 0x2800
DOTS = np.array([[64, 128], [4, 32], [2, 16], [1, 8]])  # a cell's bits, from the bottom up


class Area(NamedTuple):
    least: Floats  # in dots, for each column of dots; NaN where there is nothing
    most: Floats
    ink: int
    symbol: str  # what it is drawn with where there is no braille
    fill: Literal["line", "points", "raw", "band"]
    dots: tuple[Floats, Floats] | None = None  # the x and y of raw values between those extremes


def by_column(
    x: Floats, low: Floats, high: Floats, columns: int, joined: bool
) -> tuple[Floats, Floats]:
    """The least and the most in each column of dots; NaN where there is nothing."""
    least, most = np.full(columns, np.nan), np.full(columns, np.nan)
    if joined and len(x) > 1:
        with np.errstate(all="ignore"):
            least, most = (np.interp(np.arange(columns), x, y, np.nan, np.nan) for y in (low, high))
    places = np.rint(np.nan_to_num(x, nan=-1)).astype(int)
    inside = (places >= 0) & (places < columns)
    np.fmin.at(least, places[inside], low[inside])
    np.fmax.at(most, places[inside], high[inside])
    return np.rint(least), np.rint(most)


def _unbroken(least: Floats, most: Floats) -> tuple[Floats, Floats]:
    """Where a line jumps, the columns on either side each go half of the way."""
    low, high = least.copy(), most.copy()
    for own, next_to in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
        low[own] = np.fmin(low[own], (least[own] + most[next_to]) // 2 + 1)
        high[own] = np.fmax(high[own], (most[own] + least[next_to]) // 2)
    return np.where(np.isnan(least), np.nan, low), high


def _cells(area: Area, rows: int, look: Look) -> Ints:
    """The dots that it lights in each cell, as bits. Rows count from the top."""
    heights = np.arange(rows * look.dots[1])[:, None]
    least, most = _unbroken(*area[:2]) if area.fill == "line" else area[:2]
    lit = (heights >= least) & (heights <= most)
    if area.dots is not None:  # only where there are values: a bar would read as a curve
        lit = (heights == least) | (heights == most)
        x, y = np.rint(area.dots)
        inside = (x >= 0) & (x < len(least)) & (y >= 0) & (y < len(heights))
        lit[y[inside].astype(int), x[inside].astype(int)] = True
    if look.ascii:
        return lit[::-1].astype(int)
    if area.fill == "band":
        lit &= (heights % 2 == 0) & (np.arange(len(least)) % 2 == 0)
    return np.einsum("rdca,da->rc", lit.reshape(rows, 4, -1, 2), DOTS)[::-1]


def _take_turns(covers: np.ndarray, faint: list[bool], dash: tuple[int, int]) -> Ints:
    """Which area colours each cell. One that several cover goes to whichever has waited longest.

    A turn lasts for a `dash` of so many rows and columns. Faint areas never get two in a row.
    """
    owners, waited, turns = covers.argmax(axis=0), [0] * len(faint), {}

    def priority(area: int) -> tuple[bool, float]:
        """A bright area that has waited goes first, and otherwise has a head start."""
        return (False, waited[area]) if faint[area] else (waited[area] > 0, waited[area] + 1.5)

    columns, rows = np.nonzero(covers.sum(axis=0).T > 1)
    shared = zip(rows.tolist(), columns.tolist(), covers[:, rows, columns].T.tolist(), strict=True)
    for row, column, present in shared:
        turn = (row // dash[0], column // dash[1], *present)
        if turn not in turns:
            rivals = [area for area, is_present in enumerate(present) if is_present]
            turns[turn] = winner = max(rivals, key=priority)
            for area in rivals:
                waited[area] = 0 if area == winner else waited[area] + 1
        owners[row, column] = turns[turn]
    return owners


def paint(
    picture: Picture,
    areas: Sequence[Area],
    left: int,
    rows: int,
    look: Look,
    dash: tuple[int, int] | None = None,
    named: bool = False,
) -> None:
    """Fill the blank cells of the picture's top `rows`, from column `left` on.

    With a `dash`, a shared cell shows the dots of all its areas, and they take turns to colour
    it. Without, it is the first one's. If `named`, each area carries its symbol here and there.
    """
    if not areas:
        return
    cells = np.array([_cells(area, rows, look) for area in areas])
    covers = cells > 0
    if dash:
        owners = _take_turns(covers, [area.ink >= FAINT for area in areas], dash)
        codes = np.bitwise_or.reduce(cells)
    else:
        owners = covers.argmax(axis=0)
        codes = np.take_along_axis(cells, owners[None], 0)[0]
    lit = np.nonzero(codes)
    symbols = np.array([ord(area.symbol) for area in areas])[owners]
    is_symbol = look.ascii or (named and _name_cells(covers, owners))
    codes = np.where(is_symbol, symbols, codes + BRAILLE)
    for row, column, code, owner in np.array([*lit, codes[lit], owners[lit]]).T.tolist():
        if picture.characters[row][left + column] == " ":
            picture.characters[row][left + column] = chr(code)
            picture.inks[row][left + column] = areas[owner].ink


def _name_cells(covers: np.ndarray, owners: Ints) -> np.ndarray:
    """Where to write each line's symbol: a few cells along it, far from the other lines."""
    chosen, (height, width) = np.zeros(owners.shape, bool), owners.shape
    padded = np.pad(covers, ((0, 0), (1, 1), (1, 1)))
    near = sum(padded[:, r : r + height, c : c + width] for r, c in np.ndindex(3, 3))
    everything = np.sum(near, axis=0)
    for area, (own, own_near) in enumerate(zip(covers, np.asarray(near), strict=True)):
        columns, rows = np.nonzero((own & (owners == area)).T)
        crowding = (everything - own_near)[rows, columns]
        for part in np.array_split(np.arange(len(rows)), min(len(rows) // 12 + 2, 6)):
            if len(part):
                best = part[np.argmin(crowding[part] + abs(part - part.mean()) / len(part))]
                chosen[rows[best], columns[best]] = True
    return chosen
