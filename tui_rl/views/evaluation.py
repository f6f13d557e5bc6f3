"""A policy's scores on fresh episodes, kept apart from what it earned in training."""

import numpy as np
from rich.console import Group
from rich.text import Text

from tui_rl.arrays import Floats
from tui_rl.runs import stats
from tui_rl.runs.labels import labels
from tui_rl.runs.model import Record
from tui_rl.views.tables import Column, fitted
from tui_rl.views.text import number, plain, plural


def evaluation_table(
    record: Record, config: int, greedy: Floats, sampled: Floats, best: bool
) -> Group:
    seeds, episodes = greedy.shape
    training = stats.summarise(record, record.configs[config], "final_reward").seed_scores
    # With several seeds the interval is over them; with one, over its episodes.
    rows = {
        "Evaluation, greedy": greedy.mean(axis=1) if seeds > 1 else greedy[0],
        "Evaluation, sampled": sampled.mean(axis=1) if seeds > 1 else sampled[0],
        "Training, last sixth": training,
    }
    found = {
        name: [part[0] for part in stats.mean_and_margin(values[:, None])]
        for name, values in rows.items()
    }
    columns: list[Column[str]] = [
        Column("reward", str, left=True),
        Column("mean", lambda name: number(found[name][0])),
        Column("95% ±", lambda name: number(found[name][1], 2)),
        Column(
            "worst seed" if seeds > 1 else "worst",
            lambda name: number(np.fmin.reduce(rows[name]) if len(rows[name]) > 1 else None),
        ),
    ]
    played = f"{plural(seeds, 'seed')} × {plural(episodes, 'fresh episode')}"
    title = f"{labels(record.configs)[config]}: {'best' if best else 'last'} policy, {played}"
    return Group(Text(plain(title), "bold"), fitted(columns, list(rows), 56))
