"""Against Stable-Baselines3, rejax, RLtools and the arithmetic limit, on the same single core."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measuring import cores, heading, one_core_and_two, rate, row, seconds, speed, train
from workloads import EPISODES, WORKLOADS, Workload

from tui_rl.agents import catalogue
from tui_rl.arrays import zeros
from tui_rl.nets.matmul import Products
from tui_rl.runs.estimates import mean_and_margin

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


def chosen(workloads: dict[str, Workload]) -> dict[str, Workload]:
    """Those that --only asks for."""
    return {name: work for name, work in workloads.items() if os.environ["ONLY"] in name}


class Result(NamedTuple):
    speed: float  # steps per second
    scores: list[float]  # by seed

    def summary(self) -> str:
        mean, margin = mean_and_margin(np.array(self.scores))
        return f"{mean:.0f} ± {margin:.0f} ({np.median(self.scores):.0f})"


def peer(python: str | None, script: str, name: str, seeds: int = 1) -> Result | None:
    """None unless it has this workload, and is installed."""
    if not python:
        return None
    command = [python, Path(__file__).with_name(script), name, str(seeds)]
    printed = subprocess.check_output(
        command, env=os.environ | ONE_THREAD, stderr=subprocess.DEVNULL
    )
    steps_a_second, *scores = map(float, printed.splitlines()[-1].split())
    return Result(steps_a_second, scores)


def against_peers(seeds: int) -> dict[str, float]:
    """Return Stable-Baselines3's speeds."""
    sb3_python = sys.executable if importlib.util.find_spec("stable_baselines3") else None
    blas, tiles = product_rates()
    print(f"\nMatrix products: BLAS {blas / 1e9:.0f} GFLOP/s, our tiles {tiles / 1e9:.0f}.")
    peers = ("× SB3", "× rejax", "× RLtools")
    heading("Workload", "tui-rl, steps/s", "Of the limit", *peers)
    sb3_speeds, results = {}, {}
    for name, work in chosen(WORKLOADS).items():
        run = train(work.algorithm, seeds=seeds, **settings_of(work))
        ours = speed(run)
        others = [
            peer(work.sb3 and sb3_python, "peer_sb3.py", name, seeds),
            peer(work.rejax and os.environ["REJAX_PYTHON"], "peer_rejax.py", name, seeds),
            peer(work.rltools and os.environ["RLTOOLS_PYTHON"], "peer_rltools.py", name, seeds),
        ]
        results[name] = [Result(ours, [*run.evaluate(EPISODES).greedy.mean(axis=1)]), *others]
        if others[0]:
            sb3_speeds[name] = others[0].speed
        row(
            name,
            rate(ours),
            f"{ours * work.flop / max(blas, tiles):.0%}",
            *(f"{ours / one.speed:.1f} ({rate(one.speed)})" if one else "–" for one in others),
        )
    heading(f"Mean score of {seeds} seeds (median)", "tui-rl", "SB3", "rejax", "RLtools")
    for name, sides in results.items():
        row(name, *(side.summary() if side else "–" for side in sides))
    return sb3_speeds


def on_gymnasium(sb3_speeds: dict[str, float]) -> None:
    heading("On Gymnasium's Python env", "tui-rl, steps/s", "× SB3")
    for name in ("a2c", "ppo, 4 epochs", "dqn, Huber loss, clipped", "sac"):
        work = WORKLOADS[name]
        changes = {"env": f"gymnasium:{work.env}"} | ({"hidden": "64x64"} if name == "a2c" else {})
        ours = speed(train(work.algorithm, **settings_of(work) | changes))
        row(name, rate(ours), f"{ours / sb3_speeds[name]:.1f}" if name in sb3_speeds else "–")


def on_two_cores() -> None:
    heading("Two cores against one", "One, steps/s", "Two", "Ratio")
    for algorithm, seeds in (("a2c", 60), ("td-lambda", 12_000)):
        one, two = one_core_and_two(algorithm, seeds=seeds)
        row(f"{algorithm}, {seeds:,} seeds", rate(one), rate(two), f"{two / one:.2f}")


def main() -> None:
    with cores(1):
        sb3_speeds = against_peers(int(os.environ["PEER_SEEDS"]))
        if os.environ["ONLY"]:
            return
        on_gymnasium(sb3_speeds)
    on_two_cores()
