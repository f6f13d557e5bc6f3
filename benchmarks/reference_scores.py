"""Measure a uniformly random policy on each env, and rewrite tui_rl/runs/reference_scores.toml.

It needs Gymnasium's box2d and mujoco extras. Rewriting the file moves every normalised score.
"""

from pathlib import Path

import gymnasium
import numpy as np

import tui_rl

STEPS, LEAST_EPISODES = 30_000, 30
MUJOCO = ("HalfCheetah", "Hopper", "Walker2d", "Ant", "Swimmer", "Reacher", "InvertedPendulum")
ENVS = (
    *("CartPole-v1", "Acrobot-v1", "Pendulum-v1", "MountainCar-v0", "MountainCarContinuous-v0"),
    *("FrozenLake-v1", "FrozenLake8x8-v1", "Taxi-v4"),
    *("LunarLander-v3", "LunarLanderContinuous-v3", "BipedalWalker-v3"),
    *(f"{name}-v{version}" for name in MUJOCO for version in (4, 5)),
)
# Where Gymnasium gives no threshold. Pendulum's is ours; Walker2d's is RL Zoo's TD3, on v3.
TARGETS = {"Pendulum-v1": -200, "Walker2d-v4": 4718, "Walker2d-v5": 4718}
ARGUMENTS = {"FrozenLake-v1": "is_slippery", "FrozenLake8x8-v1": "is_slippery"}


def random_return(name: str) -> float:
    env, returns, steps = gymnasium.make(name), [], 0
    env.reset(seed=0)
    env.action_space.seed(0)
    while steps < STEPS or len(returns) < LEAST_EPISODES:
        total, ended = 0.0, False
        while not ended:
            _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
            total, ended, steps = total + float(reward), terminated or truncated, steps + 1
        returns.append(total)
        env.reset()
    return float(np.mean(returns))


def line(name: str) -> str:
    target = TARGETS.get(name, gymnasium.spec(name).reward_threshold)
    usual = f', arguments = {{ "env.{ARGUMENTS[name]}" = true }}' if name in ARGUMENTS else ""
    random = float(f"{random_return(name):.3g}")
    return f'"{name}" = {{ random = {random:g}, target = {target:g}{usual} }}\n'


if __name__ == "__main__":
    heading = (
        "# The returns that normalise to 0 and 1. benchmarks/reference_scores.py writes this.\n"
    )
    path = Path(tui_rl.__file__).parent / "runs/reference_scores.toml"
    path.write_text(heading + "".join(map(line, ENVS)))
