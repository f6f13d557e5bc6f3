"""A trained policy as a file of tensors and plain values, for `torch.load(weights_only=True)`."""

import math
from typing import Any, BinaryIO

import numpy as np
import torch

from tui_rl.errors import InputError
from tui_rl.maths.scaling import CLIP, Normaliser
from tui_rl.settings import widths
from tui_rl.training.evaluate import trained_agent
from tui_rl.training.trainer import Assignment


def write(job: Assignment, env: str, file: BinaryIO) -> None:
    name = getattr(job.agent, "name", job.agent.__name__)
    agent = trained_agent(job)
    parts = agent.policy_parts()
    if parts is None:
        raise InputError(f"{name} does not say what its policy is: give it a policy_parts method.")
    content = {"algorithm": name, "env": env, "settings": job.settings}
    if not job.task.actions:
        content |= {"action_low": job.task.action_low, "action_high": job.task.action_high}
    if "network" in parts and hasattr(parts["network"], "model"):
        content |= _network(parts.pop("network").model.state_dict(), job)
        content |= _scaling(parts.pop("normaliser", None), job.task.observation_size)
    elif parts.get("kind") == "tiles" and job.task.numbered:  # one tile for each state
        parts = {"kind": "table", "table": parts["table"]}
    torch.save(_plain(content | parts), file)


def _network(weights: dict[str, Any], job: Assignment) -> dict[str, Any]:
    if job.settings.get("network"):  # only the user's own class knows its layers
        return {"state_dict": weights}
    outputs = len([*weights.values()][-1])
    return {
        "state_dict": weights,
        "sizes": [job.task.observation_size, *widths(job.settings["hidden"]), outputs],
        "activation": job.settings.get("activation", "relu"),
    }


def _scaling(normaliser: Normaliser | None, size: int) -> dict[str, Any]:
    """Present even where it changes nothing, so that one reader serves every file."""
    mean, scale, clip = np.zeros(size), np.ones(size), math.inf
    if normaliser and normaliser.enabled:
        mean, scale, clip = normaliser.mean, normaliser.scale, CLIP
    return {"observation_mean": mean, "observation_scale": scale, "observation_clip": clip}


def _plain(value: Any) -> Any:
    """Only what the safe loader accepts, and nothing that needs a GPU."""
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if isinstance(value, np.ndarray | torch.Tensor):
        return torch.asarray(value, device="cpu", copy=True, requires_grad=False)
    if isinstance(value, np.generic):
        return value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise InputError(f"A policy file holds arrays and plain values, not a {type(value).__name__}.")
