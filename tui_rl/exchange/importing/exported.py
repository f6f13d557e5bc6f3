"""Our own CSV export, whose columns hold settings as well as metrics."""

import math
from contextlib import suppress
from typing import Any

import orjson

from tui_rl.arrays import Floats
from tui_rl.exchange import table
from tui_rl.exchange.importing import names
from tui_rl.exchange.importing.column import Column, number
from tui_rl.exchange.importing.sheet import Sheet

REQUIRED = {*table.LABELS, *table.COUNTERS, "length", "reward"}
# These are metrics even in a run so short that they never change.
BUILT_IN_METRICS = ("rms_error", "policy_loss", "value_loss", "grad_norm", "entropy_weight")
WORDS = {"true": True, "false": False, "none": None}
MOST_BRACKETS = 20  # well within the nesting that a run's file allows


def recognises(sheet: Sheet) -> bool:
    return set(map(names.key, sheet.columns)) >= REQUIRED


def _own_columns(sheet: Sheet) -> dict[str, Column]:
    """The columns that not every export has, by the names that we gave them."""
    recased = not sheet.columns.keys() >= REQUIRED  # otherwise capitals may be part of a name
    return {
        names.plain(name) if recased or " " in name else name: column
        for name, column in sheet.columns.items()
        if name.lower() not in REQUIRED
    }


def _is_metric(name: str, column: Column) -> bool:
    if name.startswith(table.METRIC_PREFIX):
        return True
    return (column.varies or name in BUILT_IN_METRICS) and column.is_numeric


def metrics(sheet: Sheet) -> dict[str, Floats]:
    return {
        name.removeprefix(table.METRIC_PREFIX): column.numbers()
        for name, column in _own_columns(sheet).items()
        if _is_metric(name, column)
    }


def settings(sheet: Sheet) -> list[tuple[dict[str, Any], bool]]:
    """Each group's settings, and whether its rows are means."""
    places = {
        name: column.place
        for name, column in _own_columns(sheet).items()
        if not (column.varies or _is_metric(name, column))
    }
    found = []
    for group, row in enumerate(sheet.first_rows):
        for role, column in sheet.labels.items():
            if not row[column.place].strip():  # as in a row of totals
                raise sheet.complaint(sheet.groups.index(group), f"column {role!r} has no value.")
        cells = {name: table.from_plain_text(row[place]) for name, place in places.items()}
        values = {name: setting_value(cell) for name, cell in cells.items() if cell.strip()}
        averaged = values.pop(table.AVERAGED, False) is True
        unprefixed = {name.removeprefix(table.SETTING_PREFIX): v for name, v in values.items()}
        found.append((unprefixed, averaged))
    return found


def setting_value(cell: str) -> Any:
    """The opposite of `settings.show`."""
    text = cell.strip()
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    if (value := number(text)) is not None and math.isfinite(value):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if 0 < text.count("[") + text.count("{") <= MOST_BRACKETS:
        with suppress(ValueError):
            return orjson.loads(text)
    return cell
