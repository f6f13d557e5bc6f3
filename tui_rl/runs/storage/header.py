"""Working out the fields of a header that sum up its run."""

from time import monotonic

from tui_rl.runs import stats
from tui_rl.runs.labels import values_taken
from tui_rl.runs.model import Record


def refresh_header(record: Record) -> None:
    header, experiment, configs = record.header, record.experiment, record.configs[:]
    header.env = ",".join(dict.fromkeys([*experiment.env, *(config.env for config in configs)]))
    budget = configs[0].budget if configs else experiment.budget
    header.episodes = budget.size if budget and budget.unit == "episodes" else None
    header.steps = budget.size if budget and budget.unit == "steps" else None
    header.seeds = max((len(config.seeds) for config in configs), default=experiment.seeds)
    header.first_seed = min((config.seeds[0] for config in configs), default=experiment.seed)
    header.algorithms = list(dict.fromkeys(config.algorithm for config in configs))
    header.configurations, header.settings = len(configs), values_taken(configs)
    header.env_steps, header.score_name = record.env_steps, record.details.scores[0].name
    header.score = stats.best_score(record)


class LiveHeader:
    """Keeps a header nearly current while its run trains.

    The score and the counts each wait 200 times as long as they took, so both cost at most 1%.
    """

    def __init__(self) -> None:
        self._count_due = 0.0
        self._score_due = monotonic() + 2

    def refresh(self, record: Record) -> None:
        start = monotonic()
        if start >= self._score_due:
            refresh_header(record)
            self._score_due = start + max(200 * (monotonic() - start), 2)
        elif start >= self._count_due:
            record.header.env_steps = record.env_steps
            record.header.configurations = len(record.configs)
            self._count_due = start + 200 * (monotonic() - start)
