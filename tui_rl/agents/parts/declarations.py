"""Settings that more than one algorithm has."""

from tui_rl.maths.schedules import SHAPES
from tui_rl.settings import Choice, Count, Number, Switch

ALPHA = Number(
    "alpha",
    0.1,
    "Step size: how far an estimate moves towards its target.",
    low=0,
    high=2,
    step=0.05,
    search=(0.01, 1),
)
LAMBDA = Number(
    "lambda",
    0.8,
    "How far back credit reaches: 0 is one-step TD, and 1 is Monte Carlo.",
    low=0,
    high=1,
    step=0.05,
)
GAMMA = Number(
    "gamma",
    0.99,
    "Discount: what a reward is worth for each step that it is delayed.",
    low=0,
    high=1,
    step=0.01,
    search=(0.9, 1),
)
LR = Number("lr", 0.0025, "Adam's learning rate.", low=0, log=True, step=1e-5, search=(1e-4, 1e-2))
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
)
BATCH_SIZE = Count(
    "batch_size", 64, "Steps in each gradient update.", high=65_536, search=(16, 512)
)
MAX_GRAD_NORM = Number(
    "max_grad_norm",
    None,
    "Longer gradients are scaled down to this length.",
    low=1e-6,
    log=True,
    words=(None,),
    search=(0.1, 10),
)
NORMALISE = Switch("normalise", False, "Scale observations by their running mean and deviation.")
SCHEDULE = (
    Choice(
        "schedule", "constant", "How the learning rate falls as training goes on.", options=SHAPES
    ),
    Count("schedule_steps", 100_000, "Steps over which the schedule falls.", high=1e12),
    Number(
        "schedule_end",
        0.05,
        "The share of the first value that is left after that.",
        low=0,
        high=1,
        step=0.05,
    ),
)
EXPLORATION = (
    Number("epsilon", 1.0, "The chance of a random action at the start.", low=0, high=1, step=0.05),
    Number(
        "epsilon_end", 0.05, "The chance of a random action in the end.", low=0, high=1, step=0.01
    ),
    Count(
        "exploration_steps",
        10_000,
        "Steps over which that chance falls.",
        high=1e12,
        search=(1e3, 1e5),
    ),
)
REPLAY = (
    Count("buffer_size", 100_000, "How many of the latest steps are remembered.", high=1e8),
    Count(
        "learning_starts", 1000, "Steps taken at random before learning begins.", low=0, high=1e12
    ),
    Count("train_every", 1, "Steps between rounds of updates.", high=1e6, search=(1, 16)),
    Count("gradient_steps", 1, "Updates in each round.", high=10_000, search=(1, 8)),
)


def length(n_steps: int | str) -> int:
    """`n_steps` as a number. No episode is as long as the one that stands for mc."""
    return 2**40 if n_steps == "mc" else int(n_steps)
