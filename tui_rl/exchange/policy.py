"""A trained policy as a file of tensors and plain values, for `torch.load(weights_only=True)`."""

from typing import Any, BinaryIO

import numpy as np
import torch

from tui_rl import user_code
from tui_rl.errors import InputError
from tui_rl.execution.evaluation import policy_job, trained_agent, trained_env
from tui_rl.runs.model import Record


def write(
    record: Record,
    file: BinaryIO,
    config: int | None = None,
    seed: int | None = None,
    best: bool = False,
    trust: bool = False,
) -> None:
    job = policy_job(record, config, seed, best, trust)
    trained, name = record.configs[job.config], vars(job.agent).get("name") or job.agent.__name__
    with user_code.quietly():
        parts = trained_agent(job)[0].policy_parts()
    if parts is None:
        raise InputError(f"{name} does not say what its policy is: give it a policy_parts method.")
    content: dict[str, Any] = {"algorithm": name, "env": trained.env, "settings": trained.settings}
    if len(job.task.action_low):
        content |= {"action_low": job.task.action_low, "action_high": job.task.action_high}
    if job.env.uses_gymnasium:
        content |= _wrapper_statistics(trained_env(job))
    torch.save(_plain(content | parts), file)


def _wrapper_statistics(env: Any) -> dict[str, Any]:
    """What NormalizeObservation had learnt, which the policy's observations must go through."""
    from tui_rl.envs.gym.wrapping import wrappers_of

    with user_code.quietly(), env:
        if not env.has_wrapper_attr("obs_rms"):
            return {}
        statistics = env.get_wrapper_attr("obs_rms")
        owner = next((w for w in wrappers_of(env) if "obs_rms" in vars(w)), None)
    found = {name: getattr(statistics, name) for name in ("mean", "var", "count")}
    return {"obs_rms": found | {"epsilon": getattr(owner, "epsilon", 1e-8)}}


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
