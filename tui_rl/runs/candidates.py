"""A search's draws, and how good each is. A draw is one configuration on each of the run's envs."""

import math
from collections.abc import Sequence

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.runs import bootstrap, early, estimates, stats
from tui_rl.runs.aggregates import bounds_of
from tui_rl.runs.labels import grouped, short_name
from tui_rl.runs.model import FINISHED, Configuration, Record
from tui_rl.runs.normalisation import Scale, fixed_scale, observed_scale
from tui_rl.runs.scores import Score
from tui_rl.runs.summary import summarise

Candidate = tuple[Configuration, ...]
FINALISTS = 3


def candidates(record: Record) -> list[Candidate]:
    """The search's draws, in the order in which they were drawn."""
    configs, envs = record.configs[:], max(len(record.experiment.env), 1)
    return [tuple(configs[i * envs : (i + 1) * envs]) for i in range(len(configs) // envs)]


def by_algorithm(record: Record) -> dict[str, list[Candidate]]:
    return grouped(candidates(record), lambda candidate: candidate[0].algorithm)


def is_pruned(candidate: Candidate) -> bool:
    return any(config.is_pruned for config in candidate)


def is_finished(candidate: Candidate) -> bool:
    return all((config.statuses == FINISHED).all() for config in candidate)


def settings_of(candidate: Candidate) -> dict[str, object]:
    """A draw's settings on all its envs. Where defaults differ, the first env's win."""
    return {k: v for config in candidate[::-1] for k, v in config.settings.items()}


class Judge:
    """Scores draws, on several envs by the IQM of their normalised scores.

    An env with no reference scores keeps the scale of the first draws that were scored together,
    so that later scores compare with theirs.
    """

    def __init__(self, record: Record, score: Score | None = None) -> None:
        self.record, self.score = record, score or record.details.scores[0]
        self._scales: dict[str, Scale] = {}

    def _seed_scores(self, config: Configuration, share: float) -> Floats:
        if share < 1:
            return early.seed_scores(config, self.score, share)
        summary = summarise(self.record, config, self.score)
        if summary.trouble or not len(summary.seed_scores):
            return np.array([self.score.worst])
        return summary.seed_scores

    def _scale(self, configs: Sequence[Configuration], samples: list[Floats]) -> Scale:
        task = short_name(stats.env_name(configs[0]))
        if task not in self._scales:
            fixed = fixed_scale(task, configs, self.score, bounds_of([self.record], self.score))
            self._scales[task] = fixed or observed_scale(samples, self.score)
        return self._scales[task]

    @estimates.quietly
    def scores(self, group: Sequence[Candidate], share: float = 1.0) -> tuple[Floats, Floats]:
        """Over this share of the budget: each one's score, and its merit, which ranks it.

        A merit is higher if better, −inf if a seed broke down, and NaN if it cannot be told yet.
        """
        samples = [[self._seed_scores(config, share) for config in one] for one in group]
        finite = [i for i, own in enumerate(samples) if np.isfinite(np.concatenate(own)).all()]
        scores, merits = np.full((2, len(group)), np.nan)
        merits[[np.isinf(np.concatenate(own)).any() for own in samples]] = -math.inf
        if finite and len(group[0]) > 1:  # several envs
            scales = [
                self._scale([group[i][env] for i in finite], [samples[i][env] for i in finite])
                for env in range(len(group[0]))
            ]
            for i in finite:
                scores[i] = merits[i] = bootstrap.iqm([*map(Scale.of, scales, samples[i])])
        else:
            for i in finite:
                (own,) = samples[i]
                error = estimates.standard_error(own) if len(own) > 1 else 0.0
                scores[i], merits[i] = own.mean(), early.as_merit(own.mean(), self.score) - error
        return scores, merits

    def merits(self, group: Sequence[Candidate], share: float = 1.0) -> Floats:
        return self.scores(group, share)[1]


def finalists(record: Record) -> list[Candidate]:
    """The best few of those that were not pruned, or each algorithm's best, the best first."""
    drawn = [one for one in candidates(record) if not is_pruned(one)]
    if len(record.experiment.env) > 1:
        drawn = [*filter(is_finished, drawn)] or drawn
        order = np.argsort(-Judge(record).merits(drawn), kind="stable").tolist()
        ranked = [drawn[place] for place in order]
    else:
        ranked = [(config,) for config in stats.ranked(record) if not config.is_pruned]
    best = [group[0] for group in grouped(ranked, lambda one: one[0].algorithm).values()]
    return best if len(best) > 1 else ranked[:FINALISTS]
