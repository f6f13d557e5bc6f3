"""Numbers as shades, for heat maps and gridworlds."""

import math
from typing import Any

import numpy as np

from tui_rl.arrays import Floats, Ints
from tui_rl.views.terminal.picture import (
    ALERT,
    BLANK,
    HEAT,
    HEAT_LEVELS,
    MUTED,
    PATH,
    PLAIN,
    WALL,
    Look,
    Picture,
    halves,
)
from tui_rl.views.text import fixed, number

# Where there is no colour for them: the levels, then a wall and a path.
CHARACTERS, ASCII_CHARACTERS = "··░░░▒▒▓▓▓█╳@ ", ".,:-=+o*%&#X@ "


def levels(values: Floats, limits: tuple[float, float]) -> Ints:
    """Each value's shade: 0 at the first limit, brightest at the second, blank if not finite."""
    low, high = (end / 2 for end in limits)  # halved, so that the span cannot overflow
    with np.errstate(all="ignore"):
        shares = (values / 2 - low) / (high - low) if high != low else values * 0
    found = np.rint(np.nan_to_num(shares).clip(0, 1) * (HEAT_LEVELS - 1)).astype(int)
    return np.where(np.isfinite(values), found, BLANK)


def ink_of(shade: Any, look: Look) -> int:
    """The ink for text on this shade."""
    return HEAT + shade if look.has_shades and shade < HEAT_LEVELS else PLAIN


def paint(
    picture: Picture, top: int, left: int, lines: int, columns: int, shades: Ints, look: Look
) -> None:
    """Stretch or shrink the shades to these lines and columns. In colour, a line holds two."""
    is_even = lines % len(shades) == 0 or lines >= 2 * len(shades)
    each = 2 if look.has_shades and not (look.ascii or is_even) else 1  # rows in a line
    shown = _resampled(_resampled(shades, each * lines).T, columns).T.tolist()
    characters = ASCII_CHARACTERS if look.ascii else CHARACTERS
    for line, rows in enumerate(zip(shown[::each], shown[each - 1 :: each], strict=True), top):
        for column, (upper, lower) in enumerate(zip(*rows, strict=True), left):
            if look.has_shades:
                picture.write(line, column, *halves(upper, lower))
            else:
                ink = {WALL: MUTED, PATH: ALERT}.get(upper, PLAIN)
                picture.write(line, column, characters[upper], ink)


def _resampled(shades: Ints, count: int) -> Ints:
    """The nearest row to each of `count`, but a path is never lost between two."""
    found = shades[((np.arange(count) + 0.5) * len(shades) / count).astype(int)]
    if count < len(shades):
        starts = np.arange(count) * len(shades) // count
        on_path = np.logical_or.reduceat(shades == PATH, starts)
        found = np.where(on_path, PATH, found)
    return found


def write_scale(
    picture: Picture, row: int, left: int, ends: tuple[float, float], look: Look
) -> int:
    """Write the shades between their two end values, and return the column after them."""
    darkest, brightest = (number(end, 3) for end in ends)
    start = left + len(darkest) + 1
    picture.write(row, left, darkest, MUTED)
    if darkest == brightest:
        return start
    size = min(max(picture.width - start - len(brightest) - 1, 2), HEAT_LEVELS)
    steps = np.linspace(0, HEAT_LEVELS - 1, size).round().astype(int)
    paint(picture, row, start, 1, size, steps[None], look)
    if (end := start + size + 1 + len(brightest)) <= picture.width:  # half a number would mislead
        picture.write(row, start + size + 1, brightest, MUTED)
    return end


def value_texts(values: Floats, room: int) -> list[list[str]] | None:
    """The values as text, all with the same decimals. None if two digits do not fit `room`."""
    known = values[np.isfinite(values)]
    if not len(known):
        return None
    place = math.floor(math.log10(np.abs(known).max() or 1))
    most_digits = 2 if place < 0 else 3
    most, fewest = max(most_digits - 1 - place, 0), max(1 - place, 0)  # decimals
    if (known % 1 == 0).all():
        most = fewest = 0
    for decimals in range(min(most, room), fewest - 1, -1):
        ends = (fixed(end, decimals) for end in (known.min(), known.max()))
        if max(map(len, ends)) <= room:
            rows = values.tolist()
            return [[fixed(v, decimals) if math.isfinite(v) else "" for v in row] for row in rows]
    return None
