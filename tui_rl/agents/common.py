"""Settings that more than one algorithm has, and the schedules that some of them describe."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tui_rl import limits
from tui_rl.agents.base import Schedule
from tui_rl.errors import InputError
from tui_rl.nets.network import ACTIVATION as ACTIVATION
from tui_rl.nets.network import BACKEND as BACKEND
from tui_rl.nets.network import CONV as CONV
from tui_rl.nets.network import HIDDEN as HIDDEN
from tui_rl.nets.network import LAYER_NORM as LAYER_NORM
from tui_rl.nets.network import ORTHOGONAL as ORTHOGONAL
from tui_rl.settings import Choice, Count, Duration, Number, Switch

ALPHA = Number(
    "alpha",
    0.1,
    "Step size: how far an estimate moves towards its target.",
    low=0,
    high=2,
    step=0.05,
    search=(0.01, 1),
    live=True,
)
SMALL_ALPHA = replace(ALPHA, log=True, step=1e-5, search=(1e-4, 0.5))
AVERAGING_ALPHA = replace(
    SMALL_ALPHA,
    default="average",
    help="Step size. average is 1 / the arm's pulls, which weighs all its rewards alike.",
    words=("average",),
    search=(0.01, 0.5),
)
LAMBDA = Number(
    "lambda",
    0.8,
    "How far back credit reaches: 0 is one-step TD, and 1 is Monte Carlo.",
    low=0,
    high=1,
    step=0.05,
    live=True,
)
GAMMA = Number(
    "gamma",
    0.99,
    "Discount: what a reward is worth for each step that it is delayed.",
    low=0,
    high=1,
    step=0.01,
    search=(0.9, 1),
    live=True,
)
FIXED_GAMMA = replace(GAMMA, live=False)  # where errors are measured against exact values
UNDISCOUNTED = FIXED_GAMMA.at(1.0)
LR = Number(
    "lr",
    0.0025,
    "Adam's learning rate.",
    low=0,
    log=True,
    step=1e-5,
    search=(1e-4, 1e-2),
    live=True,
)
N_STEPS = Count(
    "n_steps",
    "mc",
    "Rewards summed before bootstrapping from V. 1 is TD; mc is the whole Monte Carlo return.",
    high=1_000_000,
    words=("mc",),
    search=(1, 256),
)
TAU = Number(
    "tau",
    1.0,
    "How far the target network moves towards the trained one each time. At 1 they are the same.",
    low=0,
    high=1,
    log=True,
    step=0.001,
    search=(1e-3, 1),
    live=True,
)
ENTROPY = Number(
    "entropy",
    0.0,
    "Weight of a bonus for keeping the policy random.",
    low=0,
    high=100,
    log=True,
    step=0.001,
    search=(1e-4, 0.1),
    live=True,
)
BATCH_SIZE = Count(
    "batch_size", 64, "Steps in each gradient update.", high=65_536, search=(16, 512)
)
N_ENVS = Count(
    "n_envs",
    8,
    "Copies of the environment that run side by side.",
    high=limits.ENVS,
    search=(1, 16),
)
ROLLOUT = Count(
    "rollout", 128, "Steps taken in each env between updates.", high=1e6, search=(16, 1024)
)
EPOCHS = Count("epochs", 10, "Passes over each rollout.", high=1000, search=(1, 20), live=True)
NOISE_CORRELATION = Number(
    "noise_correlation",
    0.0,
    "How much one step's exploration noise is like the last. More of it explores further.",
    low=0,
    high=0.999,
    step=0.1,
    when=("continuous", True),
)
ACTION_HEADS = Switch(
    "action_heads",
    True,
    "Choose each entry of an action apart. Otherwise, choose among all their combinations.",
    when=("heads", True),
)
MAX_GRAD_NORM = Number(
    "max_grad_norm",
    None,
    "Longer gradients are scaled down to this length.",
    low=1e-6,
    log=True,
    words=(None,),
    search=(0.1, 10),
    live=True,
)
NORMALISE = Switch("normalise", False, "Scale observations by their running mean and deviation.")
REWARD_SCALE = Number(
    "reward_scale",
    "auto",
    "The learner sees rewards times this. auto rescales those that are very large or small.",
    low=1e-9,
    high=1e9,
    log=True,
    words=("auto",),
    search=(0.01, 1),
    live=True,
)
LR_DECAY = (
    Choice(
        "schedule",
        "constant",
        "How the learning rate falls as training goes on.",
        options=("constant", "linear", "cosine"),
        live=True,
    ),
    Duration("schedule_steps", "100%", "How long the schedule takes to fall.", live=True),
    Number(
        "schedule_end",
        0.05,
        "The share of the first value that is left after that.",
        low=0,
        high=1,
        step=0.05,
        live=True,
    ),
)
_CHANCE: dict[str, Any] = {"low": 0, "high": 1, "live": True}
EXPLORATION = (
    Number("epsilon", 1.0, "The chance of a random action at the start.", step=0.05, **_CHANCE),
    Number(
        "epsilon_end",
        0.05,
        "What that chance falls to. It never rises, so 1 keeps epsilon as it is.",
        step=0.01,
        **_CHANCE,
    ),
    Duration(
        "exploration_steps",
        "20%",
        "How long that chance takes to fall.",
        search=(1e3, 1e5),
        live=True,
    ),
)
STEADY_EPSILON = Number("epsilon", 0.1, "The chance of a random action.", step=0.05, **_CHANCE)
INITIAL_VALUE = Number("initial_value", 0.0, "Where every estimate starts.", step=1)
IN_PLACE = Switch(
    "in_place",
    True,
    "Use each new value at once. Otherwise a sweep reads only the values of the sweep before.",
    live=True,
)
PLANNING_STEPS = Count(
    "planning_steps",
    5,
    "Updates from the model after each real step.",
    low=0,
    high=1e6,
    search=(1, 100),
    live=True,
)
SLACK = Number(
    "slack",
    0.2,
    "For the series updates_to_solve: how much longer than the best the greedy path may be.",
    low=0,
    high=10,
)
REPLAY = (
    Count("buffer_size", 100_000, "How many of the latest steps are remembered.", high=1e8),
    Count(
        "learning_starts",
        1000,
        "Steps taken at random before learning begins.",
        low=0,
        high=1e12,
        live=True,
    ),
    Count(
        "train_every", 1, "Steps between rounds of updates.", high=1e6, search=(1, 16), live=True
    ),
    Count("gradient_steps", 1, "Updates in each round.", high=10_000, search=(1, 8), live=True),
)
FEATURE_KIND = Choice(
    "features",
    "table",
    "What values are linear in. By default the env's own features, or else a table, or else tiles.",
    options=("table", "aggregation", "tiles", "polynomial", "fourier", "env"),
)
_TILED = ("features", ("tiles",))
FEATURES = (
    FEATURE_KIND,
    Count(
        "groups",
        10,
        "Groups along each dimension. The states in one share a weight.",
        high=1000,
        when=("features", "aggregation"),
    ),
    Count("tilings", 8, "Overlapping grids. They share the step size.", high=64, when=_TILED),
    Count("tiles", 8, "Tiles along each side of a grid.", high=1000, when=_TILED),
    Count(
        "order",
        3,
        "The highest power, or frequency, along each dimension.",
        low=0,
        high=100,
        when=("features", ("polynomial", "fourier")),
    ),
)
PREDICTION = (
    replace(INITIAL_VALUE, step=0.5),
    Choice(
        "error_weights",
        "equal",
        "In rms_error, states count equally, or by the time spent in them, which gives √VE.",
        options=("equal", "time"),
    ),
    *FEATURES,
)
AVERAGING = (
    Choice(
        "step_size",
        "average",
        "Keep the mean of all returns, or move by a constant alpha.",
        options=("average", "constant"),
    ),
    replace(SMALL_ALPHA, when=("step_size", "constant")),
)
VISITS = Choice(
    "visits",
    "first",
    "Which of an episode's visits to a state count. If states are continuous, all do.",
    options=("first", "every"),
)
UPDATES = Choice(
    "updates",
    "sampled",
    "Each step learns from its sample, or sweeps the model: by time in each state, or uniformly.",
    options=("sampled", "expected", "uniform"),
)
LOSSES = ("entropy", "policy_loss", "value_loss", "grad_norm")  # what an actor-critic reports


def lr_decay(settings: Mapping[str, Any]) -> Schedule:
    lr, shape = _fixed(settings, "lr"), settings["schedule"]
    last = lr if shape == "constant" else lr * _fixed(settings, "schedule_end")
    return Schedule("lr", lr, last, settings["schedule_steps"], cosine=shape == "cosine")


def epsilon_decay(settings: Mapping[str, Any]) -> Schedule:
    first, last = _fixed(settings, "epsilon"), _fixed(settings, "epsilon_end")
    return Schedule("epsilon", first, min(first, last), settings["exploration_steps"])


def _fixed(settings: Mapping[str, Any], name: str) -> float:
    """A setting with a schedule of its own, FROM~TO, follows that one instead."""
    if not isinstance(value := settings[name], str):
        return value
    if name.endswith("_end"):
        raise InputError(f"{name} is where a schedule ends, so it takes none itself.", name)
    return 0.0
