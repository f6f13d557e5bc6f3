"""What a ranking can be trusted to say, in words."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from tui_rl.runs.lengths import can_tell, reach
from tui_rl.runs.model import UNDER_WAY, Decision, Record
from tui_rl.runs.series import EPISODE_TABLE
from tui_rl.views.shown import Row
from tui_rl.views.text import plain, plural


def common_length(compared: Sequence[Row]) -> str:
    """A sentence on the length that the scores cover, if some seeds went further."""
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
        return common_length(compared).strip()
    if any(row.provisional for row in compared):
        return common_length(compared) + "No verdict until every seed has trained."
    if any(row.record.finalist(row.config) for row in compared):
        return common_length(compared).strip()  # the run on fresh seeds gives the verdict
    if all(row.config.step_name == "sweep" for row in compared):
        return common_length(compared).strip()  # sweeps draw nothing, so seeds would add nothing
    if any(row.tied is None for row in compared):
        return common_length(compared) + "One seed cannot tell these apart: use more seeds."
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
    reasons = [row.summary.why_unranked for row in rows if not row.compared]
    counts = (f"{reasons.count(reason):,} {reason}" for reason in dict.fromkeys(reasons))
    return f"Not ranked: {', '.join(counts)}." if reasons else ""


def _decided(decision: Decision, envs: int) -> str:
    def listed(names: list[str]) -> str:
        return plain(", ".join(names))

    if decision.best is None:
        return (
            f"Stopped at {decision.seeds} seeds with nothing to compare: "
            f"no score for {listed(decision.unscored)}."
        )
    claims = [f"is ahead of {listed(decision.ahead_of)}"] if decision.ahead_of else []
    if decision.tied_with:
        claims.append(f"cannot be told apart from {listed(decision.tied_with)}")
    when = "Undecided at the cap of" if decision.tied_with else "Decided after"
    by = f"IQM over {envs} envs" if envs > 1 else "mean score"
    return (
        f"{when} {decision.seeds} seeds: {plain(decision.best)} {', and '.join(claims)} "
        f"(by {by}; sequential test, 95%)."
    )


def seed_rule(rows: Sequence[Row]) -> list[str]:
    """The verdict, where a run added seeds until its comparison was decided."""
    records = {row.record for row in rows}
    if not any(record.experiment.max_seeds for record in records):
        return []
    if decision := rows[0].decision:
        return [_decided(decision, len({row.task for row in rows}))]
    if len(records) == 1 and rows[0].record.is_undecided:
        at_rest = rows[0].record.header.status not in UNDER_WAY
        return ["Undecided so far." + (" Resume the run to go on." if at_rest else "")]
    return ["No verdict: with seeds on auto, there is one only for that whole run and its score."]


def _confirmation(record: Record) -> str:
    confirmation = record.details.confirmation
    if confirmation and confirmation.run:
        seeds = plural(confirmation.seeds, "fresh seed")
        return f"The best were confirmed on {seeds}, in run {plain(confirmation.run)}."
    if confirmation and confirmation.seeds < 2:
        return "No time was left to confirm the best on fresh seeds: `tui-rl confirm` does that."
    return ""


def verdicts(rows: Sequence[Row]) -> list[str]:
    """A line for each task that has something to say."""
    tasks = [(task, list(own)) for task, own in groupby(rows, lambda row: row.task)]
    rule = seed_rule(rows)
    lines = ["Each env is ranked by itself."] if len(tasks) > 1 and not rule else [*rule]
    for task, own in tasks:
        comparison = "" if rule else _comparison(own)
        if words := f"{comparison} {_left_out(own)}".strip():
            lines.append(f"{plain(task)}: {words}" if len(tasks) > 1 else words)
    records = dict.fromkeys(row.record for row in rows)
    return [*lines, *filter(None, map(_confirmation, records))]
