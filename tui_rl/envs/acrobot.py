import math
from typing import Any

import numpy as np

from tui_rl.envs import Box, Discrete, Environment, wrapped

GRAVITY, SECONDS = 9.8, 0.2
TOP_UPPER_SPIN, TOP_LOWER_SPIN = 4 * math.pi, 9 * math.pi
HIGHEST = np.array([1, 1, 1, 1, TOP_UPPER_SPIN, TOP_LOWER_SPIN])

Motion = tuple[float, float, float, float]  # upper angle, lower angle, and their spins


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


def moved(motion: Motion, rate: Motion, seconds: float) -> Motion:
    return (
        motion[0] + seconds * rate[0],
        motion[1] + seconds * rate[1],
        motion[2] + seconds * rate[2],
        motion[3] + seconds * rate[3],
    )


class Acrobot(Environment):
    """Swing a two-link chain above a line.

    From Sutton (1996). Only the middle joint is driven.
    """

    id, gymnasium_class = "Acrobot-v1", "AcrobotEnv"
    observation_space = Box(-HIGHEST, HIGHEST)
    action_space = Discrete(3)
    time_limit, threshold = 500, -100.0
    scene, pose = {"kind": "acrobot"}, (0, 1, 2, 3)

    def __init__(self, settings: Any) -> None:
        self.upper = self.lower = self.upper_spin = self.lower_spin = 0.0

    def reset(self) -> Any:
        self.upper, self.lower = self.rng.between(-0.1, 0.1), self.rng.between(-0.1, 0.1)
        self.upper_spin, self.lower_spin = self.rng.between(-0.1, 0.1), self.rng.between(-0.1, 0.1)
        return self.observation()

    def step(self, action: int) -> tuple[Any, float, bool]:
        end = probe = start = (self.upper, self.lower, self.upper_spin, self.lower_spin)
        for weight, reach in ((1.0, 0.5), (2.0, 0.5), (2.0, 1.0), (1.0, 0.0)):  # Runge–Kutta
            rate = rates(probe, action - 1.0)
            end = moved(end, rate, weight * SECONDS / 6.0)
            probe = moved(start, rate, reach * SECONDS)
        self.upper, self.lower = wrapped(end[0]), wrapped(end[1])
        self.upper_spin = min(max(end[2], -TOP_UPPER_SPIN), TOP_UPPER_SPIN)
        self.lower_spin = min(max(end[3], -TOP_LOWER_SPIN), TOP_LOWER_SPIN)
        raised = -math.cos(self.upper) - math.cos(self.upper + self.lower) > 1.0
        return self.observation(), (0.0 if raised else -1.0), raised

    def observation(self) -> Any:
        upper = (math.cos(self.upper), math.sin(self.upper))
        lower = (math.cos(self.lower), math.sin(self.lower))
        return upper[0], upper[1], lower[0], lower[1], self.upper_spin, self.lower_spin
