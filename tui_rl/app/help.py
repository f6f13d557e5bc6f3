"""The help screen, from the keys' own declarations."""

from rich.console import Group
from rich.table import Table
from rich.text import Text

from tui_rl.app import inspector
from tui_rl.app.form import Form
from tui_rl.app.keys import explained
from tui_rl.app.main import LabApp
from tui_rl.app.runs_screen import RunsScreen, RunTable
from tui_rl.app.studies_screen import StudyTable
from tui_rl.app.train_screen import TrainScreen

TYPED = [
    ("enter", "Open a list, step through a field's choices, or run"),
    ("0,0.4,0.8", "In a field: a list. Several lists make a grid"),
    ("1e-4..1e-2/5", "In a field: five values, evenly spaced on its scale"),
    ("1e-4..1e-2", "In a field: a range to sample, with search on"),
]
SECTIONS = {
    "Anywhere": list(explained(LabApp.BINDINGS)),
    "The form": [*explained([*Form.BINDINGS, *TrainScreen.BINDINGS]), *TYPED],
    "Charts": list(explained(inspector.CHART_KEYS)),
    "Replay": list(explained(inspector.REPLAY_KEYS)),
    "The run on the charts": list(explained(inspector.RUN_KEYS)),
    "Runs": list(explained([*RunTable.BINDINGS, *RunsScreen.BINDINGS])),
    "Studies": list(explained(StudyTable.BINDINGS)),
}


def help_text(first: str) -> Group:
    """The section for where the user is comes first."""
    parts: list[Text | Table] = []
    for title in sorted(SECTIONS, key=lambda title: title != first):
        table = Table.grid(padding=(0, 2))
        table.add_column(justify="right", style="bold", width=12, no_wrap=True)
        for keys, meaning in SECTIONS[title]:
            table.add_row(Text(keys), Text(meaning))
        parts += [Text(title, "bold underline"), table, Text()]
    return Group(*parts[:-1])
