from typing import Any

import numpy as np

from tui_rl.envs import Count, Discrete, Environment, Transitions


class RandomWalk(Environment):
    """Predict which end of a row a random walk will leave by.

    The book's example 7.1. The ends, 0 and `states` + 1, pay −1 and +1. The one action is to wait.
    """

    id = "RandomWalk-v0"
    settings = (Count("states", 19, "How many states lie between the two ends.", high=3001),)
    action_space = Discrete(1)

    def __init__(self, settings: Any) -> None:
        self.right_end, self.position = settings.states + 1, 0
        self.observation_space = Discrete(settings.states + 2)
        self.time_limit = 5 * (settings.states + 2) ** 2  # fewer than one walk in 10¹⁰ is as long
        self.scene = {"kind": "walk", "states": settings.states}

    def reset(self) -> int:
        self.rng.uniform()  # one draw for the start, as from any table of transitions
        self.position = self.right_end // 2
        return self.position

    def step(self, action: int) -> tuple[int, float, bool]:
        self.position += 1 if self.rng.uniform() >= 0.5 else -1
        left, right = self.position == 0, self.position == self.right_end
        return self.position, float(right) - float(left), left or right

    def transitions(self) -> Transitions:
        position = np.arange(self.right_end + 1).reshape(-1, 1, 1)
        is_end = (position == 0) | (position == self.right_end)
        following = np.where(is_end, position, position + np.array([-1, 1]))
        return Transitions(
            chance=np.full(following.shape, 0.5),
            next_state=following,
            reward=np.where(is_end, 0.0, (following == self.right_end) * 1.0 - (following == 0)),
            terminal=(following == 0) | (following == self.right_end),
            start=(position.ravel() == self.right_end // 2) * 1.0,
        )
