"""One workload on rejax, alone and with 10 seeds vmapped. Prints the faster, and the score."""

import copy
import sys
import time

import jax
import numpy as np
import rejax
from rejax.evaluate import evaluate
from workloads import WORKLOADS

if __name__ == "__main__":
    work = WORKLOADS[sys.argv[1]]
    learner = rejax.get_algo("ppo" if work.algorithm == "a2c" else work.algorithm).create(
        env=work.env,
        total_timesteps=work.steps,
        eval_freq=work.steps,
        skip_initial_evaluation=True,
        **copy.deepcopy(work.rejax or {}),
    )
    learner = learner.replace(eval_callback=lambda *_: ())  # scoring is kept out of the timing
    keys = jax.random.split(jax.random.PRNGKey(0), 10)
    speeds = []
    for train, key, seeds in ((learner.train, keys[0], 1), (jax.vmap(learner.train), keys, 10)):
        compiled = jax.jit(train).lower(key).compile()
        start = time.perf_counter()
        states, _ = jax.block_until_ready(compiled(key))
        speeds.append(seeds * work.steps / (time.perf_counter() - start))

    def score(state: object) -> object:
        return evaluate(learner.make_act(state), keys[0], learner.env, learner.env_params, 20, 500)[
            1
        ].mean()

    print(max(speeds), np.median(jax.vmap(score)(states)))
