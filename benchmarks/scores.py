"""Train each pair that has a target with its defaults alone, and print the scores as Markdown.

    python benchmarks/scores.py                  every row
    python benchmarks/scores.py dqn Acrobot-v1   the rows that have all of these names

A seed's score is the mean reward of its last policy, played greedily on 100 fresh episodes. Seeds
start at 0; the defaults were tuned on seeds from 100. The exit status is 1 if a median misses its
target. LunarLander-v3 needs `pip install "gymnasium[box2d]"`.
"""

import argparse
import sys
import tempfile
from typing import NamedTuple

import numpy as np

import tui_rl

EPISODES = 100


class Pair(NamedTuple):
    algorithm: str
    env: str
    target: float
    seeds: int = 10


PAIRS = (
    Pair("ppo", "CartPole-v1", 500),
    Pair("dqn", "CartPole-v1", 500),
    Pair("ppo", "Acrobot-v1", -85),
    Pair("dqn", "Acrobot-v1", -85),
    Pair("dqn", "MountainCar-v0", -115),
    Pair("sarsa-lambda", "MountainCar-v0", -115),
    Pair("ppo", "Pendulum-v1", -180),
    Pair("sac", "Pendulum-v1", -180),
    Pair("q-learning", "CliffWalking-v1", -13),
    Pair("ppo", "LunarLander-v3", 200, seeds=3),
)


def measure(pair: Pair) -> bool:
    """Print the pair's row, and return whether it reached its target."""
    with tempfile.TemporaryDirectory() as folder:
        run = tui_rl.run(pair.algorithm, env=pair.env, seeds=pair.seeds, seed=0, jobs=1, dir=folder)
        scores = run.evaluate(episodes=EPISODES).greedy.mean(axis=1)
    header, median = run.record.header, float(np.median(scores))
    budget = f"{header.steps:,} steps" if header.steps else f"{header.episodes:,} episodes"
    print(
        f"| {pair.algorithm} | {pair.env} | {budget} | {len(scores)} | {median:.1f} "
        f"| {scores.min():.1f} | {pair.target} | {run.train_seconds / pair.seeds:.3f} |",
        flush=True,
    )
    return len(scores) == pair.seeds and median >= pair.target


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="an algorithm, an env, or both")
    names = parser.parse_args().names
    pairs = [pair for pair in PAIRS if set(names) <= {pair.algorithm, pair.env}]
    if not pairs:
        parser.error(f"no row has {' and '.join(names)}")

    print("| Algorithm | Env | Budget | Seeds | Median | Worst seed | Target | Seconds per seed |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    reached = []
    for pair in pairs:
        try:
            reached.append(measure(pair))
        except tui_rl.InputError as error:
            print(f"{pair.algorithm} on {pair.env}: {error}", file=sys.stderr)
            reached.append(False)
    return 0 if all(reached) else 1


if __name__ == "__main__":
    sys.exit(main())
