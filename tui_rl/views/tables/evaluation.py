"""A policy's scores on fresh episodes, kept apart from what it earned in training."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from tui_rl.arrays import Floats
from tui_rl.runs.estimates import mean_and_margin
from tui_rl.runs.labels import labels
from tui_rl.runs.model import Record
from tui_rl.runs.notes import evaluation_caveat
from tui_rl.runs.scores import FINAL_REWARD
from tui_rl.runs.summary import summarise
from tui_rl.views.tables.layout import Column, fitted
from tui_rl.views.text import number, plain, plural

WIDTH = 76


def evaluation_table(
    record: Record,
    config: int,
    greedy: Floats,
    sampled: Floats,
    metrics: Mapping[str, Mapping[Any, float]],
    best: bool,
) -> Group:
    seeds, episodes = greedy.shape
    training = summarise(record, record.configs[config], FINAL_REWARD)
    caveat = evaluation_caveat(record.configs[config], seeds)
    # With several seeds the interval is over them; with one, over its episodes.
    rows = {
        "Evaluation, greedy": greedy.mean(axis=1) if seeds > 1 else greedy[0],
        "Evaluation, sampled": sampled.mean(axis=1) if seeds > 1 else sampled[0],
    }
    means = {
        name: (math.nan, math.nan) if caveat else tuple(map(float, mean_and_margin(values)))
        for name, values in rows.items()
    }
    last_sixth = f"Training, last sixth of {training.length}"
    if record.configs[config].step_name != "sweep":  # a planner learns nothing from episodes
        rows[last_sixth] = training.seed_scores
        means[last_sixth] = training.score, training.margin

    def extreme(title: str, pick: np.ufunc) -> Column[str]:
        return Column(
            title + (" seed" if seeds > 1 else ""),
            lambda name: number(pick.reduce(rows[name]) if len(rows[name]) > 1 else None),
        )

    columns: list[Column[str]] = [
        Column("reward", str, left=True),
        Column(
            "mean", lambda name: (name == last_sixth and training.trouble) or number(means[name][0])
        ),
        Column("95% ±", lambda name: number(means[name][1], 2)),
        extreme("worst", np.fmin),
    ]
    if caveat:
        columns.append(extreme("best", np.fmax))
    total = len(record.configs[config].seeds)
    some = f"{seeds:,} of " if seeds < total else ""
    played = f"{some}{plural(total, 'seed')} × {plural(episodes, 'fresh episode')}"
    all_saved = record.header.status in ("finished", "stopped") and not record.header.error
    last = "last" if all_saved else "latest saved"
    title = f"{labels(record.configs)[config]}: {'best' if best else last} policy, {played}"
    parts: list[RenderableType] = [Text(plain(title), "bold"), fitted(columns, list(rows), WIDTH)]
    if caveat:
        parts.append(Text(caveat))
    elif metrics:
        parts += [Text(), _means(metrics)]
    return Group(*parts)


def _means(metrics: Mapping[str, Mapping[Any, float]]) -> RenderableType:
    def means(mode: str) -> Column[str]:
        return Column(mode, lambda name: number(metrics[name][mode]))

    names: Column[str] = Column("the env's metrics", lambda name: Text(plain(name)), left=True)
    return fitted([names, means("greedy"), means("sampled")], list(metrics), WIDTH)
