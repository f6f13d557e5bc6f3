"""Telling a trainer that began afresh from one that went back to a checkpoint."""

import numpy as np

from tui_rl.arrays import Floats, Ints

MOST = 100
ROWS_FOR_EACH = 10  # a count that falls more often than this is out of order, and not restarted


def is_afresh(before: Floats, first: float) -> bool:
    """Whether a count of steps or episodes has gone back to about where it began."""
    return first <= before[0] or (
        first <= before[-1] and first < max(2 * before[0], before[-1] / 10)
    )


def falls_in(counts: Floats) -> Ints | None:
    """The rows at which a count starts again, or None if it is simply out of order."""
    falls = np.flatnonzero(counts[1:] < counts[:-1]) + 1
    few = len(falls) <= min(max(len(counts) // ROWS_FOR_EACH, 1), MOST)
    return falls if few and (np.diff(falls, prepend=0) > 1).all() else None


def trainings(counts: Floats, rows: Ints) -> list[Ints]:
    """The rows of each. Going back to a checkpoint replaces the rows that came after it."""
    known = np.flatnonzero(np.isfinite(counts[rows]))
    falls = falls_in(counts[rows[known]])
    if falls is None:
        return [rows]
    first, *later = np.split(rows, known[falls])
    found = [first]
    for stretch in later:
        before, start = counts[found[-1]], counts[stretch[0]]
        if is_afresh(before[np.isfinite(before)], start):
            found.append(stretch)
        else:
            found[-1] = np.concatenate([found[-1][: (before >= start).argmax()], stretch])
    return found


def note(replaced: int) -> str:
    return f"Training went back to an earlier point, which replaces {replaced:,} of its rows."
