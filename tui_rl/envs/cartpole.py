import math
from typing import Any

import numpy as np

from tui_rl.envs import Box, Discrete, Environment

GRAVITY, PUSH, SECONDS = 9.8, 10.0, 0.02
POLE_MASS, TOTAL_MASS, HALF_LENGTH = 0.1, 1.1, 0.5
TRACK_END, FALLEN = 2.4, math.radians(12)
BOUNDS = np.array([2 * TRACK_END, np.inf, 2 * FALLEN, np.inf])
USUAL = np.array([TRACK_END, 3.0, FALLEN, 3.5])


class CartPole(Environment):
    """Keep a pole upright by pushing its cart.

    From Barto, Sutton and Anderson (1983).
    """

    id, gymnasium_class = "CartPole-v1", "CartPoleEnv"
    observation_space = Box(-BOUNDS, BOUNDS, usual=Box(-USUAL, USUAL))
    action_space = Discrete(2)
    time_limit, threshold = 500, 475.0
    scene, pose = {"kind": "cartpole"}, (0, 2)

    def __init__(self, settings: Any) -> None:
        self.position = self.speed = self.angle = self.spin = 0.0

    def reset(self) -> Any:
        self.position, self.speed = self.rng.between(-0.05, 0.05), self.rng.between(-0.05, 0.05)
        self.angle, self.spin = self.rng.between(-0.05, 0.05), self.rng.between(-0.05, 0.05)
        return self.position, self.speed, self.angle, self.spin

    def step(self, action: int) -> tuple[Any, float, bool]:
        sin, cos = math.sin(self.angle), math.cos(self.angle)
        force = PUSH if action == 1 else -PUSH
        thrust = (force + POLE_MASS * HALF_LENGTH * self.spin * self.spin * sin) / TOTAL_MASS
        inertia = HALF_LENGTH * (4.0 / 3.0 - POLE_MASS / TOTAL_MASS * cos * cos)
        angular_acceleration = (GRAVITY * sin - cos * thrust) / inertia
        acceleration = thrust - POLE_MASS * HALF_LENGTH / TOTAL_MASS * angular_acceleration * cos

        self.position += SECONDS * self.speed  # Euler's method
        self.speed += SECONDS * acceleration
        self.angle += SECONDS * self.spin
        self.spin += SECONDS * angular_acceleration
        failed = abs(self.position) > TRACK_END or abs(self.angle) > FALLEN
        return (self.position, self.speed, self.angle, self.spin), 1.0, failed
