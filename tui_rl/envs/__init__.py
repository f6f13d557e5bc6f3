"""Environments: a module for each compiled one, and Gymnasium's through an adapter."""

from tui_rl.envs.base import Environment
from tui_rl.envs.spaces import Box, Discrete
from tui_rl.envs.task import Step, Task

__all__ = ["Box", "Discrete", "Environment", "Step", "Task"]
