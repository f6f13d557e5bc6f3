"""Pendulum-v1: swing a rod up and hold it there with a weak motor."""

import math
from typing import Any

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.envs.base import Environment
from tui_rl.envs.task import Task
from tui_rl.jit import kernel

GRAVITY, SECONDS, TOP_SPIN, TOP_TORQUE = 10.0, 0.05, 8.0, 2.0


@kernel
def wrapped(angle: float) -> float:
    return (angle + math.pi) % (2.0 * math.pi) - math.pi


class Pendulum(Environment):
    state_size = 2  # angle from upright, spin

    @classmethod
    def describe(cls, name: str, arguments: dict[str, Any]) -> Task:
        high, torque = np.array([1.0, 1.0, TOP_SPIN]), np.array([TOP_TORQUE])
        scene: dict[str, object] = {"kind": "pendulum"}
        return Task(
            -high, high, 200, action_low=-torque, action_high=torque, scene=scene, pose=(0, 1)
        )

    @kernel
    def begin(self, state: Floats) -> None:
        state[0], state[1] = self.rng.between(-math.pi, math.pi), self.rng.between(-1.0, 1.0)

    @kernel
    def advance(self, state: Floats, action: float) -> tuple[float, bool]:
        angle, spin = state[0], state[1]
        torque = min(max(action, -TOP_TORQUE), TOP_TORQUE)
        cost = wrapped(angle) ** 2 + 0.1 * spin**2 + 0.001 * torque**2
        spin += SECONDS * (1.5 * GRAVITY * math.sin(angle) + 3.0 * torque)  # unit mass and length
        state[1] = min(max(spin, -TOP_SPIN), TOP_SPIN)
        state[0] = angle + SECONDS * state[1]
        return -cost, False

    @kernel
    def sense(self, state: Floats, observation: Floats) -> None:
        observation[0], observation[1] = math.cos(state[0]), math.sin(state[0])
        observation[2] = state[1]
