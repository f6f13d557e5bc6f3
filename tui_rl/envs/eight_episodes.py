from typing import Any

import numpy as np

from tui_rl.envs import Discrete, Environment, Transitions

A, B = 0, 1


class EightEpisodes(Environment):
    """Eight fixed episodes, over and over: A then B for 0, B for 1 six times, and B for 0.

    The book's example 6.4. Its model is the process that makes them most likely.
    """

    id = "EightEpisodes-v0"
    observation_space, action_space = Discrete(2), Discrete(1)
    scene = {"kind": "line", "axes": [{"name": "state", "labels": ["A", "B"]}]}

    def __init__(self, settings: Any) -> None:
        self.episode, self.state = -1, A

    def reset(self) -> int:
        self.episode = (self.episode + 1) % 8
        self.state = A if self.episode == 0 else B
        return self.state

    def step(self, action: int) -> tuple[int, float, bool]:
        ends, self.state = self.state == B, B
        return B, float(ends and 1 <= self.episode <= 6), ends

    def transitions(self) -> Transitions:
        from_a, from_b = [(1.0, B, 0.0, False)], [(0.75, B, 1.0, True), (0.25, B, 0.0, True)]
        return Transitions.listed([[from_a], [from_b]], np.array([1 / 8, 7 / 8]))
