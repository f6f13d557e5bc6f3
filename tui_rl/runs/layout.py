"""How an env's `scene` lays its states out: on a grid, on a plane, or along a line."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tui_rl.arrays import Floats, Ints

MOST_PLACES = 10_000  # cells, states or probes whose values a sample keeps
MOST_NUMBERED = 500  # states with no layout, whose values are kept only to be exported
PROBES = {1: 200, 2: 32}  # along each continuous axis, by the number of axes
MOVES = {  # by row and column
    "^": (-1, 0), "v": (1, 0), "<": (0, -1), ">": (0, 1), "o": (0, 0),
    "↖": (-1, -1), "↗": (-1, 1), "↙": (1, -1), "↘": (1, 1),
}  # fmt: skip
# What reading a malformed scene raises. A run's file, like a user's env, can hold anything.
MALFORMED = (TypeError, ValueError, LookupError, ArithmeticError, AttributeError)

Scene = Mapping[str, Any]


class Quantity(NamedTuple):
    """One axis of a plane or a line."""

    name: str
    positions: Floats
    labels: list[str] | None = None
    is_continuous: bool = False


def _quantity(axis: Mapping[str, Any], probes: int) -> Quantity:
    name = str(axis["name"])
    if "labels" in axis:
        return Quantity(name, np.arange(len(axis["labels"])) * 1.0, [*map(str, axis["labels"])])
    if "low" in axis:
        return Quantity(name, np.linspace(axis["low"], axis["high"], probes), is_continuous=True)
    if not 0 < axis["count"] <= MOST_PLACES:
        raise ValueError(f"an axis has 1 to {MOST_PLACES:,} values")
    return Quantity(name, axis.get("first", 0) + np.arange(axis["count"]) * 1.0)


def quantities(scene: Scene) -> list[Quantity]:
    """The scene's axes. In a state's number, the last changes fastest."""
    axes = scene.get("axes", [])
    if scene.get("kind") == "walk":
        counted = {"labels": scene["labels"]} if "labels" in scene else {}
        axes = [{"name": "state", "count": scene["states"] + 2} | counted]
    if len(axes) > 3:
        raise ValueError("it has at most three axes")
    return [_quantity(axis, PROBES.get(len(axes), PROBES[2])) for axis in axes]


def shape_of(scene: Scene) -> str:
    """One of grid, plane, line and arms; or nothing, if the states have no layout."""
    if (kind := scene.get("kind")) in ("grid", "arms"):
        return str(kind)
    if kind == "walk":
        return "line"
    axes = scene.get("axes")
    if not (isinstance(axes, list) and axes):
        return ""
    return "line" if len(axes) == 1 else "plane"


def has_ends(scene: Scene) -> bool:
    """Whether a line's first and last states are terminal, and so are not shown."""
    return bool(scene.get("ends")) or scene.get("kind") == "walk"


def grid_size(scene: Scene) -> tuple[int, int]:
    rows = scene["map"]
    if len({len(row) for row in rows}) != 1 or not all(isinstance(row, str) for row in rows):
        raise ValueError("the rows of its map must be text, and equally long")
    return len(rows), len(rows[0])


def cells_of(scene: Scene, states: Ints) -> Ints:
    """The cell of a grid that each of these states is in, or −1."""
    if "cells" in scene:
        return np.append(np.array(scene["cells"], int), -1).take(states, mode="clip")
    rows, columns = grid_size(scene)
    cells = states // scene.get("per_cell", 1)
    return np.where(cells < rows * columns, cells, -1)


def place_count(scene: Scene) -> int:
    """How many values a picture of it shows."""
    if shape_of(scene) == "grid":
        return int(np.prod(grid_size(scene)))
    return int(np.prod([len(axis.positions) for axis in quantities(scene)] or 0))


def objection(scene: Scene, actions: int) -> str | None:
    """Why its states cannot be drawn as it says, if they cannot."""
    try:
        place_count(scene)
        if shape_of(scene) == "grid":
            cells_of(scene, np.arange(1))
        names = [axis.name for axis in quantities(scene)]
        if wrong := [scene[side] for side in "xy" if side in scene and scene[side] not in names]:
            return f"it has no axis called {wrong[0]!r}"
        if not set(scene.get("moves", "")) <= set(MOVES):
            return f"its moves must be from {' '.join(MOVES)}"
        if short := [key for key in ("moves", "actions") if 0 < len(scene.get(key, "")) < actions]:
            return f"its {short[0]} must name all {actions} actions"
    except KeyError as error:
        return f"it needs {error}"
    except MALFORMED as error:
        return str(error)
    return None
