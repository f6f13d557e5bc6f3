"""What other tools call their columns and tags."""

import re
from collections.abc import Iterable

from tui_rl.errors import InputError, quoted
from tui_rl.runs.series import AXES

# Each role's names, the most telling first.
ROLES = {
    "reward": "reward r rollout_ep_rew_mean episode_reward episodic_return charts_episodic_return "
    "episode_return total_reward return episode_reward_mean ep_rew_mean mean_reward "
    "eval_mean_reward rewards returns score",
    "length": "length l episode_length episodic_length charts_episodic_length ep_len",
    "step": "time_total_timesteps total_timesteps timesteps_total global_step total_steps "
    "env_steps env_step timesteps timestep step",
    "steps": "steps",  # some mean each episode's, and some the total so far
    "seconds": "t time_time_elapsed time_elapsed time_total_s seconds elapsed wall_time time",
    "episode": "episode ep episode_number",
    "seed": "seed",
    "run": "run run_id trial",
    "algorithm": "algorithm algo",
    "env": "env env_id environment",
    "config": "config",
}
KNOWN = {name for names in ROLES.values() for name in names.split()}
REWARD_WORDS = {"reward", "rewards", "rew", "return", "returns"}
ONLY_ABOUT_REWARDS = {"std", "var", "min", "max", "scale", "loss"}  # as in reward_std
EVALUATION = "eval_reward"

# Stable-Baselines3's names for metrics that we have too, so that the curves can be overlaid.
OUR_METRICS = {
    "train_policy_loss": "policy_loss",
    "train_policy_gradient_loss": "policy_loss",
    "train_value_loss": "value_loss",
    "rollout_exploration_rate": "epsilon",
    "eval_mean_reward": EVALUATION,
    "eval_reward": EVALUATION,
}


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def key(name: str) -> str:
    """A name without its letter case, spacing and punctuation."""
    return "_".join(words(name))


def plain(name: str) -> str:
    """A heading such as "Train/Clip Range" as a script would write it: train/clip_range."""
    return "_".join(name.lower().split())


def find(role: str, names: Iterable[str]) -> str | None:
    present = {key(name): name for name in names}
    return next((present[name] for name in ROLES.get(role, role).split() if name in present), None)


def mentions_reward(name: str) -> bool:
    used = set(words(name))
    return bool(used & REWARD_WORDS) and not used & ONLY_ABOUT_REWARDS


def find_reward(names: list[str]) -> str | None:
    """A well-known name for the reward, or else the only name that mentions one."""
    if known := find("reward", names):
        return known
    candidates = list(filter(mentions_reward, names))
    if len(candidates) > 1:
        listed = ", ".join(map(quoted, candidates[:5]))
        raise InputError(f"cannot tell which of {listed} is the reward. Name that one 'reward'.")
    return candidates[0] if candidates else None


def is_mean(name: str) -> bool:
    return not {"mean", "avg", "average"}.isdisjoint(words(name))


def is_episodic(name: str) -> bool:
    """Whether each value is one episode's, as in charts/episodic_return."""
    return not {"episode", "episodic", "ep"}.isdisjoint(words(name)) and not is_mean(name)


def series_names(reward: str | None, length: str | None, others: Iterable[str]) -> dict[str, str]:
    """Our name for each column or tag, in an order that does not depend on the log's."""
    ours = {length: "length"} if length else {}
    if reward:
        ours[reward] = OUR_METRICS.get(key(reward), "reward")
    taken = {"length", "reward", *AXES, *ours.values()}
    for name in sorted(sorted(others), key=key):
        ours[name] = OUR_METRICS.get(key(name), plain(name))
        while ours[name] in taken:
            ours[name] = "logged_" + ours[name]
        taken.add(ours[name])
    return ours
