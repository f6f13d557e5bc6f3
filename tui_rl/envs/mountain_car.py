import math
from typing import Any

from tui_rl.envs import Box, Discrete, Environment

LEFT, RIGHT, GOAL, TOP_SPEED = -1.2, 0.6, 0.5, 0.07
ENGINE, GRAVITY = 0.001, 0.0025


class Valley(Environment):
    right_edge = RIGHT
    action_space = Discrete(3)
    scene = {
        "kind": "mountain-car",
        "axes": [
            {"name": "position", "low": LEFT, "high": GOAL},
            {"name": "velocity", "low": -TOP_SPEED, "high": TOP_SPEED},
        ],
        "x": "position",
        "y": "velocity",
        "actions": ["left", "coast", "right"],
        "cost": True,
    }
    pose = (0,)

    def __init__(self, settings: Any) -> None:
        self.observation_space = Box([LEFT, -TOP_SPEED], [self.right_edge, TOP_SPEED])
        self.position = self.speed = 0.0

    def reset(self) -> Any:
        self.position, self.speed = self.rng.between(-0.6, -0.4), 0.0
        return self.position, self.speed

    def step(self, action: int) -> tuple[Any, float, bool]:
        speed = self.speed + (action - 1.0) * ENGINE - GRAVITY * math.cos(3.0 * self.position)
        self.speed = min(max(speed, -TOP_SPEED), TOP_SPEED)
        self.position = min(max(self.position + self.speed, LEFT), self.right_edge)
        if self.position == LEFT and self.speed < 0:
            self.speed = 0.0
        return (self.position, self.speed), -1.0, self.position >= GOAL and self.speed >= 0


class MountainCar(Valley):
    """Rock a weak car out of a valley.

    From Moore (1990).
    """

    id, gymnasium_class = "MountainCar-v0", "MountainCarEnv"
    time_limit, threshold = 200, -110.0


class MountainCarBook(Valley):
    """Rock a weak car out of a valley, however long that takes.

    The book's example 10.1. Unlike MountainCar-v0, its road ends at the goal.
    """

    id = "MountainCarBook-v0"
    right_edge = GOAL
