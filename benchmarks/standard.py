"""The field's standard benchmarks with the defaults alone, as rows of Markdown.

    python benchmarks/standard.py                 every row: about an hour and a half of one core
    python benchmarks/standard.py ppo Hopper-v5   the rows that have all of these names

Seeds start at 1,000, and the defaults were tuned on seeds below 10. docs/results.md explains the
columns. It needs the extras mujoco, box2d, minatar and minigrid.
"""

import resource
import sys

import numpy as np
from measuring import heading, row

import tui_rl

SEEDS, FIRST_SEED, GREEDY_EPISODES = 3, 1000, 20
TARGETS = {
    ("ppo", "HalfCheetah-v5"): 4000,
    ("ppo", "Hopper-v5"): 2400,
    ("ppo", "Walker2d-v5"): 3000,
    ("sac", "HalfCheetah-v5"): 7000,
    ("ppo", "BipedalWalker-v3"): 280,
    ("sac", "MountainCarContinuous-v0"): 90,
    ("pqn", "MinAtar/Breakout-v1"): 10,
    ("pqn", "MinAtar/Asterix-v1"): 17,
    ("pqn", "MinAtar/SpaceInvaders-v1"): 44,
    ("ppo", "MiniGrid-DoorKey-5x5-v0"): 0.9,
}


def cpu_minutes() -> float:
    both = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in both) / 60


def spread(scores: np.ndarray) -> str:
    low, median, high = (f"{float(f'{x:.4g}'):,g}" for x in np.quantile(scores, [0, 0.5, 1]))
    return f"{median} ({low} to {high})"


def measure(algorithm: str, env: str) -> None:
    before = cpu_minutes()
    run = tui_rl.run(algorithm, env=env, seeds=SEEDS, seed=FIRST_SEED, jobs=1)
    minutes = (cpu_minutes() - before) / SEEDS
    steps, episodes = run.configs[0].budget.size, run.to_pandas()
    ended_at = episodes.get("step", episodes.groupby("seed")["length"].cumsum())
    last = episodes[ended_at > 0.95 * steps].groupby("seed")["reward"].mean()
    greedy = run.evaluate(episodes=GREEDY_EPISODES).greedy.mean(axis=1)
    target = TARGETS[algorithm, env]
    row(algorithm, env, f"{steps:,}", spread(last), spread(greedy), f"{target:,}", f"{minutes:.1f}")


if __name__ == "__main__":
    heading("Algorithm", "Env", "Steps", "In training", "Greedy", "Target", "CPU minutes a seed")
    for pair in TARGETS:
        if set(sys.argv[1:]) <= set(pair):
            measure(*pair)
