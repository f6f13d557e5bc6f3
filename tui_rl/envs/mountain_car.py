"""MountainCar-v0: rock an underpowered car out of a valley (Moore, 1990)."""

import math
from typing import Any

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.envs.base import Environment
from tui_rl.envs.task import Task
from tui_rl.jit import kernel

LEFT, RIGHT, GOAL, TOP_SPEED = -1.2, 0.6, 0.5, 0.07
ENGINE, GRAVITY = 0.001, 0.0025


class MountainCar(Environment):
    state_size = 2  # position, speed

    @classmethod
    def describe(cls, name: str, arguments: dict[str, Any]) -> Task:
        low, high = np.array([LEFT, -TOP_SPEED]), np.array([RIGHT, TOP_SPEED])
        scene: dict[str, object] = {"kind": "mountain-car"}
        return Task(low, high, 200, actions=3, threshold=-110.0, scene=scene, pose=(0,))

    @kernel
    def begin(self, state: Floats) -> None:
        state[0], state[1] = self.rng.between(-0.6, -0.4), 0.0

    @kernel
    def advance(self, state: Floats, action: float) -> tuple[float, bool]:
        speed = state[1] + (action - 1.0) * ENGINE - GRAVITY * math.cos(3.0 * state[0])
        speed = min(max(speed, -TOP_SPEED), TOP_SPEED)
        position = min(max(state[0] + speed, LEFT), RIGHT)
        if position == LEFT and speed < 0:
            speed = 0.0
        state[0], state[1] = position, speed
        return -1.0, position >= GOAL and speed >= 0
