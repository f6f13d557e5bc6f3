from typing import Any

from tui_rl.envs import Cell, Choice, GridWorld, Switch

MOVES = {4: "^>v<", 8: "^>v<↗↘↙↖", 9: "^>v<↗↘↙↖o"}


class WindyGridworld(GridWorld):
    """Reach the goal across a wind that blows upwards.

    The book's example 6.5, and its exercises 6.9 and 6.10.
    """

    id = "WindyGridworld-v0"
    settings = (
        Choice(
            "moves", 4, "A rook's 4 moves, a king's 8, or those and staying.", options=(*MOVES,)
        ),
        Switch("gusts", False, "Where there is wind, it is as often one stronger, or one weaker."),
    )
    map = (*["." * 10] * 3, "S......G..", *["." * 10] * 3)
    wind = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)

    def __init__(self, settings: Any) -> None:
        self.moves, self.gusts = MOVES[settings.moves], settings.gusts
        super().__init__(settings)

    def pushes(self, cell: Cell) -> list[Cell]:
        wind = self.wind[cell[1]]
        return [(-wind + gust, 0) for gust in ((-1, 0, 1) if wind and self.gusts else (0,))]
