import math
from typing import Any

from tui_rl.envs import Choice, GridWorld

MAP = (
    ".......#G",
    "..#....#.",
    "S.#....#.",
    "..#......",
    ".....#...",
    ".........",
)
CELLS = 47  # that are not walls


class DynaMaze(GridWorld):
    """Find the way round three walls to a goal that pays 1.

    The book's example 8.1, and in finer cells, example 8.4.
    """

    id = "DynaMaze-v0"
    settings = (
        Choice(
            "cells",
            CELLS,
            "How many free cells the same maze is divided into.",
            options=tuple(CELLS * 2**k for k in range(8)),
        ),
    )
    step_reward, goal_reward = 0.0, 1.0
    ranked_by_speed = True

    def __init__(self, settings: Any) -> None:
        parts = settings.cells // CELLS
        tall = 2 ** (int(math.log2(parts)) // 2)
        rows = [("".join(c * (parts // tall) for c in row) + "\n") * tall for row in MAP]
        before, _, after = "".join(rows).partition("S")
        self.map = (before + "S" + after.replace("S", ".")).split()
        self.time_limit = 400 * settings.cells  # a random walk is very unlikely to need as long
        super().__init__(settings)
