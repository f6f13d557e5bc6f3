"""Sharing this machine's GPUs among its workers."""

from typing import Any

from tui_rl import limits
from tui_rl.experiment import Experiment

# Each trial's process holds memory on its GPU, and they take turns on it. With two, one can use it
# while the other steps its envs.
TRIALS_PER_GPU = 2


def _visible() -> list[str]:
    import torch

    return [f"cuda:{number}" for number in range(torch.cuda.device_count())]


def most_trials(experiment: Experiment) -> int:
    """How many of its trials the GPUs have room for at once."""
    devices = (str(name) for grid in experiment.grids for name in grid.get("device", ()))
    named = {name for name in devices if name.startswith("cuda")}
    return TRIALS_PER_GPU * len(_visible() if "cuda" in named else named) or limits.JOBS


def on_own_gpu(settings: dict[str, Any], worker: int) -> dict[str, Any]:
    """With device=cuda, the workers take the GPUs in turn."""
    gpus = _visible() if settings.get("device") == "cuda" else []
    return settings | {"device": gpus[worker % len(gpus)]} if gpus else settings
