"""What periodic evaluation costs on compiled envs, in CPU seconds."""

import time

from measuring import heading, row

from tui_rl.experiment import Experiment
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record
from tui_rl.training.job import Trials, make_job
from tui_rl.training.trainer import Trainer


def cpu_seconds(algorithm: str, steps: int, every: int | None) -> float:
    limit = {"env.max_episode_steps": 500}
    record = new_record(plan(Experiment.of(algorithm, limit, steps=steps, evaluate_every=every)))
    trainer = Trainer(make_job(record, Trials(0, [0]), None), compiled_only=True)
    trainer.advance(0)
    started = time.process_time()
    trainer.advance(1e9)
    return time.process_time() - started


def main() -> None:
    heading("Run", "Evaluations", "Without, s", "With, s")
    for algorithm, steps, every in (("dqn", 200_000, 10_000), ("q-learning", 500_000, 1000)):
        times = (min(cpu_seconds(algorithm, steps, e) for _ in range(2)) for e in (None, every))
        row(f"{algorithm}, {steps:,} steps", steps // every, *(f"{t:.2f}" for t in times))
