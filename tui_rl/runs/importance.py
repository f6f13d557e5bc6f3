"""Which of a search's settings mattered, and how the draws did at each of their values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tui_rl.runs import early, estimates
from tui_rl.runs.candidates import Candidate, Judge, by_algorithm, is_pruned, settings_of
from tui_rl.runs.labels import grouped, is_number, varied
from tui_rl.runs.model import DIVERGED, FINISHED, Record
from tui_rl.runs.scores import Score
from tui_rl.runs.sensitivity import percentiles, total_effects
from tui_rl.settings import show

FEWEST, FEWEST_EACH, ENOUGH_EACH = 10, 3, 10  # draws in all, and for each setting
MOST_FITTED = 200  # draws; the time to fit grows with the cube of their number
RANGES, MOST_VALUES = 3, 4  # more numbers than that are grouped into ranges


class Outcome(NamedTuple):
    """How far a draw got, and its score there."""

    candidate: Candidate
    settings: dict[str, Any]
    share: float  # of the budget
    score: float  # NaN if it broke down
    merit: float

    @property
    def order(self) -> tuple[float, float]:
        """Scores compare only within a rung. One that went on beats all that stopped there."""
        return (self.share if math.isfinite(self.merit) else 0.0, self.merit)


class Level(NamedTuple):
    """The draws with one value of a setting, or with a third of its values."""

    values: list[Any]  # the one, or the lowest and the highest
    outcomes: list[Outcome]  # the best first
    beats: float  # the share of all the other draws that one of them is ahead of, on average

    @property
    def finished(self) -> list[Outcome]:
        return [one for one in self.outcomes if one.share == 1 and math.isfinite(one.score)]

    @property
    def best(self) -> float:
        return self.finished[0].score if self.finished else math.nan

    @property
    def median(self) -> float:
        """The middle draw's final score, or NaN if it has none."""
        middle = self.outcomes[estimates.middle(len(self.outcomes))]
        return float(np.mean([one.score if one.share == 1 else math.nan for one in middle]))


@dataclass(eq=False)
class Tuning:
    """One algorithm's part of a search."""

    record: Record
    algorithm: str
    outcomes: list[Outcome]  # in the order in which they were drawn
    settings: list[str]  # those that vary

    @property
    def needs(self) -> int:
        """The fewest draws that say anything about importance."""
        return max(FEWEST, FEWEST_EACH * len(self.settings))

    @property
    def is_rough(self) -> bool:
        return len(self.outcomes) < ENOUGH_EACH * len(self.settings)

    @cached_property
    def _beats(self) -> list[float]:
        return percentiles([one.order for one in self.outcomes]).tolist()

    @cached_property
    def importance(self) -> dict[str, float]:
        """Each setting's share of the variance in the draws' ranks, the largest first.

        Ranks are used because pruned draws have them too, and one blow-up cannot swamp them.
        """
        if len(self.outcomes) < self.needs:
            return dict.fromkeys(self.settings, math.nan)
        some = np.unique(np.linspace(0, len(self.outcomes) - 1, MOST_FITTED).astype(int)).tolist()
        drawn = [self.outcomes[place].settings for place in some]
        columns = tuple(tuple(_comparable(own.get(k)) for own in drawn) for k in self.settings)
        effects = total_effects(columns, tuple(self._beats[place] for place in some))
        return dict(sorted(zip(self.settings, effects, strict=True), key=lambda pair: -pair[1]))

    def levels(self, name: str) -> list[Level]:
        """The draws grouped by this setting: numbers in rising order, then the other values."""
        values = {
            i: one.settings[name] for i, one in enumerate(self.outcomes) if name in one.settings
        }
        numbers = sorted((i for i, v in values.items() if is_number(v)), key=values.__getitem__)
        keys: dict[int, object] = {i: values[i] for i in numbers}
        if len(set(keys.values())) > MOST_VALUES:
            thirds = np.minimum(percentiles([*keys.values()]) * RANGES, RANGES - 1).astype(int)
            keys = dict(zip(numbers, thirds.tolist(), strict=True))
        others = sorted(values.keys() - keys, key=lambda i: show(values[i]))

        def level(places: list[int]) -> Level:
            low, high = values[places[0]], values[places[-1]]
            return Level(
                [low] if low == high else [low, high],
                sorted((self.outcomes[i] for i in places), key=lambda one: one.order, reverse=True),
                float(np.mean([self._beats[i] for i in places])),
            )

        groups = grouped([*numbers, *others], lambda i: keys.get(i, repr(values[i])))
        return [level(places) for places in groups.values()]


def _comparable(value: Any) -> Any:
    return value if is_number(value) else repr(value)


def _reached(record: Record, candidate: Candidate) -> float:
    """The share of the budget at which it can be judged, or 0."""
    statuses = np.concatenate([config.statuses for config in candidate])
    if (statuses >= DIVERGED).any() or ((statuses >= FINISHED).all() and not is_pruned(candidate)):
        return 1.0
    search = record.experiment.search
    return min(map(early.furthest_rung, candidate)) if search and search.prune else 0.0


def _outcomes(record: Record, drawn: Sequence[Candidate], score: Score | None) -> list[Outcome]:
    rungs = grouped(drawn, lambda candidate: _reached(record, candidate))
    found, judge = {}, Judge(record, score)
    for share in sorted(rungs.keys() - {0.0}, reverse=True):  # the finished ones set any scale
        scores, merits = (own.tolist() for own in judge.scores(rungs[share], share))
        for one, value, merit in zip(rungs[share], scores, merits, strict=True):
            if not math.isnan(merit):
                found[one] = Outcome(one, settings_of(one), share, value, merit)
    return [found[one] for one in drawn if one in found]


def tunings(record: Record, score: Score | None = None) -> list[Tuning]:
    """A tuning for each algorithm of a search that has a result and a setting that varies."""
    if not record.experiment.search:
        return []
    found = [
        Tuning(record, name, _outcomes(record, drawn, score), varied([*chain(*drawn)]))
        for name, drawn in by_algorithm(record).items()
    ]
    return [tuning for tuning in found if tuning.outcomes and tuning.settings]
