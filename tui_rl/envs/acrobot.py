"""Acrobot-v1: swing a two-link chain above a line by driving its middle joint (Sutton, 1996)."""

import math
from typing import Any

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.envs.base import Environment
from tui_rl.envs.pendulum import wrapped
from tui_rl.envs.task import Task
from tui_rl.jit import kernel

GRAVITY, SECONDS = 9.8, 0.2
TOP_UPPER_SPIN, TOP_LOWER_SPIN = 4 * math.pi, 9 * math.pi

Motion = tuple[float, float, float, float]  # upper angle, lower angle, and their spins


@kernel
def rates(motion: Motion, torque: float) -> Motion:
    """The equations of motion, for links of unit mass, length and moment, with central weight."""
    upper, lower, upper_spin, lower_spin = motion
    sin, cos = math.sin(lower), math.cos(lower)
    inertia, coupling = 3.5 + cos, 1.25 + 0.5 * cos
    lower_pull = 0.5 * GRAVITY * math.sin(upper + lower)
    upper_pull = 1.5 * GRAVITY * math.sin(upper) + lower_pull
    upper_pull -= sin * lower_spin * (0.5 * lower_spin + upper_spin)
    drive = torque + coupling / inertia * upper_pull - 0.5 * sin * upper_spin**2 - lower_pull
    lower_acceleration = drive / (1.25 - coupling**2 / inertia)
    upper_acceleration = -(coupling * lower_acceleration + upper_pull) / inertia
    return upper_spin, lower_spin, upper_acceleration, lower_acceleration


@kernel
def moved(motion: Motion, rate: Motion, seconds: float) -> Motion:
    return (
        motion[0] + seconds * rate[0],
        motion[1] + seconds * rate[1],
        motion[2] + seconds * rate[2],
        motion[3] + seconds * rate[3],
    )


class Acrobot(Environment):
    state_size = 4

    @classmethod
    def describe(cls, name: str, arguments: dict[str, Any]) -> Task:
        high = np.array([1.0, 1.0, 1.0, 1.0, TOP_UPPER_SPIN, TOP_LOWER_SPIN])
        scene: dict[str, object] = {"kind": "acrobot"}
        return Task(-high, high, 500, actions=3, threshold=-100.0, scene=scene, pose=(0, 1, 2, 3))

    @kernel
    def begin(self, state: Floats) -> None:
        for i in range(4):
            state[i] = self.rng.between(-0.1, 0.1)

    @kernel
    def advance(self, state: Floats, action: float) -> tuple[float, bool]:
        start, torque = (state[0], state[1], state[2], state[3]), action - 1.0
        end = probe = start
        for weight, reach in ((1.0, 0.5), (2.0, 0.5), (2.0, 1.0), (1.0, 0.0)):  # Runge–Kutta
            rate = rates(probe, torque)
            end = moved(end, rate, weight * SECONDS / 6.0)
            probe = moved(start, rate, reach * SECONDS)
        state[0], state[1] = wrapped(end[0]), wrapped(end[1])
        state[2] = min(max(end[2], -TOP_UPPER_SPIN), TOP_UPPER_SPIN)
        state[3] = min(max(end[3], -TOP_LOWER_SPIN), TOP_LOWER_SPIN)
        raised = -math.cos(state[0]) - math.cos(state[0] + state[1]) > 1.0
        return (0.0 if raised else -1.0), raised

    @kernel
    def sense(self, state: Floats, observation: Floats) -> None:
        for link in range(2):
            observation[2 * link] = math.cos(state[link])
            observation[2 * link + 1] = math.sin(state[link])
            observation[4 + link] = state[2 + link]
