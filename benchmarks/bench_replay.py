"""The memory and the time that checkpoints take with a full replay of Atari's pictures.

python benchmarks/bench_replay.py [ENV] [STEPS]. By default the env is a quick stand-in.
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import gymnasium
import numpy as np
import psutil

REPLAY, LEARNT_STEPS = 100_000, 40
UPDATES = ("train_every=4", "gradient_steps=1")
# It runs the command, and prints what the trial waits for each checkpoint, from taking to written.
TIMED = """
import sys, time
from tui_rl.cli import main
from tui_rl.execution.checkpoint_timer import CheckpointTimer
note = CheckpointTimer.note
def timed(self, started, *rest, **named):
    print("waited", time.monotonic() - started, file=sys.stderr, flush=True)
    note(self, started, *rest, **named)
CheckpointTimer.note = timed
main()
"""


class Noise(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (84, 84), np.uint8)
    action_space = gymnasium.spaces.Discrete(6)

    def reset(self, *, seed=None, options=None):  # type: ignore[no-untyped-def]
        super().reset(seed=seed)
        self.frame, self.left = self.np_random.integers(256, size=(84, 84), dtype=np.uint8), 900
        return self.frame, {}

    def step(self, action):  # type: ignore[no-untyped-def]
        self.frame, self.left = self.frame + np.uint8(1 + action), self.left - 1
        return self.frame, 0.0, not self.left, False, {}


def measured(*words: str) -> tuple[dict, float, list[float]]:
    """Its JSON, the peak of all its processes' resident memory together in MB, and those waits."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process, peak = psutil.Popen([sys.executable, "-c", TIMED, *words, "--json"], **pipes), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = (process, *process.children(recursive=True))
            peak = max(peak, sum(one.memory_info().rss for one in family))
        time.sleep(0.02)
    printed, errors = process.communicate()
    assert process.returncode == 0, errors
    waits = [float(line[7:]) for line in errors.splitlines() if line.startswith("waited ")]
    return json.loads(printed), peak / 1e6, waits


def main(env: str = "", steps: int = REPLAY + LEARNT_STEPS) -> None:
    from measuring import heading, row

    stand_in = ("--env", f"{__file__}:Noise", "--wrapper", "FrameStackObservation(4)")
    settings = (f"buffer_size={REPLAY}", f"learning_starts={steps - LEARNT_STEPS}", *UPDATES)
    evaluation = ("--evaluate-every", str(steps // 2), "--evaluate-episodes", "1")
    which = ("--env", env) if env else stand_in
    heading("Command", "Peak MB", "Training, s", "Checkpoints, s", "The last, s", "Weights, MB")
    for words in (
        ("run", "dqn", *settings, *which, *evaluation, "--steps", str(steps)),
        ("resume", "last", "--trust", "--steps", str(steps + LEARNT_STEPS)),
        ("evaluate", "last", "--trust", "--episodes", "1"),
    ):
        run, peak, waits = measured(*words)
        if not waits:
            row(words[0], f"{peak:.0f}", *[""] * 4)
            continue
        size = Path(run["path"]).with_suffix(".weights").stat().st_size / 1e6
        times = (f"{t:.1f}" for t in (run["train_seconds"], sum(waits), waits[-1]))
        row(words[0], f"{peak:.0f}", *times, f"{size:.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:2], *(int(float(steps)) for steps in sys.argv[2:]))
