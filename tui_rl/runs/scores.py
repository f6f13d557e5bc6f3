"""Declaring a score: one number for each trial, by which configurations are ranked."""

from dataclasses import dataclass
from typing import Literal

# The mean over the last sixth of the budget, the mean over all of it, or the root mean square.
Reduction = Literal["final", "mean", "rms"]


@dataclass(frozen=True)
class Score:
    name: str
    series: str
    reduction: Reduction = "mean"
    lower_is_better: bool = False


FINAL_REWARD = Score("final_reward", "reward", "final")
MEAN_REWARD = Score("mean_reward", "reward", "mean")
MEAN_RMS = Score("mean_rms", "rms_error", "mean", lower_is_better=True)
POOLED_RMS = Score("pooled_rms", "rms_error", "rms", lower_is_better=True)

REWARD_SCORES = (FINAL_REWARD, MEAN_REWARD)
EVALUATION_SCORES = (
    Score("final_eval_reward", "eval_reward", "final"),
    Score("mean_eval_reward", "eval_reward", "mean"),
)
ERROR_SCORES = (MEAN_RMS, POOLED_RMS)


def of_series(name: str) -> Score:
    """Any series is a score: as final_NAME, which NAME is short for, mean_NAME or lowest_NAME."""
    kind, _, series = name.partition("_")
    if not series or kind not in ("final", "mean", "lowest"):
        return Score(f"final_{name}", name, "final")
    return Score(name, series, "mean" if kind == "mean" else "final", kind == "lowest")
