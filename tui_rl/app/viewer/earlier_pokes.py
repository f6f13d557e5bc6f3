"""The earlier runs that stay on the chart, dimmed, behind a poke or a fork."""

from collections.abc import Sequence

from tui_rl.runs.model import Record

MOST_EARLIER_POKES = 3


def _identity(record: Record) -> str:
    header = record.header
    configs = [(config.algorithm, config.settings, config.timeline) for config in record.configs]
    size = (header.episodes, header.steps, header.seeds, header.first_seed)
    return repr((configs, size, record.details.sources))


def pokes_behind(current: Sequence[Record], earlier: Sequence[Record]) -> list[Record]:
    """The last few different runs, if they are small and complete."""
    kept = {_identity(record): record for record in current}
    for record in earlier:
        comparable = record.header.env == current[-1].header.env and len(record.configs) <= 3
        if comparable and record.header.status in ("finished", "diverged"):
            kept.setdefault(_identity(record), record)
    return [record for record in kept.values() if record not in current][:MOST_EARLIER_POKES]
