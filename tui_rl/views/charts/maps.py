"""Values and policies on a grid or a plane."""

from collections.abc import Sequence

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.runs import layout
from tui_rl.runs.model import Configuration, Sample
from tui_rl.views.charts import sampled
from tui_rl.views.charts.plot import GridMap, PlaneMap
from tui_rl.views.samples import caption, chosen_samples, sample_to_show, scene_of, time_of
from tui_rl.views.shown import Shown
from tui_rl.views.text import dotted, number, one_cell_each, plain
from tui_rl.views.view import View

MOST_MAPS = 12
NO_VALUE = "#HG"  # the agent is never in a wall, a hole or the goal


@sampled.noting_if_empty("Map", "It takes an env with a grid or a plane, and an agent with values")
def state_maps(
    shown: Sequence[Shown], view: View, selected: Shown | None
) -> list[GridMap | PlaneMap]:
    """A map for each chosen time. A replay shows only the playhead's, which gets more room."""
    at, found = () if view.upto else view.at, list[GridMap | PlaneMap]()
    for one in sampled.drawable(shown, "map", view, selected, MOST_MAPS // max(len(at), 2)):
        config, name = one.config, sampled.name_among(one, shown)
        samples = chosen_samples(config, at, view.upto)
        if layout.shape_of(config.scene) == "plane":
            own: list[GridMap] | list[PlaneMap] = _planes_over_time(config, samples)
        else:
            own = [_grid_with_path(config, sample) for sample in samples]
        for chart in own:
            chart.title = dotted(name, chart.title)
        found += own
    return found[-2 * MOST_MAPS :]


def _grid_with_path(config: Configuration, sample: Sample) -> GridMap:
    grid = grid_map(config, sample)
    if config.scene.get("path") and (replay := sample_to_show(config, time_of(config, sample))):
        grid.path = cells_passed(config.scene, replay.frames)
    return grid


def cells_passed(
    scene: layout.Scene, frames: Sequence[Sequence[float | None]]
) -> list[tuple[int, int]]:
    """The row and the column of the agent in each frame."""
    cells = layout.cells_of(scene, np.array([frame[0] for frame in frames], int))
    return [divmod(cell, layout.grid_size(scene)[1]) for cell in cells.tolist() if cell >= 0]


def grid_map(config: Configuration, sample: Sample) -> GridMap:
    scene = scene_of(config, sample)
    size, ground = layout.grid_size(scene), [one_cell_each(plain(row)) for row in scene["map"]]
    is_empty = np.array([cell in NO_VALUE for row in ground for cell in row])
    values = sampled.values_of(scene, sample)
    if "cells" in scene:
        is_empty |= ~np.isin(np.arange(len(values)), scene["cells"])
    values[is_empty] = np.nan
    moves = scene.get("moves") or ""
    # For each cell, a bit for each of its greedy actions.
    ties = (sample.ties or [1 << action for action in sample.actions]) if moves else []
    best = {
        divmod(cell, size[1]): "".join(move for bit, move in enumerate(moves) if bits >> bit & 1)
        for cell, bits in enumerate(ties[: len(values)])
        if not is_empty[cell]
    }
    what = "Values"
    if best:
        what = "Values and policy" if sample.values else "Policy"
    wind = scene.get("wind") or ()
    return GridMap(
        dotted(what, caption(config, sample)),
        ground,
        values.reshape(size),
        sampled.limits_of(values),
        {
            cell: own if len(own) < len(moves) or len(moves) == 1 else ""
            for cell, own in best.items()
        },
        [number(strength) for strength in wind] if any(wind) else [],
    )


def _planes_over_time(config: Configuration, samples: list[Sample]) -> list[PlaneMap]:
    """The policy at each time, then the last values.

    On a continuous plane, or with no policy, it is the values at each time, then the last policy.
    """
    if not samples:
        return []
    is_continuous = any(axis.is_continuous for axis in layout.quantities(config.scene))
    at_each_time, at_the_end = policy_maps, value_maps
    if is_continuous or not samples[-1].actions:
        at_each_time, at_the_end = at_the_end, at_each_time
    sheets = zip(*(at_each_time(config, sample) for sample in samples), strict=False)
    return [*(chart for sheet in sheets for chart in sheet), *at_the_end(config, samples[-1])]


def value_maps(config: Configuration, sample: Sample) -> list[PlaneMap]:
    scene = scene_of(config, sample)
    values, what = sampled.values_of(scene, sample), sampled.value_name(scene)
    return _sheets(config, sample, what, values, sampled.limits_of(values)) if sample.values else []


def policy_maps(config: Configuration, sample: Sample) -> list[PlaneMap]:
    if not sample.actions:
        return []
    scene = scene_of(config, sample)
    actions, words = sampled.actions_of(scene, sample)
    possible = np.array(range(len(words)) or scene.get("actions") or actions, float)
    found = _sheets(
        config, sample, sampled.action_name(scene), actions, sampled.limits_of(possible)
    )
    for sheet in found:
        sheet.is_policy, sheet.words = True, words
    return found


def _tick_names(axis: layout.Quantity) -> list[str]:
    digits = 2 if axis.is_continuous else 6
    return [plain(name) for name in axis.labels or (number(at, digits) for at in axis.positions)]


def _sheets(
    config: Configuration, sample: Sample, what: str, numbers: Floats, limits: tuple[float, float]
) -> list[PlaneMap]:
    """A map of the numbers for each value of the plane's third axis, or just one if it has none."""
    x, y, sheets = sampled.plane_of(config.scene, numbers)
    x_names, y_names = _tick_names(x), _tick_names(y)
    return [
        PlaneMap(
            dotted(what, name, caption(config, sample)),
            plain(x.name),
            plain(y.name),
            x_names,
            y_names,
            cells,
            limits,
            x=x,
            y=y,
        )
        for name, cells in sheets.items()
    ]
