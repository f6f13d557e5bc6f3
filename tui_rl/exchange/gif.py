"""One greedy episode of a trained policy, as the env draws it."""

from contextlib import closing
from dataclasses import replace
from typing import BinaryIO

from tui_rl.errors import InputError, TrialError
from tui_rl.execution.evaluation import FRESH_SEEDS, policy_job
from tui_rl.execution.renderer import Renderer
from tui_rl.runs.model import Record


def write(
    record: Record,
    file: BinaryIO,
    config: int | None = None,
    seed: int | None = None,
    best: bool = False,
    trust: bool = False,
) -> None:
    job = policy_job(record, config, seed, best, trust)
    with closing(Renderer()) as renderer:
        try:
            file.write(renderer.gif(replace(job, seeds=[FRESH_SEEDS + job.seeds[0]])))
        except TrialError as error:
            raise InputError(f"Cannot make a GIF. {error}") from None
