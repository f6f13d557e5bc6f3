"""Mazes whose wall moves in the middle of a trial."""

from collections.abc import Mapping
from typing import Any

from tui_rl.envs import Count, GridWorld, Outcomes

MOVES_AT = Count("moves_at", 1000, "The step after which the wall moves.", low=0, high=1e12)


def maze(wall: str) -> list[str]:
    return ["........G", ".........", ".........", wall, ".........", "...S....."]


class ChangingMaze(GridWorld):
    walls: tuple[str, str]  # before and after
    step_reward, goal_reward = 0.0, 1.0
    ranked_by_speed = True
    time_limit = 10_000

    def __init__(self, settings: Any) -> None:
        self.map, self.steps_left = maze(self.walls[0]), settings.moves_at
        super().__init__(settings)
        self.map = maze(self.walls[1])
        self.later = Outcomes(self.tabulate())

    @classmethod
    def for_trial(cls, arguments: Mapping[str, Any], seed: int, steps: int) -> dict[str, Any]:
        """A trained policy plays in the maze as its training left it."""
        return {"moves_at": max(arguments["moves_at"] - steps, 0)} if steps else {}

    def step(self, action: int) -> tuple[int, float, bool]:
        if self.steps_left:
            self.steps_left -= 1
            return super().step(action)
        self.state, reward, terminated = self.later.outcome(self.state, action, self.rng.uniform())
        return self.state, reward, terminated

    def scene_changes(self) -> dict[str, Any]:
        return {} if self.steps_left else {"map": self.map}

    def transitions(self) -> None:
        """No one table holds throughout."""


class BlockingMaze(ChangingMaze):
    """Find a goal behind a wall, whose gap then moves to the far side.

    The book's example 8.2.
    """

    id = "BlockingMaze-v0"
    settings = (MOVES_AT,)
    walls = ("########.", ".########")


class ShortcutMaze(ChangingMaze):
    """Find a goal behind a wall, in which a nearer gap then opens.

    The book's example 8.3.
    """

    id = "ShortcutMaze-v0"
    settings = (MOVES_AT.at(3000),)
    walls = (".########", ".#######.")
