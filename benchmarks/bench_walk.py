"""The walk studies against a plain NumPy loop over the same grid, on one core."""

import numpy as np
from measuring import cores, heading, rate, row, seconds

import tui_rl

TRUTH = np.linspace(-1, 1, 21)[1:-1]
NUMPY_SEEDS = 3  # the loop is too slow for all 100


def walk(rng: np.random.Generator) -> tuple[list[int], list[float]]:
    states = [10]
    while 0 < states[-1] < 20:
        states.append(states[-1] + (1 if rng.random() < 0.5 else -1))
    return states, [0.0] * (len(states) - 2) + [1.0 if states[-1] else -1.0]


def learn(
    algorithm: str, settings: dict, w: np.ndarray, states: list[int], rewards: list[float]
) -> None:
    """One episode, with γ = 1."""
    alpha, decay, steps = settings["alpha"], settings.get("lambda", 0), len(rewards)
    z, old, visited, powers = np.zeros(21), 0.0, np.array(states), decay ** np.arange(steps)
    for t, (s, following) in enumerate(zip(states, states[1:], strict=False)):  # noqa: RUF007
        if algorithm == "offline-lambda":
            ahead = powers[: steps - t] @ w[visited[t + 1 :]]
            w[s] += alpha * (powers[steps - t - 1] * rewards[-1] + (1 - decay) * ahead - w[s])
        elif algorithm == "n-step-td":
            end = min(t + settings["n_steps"], steps)
            w[s] += alpha * (rewards[end - 1] + w[states[end]] - w[s])
        else:
            value, next_value = w[s], w[following]
            error = rewards[t] + next_value - value
            z *= decay
            if algorithm == "td-lambda":
                z[s] += 1
                w += alpha * error * z
            else:
                z[s] += 1 - alpha * z[s]
                w += alpha * (error + value - old) * z
                w[s] -= alpha * (value - old)
                old = next_value


def numpy_speed(run: tui_rl.Run) -> float:
    steps, errors = 0, []

    def train() -> None:
        nonlocal steps
        for config in run.configs:
            for seed in range(NUMPY_SEEDS):
                rng, w = np.random.default_rng(seed), np.zeros(21)
                for _ in range(10):
                    states, rewards = walk(rng)
                    learn(config.algorithm, config.settings, w, states, rewards)
                    errors.append(np.sqrt(np.mean((w[1:-1] - TRUTH) ** 2)))
                    steps += len(rewards)

    with np.errstate(all="ignore"):
        took = seconds(train)
    return steps / took


def main() -> None:
    heading("Study", "tui-rl, steps/s", "NumPy loop", "Ratio")
    with cores(1):
        for name in ("fig-12-3", "fig-12-6", "fig-12-8"):
            run = min((tui_rl.study(name) for _ in range(3)), key=lambda run: run.train_seconds)
            ours, theirs = run.env_steps / run.train_seconds, numpy_speed(run)
            row(name, rate(ours), rate(theirs), f"{ours / theirs:.0f}")

        heading("offline-lambda, 201 states", "Mean episode", "ns a step")
        for limit in (300, 3000, None):
            arguments = {"states": 201, "max_episode_steps": limit}
            run = tui_rl.run("offline-lambda", steps=5e6, lambda_=0.99, env_args=arguments)
            row(
                f"time limit {limit}",
                f"{run.configs[0].series('length').mean():,.0f} steps",
                f"{1e9 * run.train_seconds / run.env_steps:.0f}",
            )
