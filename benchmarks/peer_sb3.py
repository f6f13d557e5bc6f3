"""One workload on Stable-Baselines3, with so many seeds, one after another.

Prints its steps per second, and each seed's score.
"""

import sys
import time

import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from workloads import EPISODES, STANDARD, WORKLOADS, Workload

SCORING_ENVS = 20


def trial(work: Workload, seed: int, is_scored: bool) -> tuple[int, float, float]:
    """Its steps, their seconds, and its score."""
    settings = dict(work.sb3 or {})
    first_seed = 1000 * seed  # each env takes the next
    env = make_vec_env(work.env, settings.pop("n_envs", 1), seed=first_seed)
    unit = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[settings.pop("unit")]
    network = {"net_arch": settings.pop("layers"), "activation_fn": unit}
    learner = getattr(stable_baselines3, work.algorithm.upper())
    model = learner(
        "MlpPolicy", env, policy_kwargs=network, seed=first_seed, device="cpu", **settings
    )
    start = time.perf_counter()
    model.learn(work.steps)
    seconds = time.perf_counter() - start
    if not is_scored:
        return model.num_timesteps, seconds, np.nan
    fresh = make_vec_env(work.env, SCORING_ENVS, seed=first_seed + 500)
    return model.num_timesteps, seconds, evaluate_policy(model, fresh, EPISODES)[0]


if __name__ == "__main__":
    name, seeds = sys.argv[1], int(sys.argv[2])
    torch.set_num_threads(1)
    trials = [trial((WORKLOADS | STANDARD)[name], seed, name in WORKLOADS) for seed in range(seeds)]
    steps, seconds, scores = np.transpose(trials)
    print(steps.sum() / seconds.sum(), *scores)
