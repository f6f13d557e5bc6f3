"""The configurations on display, aggregated over their envs, and what to say about that."""

import math
from collections import Counter
from collections.abc import Sequence

from tui_rl.runs import aggregates
from tui_rl.runs.aggregates import Aggregate, Overall
from tui_rl.runs.bootstrap import Estimate
from tui_rl.runs.labels import short_name
from tui_rl.runs.scores import Score
from tui_rl.runs.variants import variants_of
from tui_rl.settings import show
from tui_rl.views.shown import Shown, contenders
from tui_rl.views.text import fixed, number, plain, plural, score_title
from tui_rl.views.verdict import common_length
from tui_rl.views.view import MOST_LINES, View

SOURCES = {
    "reference": "0 is a random policy and 1 the env's target",
    "given": "0 and 1 are the given bounds",
    "observed": "0 is the worst seed here and 1 the best, so they move with what is compared",
}
IN_A_LINE = 3  # configurations that a sentence names


def spans_envs(shown: Sequence[Shown]) -> bool:
    return aggregates.spans_envs(contenders(shown))


def is_worth_summing_up(shown: Sequence[Shown]) -> bool:
    """Not if each configuration had an env of its own, as then none can have an aggregate."""
    variants = variants_of(contenders(shown)) if spans_envs(shown) else []
    return any(len(variant.entries) > 1 for variant in variants)


def aggregate(shown: Sequence[Shown], view: View) -> Aggregate[Shown]:
    return aggregates.aggregate(contenders(shown), view.score, view.upto, view.score_bounds)


def shared_colours(shown: Sequence[Shown]) -> dict[Shown, int]:
    """Colours that give a variant the same one on every env. Empty if they would run out."""
    variants = variants_of(contenders(shown)) if spans_envs(shown) else []
    colours = {one: colour for colour, v in enumerate(variants) for one in v.entries.values()}
    return colours if len(variants) <= MOST_LINES else {}


def coloured(found: Aggregate[Shown]) -> dict[Overall[Shown], int]:
    """The rows that a chart shows, all or the best, with their colours."""
    best = [row for row in found.ranked[:MOST_LINES] if row.scores]
    rows = found.rows if len(found.rows) <= MOST_LINES else best
    return {row: colour for colour, row in enumerate(rows)}


def name_of(row: Overall[Shown]) -> str:
    return plain(row.variant.label)


def decimals(value: float, places: int = 2) -> str:
    return fixed(value, places) if abs(value) < 1e7 else number(value)


def places_for(estimates: Sequence[Estimate]) -> int:
    """Enough decimals that no interval looks like a point."""
    return 3 if any(0 < one.high - one.low < 0.05 for one in estimates) else 2


def with_interval(estimate: Estimate, places: int = 2) -> str:
    value, low, high = (decimals(part, places) for part in estimate)
    return value if math.isnan(estimate.low) else f"{value} [{low}, {high}]"


def seeds_of(rows: Sequence[Overall[Shown]], tasks: Sequence[str]) -> str:
    """The seeds on each env, as one number or as a range such as 3–5."""
    counts = {own.summary.seeds for row in rows for task, own in row.rows.items() if task in tasks}
    return "–".join(map(str, sorted({min(counts, default=0), max(counts, default=0)})))


def score_meaning(score: Score) -> str:
    parts = {"final": "the last sixth", "last_half": "the last half"}
    part = parts.get(score.reduction, "the whole")
    sense = " (lower is better)" if score.lower_is_better else ""
    return f"{score_title(score)} over {part} of training{sense}"


def headline(found: Aggregate[Shown]) -> str:
    best = [row for row in found.ranked if row.scores][:IN_A_LINE]
    places = places_for([row.estimate for row in best])
    listed = ", ".join(f"{name_of(row)} {with_interval(row.estimate, places)}" for row in best)
    return f"IQM over {plural(len(found.tasks), 'env')}: {listed}." if best else ""


def unnamed_settings(found: Aggregate[Shown]) -> list[str]:
    """Sentences on chosen settings that the labels leave out.

    Labels give only what differs within an algorithm, so a tuned one would pass for a default.
    """
    shared: dict[str, list[str]] = {}
    for variant in (row.variant for row in found.rows):
        unnamed = (k for k in variant.settings if k not in variant.label.settings)
        pairs = [f"{k}={short_name(show(variant.settings[k]))}" for k in unnamed]
        name = short_name(variant.algorithm)
        shared[name] = [pair for pair in shared.get(name, pairs) if pair in pairs]
    return [plain(f"{name} has {', '.join(own)}.") for name, own in shared.items() if own]


def normalisation(found: Aggregate[Shown]) -> str:
    parts = []
    for source, meaning in SOURCES.items():
        ranges = [
            f"{plain(task)} {number(scale.zero)} to {number(scale.one)}"
            for task, scale in found.scales.items()
            if scale.source == source
        ]
        if ranges:
            parts.append(f"{meaning} ({', '.join(ranges)})")
    if not parts:
        return ""
    return f"Normalised {score_title(found.score)}: {'; '.join(parts)}."


def caveats(found: Aggregate[Shown]) -> list[str]:
    """What the aggregate leaves out, and where it is less sure than it looks."""
    lines = []
    if found.left_out:
        lines.append(f"Left out, as not all ran on it: {plain(', '.join(found.left_out))}.")
    for task in found.scales:
        if cut := common_length([row.rows[task] for row in found.scored]).strip():
            lines.append(f"{plain(task)}: {cut}")
    if unscored := [row for row in found.rows if row.trouble]:
        reasons = [f"{name_of(row)} ({row.trouble})" for row in unscored]
        if len(unscored) > IN_A_LINE:
            counts = Counter(row.trouble for row in unscored)
            reasons = [f"{count:,} {reason}" for reason, count in counts.items()]
        lines.append(f"No aggregate: {plain(', '.join(reasons))}.")
    fewest = min((len(own) for row in found.scored for own in row.scores), default=math.inf)
    if any(row.provisional for row in found.scored):
        lines.append("Some seeds have not trained yet.")
    elif fewest == 1:
        lines.append("One seed on an env gives no interval.")
    elif fewest < 10:
        lines.append("With fewer than 10 seeds, bootstrap intervals are too narrow.")
    return lines


def remarks(found: Aggregate[Shown]) -> list[str]:
    return [line for line in (normalisation(found), *caveats(found)) if line]
