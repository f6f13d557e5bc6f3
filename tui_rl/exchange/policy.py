"""A trained policy as a file of tensors and plain values, for `torch.load(weights_only=True)`."""

from typing import Any, BinaryIO

import numpy as np
import torch

from tui_rl.maths.scaling import CLIP
from tui_rl.settings import widths
from tui_rl.training.trainer import Assignment, build_agent


def write(job: Assignment, env: str, file: BinaryIO) -> None:
    task = job.task
    content = {
        "algorithm": getattr(job.agent, "name", job.agent.__name__),
        "env": env,
        "settings": job.settings,
        "observation_mean": np.zeros(task.observation_size),
        "observation_scale": np.ones(task.observation_size),
        "observation_clip": float("inf"),
        "action_low": task.action_low,
        "action_high": task.action_high,
    }
    parts = build_agent(job).policy_parts()
    if normaliser := parts.pop("normaliser", None):
        if normaliser.enabled:
            content |= {"observation_mean": normaliser.mean, "observation_scale": normaliser.scale}
            content["observation_clip"] = CLIP
    if network := parts.pop("network", None):
        state = network.model.state_dict()
        content |= {"state_dict": state, "activation": job.settings.get("activation", "relu")}
        if not job.settings.get("network"):
            content["sizes"] = [
                task.observation_size,
                *widths(job.settings["hidden"]),
                len([*state.values()][-1]),
            ]
    torch.save(_tensors(content | parts), file)


def _tensors(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tensors(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return torch.tensor(value, dtype=torch.float32 if value.dtype.kind == "f" else None)
    return value
