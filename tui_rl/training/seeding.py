"""Making a user's code repeat, even if it draws from the global random generators."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def global_generators() -> dict[str, Any]:
    generators: dict[str, Any] = {"random": random, "numpy": np.random}
    if torch := sys.modules.get("torch"):
        generators["torch"] = torch.default_generator
        generators |= {f"cuda:{i}": g for i, g in enumerate(torch.cuda.default_generators)}
    return generators


@contextmanager
def seeded_globals(seed: int, restore: bool) -> Iterator[Callable[[], bool]]:
    """Yields a test of whether they have been drawn from. `restore` is for the user's process."""

    def position() -> object:
        return random.getstate(), np.random.get_state(legacy=False)["state"]["pos"]

    before = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if not restore and (torch := sys.modules.get("torch")):
        torch.manual_seed(seed)
    start = position()
    try:
        yield lambda: position() != start
    finally:
        if restore:
            random.setstate(before[0])
            np.random.set_state(before[1])
