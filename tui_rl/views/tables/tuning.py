"""The table of a search's settings, with a row for each value or range of each."""

from typing import NamedTuple

from tui_rl.runs.importance import Level, Tuning
from tui_rl.views.tables.layout import Column
from tui_rl.views.text import number, plain, value_name
from tui_rl.views.tuning import importance_text, percent


class Row(NamedTuple):
    place: int
    tuning: Tuning
    name: str  # with its algorithm, if there are several
    importance: float
    level: Level
    is_first: bool  # of its setting's rows


def rows(found: dict[Tuning, str], best_only: bool = False) -> list[Row]:
    """The most important setting first. `best_only` keeps just the level that did best."""
    listed: list[Row] = []
    for tuning, owner in found.items():
        for setting, share in tuning.importance.items():
            levels, name = tuning.levels(setting), f"{owner} {plain(setting)}".strip()
            levels = sorted(levels, key=lambda level: -level.beats)[:1] if best_only else levels
            for place, level in enumerate(levels):
                listed.append(Row(len(listed), tuning, name, share, level, place == 0))
    return listed


def columns(listed: list[Row], best_only: bool = False) -> list[Column[Row]]:
    def values(row: Row) -> str:
        return "..".join(map(value_name, row.level.values))

    def importance(row: Row) -> str:
        text = importance_text(row.importance) if row.importance else "no evidence"
        return text if row.is_first else ""

    ended = all(len(row.level.finished) == len(row.level.outcomes) for row in listed)
    pruned = any(one.share < 1 for row in listed for one in row.level.outcomes)
    found: list[tuple[bool, Column[Row]]] = [
        (True, Column("setting", lambda r: r.name, lambda r: r.place, 10, left=True, least=10)),
        (True, Column("importance", importance, None, 9)),
        (True, Column("best at" if best_only else "values", values, None, 9, left=True, least=12)),
        (True, Column("configs", lambda r: str(len(r.level.outcomes)), None, 5)),
        (not ended, Column("finished", lambda r: str(len(r.level.finished)), None, 6)),
        (True, Column("beats", lambda r: percent(r.level.beats), lambda r: -r.level.beats, 8)),
        (not pruned, Column("median", lambda r: number(r.level.median), None, 7)),
        (True, Column("best score", lambda r: number(r.level.best), None, 7)),
    ]
    return [column for wanted, column in found if wanted]
