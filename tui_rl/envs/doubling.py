from typing import Any

import numpy as np

from tui_rl.envs import Discrete, Number, Outcome, TableEnv


class Doubling(TableEnv):
    """A state valued at w leads to one valued at 2w, and nothing is ever paid.

    Tsitsiklis and Van Roy's counterexample, the book's example 11.1.
    """

    id = "Doubling-v0"
    settings = (
        Number(
            "ending", 0.1, "The chance of ending in the second state.", low=0.001, high=1, step=0.05
        ),
    )
    observation_space, action_space = Discrete(2), Discrete(1)
    scene = {"kind": "line", "axes": [{"name": "state", "labels": ["w", "2w"]}]}

    def __init__(self, settings: Any) -> None:
        self.ending = settings.ending
        super().__init__(settings)

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        ending = self.ending if state == 1 else 0.0
        return [(1 - ending, 1, 0.0, False), (ending, 1, 0.0, True)]

    def prediction_problem(self) -> dict[str, Any]:
        return {"state_features": np.array([[1.0], [2.0]]), "first_weights": np.ones(1)}
