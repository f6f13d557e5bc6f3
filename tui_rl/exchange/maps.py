"""Drawing heat maps, planes of states and gridworlds on matplotlib's axes."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from tui_rl.runs.layout import MOVES, Quantity
from tui_rl.views.charts.plot import Chart, GridMap, HeatMap, PlaneMap
from tui_rl.views.terminal import shades

SURFACE_FROM = 8  # cells along each side of a plane; fewer are drawn flat, with their numbers
MOST_NUMBERED = 12  # along a side of a grid
GROUND = {"#": "0.45", "H": "0.85"}
PALE = ListedColormap(colormaps["viridis"](np.linspace(0, 1, 256))[:, :3] * 0.55 + 0.45)


def projection(chart: Chart) -> str | None:
    """The axes' projection: 3d for values over a large plane, which make a surface."""
    if isinstance(chart, PlaneMap) and not chart.is_policy:
        return "3d" if min(chart.cells.shape) >= SURFACE_FROM else None
    return None


def draw_scores(axes: Any, heat: HeatMap) -> None:
    colours = "viridis_r" if heat.lower_is_better else "viridis"
    axes.figure.colorbar(_shade(axes, heat, colours), ax=axes)
    rows, columns = np.nonzero(np.isinf(heat.cells))
    axes.plot(columns, rows, "x", color="crimson")  # no score
    rotation = 90 if len(heat.x_names) > 8 else 0
    axes.set_xticks(range(len(heat.x_names)), heat.x_names, rotation=rotation)
    axes.set_yticks(range(len(heat.y_names)), heat.y_names)


def _shade(axes: Any, heat: HeatMap, colours: Any, extent: Any = None) -> Any:
    finite, (low, high) = np.where(np.isfinite(heat.cells), heat.cells, np.nan), heat.limits
    return axes.imshow(
        finite, colours, vmin=low, vmax=high, origin="lower", aspect="auto", extent=extent
    )


def _edges(axis: Quantity) -> tuple[float, float]:
    first, last = axis.positions[[0, -1]]
    half = (last - first) / max(len(axis.positions) - 1, 1) / 2 or 0.5
    return first - half, last + half


def draw_plane(axes: Any, plane: PlaneMap) -> None:
    if projection(plane):
        _surface(axes, plane)
    else:
        image = _shade(axes, plane, "viridis", (*_edges(plane.x), *_edges(plane.y)))
        if plane.words:
            keys = [Patch(color=image.to_rgba(k), label=word) for k, word in enumerate(plane.words)]
            below = offset_copy(axes.transAxes, axes.figure, y=-0.38)
            place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
            axes.legend(handles=keys, ncols=3, fontsize=8, handlelength=1, **place)
        else:
            axes.figure.colorbar(image, ax=axes, ticks=MaxNLocator(5, integer=plane.is_policy))
    for side, quantity in ((axes.xaxis, plane.x), (axes.yaxis, plane.y)):
        if quantity.labels:
            every = 3 if projection(plane) else 1
            side.set_ticks(quantity.positions[::every], quantity.labels[::every])
        else:
            side.set_major_locator(
                MaxNLocator(4, steps=[1, 2, 5, 10], integer=not quantity.is_continuous)
            )


def _surface(axes: Any, plane: PlaneMap) -> None:
    x, y = np.meshgrid(plane.x.positions, plane.y.positions)
    low, high = plane.limits
    lines = {"edgecolor": "0.15", "linewidth": 0.15}
    axes.plot_surface(x, y, plane.cells, cmap="viridis", vmin=low, vmax=high, **lines)
    axes.set_zlim(low, high if high > low else low + 1)
    axes.zaxis.set_major_locator(MaxNLocator(3))
    axes.view_init(35, -60)
    axes.set_box_aspect((1, 1, 0.55), zoom=0.88)
    axes.tick_params(labelsize=7, pad=-1)
    axes.xaxis.labelpad = axes.yaxis.labelpad = -3
    axes.grid(visible=False)


def draw_grid(axes: Any, grid: GridMap) -> None:
    rows, columns = grid.values.shape
    low, high = grid.limits
    image = axes.imshow(grid.values, PALE, vmin=low, vmax=high, interpolation="nearest")
    is_small = max(rows, columns) <= MOST_NUMBERED
    texts = shades.value_texts(grid.values, 5) if is_small else None
    if not texts and high > low:
        axes.figure.colorbar(image, ax=axes, shrink=0.5, pad=0.02)
    words: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False}
    for row, column in np.ndindex(rows, columns):
        letter, text = grid.ground[row][column], texts[row][column] if texts else ""
        if colour := GROUND.get(letter):
            axes.add_artist(Rectangle((column - 0.5, row - 0.5), 1, 1, color=colour, linewidth=0))
        elif letter not in ".F ":
            shift, size = 0.0, (10 if is_small else 5)
            if text or (row, column) in grid.moves:  # the letter moves to a corner
                shift, size = 0.34, 7
            axes.text(column - shift, row - shift, letter, fontsize=size, weight="bold", **words)
        if text:
            axes.text(column, row + 0.3 if grid.moves else row, text, fontsize=8, **words)
    _arrows(axes, grid, bool(texts))
    if grid.path:
        restarts = [k for k, (y, x) in enumerate(grid.path) if k and grid.ground[y][x] == "S"]
        for part in np.split(np.array(grid.path), restarts):
            axes.plot(part[:, 1], part[:, 0], ".-", color="crimson", markersize=4)
    axes.hlines(np.arange(rows + 1) - 0.5, -0.5, columns - 0.5, "0.35", linewidth=0.3)
    axes.vlines(np.arange(columns + 1) - 0.5, -0.5, rows - 0.5, "0.35", linewidth=0.3)
    axes.set_xticks(range(len(grid.wind[:columns])), grid.wind[:columns])
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), yticks=[])
    axes.set_xlabel("wind" if grid.wind else "")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(True)


def _arrows(axes: Any, grid: GridMap, above_numbers: bool) -> None:
    """Draw the greedy moves. A dot stands for staying, or for a tie of all the moves."""
    lift, length = (0.14, 0.29) if above_numbers else (0.0, 0.42)
    arrows = np.array(
        [(*cell, *MOVES[move]) for cell, moves in grid.moves.items() for move in moves or "o"],
        float,
    ).reshape(-1, 4)
    stays = ~arrows[:, 2:].any(axis=1)
    axes.plot(arrows[stays, 1], arrows[stays, 0] - lift, ".", color="0.3", markersize=2)
    if not stays.all():
        y, x, down, right = arrows[~stays].T
        in_cells = {"angles": "xy", "scale_units": "xy", "units": "xy", "scale": 1 / length}
        axes.quiver(
            x,
            y - lift,
            right,
            down,
            width=0.035,
            headwidth=4.5,
            headlength=4,
            headaxislength=3.6,
            **in_cells,
        )
