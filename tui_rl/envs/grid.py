"""A gridworld, from a map in text."""

import inspect
from collections.abc import Sequence
from typing import Any

from tui_rl.envs.spaces import Discrete
from tui_rl.envs.table import TableEnv
from tui_rl.maths.bellman import Outcome

Cell = tuple[int, int]  # row and column, from the top left

MOVES = {"^": (-1, 0), ">": (0, 1), "v": (1, 0), "<": (0, -1), "o": (0, 0)}
MOVES |= {"↗": (-1, 1), "↘": (1, 1), "↙": (1, -1), "↖": (-1, -1)}


class GridWorld(TableEnv):
    """In `map`, S is a start, G a goal and # a wall. With no S, any free cell is a start.

    A state is row × columns + column. Walls and the edges block.
    """

    map: Sequence[str]  # its rows, in a list or as the lines of one text
    moves = "^>v<"  # one of MOVES for each action
    wind: Sequence[int] = ()  # by column: how many rows it lifts a move from there
    step_reward = -1.0
    goal_reward = -1.0  # of the step that reaches a goal

    def __init__(self, settings: Any) -> None:
        if isinstance(self.map, str):
            self.map = inspect.cleandoc(f"\n{self.map}".rstrip()).splitlines()
        if len(lengths := {len(row) for row in self.map}) != 1:
            raise ValueError(f"its map must have rows of one length, not {sorted(lengths)}")
        self.rows, self.columns = len(self.map), len(self.map[0])
        if len(self.wind) not in (0, self.columns):
            raise ValueError(f"its wind must have a number for each of {self.columns} columns")
        if strange := set(self.moves) - MOVES.keys():
            raise ValueError(f"its moves must be among {''.join(MOVES)}, not {min(strange)}")
        self.observation_space = Discrete(self.rows * self.columns)
        self.action_space = Discrete(len(self.moves))
        self.scene = {"kind": "grid", "map": list(self.map), "moves": self.moves}
        self.scene |= {"wind": list(self.wind)} if self.wind else {}
        super().__init__(settings)

    def pushes(self, cell: Cell) -> Sequence[Cell]:
        """What the wind adds to a move from here, in rows and columns: any one of these."""
        return [(-self.wind[cell[1]] if self.wind else 0, 0)]

    def result(self, cell: Cell, reached: Cell) -> tuple[Cell, float]:
        """Where a step from `cell` to `reached` really ends, and its reward."""
        return reached, self.goal_reward if self.ground(reached) == "G" else self.step_reward

    def ground(self, cell: Cell) -> str:
        return self.map[cell[0]][cell[1]]

    def find(self, ground: str) -> list[Cell]:
        cells = (divmod(state, self.columns) for state in range(self.rows * self.columns))
        return [cell for cell in cells if self.ground(cell) in ground]

    def state_at(self, cell: Cell) -> int:
        return cell[0] * self.columns + cell[1]

    def starts(self) -> list[int]:
        free = "".join({*"".join(self.map)} - {*"#G"})
        return [self.state_at(cell) for cell in self.find("S") or self.find(free)]

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        cell, (down, right) = divmod(state, self.columns), MOVES[self.moves[action]]
        if self.ground(cell) == "G":
            return [(1.0, state, 0.0, True)]
        found, pushes = [], self.pushes(cell)
        for pushed_down, pushed_right in pushes:
            row = min(max(cell[0] + down + pushed_down, 0), self.rows - 1)
            column = min(max(cell[1] + right + pushed_right, 0), self.columns - 1)
            is_blocked = self.ground((row, column)) == "#"
            end, reward = self.result(cell, cell if is_blocked else (row, column))
            found.append((1 / len(pushes), self.state_at(end), reward, self.ground(end) == "G"))
        return found
