"""The same work, in each library's words. The peers' own Pythons read this file too."""

from typing import Any, NamedTuple

EPISODES = 100  # in the score of each seed, from starts of its own


class Workload(NamedTuple):
    algorithm: str
    env: str
    steps: int
    flop: int  # per environment step, in the matrix products alone
    ours: dict[str, Any]
    sb3: dict[str, Any] | None
    rejax: dict[str, Any] | None
    rltools: dict[str, Any] | None = None


def forward(*sizes: int) -> int:
    """Operations in one forward pass. A backward pass is twice that."""
    return 2 * sum(a * b for a, b in zip(sizes, sizes[1:], strict=False))  # noqa: RUF007


def ppo(
    env: str, steps: int, envs: int, rollout: int, batch: int, epochs: int, unit: str
) -> Workload:
    both = (
        forward(4, 64, 64, 2) + forward(4, 64, 64, 1)
        if "Cart" in env
        else 2 * forward(3, 64, 64, 1)
    )
    gamma, clipping = 0.98 if "Cart" in env else 0.9, {"max_grad_norm": 0.5}
    return Workload(
        "ppo", env, steps, (1 + 3 * epochs) * both,
        {"n_envs": envs, "rollout": rollout, "batch_size": batch, "epochs": epochs, "lr": 1e-3,
         "gamma": gamma, "hidden": "64x64", "activation": unit, "normalise": False, **clipping,
         **({} if "Cart" in env else {"log_std": 0})},
        {"n_envs": envs, "n_steps": rollout, "batch_size": batch, "n_epochs": epochs,
         "learning_rate": 1e-3, "gamma": gamma, "layers": [64, 64], "unit": unit, **clipping},
        {"num_envs": envs, "num_steps": rollout, "num_minibatches": envs * rollout // batch,
         "num_epochs": epochs, "learning_rate": 1e-3, "gamma": gamma, "ent_coef": 0.0,
         "agent_kwargs": {"activation": unit}, **clipping},
        # RLtools has only continuous actions, and does not clip gradients.
        None if "Cart" in env else
        {"N_ENVIRONMENTS": envs, "ON_POLICY_RUNNER_STEPS_PER_ENV": rollout, "BATCH_SIZE": batch,
         "N_EPOCHS": epochs, "GAMMA": gamma, "ACTION_ENTROPY_COEFFICIENT": 0.0,
         "INITIAL_ACTION_STD": 1.0, "TOTAL_STEP_LIMIT": steps},
    )  # fmt: skip


