"""A run as plain data, for `--json` and for Python."""

import math
from typing import Any

from tui_rl.errors import as_text
from tui_rl.runs import stats
from tui_rl.runs.labels import labels
from tui_rl.runs.model import Record, Score
from tui_rl.runs.store import Entry


def listing(entry: Entry) -> dict[str, Any]:
    if entry.header is None:
        stem = as_text(entry.path.stem)
        facts: dict[str, Any] = {"id": stem, "name": stem, "status": "damaged"}
        facts |= {"error": entry.problem, "env_steps": 0, "train_seconds": 0.0}
    else:
        facts = vars(entry.header)
    return facts | {"path": as_text(str(entry.path))}


def overview(record: Record) -> dict[str, Any]:
    assert record.path
    return listing(Entry(record.path, record.header))


def summary_rows(record: Record, score: Score | None = None) -> list[dict[str, Any]]:
    """None stands for a number that does not apply, and for never solving."""
    summaries = [stats.summarise(record, config, score) for config in record.configs]
    order = sorted(range(len(summaries)), key=lambda i: stats.rank_key(record, summaries[i], score))
    ranks = {place: rank for rank, place in enumerate(order, 1)}
    predicts = stats.lower_is_better(record.header.score_name)
    every_score: list[Score]
    every_score = ["mean_rms", "pooled_rms"] if predicts else ["final_reward", "mean_reward"]
    rows = []
    for place, (config, label) in enumerate(
        zip(record.configs, labels(record.configs), strict=True)
    ):
        summary = summaries[place]
        numbers: dict[str, float] = {
            "score": summary.score,
            "score_low": summary.score - summary.margin,
            "score_high": summary.score + summary.margin,
            "standard_error": summary.standard_error,
            "iqm": summary.iqm,
            "episodes_to_solve": summary.solved_at,
            **{str(name): stats.summarise(record, config, name).score for name in every_score},
        }
        rows.append(
            {
                "config": label,
                "algorithm": config.algorithm,
                "settings": config.settings,
                "rank": ranks[place],
            }
            | {name: value if math.isfinite(value) else None for name, value in numbers.items()}
            | {
                name: getattr(summary, name)
                for name in ("seeds", "solved", "collapsed", "diverged", "failed")
            }
            | {
                "tied_with_best": place != order[0]
                and not stats.can_tell_apart(summaries[order[0]], summary, True)
            }
        )
    return rows
