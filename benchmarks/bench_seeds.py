"""Thousands of short trials: against a bare numba loop, and on a loopback cluster."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numba
import numpy as np
from measuring import cores, heading, rate, row, seconds

import tui_rl

SEEDS, EPISODES, REPEATS = 2000, 500, 3
START, GOAL = 36, 47
MULTIPLIER = np.uint64(6364136223846793005)  # of Knuth's linear congruential generator


def cliff() -> tuple[np.ndarray, np.ndarray]:
    """The next state and the reward, by state and action."""
    rows, columns = np.divmod(np.arange(48)[:, None], 12)
    down, right = np.array([[-1, 0, 1, 0], [0, 1, 0, -1]])
    reached = 12 * (rows + down).clip(0, 3) + (columns + right).clip(0, 11)
    falls = (reached > START) & (reached < GOAL)
    return np.where(falls, START, reached), np.where(falls, -100.0, -1.0)


@numba.njit
def bare(following: np.ndarray, rewards: np.ndarray, seeds: int) -> int:
    """Q-learning that records nothing, checks nothing, and breaks no ties. Return its steps."""
    steps = 0
    for seed in range(seeds):
        q, bits = np.zeros((48, 4)), np.uint64(seed)
        for _ in range(EPISODES):
            state = START
            while state != GOAL:
                action = 0
                for other in range(1, 4):
                    action = other if q[state, other] > q[state, action] else action
                bits = bits * MULTIPLIER + np.uint64(1)  # far quicker than NumPy's generator
                draw = np.int64(bits >> np.uint64(11)) * 2.0**-53
                if draw < 0.1:
                    action = int(40 * draw)
                after = following[state, action]
                best = max(q[after, 0], q[after, 1], q[after, 2], q[after, 3])
                q[state, action] += 0.5 * (rewards[state, action] + best - q[state, action])
                state, steps = after, steps + 1
    return steps


def on_the_cliff(**options: object) -> tui_rl.Run:
    return tui_rl.run("q-learning", **{"episodes": EPISODES, "seeds": SEEDS} | options)


def against_a_bare_loop() -> None:
    heading("Cliff, one core", "Steps/s of CPU time", "Share of the bare loop's")
    table = cliff()
    bare(*table, 1), on_the_cliff(seeds=1)
    works = {
        "A bare numba loop": lambda: bare(*table, SEEDS),
        "q-learning, with planning and saving": lambda: on_the_cliff(jobs=1).env_steps,
        "The same, at a resolution of 0": lambda: on_the_cliff(jobs=1, resolution=0).env_steps,
    }
    speeds = dict.fromkeys(works, 0.0)
    with cores(1):
        for _ in range(REPEATS):
            for name, work in works.items():
                start = time.process_time()
                speeds[name] = max(work() / (time.process_time() - start), speeds[name])
    for name, speed in speeds.items():
        row(name, rate(speed), f"{speed / max(speeds.values()):.0%}")


@contextmanager
def loopback_cluster(threads: int) -> Iterator[str]:
    """A scheduler and a worker, each in a process of its own. They end when the input does."""
    script = (
        "import sys; from distributed import LocalCluster;"
        f"cluster = LocalCluster(n_workers=1, threads_per_worker={threads},"
        " host='127.0.0.1', dashboard_address=None);"
        "print(cluster.scheduler_address, flush=True); sys.stdin.read(); cluster.close()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        yield process.stdout.readline().strip()


def on_a_cluster() -> None:
    heading("Two cores", "Local, s", "Loopback cluster, s", "Ratio")
    works = {
        "q-learning, 4,000 seeds": lambda **where: on_the_cliff(seeds=4000, **where),
        "fig-12-6": lambda **where: tui_rl.study("fig-12-6", **where),
        "a2c, 200 seeds of 300 episodes": lambda **where: tui_rl.run(
            "a2c", episodes=300, seeds=200, **where
        ),
    }
    with cores(2), loopback_cluster(2) as address:
        for name, work in works.items():
            local, remote = (
                min(seconds(lambda: work(**where)) for _ in range(4))  # noqa: B023
                for where in ({"jobs": 2}, {"cluster": address})
            )
            row(name, f"{local:.2f}", f"{remote:.2f}", f"{remote / local:.2f}")


def main() -> None:
    against_a_bare_loop()
    on_a_cluster()
