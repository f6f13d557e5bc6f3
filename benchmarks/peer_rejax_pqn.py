"""rejax's PQN with MinAtar's standard network, on gymnax's Breakout. Prints its steps a second."""

import sys
import time

import jax
import rejax
from flax import linen
from rejax.networks import DiscreteQNetwork, EpsilonGreedyPolicy
from workloads import STANDARD


class ConvQNetwork(DiscreteQNetwork):
    @linen.compact
    def __call__(self, observations: jax.Array) -> jax.Array:
        x = linen.Conv(16, (3, 3), padding="VALID")(observations)
        x = linen.relu(linen.LayerNorm()(x.reshape(len(x), -1)))
        x = linen.relu(linen.LayerNorm()(linen.Dense(128)(x)))
        return linen.Dense(self.action_dim)(x)


if __name__ == "__main__":
    work = STANDARD[sys.argv[1]]
    learner = rejax.PQN.create(
        env="Breakout-MinAtar",
        total_timesteps=work.steps,
        eval_freq=work.steps,
        skip_initial_evaluation=True,
        **work.rejax or {},
    )
    network = EpsilonGreedyPolicy(ConvQNetwork)((), linen.relu, learner.agent.action_dim)
    learner = learner.replace(agent=network, eval_callback=lambda *_: ())
    key = jax.random.PRNGKey(0)
    compiled = jax.jit(learner.train).lower(key).compile()
    start = time.perf_counter()
    jax.block_until_ready(compiled(key))
    print(work.steps / (time.perf_counter() - start))
