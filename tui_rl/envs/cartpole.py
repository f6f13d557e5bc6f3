"""CartPole-v1: keep a pole upright by pushing its cart (Barto, Sutton and Anderson, 1983)."""

import math
from typing import Any

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.envs.base import Environment
from tui_rl.envs.task import Task
from tui_rl.jit import kernel

GRAVITY, PUSH, SECONDS = 9.8, 10.0, 0.02
POLE_MASS, TOTAL_MASS, HALF_LENGTH = 0.1, 1.1, 0.5
TRACK_END, FALLEN = 2.4, math.radians(12)


class CartPole(Environment):
    state_size = 4  # position, speed, angle, spin

    @classmethod
    def describe(cls, name: str, arguments: dict[str, Any]) -> Task:
        usual = np.array([TRACK_END, 3.0, FALLEN, 3.5])  # the speeds have no hard bound
        scene: dict[str, object] = {"kind": "cartpole"}
        return Task(-usual, usual, 500, actions=2, threshold=475.0, scene=scene, pose=(0, 2))

    @kernel
    def begin(self, state: Floats) -> None:
        for i in range(4):
            state[i] = self.rng.between(-0.05, 0.05)

    @kernel
    def advance(self, state: Floats, action: float) -> tuple[float, bool]:
        speed, angle, spin = state[1], state[2], state[3]
        sin, cos = math.sin(angle), math.cos(angle)
        force = PUSH if action > 0 else -PUSH
        thrust = (force + POLE_MASS * HALF_LENGTH * spin * spin * sin) / TOTAL_MASS
        inertia = HALF_LENGTH * (4.0 / 3.0 - POLE_MASS / TOTAL_MASS * cos * cos)
        angular_acceleration = (GRAVITY * sin - cos * thrust) / inertia
        acceleration = thrust - POLE_MASS * HALF_LENGTH / TOTAL_MASS * angular_acceleration * cos

        state[0] += SECONDS * speed  # Euler's method
        state[1] += SECONDS * acceleration
        state[2] += SECONDS * spin
        state[3] += SECONDS * angular_acceleration
        return 1.0, abs(state[0]) > TRACK_END or abs(state[2]) > FALLEN
