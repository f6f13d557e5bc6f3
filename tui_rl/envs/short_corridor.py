import numpy as np

from tui_rl.envs import Floats, GridWorld, Outcome


class ShortCorridor(GridWorld):
    """Cross three states that look alike, though the second reverses your moves.

    The book's example 13.1. Its one feature is the same everywhere, so the best policy is random.
    """

    id = "ShortCorridor-v0"
    map, moves = ("SR.G",), "<>"
    time_limit = 1000

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        return super().outcomes(state, 1 - action if self.ground((0, state)) == "R" else action)

    def prediction_problem(self) -> dict[str, Floats]:
        return {"state_features": np.ones((self.columns, 1))}
