"""What a search asks of its session: to train some configurations so far, and to prune others."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tui_rl.arrays import Flags
from tui_rl.runs.model import FINISHED, PRUNED, Configuration, Record, Update


class Stage(NamedTuple):
    configs: list[Configuration]
    share: float = 1.0  # of their budgets
    deadline: float = math.inf  # by the run's clock


def pruning(record: Record, where: Callable[[Configuration], bool | Flags]) -> Iterator[Update]:
    """The updates that end the trials for which `where` is true, as they stand."""
    for place, config in enumerate(record.configs):
        if (wanted := where(config)) is False:
            continue
        if trials := np.flatnonzero((config.statuses < FINISHED) & wanted).tolist():
            yield Update(
                config=place,
                trials=trials,
                statuses=[PRUNED] * len(trials),
                episodes=config.episodes[trials].tolist(),
                steps=config.steps[trials].tolist(),
                seconds=config.seconds[trials].tolist(),
            )


def pruned_as_before(record: Record) -> Iterator[Update]:
    """In the repeat of a search, for the trials that have got as far as the original's."""
    return pruning(record, lambda config: bool(config.stops) and config.done >= config.stops)
