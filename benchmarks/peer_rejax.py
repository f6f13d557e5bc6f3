"""One workload on rejax, alone and with so many seeds vmapped, but at least 10.

Prints the steps per second of the faster, and each seed's score. rejax has no greedy mode: its PPO
and SAC sample their actions, and its DQN explores with ε = 0.005.
"""

import copy
import sys
import time

import jax
import rejax
from rejax.evaluate import evaluate
from workloads import EPISODES, WORKLOADS

if __name__ == "__main__":
    work, seeds = WORKLOADS[sys.argv[1]], int(sys.argv[2])
    learner = rejax.get_algo("ppo" if work.algorithm == "a2c" else work.algorithm).create(
        env=work.env,
        total_timesteps=work.steps,
        eval_freq=work.steps,
        skip_initial_evaluation=True,
        **copy.deepcopy(work.rejax or {}),
    )
    learner = learner.replace(eval_callback=lambda *_: ())  # scoring is kept out of the timing
    keys, scoring_keys = jax.random.split(jax.random.PRNGKey(0), (2, max(seeds, 10)))
    speeds = []
    for train, key, count in (
        (learner.train, keys[0], 1),
        (jax.vmap(learner.train), keys, len(keys)),
    ):
        compiled = jax.jit(train).lower(key).compile()
        start = time.perf_counter()
        states, _ = jax.block_until_ready(compiled(key))
        speeds.append(count * work.steps / (time.perf_counter() - start))

    def score(state: object, key: object) -> object:
        act, env, parameters = learner.make_act(state), learner.env, learner.env_params
        return evaluate(act, key, env, parameters, EPISODES, 500)[1].mean()

    print(max(speeds), *jax.vmap(score)(states, scoring_keys)[:seeds].tolist())
