from typing import Any

import numpy as np

from tui_rl.envs import Discrete, Outcome, TableEnv

DASHED, SOLID = 0, 1
LOWER = 6  # the state below the other six


class Baird(TableEnv):
    """Seven states and no rewards, on which off-policy TD diverges.

    Baird's counterexample, the book's figure 11.1. The target policy always takes the solid line.
    """

    id = "Baird-v0"
    observation_space, action_space = Discrete(7), Discrete(2)
    continuing = True
    scene = {"kind": "line", "axes": [{"name": "state", "first": 1, "count": 7}]}

    def starts(self) -> range:
        return range(7)

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        following = [LOWER] if action == SOLID else range(LOWER)
        return [(1 / len(following), there, 0.0, False) for there in following]

    def prediction_problem(self) -> dict[str, Any]:
        features = np.column_stack([2 * np.eye(7), np.ones(7)])  # 2w_i + w_8
        features[LOWER, LOWER:] = 1, 2  # w_7 + 2w_8
        return {
            "state_features": features,
            "first_weights": np.array([1.0, 1, 1, 1, 1, 1, 10, 1]),
            "target_policy": np.tile([0.0, 1.0], (7, 1)),
            "behaviour_policy": np.tile([6 / 7, 1 / 7], (7, 1)),
        }
