"""The algorithms. A file for each imports only from here, `parts` and `common`, as yours can."""

from tui_rl.agents.bandits.base import BanditAgent
from tui_rl.agents.base import UNLIMITED, Agent, Settings
from tui_rl.agents.control.base import LinearController, SarsaController
from tui_rl.agents.deep.base import (
    ActionValueAgent,
    BoundedActionAgent,
    DeepAgent,
    PolicyGradientAgent,
)
from tui_rl.agents.planning.base import ModelLearner, Planner, Sweeper
from tui_rl.agents.prediction.base import Predictor
from tui_rl.agents.prediction.one_step import OneStepPredictor
from tui_rl.arrays import Floats, Ints
from tui_rl.envs import Step, Task
from tui_rl.runs.scores import Score
from tui_rl.settings import Choice, Count, Number, Switch

__all__ = [
    "UNLIMITED",
    "ActionValueAgent",
    "Agent",
    "BanditAgent",
    "BoundedActionAgent",
    "Choice",
    "Count",
    "DeepAgent",
    "Floats",
    "Ints",
    "LinearController",
    "ModelLearner",
    "Number",
    "OneStepPredictor",
    "Planner",
    "PolicyGradientAgent",
    "Predictor",
    "SarsaController",
    "Score",
    "Settings",
    "Step",
    "Sweeper",
    "Switch",
    "Task",
]
