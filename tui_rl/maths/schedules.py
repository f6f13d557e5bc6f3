"""Values that change as training goes on. They count steps, not shares of the budget, so a run
that is extended carries on exactly as a longer one would have."""

import math

from tui_rl.jit import Compiled, kernel

SHAPES = ("constant", "linear", "cosine")


class Schedule(Compiled):
    """From `first` to `last` over `steps` steps, then `last`."""

    def __init__(self, shape: str, first: float, last: float, steps: int) -> None:
        self.first, self.last = first, first if shape == "constant" else last
        self.steps = steps
        self.cosine = shape == "cosine"

    @kernel
    def at(self, step: int) -> float:
        done = min(step / self.steps, 1.0)
        if self.cosine:
            done = 0.5 - 0.5 * math.cos(math.pi * done)
        return self.first + done * (self.last - self.first)
