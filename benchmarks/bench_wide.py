"""Inputs that nothing was tuned for, on one core: looking for cliffs."""

import tempfile
from pathlib import Path

import numpy as np
from measuring import cores, heading, rate, row, seconds, speed, train

import tui_rl

CASES = [
    ("a2c", {"hidden": "7", "steps": 2e6}),
    ("a2c", {"hidden": "33x17", "steps": 2e6}),
    ("a2c", {"hidden": "64x32x16", "steps": 1e6}),
    ("a2c", {"twin": True, "tau": 0.2, "n_steps": 5, "steps": 2e6}),
    ("a2c", {"env_args": {"max_episode_steps": 2}, "steps": 4e5}),
    ("a2c", {"seeds": 1000, "episodes": 50}),
    ("a2c", {"env": "Taxi-v4", "steps": 2e5}),
    ("q-learning", {"env": "Taxi-v4", "steps": 2e6}),
    ("q-learning", {"seeds": 1000, "episodes": 50}),
    ("sarsa-lambda", {"steps": 1e6}),
    ("sarsa-lambda", {"env": "Acrobot-v1", "steps": 3e5}),
    ("td-lambda", {"env_args": {"states": 1001}, "episodes": 20}),
    ("offline-lambda", {"env_args": {"states": 1001}, "episodes": 5}),
    ("n-step-td", {"env_args": {"states": 1001}, "n_steps": 512, "episodes": 20}),
]
WIDE = [
    ("a2c", {"hidden": "256x256", "steps": 20_000}),
    ("ppo", {"hidden": "256x256", "steps": 8192}),
    ("ppo", {"hidden": "1024x1024", "steps": 2048, "epochs": 2}),
    ("dqn", {"hidden": "256x256", "steps": 3000}),
    ("sac", {"hidden": "256x256", "steps": 1500, "batch_size": 256}),
]


def describe(algorithm: str, settings: dict) -> str:
    shown = {
        k: v
        for k, v in (settings | settings.get("env_args", {})).items()
        if k not in ("steps", "env_args")
    }
    return " ".join([algorithm, *(f"{name}={value}" for name, value in shown.items())])


def main() -> None:
    with cores(1):
        heading("Case", "Steps/s")
        for algorithm, settings in CASES:
            row(describe(algorithm, settings), rate(speed(train(algorithm, **settings))))

        heading("Wide networks", "Compiled, steps/s", "torch, CPU", "Ratio")
        for algorithm, settings in WIDE:
            ours, torch = (
                speed(train(algorithm, backend=b, **settings)) for b in ("compiled", "torch")
            )
            row(describe(algorithm, settings), rate(ours), rate(torch), f"{ours / torch:.1f}")

        heading("Late in a long run", "Second tenth, steps/s", "Last tenth")
        for algorithm, steps in (("a2c", 3e7), ("ppo", 1e6), ("dqn", 3e5), ("sac", 6e4)):
            config = train(algorithm, steps=steps).configs[0]
            marks = np.array([*config.clocks[0], (config.steps[0], config.seconds[0])]).T
            times = np.diff(np.interp(np.linspace(0, steps, 11), *marks))
            row(f"{algorithm}, {steps:,.0f} steps", *(rate(steps / 10 / times[k]) for k in (1, 9)))

        heading("Other work", "Seconds")
        for sampler in ("random", "tpe"):
            took = seconds(
                lambda s=sampler: tui_rl.search("td-lambda", alpha="0..1", trials=200, sampler=s)
            )
            row(f"Search, 200 tiny trials, {sampler}", f"{took:.1f}")
        big = tui_rl.run("td-lambda", episodes=1e6)
        row("Load 1,000,000 episodes", f"{seconds(lambda: tui_rl.load(big.path)):.1f}")
        with tempfile.TemporaryDirectory() as folder:
            for name in ("a.csv", "a.png", "tensorboard"):
                row(
                    f"Export them to {name}",
                    f"{seconds(lambda n=name: big.export(Path(folder, n))):.1f}",
                )
            row(
                "Import that CSV",
                f"{seconds(lambda: tui_rl.import_runs(Path(folder, 'a.csv'))):.1f}",
            )
