import math
from typing import Any

from tui_rl.envs import Box, Environment, Floats, wrapped

GRAVITY, SECONDS, TOP_SPIN, TOP_TORQUE = 10.0, 0.05, 8.0, 2.0


class Pendulum(Environment):
    """Swing a rod up and hold it there, with continuous torque."""

    id, gymnasium_class = "Pendulum-v1", "PendulumEnv"
    observation_space = Box([-1, -1, -TOP_SPIN], [1, 1, TOP_SPIN])
    action_space = Box(-TOP_TORQUE, TOP_TORQUE)
    time_limit = 200
    scene, pose = {"kind": "pendulum"}, (0, 1)

    def __init__(self, settings: Any) -> None:
        self.angle = self.spin = 0.0  # the angle is from upright

    def reset(self) -> Any:
        self.angle, self.spin = self.rng.between(-math.pi, math.pi), self.rng.between(-1.0, 1.0)
        return math.cos(self.angle), math.sin(self.angle), self.spin

    def step(self, action: Floats) -> tuple[Any, float, bool]:
        torque = action[0]
        cost = wrapped(self.angle) ** 2 + 0.1 * self.spin**2 + 0.001 * torque**2
        acceleration = 1.5 * GRAVITY * math.sin(self.angle) + 3.0 * torque  # unit mass and length
        self.spin = min(max(self.spin + SECONDS * acceleration, -TOP_SPIN), TOP_SPIN)
        self.angle += SECONDS * self.spin
        return (math.cos(self.angle), math.sin(self.angle), self.spin), -cost, False
