"""Environments: a module for each compiled one, which imports only from here, as yours can."""

from tui_rl.arrays import Floats
from tui_rl.envs.base import Environment
from tui_rl.envs.spaces import Box, Discrete
from tui_rl.envs.table import Outcomes
from tui_rl.envs.task import Step, Task
from tui_rl.maths.angles import wrapped
from tui_rl.maths.bellman import Transitions
from tui_rl.settings import Choice, Count, Number, Switch

__all__ = [
    "Box",
    "Choice",
    "Count",
    "Discrete",
    "Environment",
    "Floats",
    "Number",
    "Outcomes",
    "Step",
    "Switch",
    "Task",
    "Transitions",
    "wrapped",
]
