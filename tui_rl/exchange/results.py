"""The results as tables for a paper, in LaTeX or Markdown."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tui_rl.errors import InputError
from tui_rl.runs.aggregates import Aggregate, Overall
from tui_rl.runs.bootstrap import RESAMPLES
from tui_rl.runs.importance import Tuning
from tui_rl.runs.model import Record
from tui_rl.runs.storage.store import load_confirmation
from tui_rl.runs.summary import Summary
from tui_rl.views import overall, tuning
from tui_rl.views.charts import OF_A_SEARCH
from tui_rl.views.shown import Row, Shown, shown_of, standings
from tui_rl.views.tables import tuning as settings_table
from tui_rl.views.text import number, plain, plural
from tui_rl.views.verdict import seed_rule, verdicts
from tui_rl.views.view import View

LEVELS = (0.5, 1.0)  # of the performance profile; a page has no room for more
LONGEST_IN_A_TITLE = 12
MOST_ACROSS = 4  # envs; more go down the page, unless there are still more configurations
LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "[": "{[}",  # after a line break, it would start an argument
    "]": "{]}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "≈": r"$\approx$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
    **{
        letter: f"$\\{name}$"
        for letter, name in zip(
            "αβγδελμστ",
            ["alpha", "beta", "gamma", "delta", "epsilon", "lambda", "mu", "sigma", "tau"],
            strict=True,
        )
    },
}


class Table(NamedTuple):
    caption: str
    lines: list[list[str]]  # the first has the titles


def _means(rows: Sequence[Row | None], with_seeds: bool, with_ties: bool) -> list[str]:
    """One env's cells, each to the second digit of the widest margin that is up to ten times its
    own. So like cells have the same decimals, and a wild one does not round the others away."""
    margins = sorted(r.summary.margin for r in rows if r and r.compared and r.summary.margin > 0)

    def digits(value: float, summary: Summary) -> str:
        own = summary.margin if summary.margin > 0 else abs(summary.score) / 100
        widest = margins[count - 1] if (count := bisect_right(margins, 10 * own)) else 0.0
        if not 1e-6 < widest < 1e7:
            return number(value)
        return overall.decimals(value, max(1 - math.floor(math.log10(widest)), 0))

    def cell(row: Row | None) -> str:
        if row is None:
            return "not run"
        summary = row.summary
        if not row.compared:
            if summary.trouble in ("", "pruned"):
                return summary.why_unranked
            return f"{getattr(summary, summary.trouble)} of {summary.seeds} {summary.trouble}"
        margin = f" ± {digits(summary.margin, summary)}" if math.isfinite(summary.margin) else ""
        tie = "≈ " if with_ties and row.tied else ""
        seeds = f" ({summary.seeds})" if with_seeds else ""
        return f"{tie}{digits(summary.score, summary)}{margin}{seeds}"

    return [cell(row) for row in rows]


def _by_env(found: Aggregate[Shown], remarks: Sequence[str]) -> Table:
    tasks = [*found.tasks, *found.left_out]
    scored = [own for row in found.rows for own in row.rows.values() if own.compared]
    counts = {own.summary.seeds for own in scored}
    lengths = {own.task: own.summary.length for own in scored}
    lines = [["", "Scored after", *map(overall.name_of, found.rows)]]
    for task in tasks:
        cells = _means([row.rows.get(task) for row in found.rows], len(counts) > 1, len(tasks) == 1)
        lines.append([plain(task), str(lengths.get(task, "–")), *cells])
    if len(tasks) <= max(MOST_ACROSS, len(found.rows)):
        lines = [list(line) for line in zip(*lines, strict=True)]
    seeds = plural(max(counts), "seed") if len(counts) == 1 else "the seeds, counted in brackets"
    seeds = "one seed" if counts == {1} else f"the mean of {seeds}"
    interval = ", ± its 95% t interval" if max(counts, default=0) > 1 else ""
    caption = f"The {overall.score_meaning(found.score)}: {seeds}{interval}."
    return Table(" ".join([caption, *overall.unnamed_settings(found), *remarks]), lines)


def _over_envs(found: Aggregate[Shown], remarks: Sequence[str]) -> Table:
    baseline = found.baseline if len(found.scored) > 1 else None
    places = overall.places_for([row.estimate for row in found.rows])

    def line(row: Overall[Shown]) -> list[str]:
        cells = [overall.name_of(row), overall.seeds_of([row], found.tasks)]
        cells.append(overall.with_interval(row.estimate, places))
        if baseline:
            cells.append(overall.with_interval(row.improvement(baseline)))
        return cells + [f"{row.share_above(x):.0%}" if row.scores else "–" for x in LEVELS]

    titles, beating = ["", "Seeds", "IQM"], ""
    if baseline:
        other = overall.name_of(baseline)
        titles.append(f"P(> {other if len(other) <= LONGEST_IN_A_TITLE else 'baseline'})")
        beating = (
            f"the probability that a seed beats one of the baseline, {other}, on the same env, "
        )
    titles += [f"> {level:g}" for level in LEVELS]
    caption = (
        f"Over {plural(len(found.tasks), 'env')}: the interquartile mean (IQM) of the normalised "
        f"scores, {beating}and the share of seeds above each score. Brackets hold 95% intervals, "
        f"from {RESAMPLES:,} bootstrap samples stratified by env."
    )
    return Table(" ".join([caption, *remarks]), [titles, *map(line, found.rows)])


def _of_settings(found: dict[Tuning, str], best_only: bool) -> Table:
    rows = settings_table.rows(found, best_only)
    columns = settings_table.columns(rows, best_only)
    lines = [[str(column.cell(row)) for column in columns] for row in rows]
    caption = "Beats is the share of the other configs that one with these values is ahead of."
    titles = [column.title.capitalize() for column in columns]
    return Table(" ".join([*tuning.remarks(found), caption]), [titles, *lines])


def tables(records: Sequence[Record], view: View) -> list[Table]:
    shown = shown_of(records)
    if view.chart in OF_A_SEARCH:
        if not (tunings := tuning.tunings(shown, view)):
            raise InputError(f"Only a search with results has a table of its {view.chart}.")
        return [_of_settings(tunings, view.chart == "importance")]
    if len(records) > 1 or not records[0].experiment.search:
        return _of_scores(shown, view)
    found = _headed("The search, whose best are flattered by luck.", _of_scores(shown, view, True))
    if fresh := load_confirmation(records[0]):
        return _headed("The search's best, on fresh seeds.", tables([fresh], view)) + found
    return found


def _headed(heading: str, found: list[Table]) -> list[Table]:
    return [Table(f"{heading} {caption}", lines) for caption, lines in found]


def _of_scores(shown: Sequence[Shown], view: View, of_search: bool = False) -> list[Table]:
    """A search's draws come best first, and those that were pruned are only counted."""
    found, rows = overall.aggregate(shown, view), standings(shown, view)
    kept = [row for row in found.ranked if row.trouble != "pruned"] if of_search else found.rows
    listed = replace(found, rows=kept or found.rows)
    if not overall.spans_envs(shown):
        return [_by_env(listed, verdicts(rows))]
    return [_by_env(listed, []), _over_envs(listed, [*overall.remarks(found), *seed_rule(rows)])]


