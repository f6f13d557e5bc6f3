"""One workload on Stable-Baselines3. Prints its steps per second and its greedy score."""

import sys
import time

import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from workloads import STANDARD, WORKLOADS

if __name__ == "__main__":
    work = (WORKLOADS | STANDARD)[sys.argv[1]]
    settings = dict(work.sb3 or {})
    torch.set_num_threads(1)
    env = make_vec_env(work.env, settings.pop("n_envs", 1), seed=0)
    unit = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[settings.pop("unit")]
    network = {"net_arch": settings.pop("layers"), "activation_fn": unit}
    learner = getattr(stable_baselines3, work.algorithm.upper())
    model = learner("MlpPolicy", env, policy_kwargs=network, seed=0, device="cpu", **settings)
    start = time.perf_counter()
    model.learn(work.steps)
    speed = model.num_timesteps / (time.perf_counter() - start)
    print(speed, evaluate_policy(model, make_vec_env(work.env, seed=1), 20)[0])
