"""Declaring a score: one number for each trial, by which configurations are ranked."""

import math
from dataclasses import dataclass
from typing import Literal

# The mean over the last sixth of the budget, its last half or all of it, or the root mean square.
Reduction = Literal["final", "last_half", "mean", "rms"]
TAILS: dict[Reduction, int] = {"final": 6, "last_half": 2}
PREFIXES: dict[str, Reduction] = {
    "lowest_mean_": "mean",
    "final_": "final",
    "lowest_": "final",
    "last_half_": "last_half",
    "mean_": "mean",
}


@dataclass(frozen=True)
class Score:
    name: str
    series: str
    reduction: Reduction = "mean"
    lower_is_better: bool = False

    @property
    def worst(self) -> float:
        """What a trial that broke down counts as."""
        return math.inf if self.lower_is_better else -math.inf


FINAL_REWARD = Score("final_reward", "reward", "final")
MEAN_REWARD = Score("mean_reward", "reward", "mean")
MEAN_LENGTH = Score("mean_length", "length", "mean", lower_is_better=True)
MEAN_PER_STEP = Score("mean_reward_per_step", "reward_per_step", "mean")
MEAN_RMS = Score("mean_rms", "rms_error", "mean", lower_is_better=True)
POOLED_RMS = Score("pooled_rms", "rms_error", "rms", lower_is_better=True)

REWARD_SCORES = (FINAL_REWARD, MEAN_REWARD)
EVALUATION_SCORES = (
    Score("final_eval_reward", "eval_reward", "final"),
    Score("mean_eval_reward", "eval_reward", "mean"),
)
ERROR_SCORES = (MEAN_RMS, POOLED_RMS)


def tail(size: float, reduction: Reduction) -> float:
    """How much of the end of a trial of this size the reduction takes."""
    return max(size // TAILS[reduction], 1) if reduction in TAILS else size


def of_series(name: str) -> Score:
    """Any series is a score, after one of the prefixes. NAME alone is short for final_NAME."""
    for prefix, reduction in PREFIXES.items():
        if name.startswith(prefix) and name != prefix:
            return Score(name, name.removeprefix(prefix), reduction, "lowest" in prefix)
    return Score(f"final_{name}", name, "final")