def _with_minus(text: str) -> str:
    return re.sub(r"(?<![^\s\[(])-(?=\d)", "−", text)


def _latex(text: str) -> str:
    unjoined = re.split("(?<=-)(?=-)", _with_minus(text))  # two hyphens would make a dash
    return "{}".join(part.translate(str.maketrans(LATEX)) for part in unjoined)


def _markdown(text: str) -> str:
    """Brackets make a link only where a parenthesis follows."""
    return re.sub(r"[\\`*_<|~&$]|(?<=\])\(", r"\\\g<0>", _with_minus(text))


def as_latex(found: Sequence[Table]) -> Iterator[str]:
    yield r"% Needs \usepackage{booktabs}."
    for caption, lines in found:
        titles, *body = (f"    {' & '.join(map(_latex, line))} \\\\" for line in lines)
        yield from (
            r"\begin{table}[t]",
            r"  \centering\small\setlength{\tabcolsep}{4pt}",
            f"  \\caption{{{_latex(caption)}}}",
        )
        yield f"  \\begin{{tabular}}{{l{'r' * (len(lines[0]) - 1)}}}"
        yield from (r"    \toprule", titles, r"    \midrule", *body, r"    \bottomrule")
        yield from (r"  \end{tabular}", r"\end{table}")


def as_markdown(found: Sequence[Table]) -> Iterator[str]:
    for place, (caption, lines) in enumerate(found):
        titles, *body = (f"| {' | '.join(map(_markdown, line))} |" for line in lines)
        if place:
            yield ""
        yield from (titles, f"|---|{'--:|' * (len(lines[0]) - 1)}", *body, "", _markdown(caption))
