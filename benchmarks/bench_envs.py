"""What tui-rl adds to a Gymnasium env's own step, and what a second core gives a lone trial."""

import time
import warnings

import numpy as np
from measuring import heading, rate, row, speed, train

from tui_rl.envs import Step, lookup

CASES = (
    ("HalfCheetah-v5", 1, 4000),
    ("HalfCheetah-v5", 8, 500),
    ("MinAtar/Breakout-v1", 128, 200),
    ("MinAtar/Asterix-v1", 128, 200),
)
ROUNDS = 5


def adapted(recipe: lookup.EnvRecipe, actions: np.ndarray) -> float:
    """CPU seconds, with each episode's seeded reset."""
    task, copies = recipe.task.compact, actions.shape[1]
    vector, step, spent = recipe.make(task, copies), Step(task, copies), 0.0
    ended = list(range(copies))
    for moves in actions:
        step.actions[:] = moves
        started = time.thread_time()
        for i in ended:
            vector.reset(step, i)
        vector.step(step)
        spent += time.thread_time() - started
        ended = np.flatnonzero(step.terminated | step.truncated).tolist()
        step.truncated[:] = False
    return spent


def bare(recipe: lookup.EnvRecipe, actions: np.ndarray) -> float:
    """The same copies with no wrapper, seeded only once."""
    envs = [env.unwrapped for env in recipe.make(recipe.task, actions.shape[1]).envs]
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    spent = 0.0
    for moves in actions[..., 0].astype(int).tolist() if recipe.task.actions else actions:
        started = time.thread_time()
        for env, move in zip(envs, moves, strict=True):
            if env.step(move)[2]:
                env.reset()
        spent += time.thread_time() - started
    return spent


def overheads() -> None:
    heading("Random actions", "Copies", "Bare, steps/s", "Through tui-rl", "Ratio")
    for name, copies, steps in CASES:
        recipe, rng = lookup.recipe(name, {}), np.random.default_rng(0)
        size, choices = (steps, copies, recipe.task.action_size), recipe.task.actions
        actions = rng.integers(choices, size=size) if choices else rng.uniform(-1, 1, size)
        actions = actions.astype(np.float32)
        rounds = [(bare(recipe, actions), adapted(recipe, actions)) for _ in range(ROUNDS)]
        theirs, ours = steps * copies / np.min(rounds, axis=0)
        row(name, copies, rate(theirs), rate(ours), f"{ours / theirs:.2f}")


def second_core() -> None:
    heading("ppo, 8 copies", "--jobs 1, steps/s", "--jobs 2", "Ratio")
    for env in ("HalfCheetah-v5", "Ant-v5"):
        one, two = (speed(train("ppo", env=env, n_envs=8, steps=60_000, jobs=n)) for n in (1, 2))
        row(env, rate(one), rate(two), f"{two / one:.2f}")


def main() -> None:
    warnings.simplefilter("ignore")
    overheads()
    second_core()


if __name__ == "__main__":
    main()
