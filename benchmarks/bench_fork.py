"""How soon a fork of a slow Gymnasium run trains past its point, and what saving cost its parent.

    python benchmarks/bench_fork.py [SECONDS]

The env is CartPole with a sleep in each step, so the parent takes SECONDS (600) but little CPU.
"""

import sys
import tempfile
import time

import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

STEP_SECONDS = 0.01


class SlowCartPole(CartPoleEnv):
    def step(self, action: np.ndarray) -> tuple:
        time.sleep(STEP_SECONDS)
        return super().step(action)


def main(seconds: float) -> None:
    from tui_rl.execution import launch
    from tui_rl.execution.workers import LocalWorker
    from tui_rl.experiment import Experiment
    from tui_rl.planning.forks import fork_of
    from tui_rl.runs.lengths import Length
    from tui_rl.runs.storage.checkpoints import Checkpoints
    from tui_rl.runs.storage.store import Store

    saving = []

    class Timed(LocalWorker):
        def checkpoint(self):  # type: ignore[no-untyped-def]
            started, found = time.perf_counter(), super().checkpoint()
            saving.append(time.perf_counter() - started)
            return found

    folder, steps = Store(tempfile.mkdtemp()), int(seconds / STEP_SECONDS)
    arguments = {"env.max_episode_steps": 500}
    experiment = Experiment.of("dqn", arguments, env=f"{__file__}:SlowCartPole", steps=steps)
    session = launch.start(experiment, folder, lambda _: [Timed()])
    session.ended.wait()
    parent = session.record
    assert parent.path and parent.header.status == "finished", parent.header.error
    checkpoints, took = Checkpoints(parent.path, parent.header.id), parent.header.train_seconds
    kept = np.array([0, *(at for *_, at in checkpoints.listed())])
    print(f"parent: {took:.0f} s, of which {sum(saving) / took:.2%} in taking checkpoints")
    print(f"{len(kept) - 1} checkpoints, {checkpoints.path.stat().st_size / 1e6:.1f} MB")

    worst = int(kept[np.diff(kept).argmax() + 1])  # just too early for a checkpoint
    started = time.perf_counter()
    fork = fork_of(parent, Length("step", worst), {"lr": 1e-4})
    session = launch.start(fork, folder, launch.workers_for(1))
    while fork.configs[0].steps[0] <= worst and not session.ended.wait(0.05):
        pass
    waited = time.perf_counter() - started
    session.stop()
    session.ended.wait()
    print(f"fork at the worst point, step {worst}: past it in {waited:.1f} s ({waited / took:.1%})")
    print("notes:", fork.configs[0].notes)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 600)
