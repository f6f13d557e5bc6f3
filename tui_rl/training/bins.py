"""Where the rows of a trial's tables end."""

import numpy as np

from tui_rl.arrays import Ints
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.training.job import Job
from tui_rl.training.timeline import NEVER

# With no resolution, a row of steps comes every 100 steps, or every 0.5% of the steps so far.
SHORTEST_INTERVAL, INTERVALS = 100, 200


@unchecked_kernel
def first_above(cuts: Ints, position: int) -> int:
    for cut in cuts:
        if cut > position:
            return cut
    return NEVER


@unchecked_kernel
def row_end(before: int, resolution: int, cuts: Ints) -> int:
    cut = first_above(cuts, before)
    return min(before + 1 + before // resolution, cut) if resolution else cut


class Bins(Compiled):
    """A row that starts after n episodes or steps holds 1 + n // resolution of them. It ends
    sooner at a cut, which is where a score's part of the budget starts. At a resolution of 0, rows
    end nowhere else."""

    def __init__(self, job: Job) -> None:
        self.of_episodes = NEVER if job.binned_after is None else job.binned_after
        self.of_steps = -1 if job.resolution is None else job.resolution
        cuts, in_steps = np.array(sorted(job.cuts), np.int64), job.budget.unit == "steps"
        self.step_cuts, self.episode_cuts = (cuts, cuts[:0]) if in_steps else (cuts[:0], cuts)

    def last_episode(self, before: int) -> int:
        if before < self.of_episodes:
            return before + 1
        return row_end(before, self.of_episodes, self.episode_cuts)

    def last_step(self, before: int) -> int:
        if self.of_steps < 0:
            return before + max(SHORTEST_INTERVAL, before // INTERVALS)
        return row_end(before, self.of_steps, self.step_cuts)

    def has_cut(self, earlier: int, later: int) -> bool:
        """Whether episodes that end at these two steps belong in different rows."""
        return first_above(self.step_cuts, earlier - 1) < later
