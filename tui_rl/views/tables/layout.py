"""Rich tables that drop their least important columns to fit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table
from rich.text import Text

Row = TypeVar("Row")
GAP = 2
MINOR = 6  # columns of this importance or less


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: str
    cell: Callable[[Row], str | Text]
    key: Callable[[Row], Any] | None = None  # sorts the most interesting first
    importance: int = 5
    left: bool = False
    least: int | None = None  # if set, it may be cut to this width to make room
    ample: int = 0  # and it gets up to this width before any minor column is shown
    keeps_end: bool = False  # a cut then takes out the middle


def nan_last(value: float) -> float:
    """A sorting key."""
    return math.inf if math.isnan(value) else value


def _as_rich(cell: str | Text) -> Text:
    return cell if isinstance(cell, Text) else Text(cell)  # a str would be read as markup


def _without_middle(cell: Text, size: int) -> Text:
    if len(cell) <= size or size < 3:
        return cell
    start = size // 4
    return Text.assemble(cell[:start], "…", cell[len(cell) - (size - start - 1) :])


def _laid_out(
    columns: Sequence[Column[Row]],
    rows: Sequence[Row],
    width: int,
    sorted_by: str | None,
    reverse: bool,
) -> list[tuple[Column[Row], int, list[Text]]]:
    """The columns that fit: each with its width, and its cells from the title down."""
    arrow = "▲" if reverse else "▼"
    cells = [
        [
            Text(column.title + arrow if column.title == sorted_by else column.title),
            *(_as_rich(column.cell(row)) for row in rows),
        ]
        for column in columns
    ]
    wanted = [max(1, *(cell.cell_len for cell in own)) for own in cells]
    sizes = [min(size, column.least or size) for size, column in zip(wanted, columns, strict=True)]
    kept: list[int] = []
    room = width + GAP

    def widen(i: int, size: int) -> None:
        nonlocal room
        extra = max(min(size - sizes[i], room), 0)
        sizes[i], room = sizes[i] + extra, room - extra

    priorities = [(column.title != sorted_by, -column.importance) for column in columns]
    for i in sorted(range(len(columns)), key=priorities.__getitem__):
        if columns[i].importance <= MINOR:
            for major in kept:
                widen(major, min(wanted[major], columns[major].ample))
        if sizes[i] + GAP <= room or not kept:
            kept.append(i)
            room -= sizes[i] + GAP
    for i in kept:
        widen(i, wanted[i])
        if columns[i].keeps_end:
            cells[i][1:] = [_without_middle(cell, sizes[i]) for cell in cells[i][1:]]
    return [(columns[i], sizes[i], cells[i]) for i in sorted(kept)]


def fitted(
    columns: Sequence[Column[Row]],
    rows: Sequence[Row],
    width: int,
    sorted_by: str | None = None,
    reverse: bool = False,
) -> Table:
    table = Table(box=None, padding=(0, GAP, 0, 0), pad_edge=False, header_style="bold")
    shown = _laid_out(columns, rows, width, sorted_by, reverse)
    for column, size, cells in shown:
        justify: Any = "left" if column.left else "right"
        table.add_column(cells[0], width=size, justify=justify, no_wrap=True, overflow="ellipsis")
    for row in zip(*(cells[1:] for _, _, cells in shown), strict=True):
        table.add_row(*row)
    return table


def aligned(
    columns: Sequence[Column[Row]],
    rows: Sequence[Row],
    width: int,
    sorted_by: str | None = None,
    reverse: bool = False,
) -> Segments:
    """The same table without rich's layout, which takes a millisecond a row."""
    shown = _laid_out(columns, rows, width, sorted_by, reverse)
    segments = []
    for place in range(len(rows) + 1):
        for column, size, cells in shown:
            cell = cells[place]
            cell.truncate(size, overflow="ellipsis")
            padding = " " * (size - cell.cell_len)
            text = cell.plain + padding if column.left else padding + cell.plain
            style = cell.style if isinstance(cell.style, Style) else None
            segments += [Segment(text, style if place else Style(bold=True)), Segment(" " * GAP)]
        segments[-1] = Segment.line()
    return Segments(segments)
