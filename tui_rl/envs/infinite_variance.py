from typing import Any

import numpy as np

from tui_rl.envs import Discrete, Number, Outcome, TableEnv

LEFT, RIGHT = 0, 1


class InfiniteVariance(TableEnv):
    """One state: going left loops until it pays 1, and going right ends with nothing.

    The book's example 5.5. The target policy always goes left.
    """

    id = "InfiniteVariance-v0"
    settings = (
        Number("loop", 0.9, "The chance that left comes back.", low=0, high=0.99, step=0.05),
    )
    observation_space, action_space = Discrete(1), Discrete(2)
    time_limit = 5000
    scene = {"kind": "line", "axes": [{"name": "state", "labels": ["s"]}]}

    def __init__(self, settings: Any) -> None:
        self.loop = settings.loop
        super().__init__(settings)

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        if action == RIGHT:
            return [(1.0, 0, 0.0, True)]
        return [(self.loop, 0, 0.0, False), (1 - self.loop, 0, 1.0, True)]

    def prediction_problem(self) -> dict[str, Any]:
        return {"target_policy": np.eye(2)[[LEFT]]}
