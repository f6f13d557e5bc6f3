"""What other tools call their columns and tags."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from tui_rl import limits
from tui_rl.exchange.importing.choices import WhichReward
from tui_rl.runs.series import AXES

EVALUATION = "eval_reward"


@lru_cache(4096)
def key(name: str) -> str:
    """A name without its letter case, spacing and punctuation, or Ray's prefix."""
    return re.sub(r"[\W_]+", "", name.lower()).removeprefix("raytune")


def _keys(names: str) -> list[str]:
    return [key(name) for name in names.split()]


# Each role's names, the most telling first.
ROLES = {
    "reward": _keys("reward r rollout/ep_rew_mean charts/episodic_return"),
    "episode's reward": _keys(
        "episode_reward episodic_return episode_return total_reward return rewards returns"
    ),
    "mean reward": _keys(
        "episode_reward_mean env_runners/episode_return_mean env_runners/episode_reward_mean "
        "sampler_results/episode_reward_mean ep_rew_mean rollout/return AverageEpRet "
        "train/returns_stat/mean training/returns_stat/mean"
    ),
    "evaluation": _keys(
        "eval_reward eval/mean_reward eval_eprewmean AverageTestEpRet test/returns_stat/mean "
        "evaluation/episode_reward_mean evaluation/env_runners/episode_return_mean"
    ),
    "length": _keys("length l episode_length episodic_length charts/episodic_length ep_len"),
    "step": _keys(
        "time/total_timesteps misc/total_timesteps total_timesteps timesteps_total "
        "num_env_steps_sampled_lifetime TotalEnvInteracts TotalEnvSteps TimestepsSoFar "
        "global_step total_steps env_steps env_step num_timesteps timesteps timestep step "
        "steps_done steps_so_far total_numsteps cumulative_steps"
    ),
    "steps": _keys("steps frames"),  # some mean each episode's, and some the total so far
    "seconds": _keys(
        "t time/time_elapsed misc/time_elapsed time_elapsed time_total_s seconds elapsed "
        "total_time total/duration elapsed_time wall_time time"
    ),
    "episode": _keys("episode ep episode_number"),
    "episodes": _keys("episodes_total total_episodes EpisodesSoFar num_episodes episodes"),
    "seed": ["seed"],
    "run": _keys("run run_id trial"),
    "algorithm": ["algorithm", "algo"],
    "env": _keys("env env_id environment"),
    "config": ["config"],
}
KNOWN = {name for names in ROLES.values() for name in names}
# Columns that may tell trials apart, though they may also change from one episode to the next.
VARIANTS = _keys("method agent model variant condition experiment exp_name task game env_name")
WORKERS = _keys("pid worker worker_id rank actor actor_id")
REWARD_WORDS = {"reward", "rewards", "rew", "return", "returns", "ret"}
SCORES = {"score", "scores"}
ONLY_ABOUT_REWARDS = {"std", "var", "min", "max", "best", "scale", "loss", "shaded"}  # reward_std

# Stable-Baselines3's names for metrics that we have too, so that the curves can be overlaid.
OUR_METRICS = {
    key("train/policy_loss"): "policy_loss",
    key("train/policy_gradient_loss"): "policy_loss",
    key("train/value_loss"): "value_loss",
    key("rollout/exploration_rate"): "epsilon",
}


def words(name: str) -> list[str]:
    """Those of train/mean_return, or of AverageReturn."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def plain(name: str) -> str:
    """A heading such as "Train/Clip Range" as a script would write it: train/clip_range."""
    return "_".join(name.lower().split())


def find(role: str, names: Iterable[str]) -> str | None:
    present = {key(name): name for name in names}
    return next((present[name] for name in ROLES.get(role, [key(role)]) if name in present), None)


def chosen(wanted: Iterable[str | None], names: Sequence[str]) -> str | None:
    """The first of the user's names that the log has, even if it spells it another way."""
    present = {key(name): name for name in names}
    found = (name if name in names else present.get(key(name)) for name in wanted if name)
    return next(filter(None, found), None)


def mentions_reward(name: str) -> bool:
    used = set(words(name))
    return (bool(used & REWARD_WORDS) and not used & ONLY_ABOUT_REWARDS) or key(name) in SCORES


def has_role(name: str) -> bool:
    return key(name) in KNOWN or mentions_reward(name)


def _tianshou(part: str, names: Sequence[str]) -> str | None:
    """Before version 1, only the spread of its tests tells its tags from anybody's."""
    is_tianshou = "test/reward_std" in names or "test/rew_std" in names
    return chosen([f"{part}/reward", f"{part}/rew"], names) if is_tianshou else None


def find_evaluation(names: Sequence[str]) -> str | None:
    return find("evaluation", names) or _tianshou("test", names)


def find_reward(names: Sequence[str], wanted: Sequence[str] = ()) -> str | None:
    """The user's choice, a well-known name, or else the only name that mentions a reward."""
    if known := chosen(wanted, names) or find("reward", names) or _tianshou("train", names):
        return known
    usual = [name for name in names if key(name) in ROLES["episode's reward"]]
    if len(usual) == 1:
        return usual[0]
    if not usual and (mean := find("mean reward", names)):
        return mean
    evaluation = find_evaluation(names)
    candidates = [name for name in names if mentions_reward(name) and name != evaluation]
    if len(candidates) > 1:
        raise WhichReward("cannot tell which is the reward, of", candidates)
    return candidates[0] if candidates else None


def is_mean(name: str) -> bool:
    return bool(re.search("mean|avg|average|smooth|running", key(name)))


def is_episodic(name: str) -> bool:
    """Whether each value is one episode's, as in charts/episodic_return."""
    return not {"episode", "episodic", "ep"}.isdisjoint(words(name)) and not is_mean(name)


def series_names(reward: str | None, length: str | None, others: Iterable[str]) -> dict[str, str]:
    """Our name for each column or tag that is kept, in an order that is not the log's."""
    rest = sorted(sorted(others), key=key)
    roles = {length: "length", reward: "reward", find_evaluation(rest): EVALUATION}
    ours = {name: role for name, role in roles.items() if name}
    taken = {*roles.values(), "length", "reward", EVALUATION, *AXES}
    for name in rest:
        if name not in ours and len(ours) < limits.METRICS:
            ours[name] = OUR_METRICS.get(key(name), plain(name))
            while ours[name] in taken:
                ours[name] = "logged_" + ours[name]
            taken.add(ours[name])
    return ours
