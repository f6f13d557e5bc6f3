"""Against Stable-Baselines3, rejax and the arithmetic limit, each side on the same single core."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from measuring import cores, heading, rate, row, seconds, speed, train
from workloads import WORKLOADS, Workload

from tui_rl.agents import catalogue
from tui_rl.arrays import zeros
from tui_rl.nets.matmul import Products

ONE_THREAD = {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"}


def product_rates() -> tuple[float, float]:
    """FLOP/s of BLAS and of our own tiles, each at the size that suits it best."""
    best = [0.0, 0.0]
    for rows, width in ((1024, 64), (256, 256), (1024, 1024)):
        a, b, c, bias = zeros(rows, width), zeros(width, width), zeros(rows, width), zeros(width)
        a[:], b[:] = 1, 1
        flop, multiply = 2 * rows * width**2, Products(rows).multiply
        products = [(np.dot, (a, b, c)), (multiply, (a, b, c, bias, c, 0))]
        for place, (product, arguments) in enumerate(products):
            quickest = min(
                seconds(lambda p=product, x=arguments: p(*x)) for _ in range(int(1e11 / flop))
            )
            best[place] = max(best[place], flop / quickest)
    return best[0], best[1]


def settings_of(work: Workload) -> dict[str, object]:
    """The declared defaults, so that tuning for an env cannot change the work."""
    declared = {
        setting.name: setting.default
        for setting in catalogue.find(work.algorithm).settings
        if not setting.when
    }
    return declared | work.ours | {"env": work.env, "steps": work.steps}


def peer(python: str | None, script: str, name: str) -> tuple[float, float] | None:
    if not python:
        return None
    path = Path(__file__).with_name(script)
    printed = subprocess.check_output(
        [python, path, name], env=os.environ | ONE_THREAD, stderr=subprocess.DEVNULL
    )
    steps_a_second, score = map(float, printed.split()[-2:])
    return steps_a_second, score


def main() -> None:
    sb3_python = sys.executable if importlib.util.find_spec("stable_baselines3") else None
    sb3_speeds = {}
    with cores(1):
        blas, tiles = product_rates()
        print(f"\nMatrix products: BLAS {blas / 1e9:.0f} GFLOP/s, our tiles {tiles / 1e9:.0f}.")
        heading(
            "Workload",
            "tui-rl, steps/s",
            "Of the limit",
            "× SB3",
            "× rejax",
            "Scores: ours, SB3, rejax",
        )
        for name, work in WORKLOADS.items():
            run = train(work.algorithm, seeds=10, **settings_of(work))
            others = [
                peer(work.sb3 and sb3_python, "peer_sb3.py", name),
                peer(work.rejax and os.environ["REJAX_PYTHON"], "peer_rejax.py", name),
            ]
            sb3_speeds[name] = others[0] and others[0][0]
            scores = [np.median(run.evaluate().greedy.mean(axis=1)), *(o and o[1] for o in others)]
            row(
                name,
                rate(speed(run)),
                f"{speed(run) * work.flop / max(blas, tiles):.0%}",
                *(
                    f"{speed(run) / other[0]:.1f} ({rate(other[0])})" if other else "–"
                    for other in others
                ),
                ", ".join("–" if score is None else f"{score:.0f}" for score in scores),
            )

        heading("On Gymnasium's Python env", "tui-rl, steps/s", "× SB3")
        for name in ("a2c", "ppo, 4 epochs", "dqn", "sac"):
            work = WORKLOADS[name]
            changes = {"env": f"gymnasium:{work.env}"} | (
                {"hidden": "64x64"} if name == "a2c" else {}
            )
            ours = speed(train(work.algorithm, **settings_of(work) | changes))
            row(name, rate(ours), f"{ours / sb3_speeds[name]:.1f}" if sb3_speeds[name] else "–")

    heading("Two cores against one", "One, steps/s", "Two", "Ratio")
    for algorithm, settings in (("a2c", {"seeds": 60}), ("td-lambda", {"seeds": 12_000})):
        speeds = [0.0, 0.0]
        for count in (1, 2) * 3:
            with cores(count):
                speeds[count - 1] = max(speeds[count - 1], speed(train(algorithm, **settings)))
        row(
            f"{algorithm}, {settings['seeds']:,} seeds",
            *map(rate, speeds),
            f"{speeds[1] / speeds[0]:.2f}",
        )
