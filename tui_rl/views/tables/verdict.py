"""What a ranking can be trusted to say, in words."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from tui_rl.runs.lengths import can_tell, reach
from tui_rl.runs.series import EPISODE_TABLE
from tui_rl.views.shown import Row
from tui_rl.views.text import plain, plural


def _common_length(compared: Sequence[Row]) -> str:
    """Said where some seeds went further than the scores do."""
    if not compared:
        return ""
    length = compared[0].summary.length
    tables = [(r.config, r.config.tables.get(EPISODE_TABLE), r.summary.trials) for r in compared]
    ends = [
        reach(c, t, length.axis)[trials]
        for c, t, trials in tables
        if t and can_tell(t, length.axis)
    ]
    uneven = ends and min(map(np.min, ends)) <= length.size < max(map(np.max, ends))
    return f"Scores are over the first {length}. " if uneven else ""


def _comparison(rows: Sequence[Row]) -> str:
    compared = [row for row in rows if row.compared]
    if len(compared) < 2:
        return _common_length(compared).strip()
    if any(row.provisional for row in compared):
        return _common_length(compared) + "No verdict until every seed has trained."
    if any(row.tied is None for row in compared):
        return _common_length(compared) + "One seed cannot tell these apart: raise Seeds."
    tied, length = sum(bool(row.tied) for row in compared), compared[0].summary.length
    if rows[0].record.experiment.search:
        return f"≈ {tied:,} tie with the best over {length}: try fresh seeds."
    if tied:
        return f"≈ {plural(tied, 'config')} cannot be told apart from the best (95%, {length})."
    rest = "the rest" if len(compared) == len(rows) else "the other ranked ones"
    return f"The best is ahead of {rest} (95%, {length})."


def _left_out(rows: Sequence[Row]) -> str:
    if len(rows) < 2:
        return ""
    reasons = [row.summary.trouble or "unfinished" for row in rows if not row.compared]
    counts = (f"{reasons.count(reason):,} {reason}" for reason in dict.fromkeys(reasons))
    return f"Not ranked: {', '.join(counts)}." * bool(reasons)


def verdicts(rows: Sequence[Row]) -> list[str]:
    """A line for each task that has something to say."""
    tasks = [(task, list(own)) for task, own in groupby(rows, lambda row: row.task)]
    lines = ["Each env is ranked by itself."] * (len(tasks) > 1)
    for task, own in tasks:
        if words := " ".join(filter(None, (_comparison(own), _left_out(own)))):
            lines.append(f"{plain(task)}: {words}" if len(tasks) > 1 else words)
    return lines
