"""The gridworlds of the book's chapters 3 and 4."""

from tui_rl.envs import Cell, GridWorld


class Gridworld5x5(GridWorld):
    """Wander a grid in which two cells pay, and send you elsewhere.

    The book's example 3.5. Any move from A pays 10 and leads to a; from B it pays 5 and leads to b.
    Bumping into the edge costs 1. It never ends.
    """

    id = "Gridworld5x5-v0"
    map = (
        ".A.B.",
        ".....",
        "...b.",
        ".....",
        ".a...",
    )
    continuing = True

    def result(self, cell: Cell, reached: Cell) -> tuple[Cell, float]:
        if reward := {"A": 10.0, "B": 5.0}.get(ground := self.ground(cell)):
            return self.find(ground.lower())[0], reward
        return reached, -1.0 if reached == cell else 0.0


class Gridworld4x4(GridWorld):
    """Reach either of two opposite corners, from anywhere.

    The book's example 4.1. Every move costs 1.
    """

    id = "Gridworld4x4-v0"
    map = (
        "G...",
        "....",
        "....",
        "...G",
    )
    time_limit = 1000
