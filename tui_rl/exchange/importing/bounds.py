"""Sizes past which a log is refused, besides the limits of any run. docs/import.md lists them."""

from tui_rl.errors import InputError

BYTES = 2**30  # in all of the files
FILES = 200_000
VALUES = 200_000_000  # rows × columns
COLUMNS = 1000
LINE_LENGTH = 100_000
TITLE_LINES = 50  # above a table's header


def check(size: float, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(f"too large: at least {size:,.0f} {unit}, and the limit is {limit:,}.")
