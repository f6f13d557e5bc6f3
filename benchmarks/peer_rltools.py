"""One workload on RLtools, with its own C++ Pendulum and so many seeds, one after another.

Prints its steps per second and each seed's score. It compiles for about 15 s when first run, and is
fastest with MKL: pip install "rltools[mkl]" gymnasium
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium
import rltools
from workloads import EPISODES, WORKLOADS

ENVIRONMENT = """
#include <rl_tools/rl/environments/pendulum/operations_cpu.h>
namespace envs = rl_tools::rl::environments;
template <typename T, typename TI>
using ENVIRONMENT_FACTORY = envs::Pendulum<envs::pendulum::Specification<T, TI>>;
"""


def score(state: Any, seed: int) -> float:
    env, total = gymnasium.make("Pendulum-v1"), 0.0
    for episode in range(EPISODES):
        observation, truncated = env.reset(seed=seed * EPISODES + episode)[0], False
        while not truncated:  # its actions go from −1 to 1
            observation, reward, _, truncated, _ = env.step(2 * state.action(observation))
            total += reward
    return total / EPISODES


if __name__ == "__main__":
    work, seeds = WORKLOADS[sys.argv[1]], int(sys.argv[2])
    folder = Path(tempfile.gettempdir(), "rltools-pendulum")  # its cache is keyed on the path
    folder.mkdir(exist_ok=True)
    (folder / "environment.h").write_text(ENVIRONMENT)
    learner = getattr(rltools, work.algorithm.upper())(
        {"path": str(folder), "action_dim": 1, "observation_dim": 3},
        enable_evaluation=False,
        **work.rltools or {},
    )
    seconds, scores = 0.0, []
    for seed in range(seeds):
        state, start = learner.State(seed), time.perf_counter()
        while not state.step():
            pass
        seconds += time.perf_counter() - start
        scores.append(score(state, seed))
    print(seeds * work.steps / seconds, *scores)
