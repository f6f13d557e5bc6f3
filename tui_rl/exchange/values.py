"""The numbers behind maps and charts of values: a row for each state, at each chosen time."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, BinaryIO

from tui_rl.errors import InputError
from tui_rl.exchange.table import csv_cells
from tui_rl.runs import layout
from tui_rl.runs.labels import distinct, labels
from tui_rl.runs.model import Configuration, Record, Sample
from tui_rl.views.charts import sampled
from tui_rl.views.charts.maps import grid_map
from tui_rl.views.samples import chosen_samples, scene_of, time_of
from tui_rl.views.view import View

Row = dict[str, Any]


def value_rows(records: Sequence[Record], view: View) -> list[Row]:
    """Each configuration's first seed, at the view's times. States with no value are left out."""
    try:
        rows = [
            {"run": record.header.id, "config": label} | row
            for record in records
            for config, label in zip(record.configs, labels(record.configs), strict=True)
            if layout.shape_of(config.scene) != "arms"
            for row in _sampled_rows(config, view)
        ]
    except layout.MALFORMED:
        rows = []
    if not rows:
        raise InputError(
            "There are no values: they take an env with a grid, a plane or a line, or an agent "
            f"without a network on at most {layout.MOST_NUMBERED:,} states."
        )
    return rows


def _sampled_rows(config: Configuration, view: View) -> Iterator[Row]:
    for sample in chosen_samples(config, view.at, view.upto):
        if sample.values:
            time = time_of(config, sample)
            known = (row for row in _states(config, sample) if not math.isnan(row["value"]))
            yield from ({time.axis: int(time.size)} | row for row in known)


def _states(config: Configuration, sample: Sample) -> Iterator[Row]:
    scene = scene_of(config, sample)
    if layout.shape_of(scene) == "grid":
        grid = grid_map(config, sample)
        all_tied = scene.get("moves", "") if grid.moves else ""
        for row, column in product(*map(range, grid.values.shape)):
            best = grid.moves.get((row, column)) or all_tied
            value = float(grid.values[row, column])
            yield {"row": row, "column": column, "value": value, "action": best}
        return
    if not layout.shape_of(scene):
        scene = {"axes": [{"name": "state", "count": len(sample.values)}]}
    axes = layout.quantities(scene)
    names = [axis.name for axis in axes]
    ticks = [
        a.labels or a.positions.astype(float if a.is_continuous else int).tolist() for a in axes
    ]
    values = sampled.padded(sample.values, layout.place_count(scene)).tolist()
    if layout.has_ends(scene):  # features give even the ends a number
        values[0] = values[-1] = math.nan
    actions = [scene["actions"][a] if scene.get("actions") else a for a in sample.actions]
    for place, (state, value) in enumerate(zip(product(*ticks), values, strict=True)):
        action = {"action": actions[place]} if actions else {}
        yield dict(zip(names, state, strict=True)) | {"value": value} | action


def write_values(records: Sequence[Record], view: View, file: BinaryIO) -> None:
    rows = value_rows(records, view)
    headings = distinct(name for row in rows for name in row)
    file.write(csv_cells(headings) + b"\n")
    file.writelines(csv_cells(row.get(name, "") for name in headings) + b"\n" for row in rows)
