"""The help screen, from the keys' own declarations."""

from collections.abc import Iterable

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.binding import Binding

from tui_rl.app import keys

TYPED = [
    ("enter", "Open a list, step through a field's choices, or run"),
    ("0,0.4,0.8", "In a field: a list. Several lists make a grid"),
    ("1e-4..1e-2/5", "In a field: five values, evenly spaced on its scale"),
    ("0 | 0.1", "In a study's field: a value for each of its grids"),
    ("1e-3~0", "In the field of a live setting: a schedule, FROM~TO"),
    ("1e-4..1e-2", "In a field: a range to sample, with search on"),
]
CHANGING = [
    ("[ ]", "In a replay, or with a cursor on a curve: nudge a setting, and fork the run there"),
    ("[ ]", "In the Steer form: nudge the setting in the run that is training"),
    ("↑↓", "In either form, pick the setting: ◆ marks the live ones"),
    ("enter", "Fork or steer with the typed values; a list makes a fork for each"),
]


def _explained(bindings: Iterable[Binding]) -> list[tuple[str, str]]:
    return [
        (binding.key_display or binding.key.split(",")[0].replace("escape", "esc"), binding.tooltip)
        for binding in bindings
        if binding.tooltip
    ]


SECTIONS = {
    "Anywhere": _explained(keys.GLOBAL_KEYS),
    "The form": [*_explained([*keys.FIELD_KEYS, *keys.POKE_KEYS, *keys.TRAIN_KEYS]), *TYPED],
    "Charts": _explained(keys.CHART_KEYS),
    "Replay": _explained(keys.REPLAY_KEYS),
    "Fork and steer": [*_explained(keys.CHANGE_KEYS), *CHANGING],
    "The run on the charts": _explained(keys.RUN_KEYS),
    "Runs": _explained([*keys.RUN_LIST_KEYS, keys.CLEAR_KEY]),
    "Studies": [
        *_explained([*keys.STUDY_KEYS, *keys.STUDY_SEARCH_KEYS, keys.GUIDE_KEY]),
        ("[ ]", "On a study's run: take it into the form, nudge a setting, and train again"),
    ],
}


def help_text(first: str) -> Group:
    """The section for where the user is comes first."""
    parts: list[Text | Table] = []
    for title in sorted(SECTIONS, key=lambda title: title != first):
        table = Table.grid(padding=(0, 2))
        table.add_column(justify="right", style="bold", width=12, no_wrap=True)
        for name, meaning in SECTIONS[title]:
            table.add_row(Text(name), Text(meaning))
        parts += [Text(title, "bold underline"), table, Text()]
    return Group(*parts[:-1])