def dqn(loss: dict[str, Any]) -> Workload:
    return Workload(
        "dqn", "CartPole-v1", 50_000, (1 + 4 * 32 // 4) * forward(4, 64, 64, 2),
        {"batch_size": 32, "train_every": 4, "double": False, "lr": 1e-3, "target_every": 500,
         "buffer_size": 50_000, "learning_starts": 100, "exploration_steps": 5000, **loss},
        {"batch_size": 32, "train_freq": 4, "learning_rate": 1e-3, "target_update_interval": 500,
         "buffer_size": 50_000, "learning_starts": 100, "layers": [64, 64], "unit": "relu"},
        # rejax updates after each step of all its envs, so it needs 4 to update every 4 steps. Much
        # of its time goes on drawing batches without replacement, which reads the whole buffer.
        {"batch_size": 32, "num_envs": 4, "ddqn": False, "learning_rate": 1e-3, "polyak": 0.0,
         "target_update_freq": 500, "buffer_size": 50_000, "fill_buffer": 100,
         "agent_kwargs": {"activation": "relu"}},
    )  # fmt: skip


WORKLOADS = {
    # rejax has no A2C. One epoch of PPO on 500 steps is the same arithmetic.
    "a2c": Workload(
        "a2c", "CartPole-v1", 250_000, 4 * (forward(4, 32, 16, 2) + forward(4, 32, 16, 1)), {},
        {"n_envs": 8, "layers": [32, 16], "unit": "relu"},
        {"num_envs": 1, "num_steps": 500, "num_minibatches": 1, "num_epochs": 1,
         "learning_rate": 0.0025, "ent_coef": 0.0,
         "agent_kwargs": {"activation": "relu", "hidden_layer_sizes": [32, 16]}},
    ),
    "reinforce 32x16": Workload(
        "reinforce", "CartPole-v1", 250_000, 4 * forward(4, 32, 16, 2), {"hidden": "32x16"},
        None, None,
    ),
    "ppo, 4 epochs": ppo("CartPole-v1", 102_400, 4, 128, 128, 4, "tanh"),
    "ppo, 20 epochs": ppo("CartPole-v1", 51_200, 8, 32, 256, 20, "tanh"),
    "ppo, Pendulum": ppo("Pendulum-v1", 204_800, 4, 1024, 256, 2, "relu"),
    # Each peer has one loss built in, and they learn differently, so each gets a row.
    "dqn, Huber loss, clipped": dqn({"huber": True, "max_grad_norm": 10})._replace(rejax=None),
    "dqn, squared loss": dqn({"huber": False, "max_grad_norm": None})._replace(sb3=None),
    # Per sample: the actor forward twice and back once; each critic and its copy, 6 passes in all.
    "sac": Workload(
        "sac", "Pendulum-v1", 6000, 100 * (4 * forward(3, 64, 64, 2) + 12 * forward(4, 64, 64, 1)),
        {"batch_size": 100, "lr": 1e-3, "learning_starts": 100},
        {"batch_size": 100, "learning_rate": 1e-3, "learning_starts": 100, "layers": [64, 64],
         "unit": "relu"},
        {"batch_size": 100, "learning_rate": 1e-3, "fill_buffer": 100, "polyak": 0.995},
        {"STEP_LIMIT": 6000, "ALPHA": 1.0},
    ),
}  # fmt: skip


def cheetah_ppo(envs: int, rollout: int, batch: int) -> Workload:
    return Workload(
        "ppo", "HalfCheetah-v5", 20_480, 31 * (forward(17, 64, 64, 6) + forward(17, 64, 64, 1)),
        {"n_envs": envs, "rollout": rollout, "batch_size": batch, "lr": 3e-4, "log_std": 0,
         "normalise": False, "orthogonal": True},
        {"n_envs": envs, "n_steps": rollout, "batch_size": batch, "layers": [64, 64],
         "unit": "tanh"},
        None,
    )  # fmt: skip


# The convolution has no gradient at its inputs, so it takes 2 passes where the rest takes 3.
MINATAR_FLOP = (1 + 2 * 2) * 64 * forward(36, 16) + (1 + 2 * 3) * forward(1024, 128, 3)
STANDARD = {
    "ppo, HalfCheetah, the peer's defaults": cheetah_ppo(1, 2048, 64),
    "ppo, HalfCheetah, 8 envs, batches of 128": cheetah_ppo(8, 256, 128),
    "sac, HalfCheetah, the peer's defaults": Workload(
        "sac", "HalfCheetah-v5", 1500,
        256 * (4 * forward(17, 256, 256, 12) + 12 * forward(23, 256, 256, 1)),
        {"hidden": "256x256", "batch_size": 256, "lr": 3e-4, "learning_starts": 0},
        {"learning_starts": 0, "layers": [256, 256], "unit": "relu"},
        None,
    ),
    "pqn, MinAtar Breakout": Workload(
        "pqn", "MinAtar/Breakout-v1", 204_800, MINATAR_FLOP,
        {"n_envs": 128, "rollout": 32, "batch_size": 128, "epochs": 2, "hidden": "128", "lr": 5e-4},
        None,
        {"num_envs": 128, "num_steps": 32, "num_minibatches": 32, "num_epochs": 2,
         "learning_rate": 5e-4, "td_lambda": 0.65, "max_grad_norm": 10},
    ),
}  # fmt: skip
