"""Training on Atari's pictures with a GPU: against one core, and with several trials sharing it."""

import torch
from measuring import heading, rate, row, speed

import tui_rl

PONG = {"env": "ALE/Pong-v5"}
WORK = {
    "dqn": {"learning_starts": 0},
    "ppo": {},
    "pqn": {},
}


def main() -> None:
    if not torch.cuda.device_count():
        print("There is no GPU.")
        return
    heading("On Pong", "One core, steps/s", "With the GPU", "Ratio")
    for algorithm, settings in WORK.items():
        alone = PONG | settings | {"jobs": 1}
        cpu = speed(tui_rl.run(algorithm, **alone, steps=1024 if algorithm == "dqn" else 4096))
        gpu = speed(tui_rl.run(algorithm, **alone, steps=12_288, device="cuda"))
        row(algorithm, rate(cpu), rate(gpu), f"{gpu / cpu:.1f}")

    heading("dqn trials at once on one GPU", "Steps/s in all", "Each")
    for jobs in (1, 2, 4, 8):
        run = tui_rl.run(
            "dqn", **PONG | WORK["dqn"], steps=6000, seeds=jobs, jobs=jobs, device="cuda"
        )
        row(jobs, rate(speed(run)), rate(speed(run) / jobs))
    print(f"\nThis process has opened a CUDA context: {torch.cuda.is_initialized()}.")
