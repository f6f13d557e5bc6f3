"""A search, round by round: drawing configurations, and pruning the weak ones at each rung.

Every choice is made while no worker trains, from scores that later training does not change. So
neither the number of workers nor a stop changes it, unless the search goes by the clock.
"""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import optuna

from tui_rl.experiment import Search
from tui_rl.planning.pacing import Allowance, Clock
from tui_rl.planning.plan import plan
from tui_rl.planning.sampler import RANDOM_START, Sampler
from tui_rl.planning.stages import Stage, pruning
from tui_rl.runs.candidates import Candidate, Judge, by_algorithm
from tui_rl.runs.labels import distinct
from tui_rl.runs.model import Configuration, Record, Update
from tui_rl.runs.rungs import LARGEST, REDUCTION, RUNGS
from tui_rl.training.job import sources_of

TPE_ROUND, PRUNED_ROUND = 4, REDUCTION ** len(RUNGS)  # fixed, so that cores do not matter
MOST_REPEATS = 100  # in a row, before a search by the clock takes its space to be used up


def survivors(merits: Sequence[float]) -> list[bool]:
    """Who goes on from a rung: the best share, any that tie with them, and any with no score yet.

    Optuna's pruner judges a trial by those that reported before it. So that their order does not
    matter, all report first, and each is then judged again as it stood before.
    """
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=REDUCTION)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    trials = {place: study.ask() for place, merit in enumerate(merits) if not math.isnan(merit)}
    for place, trial in trials.items():
        trial.report(merits[place], step=1)
    reported = dict(zip(trials, study.get_trials(), strict=True))
    for trial in trials.values():
        trial.should_prune()
    return [p not in trials or not pruner.prune(study, reported[p]) for p in range(len(merits))]


def round_sizes(search: Search, trials: int) -> list[int]:
    """How many one algorithm draws in each round."""
    if search.prune:
        rounds = (
            max(trials // PRUNED_ROUND, 1) if search.sampler == "tpe" else -(-trials // LARGEST)
        )
        return [(trials + place) // rounds for place in reversed(range(rounds))]
    if search.sampler == "random":
        return [trials]
    later = range(RANDOM_START, trials, TPE_ROUND)
    return [min(RANDOM_START, trials), *(min(TPE_ROUND, trials - start) for start in later)]


def _configs(groups: Sequence[Sequence[Candidate]]) -> list[Configuration]:
    return [config for group in groups for candidate in group for config in candidate]


@dataclass
class Searcher:
    """Train each of its stages before taking the next."""

    record: Record
    add: Callable[[Update], None]  # records that trials are pruned
    clock: Clock
    should_stop: Callable[[], bool] = lambda: False

    def stages(self) -> Iterator[Stage]:
        record, search = self.record, self.record.experiment.search
        assert search
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        checked, saved = plan(record.experiment, sources_of(record)), by_algorithm(record)
        algorithms = sorted(distinct(found.algorithm for found in checked.options))
        samplers = [Sampler(record, checked, name, saved.get(name, [])) for name in algorithms]
        rounds = self._by_the_clock if search.minutes else self._by_count
        yield from rounds(search, samplers)
        if not self.should_stop():
            record.details.search_complete = True
            yield Stage(record.configs)

    def _by_count(self, search: Search, samplers: list[Sampler]) -> Iterator[Stage]:
        """The last round's survivors are left to finish."""
        sizes = round_sizes(search, search.trials_each(len(samplers)))
        for number, size in enumerate(sizes, 1):
            groups: list[list[Candidate]] = [[] for _ in samplers]
            for _ in range(size):
                for sampler, group in zip(samplers, groups, strict=True):
                    if self.should_stop():
                        return
                    group += filter(None, [sampler.draw()])
            if search.prune:
                groups = yield from self._halved(groups)
            if number < len(sizes):
                yield Stage(_configs(groups))
                for sampler in samplers:
                    sampler.learn()

    def _halved(
        self, groups: list[list[Candidate]], deadline: float = math.inf
    ) -> Generator[Stage, None, list[list[Candidate]]]:
        """Each algorithm's draws compete only with each other. Return those that are left."""
        for share in RUNGS:
            yield Stage(_configs(groups), share, deadline)
            if self.clock.read() >= deadline:
                break
            verdicts = [survivors(Judge(self.record).merits(g, share).tolist()) for g in groups]
            before = _configs(groups)
            groups = [[*compress(*pair)] for pair in zip(groups, verdicts, strict=True)]
            self._prune({*before} - {*_configs(groups)})
        return groups

    def _prune(self, configs: set[Configuration]) -> None:
        for update in pruning(self.record, lambda config: config in configs):
            self.add(update)

    def _by_the_clock(self, search: Search, samplers: list[Sampler]) -> Iterator[Stage]:
        """The algorithm that has used the least of its time has the next round."""
        active = {
            s: Allowance(self.record, self.clock, s.algorithm, len(samplers)) for s in samplers
        }
        allowances, most = list(active.values()), search.trials_each(len(samplers))
        while active and not self.should_stop():
            sampler = min(active, key=lambda one: active[one].used)
            with (allowance := active[sampler]).spending():
                group = self._next_round(search, sampler, allowance, most)
                if group and not self.should_stop():
                    deadline, left = allowance.deadline(), [group]
                    if search.prune:
                        left = yield from self._halved(left, deadline)
                    yield Stage(_configs(left), 1.0, deadline)
                    if allowance.has_result():  # or else `resume` can finish them
                        self._prune({*_configs([group])})
                        sampler.learn()
                if not (group and allowance.has_result()):
                    del active[sampler]
        for allowance in () if self.should_stop() else allowances:
            allowance.require_result()

    def _next_round(
        self, search: Search, sampler: Sampler, allowance: Allowance, most: int
    ) -> list[Candidate]:
        """A saved one, or as many new draws as there is time for."""
        drawn = len(sampler.drawn)
        if sampler.saved:
            size = sum(one[0].round == sampler.saved[0][0].round for one in sampler.saved)
        elif not drawn:  # nothing is known yet of what a trial costs
            busy = max(self.clock.workers // self.record.experiment.seeds, 1)
            size = min(PRUNED_ROUND if search.prune else min(busy, RANDOM_START), most)
        else:
            usual = PRUNED_ROUND if search.prune else TPE_ROUND
            largest = usual if search.sampler == "tpe" else min(3 * drawn, LARGEST)
            size = allowance.affordable(min(largest, most - drawn), search.prune)
        group: list[Candidate] = []
        repeats = 0
        while len(group) < size and repeats < MOST_REPEATS and not self.should_stop():
            candidate = sampler.draw(round=drawn)
            group, repeats = ([*group, candidate], 0) if candidate else (group, repeats + 1)
        return group
