"""Putting the scores of different envs on one scale, from 0 to 1."""

import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.experiment import Bounds
from tui_rl.runs.labels import short_name
from tui_rl.runs.model import Configuration
from tui_rl.runs.scores import Score
from tui_rl.runs.stats import env_name

RETURNS = ("reward", "eval_reward")  # the series that the reference scores are in


class Scale(NamedTuple):
    """The scores that count as 0 and as 1. A score beyond them is not cut off."""

    zero: float
    one: float
    source: Literal["given", "reference", "observed"]

    def of(self, scores: Floats) -> Floats:
        return (scores - self.zero) / (self.one - self.zero)


@cache
def _references() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("reference_scores.toml").read_text("utf-8"))


def fixed_scale(
    task: str, configs: Sequence[Configuration], score: Score, bounds: Bounds
) -> Scale | None:
    """A scale that depends on no results: the user's bounds, or the env's reference scores."""
    env = env_name(configs[0])
    if given := bounds.get(task) or bounds.get(short_name(env)):
        low, high = sorted(given, reverse=score.lower_is_better)
        return Scale(low, high, "given")
    known = _references().get(env)
    if not known or score.series not in RETURNS or score.lower_is_better:
        return None
    usual = {"env.preprocess": True} | known.get("arguments", {})
    settings = (pair for config in configs for pair in config.settings.items())
    if any(name.startswith("env.") and value != usual.get(name) for name, value in settings):
        return None  # with other arguments, it is another task
    return Scale(known["random"], known["target"], "reference")


def observed_scale(samples: Sequence[Floats], score: Score) -> Scale:
    """A scale from the worst seed to the best. If all are equal, they score a half."""
    values = np.concatenate(samples)
    low, high = float(values.min()), float(values.max())
    if low == high:
        low, high = low - max(abs(low), 1), high + max(abs(high), 1)
    return Scale(high, low, "observed") if score.lower_is_better else Scale(low, high, "observed")
