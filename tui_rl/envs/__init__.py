"""Environments: a module for each compiled one, which imports only from here, as yours can."""

from tui_rl.arrays import Flags, Floats, Ints
from tui_rl.envs.base import Environment
from tui_rl.envs.grid import Cell, GridWorld
from tui_rl.envs.spaces import Box, Discrete
from tui_rl.envs.table import Outcomes, TableEnv, ToyText
from tui_rl.envs.task import Step, Task
from tui_rl.maths.angles import wrapped
from tui_rl.maths.bellman import Outcome, Transitions
from tui_rl.maths.ziggurat import quick_normal
from tui_rl.settings import Choice, Count, Number, Switch

__all__ = [
    "Box",
    "Cell",
    "Choice",
    "Count",
    "Discrete",
    "Environment",
    "Flags",
    "Floats",
    "GridWorld",
    "Ints",
    "Number",
    "Outcome",
    "Outcomes",
    "Step",
    "Switch",
    "TableEnv",
    "Task",
    "ToyText",
    "Transitions",
    "quick_normal",
    "wrapped",
]
