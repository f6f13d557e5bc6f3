"""A column's cells as numbers, with what is needed to complain about those that are not."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.errors import InputError, quoted

WORDS = {"true": "1", "false": "0"} | dict.fromkeys(("", "na", "n/a", "null", "none"), "nan")
MAYBE_THOUSANDS = re.compile(r"\s*[+−-]?[1-9]\d{0,2}[.,]\d{3}\s*")


def number(cell: str) -> float | None:
    """NaN if the cell is blank, and None if it is text. A point or a comma marks the decimals."""
    text = cell.strip().lower().replace("−", "-").replace(",", ".")
    try:
        value = float(WORDS.get(text, text))
    except ValueError:
        return None
    return value if math.isfinite(value) else math.nan


class Cell(NamedTuple):
    line: int
    text: str


class Column:
    def __init__(self, name: str, place: int) -> None:
        self.name, self.place = name, place
        self.varies = False  # within one configuration, as a setting never does
        self.decimal_marks: set[str] = set()  # those that some cell proves: 0.5, but not 1.500
        self._doubtful: dict[str, Cell] = {}  # by mark, the first cell such as 1.500
        self._first_text: Cell | None = None
        self._texts = self._filled = 0
        self._parts: list[Floats] = []

    def extend(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        read = {cell: number(cell) for cell in dict.fromkeys(cells)}  # most columns repeat a lot
        if len(read) == 1:
            values = np.broadcast_to(np.array(read[cells[0]], float), len(cells))  # takes no memory
        else:
            values = np.array([read[cell] for cell in cells], float)
        self._parts.append(values)
        self._filled += int(np.isfinite(values).sum())

        def located(text: str) -> Cell:
            return Cell(lines[cells.index(text)], text)

        if texts := [cell for cell, value in read.items() if value is None]:
            self._texts += sum(read[cell] is None for cell in cells)
            self._first_text = self._first_text or located(texts[0])
        for mark in ".,":
            marked = [cell for cell in read if mark in cell and read[cell] is not None]
            if not all(map(MAYBE_THOUSANDS.fullmatch, marked)):
                self.decimal_marks.add(mark)
            if mark not in self._doubtful and (
                doubtful := next(filter(MAYBE_THOUSANDS.fullmatch, marked), None)
            ):
                self._doubtful[mark] = located(doubtful)

    @property
    def is_blank(self) -> bool:
        return not (self._filled or self._texts)

    @property
    def is_numeric(self) -> bool:
        """Mostly numbers: any text in it is then damage, and not a remark."""
        return self._filled >= max(self._texts, 1)

    def check_decimals(self, proven_marks: set[str]) -> None:
        for mark, cell in self._doubtful.items():
            if proven_marks != {mark}:
                raise self._complaint(
                    cell,
                    "could have a decimal mark or a thousands separator. Write decimals with a "
                    "point, thousands with nothing, and commas between the columns",
                )

    def numbers(self) -> Floats:
        if cell := self._first_text:
            grouped = re.fullmatch(r"-?\d+([.,\s']\d+)+", cell.text.strip())
            advice = ". Remove the thousands separators" if grouped else ""
            raise self._complaint(cell, "is not a number" + advice)
        return np.concatenate([np.empty(0), *self._parts])

    def _complaint(self, cell: Cell, problem: str) -> InputError:
        return InputError(
            f"line {cell.line}: {quoted(cell.text)} in column {quoted(self.name)} {problem}."
        )
