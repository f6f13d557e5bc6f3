from typing import Any

import numpy as np

from tui_rl.envs import Count, Discrete, Environment, Number, Transitions


class RandomWalk(Environment):
    """Predict which end of a row a random walk will leave by.

    The book's examples 6.2, 7.1 and 9.1. The ends are 0 and `states` + 1, and the right one pays 1.
    The one action is to wait.
    """

    id = "RandomWalk-v0"
    settings = (
        Count("states", 19, "How many states lie between the two ends.", high=3001),
        Count("jump", 1, "A move is of up to this many states, either way.", high=500),
        Number("left_reward", -1.0, "What the left end pays.", low=-1e6, high=1e6, step=1),
    )
    action_space = Discrete(1)

    def __init__(self, settings: Any) -> None:
        states, jump = settings.states, settings.jump
        self.right_end, self.position = states + 1, 0
        self.jump, self.left_reward = jump, float(settings.left_reward)
        self.observation_space = Discrete(states + 2)
        variance = (jump + 1) * (2 * jump + 1) / 6  # of a move
        # Fewer than one walk in 10¹⁰ is as long.
        self.time_limit = int(5 * (states + 2 * jump) ** 2 / variance)
        self.scene = {"kind": "walk", "states": states}
        if states <= 9:
            self.scene["labels"] = ["", *"ABCDEFGHI"[:states], ""]

    def reset(self) -> int:
        self.rng.uniform()  # one draw for the start, as from any table of transitions
        self.position = self.right_end // 2
        return self.position

    def step(self, action: int) -> tuple[int, float, bool]:
        move = int(self.rng.uniform() * (2 * self.jump)) - self.jump
        self.position += move + (move >= 0)  # no move is 0
        if self.position <= 0:
            return 0, self.left_reward, True
        if self.position >= self.right_end:
            return self.right_end, 1.0, True
        return self.position, 0.0, False

    def transitions(self) -> Transitions:
        position = np.arange(self.right_end + 1).reshape(-1, 1, 1)
        is_end = (position == 0) | (position == self.right_end)
        moves = np.r_[-self.jump : 0, 1 : self.jump + 1]
        following = np.where(is_end, position, position + moves).clip(0, self.right_end)
        left, right = following == 0, following == self.right_end
        return Transitions(
            chance=np.full(following.shape, 1 / len(moves)),
            next_state=following,
            reward=np.where(is_end, 0.0, right + self.left_reward * left),
            terminal=left | right,
            start=(position.ravel() == self.right_end // 2) * 1.0,
        )
