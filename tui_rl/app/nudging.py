"""What `[` and `]` do to the text of a field, in any form."""

from typing import Any

from tui_rl.runs.labels import distinct
from tui_rl.settings import Setting, Span, show
from tui_rl.studies.pokes import joined, parts_of


def nudged(setting: Setting, text: str, direction: int) -> str:
    """With each of a field's values moved one step on its scale."""

    def moved(value: Any) -> Any:
        if isinstance(value, Span):
            return Span(*(setting.nudge(end, direction) for end in value))
        return setting.nudge(value, direction)

    parts = map(setting.read, parts_of(text))
    return joined([",".join(distinct(show(moved(value)) for value in part)) for part in parts])
