"""Which of the runs on display a nudge forks, and which stay on the chart beside the fork."""

from collections.abc import Sequence
from typing import Any

from tui_rl.runs.lengths import Length
from tui_rl.runs.model import Record
from tui_rl.settings import show
from tui_rl.views.shown import Shown


def _parent_at(one: Shown, point: Length, shown: Sequence[Shown]) -> Shown | None:
    """Its parent, if that is on display and the fork had not left it before the point."""
    parent = one.record.header.parent
    if not (parent and parent.unit == f"{point.axis}s" and point.size <= parent.at):
        return None
    configs = [other for other in shown if other.record.header.id == parent.id]
    if parent.config is None:
        return configs[0] if len(configs) == 1 else None
    return configs[parent.config] if parent.config < len(configs) else None


def fork_plan(
    selected: Shown, point: Length, changes: dict[str, str], shown: Sequence[Shown]
) -> tuple[Shown, dict[str, Any], list[Record]]:
    """The configuration to fork, what changes in it, and the forks that the new one replaces.

    Nudging a fork at its own point tries another future for its parent, and starts no chain.
    """
    base, replaced = selected, list[Record]()
    while (parent := _parent_at(base, point, shown)) and base.record not in replaced:
        replaced.append(base.record)
        base = parent
    before, wanted = base.config.settings_after(point), selected.config.settings_after(point)
    return (
        base,
        {k: v for k, v in (wanted | changes).items() if show(v) != show(before.get(k))},
        replaced,
    )
