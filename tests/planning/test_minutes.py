"""A search by the clock. The clock here counts steps of training, so no test depends on speed."""

import math

import pytest
from support.training import outcome, rerun, resumed, small, stopped, train

import tui_rl
from tui_rl.errors import InputError
from tui_rl.execution import launch
from tui_rl.experiment import Search
from tui_rl.runs import stats
from tui_rl.runs.candidates import by_algorithm
from tui_rl.runs.storage import store
from tui_rl.training.trainer import Trainer

STEPS = 450


class StepClock:
    """A trial takes a second, or three with n-step-td, and three times that after `slow_from`."""

    now, slow_from = 0.0, math.inf

    def advance(self, trainer, seconds, advance=Trainer.advance):
        before, spent = trainer.trial.step.count * trainer.loop.begun, trainer.seconds[0]
        update = advance(trainer, seconds and math.inf)
        slowness = (3 if trainer.job.agent.name == "n-step-td" else 1) * (
            3 if self.now > self.slow_from else 1
        )
        took = (update.steps[0] - before) * slowness / STEPS
        self.now += took
        trainer.seconds[0] = update.seconds[0] = spent + took
        return update


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = StepClock()
    monkeypatch.setattr(
        Trainer, "advance", lambda trainer, seconds: clock.advance(trainer, seconds)
    )
    monkeypatch.setattr("tui_rl.execution.stopwatch.perf_counter", lambda: clock.now)
    return clock


def timed(minutes, algorithm="td-lambda", **search):
    grid = {"alpha": "0.01..0.5", "env.states": 5}
    return small(algorithm, grid, steps=STEPS, seeds=1, search=Search(minutes=minutes, **search))


@pytest.mark.parametrize("sampler", ["random", "tpe"])
@pytest.mark.parametrize("prune", [False, True])
def test_it_fills_its_minutes_and_confirms_within_them(clock, sampler, prune):
    record = train(timed(1, sampler=sampler, prune=prune))
    assert 55 < clock.now <= 60 and record.header.status == "finished"
    assert len(record.configs) > (100 if prune else 30)
    fresh = store.load_confirmation(record)
    assert [c.settings for c in fresh.configs] == [c.settings for c in stats.ranked(record)[:3]]
    assert fresh.configs[0].seeds in (list(range(1, 9)), list(range(1, 10)))  # in 40% of the time


def test_with_little_time_it_confirms_only_the_winner_on_fewer_seeds(clock):
    fresh = store.load_confirmation(train(timed(0.25)))
    assert clock.now <= 15 and len(fresh.configs) == 1 and 2 <= len(fresh.configs[0].seeds) < 10


def test_algorithms_share_the_time_equally(clock):
    record = train(timed(3, "td-lambda,n-step-td"))
    fresh = {config.algorithm: config for config in store.load_confirmation(record).configs}
    for algorithm, drawn in by_algorithm(record).items():
        spent = sum(config.seconds.sum() for (config,) in drawn) + fresh[algorithm].seconds.sum()
        assert 80 < spent <= 90


def test_a_round_that_overruns_is_cut_and_the_rerun_repeats_that(clock):
    clock.slow_from = 20
    record = train(timed(1))
    assert clock.now < 70 and any(config.is_pruned for config in record.configs)
    clock.slow_from = -1
    repeat = rerun(record)
    assert outcome(repeat, ["stops", "backend"]) == outcome(record, ["stops", "backend"])
    ours, theirs = (r.details.confirmation.finalists for r in (repeat, record))
    assert [one.score for one in ours] == pytest.approx([one.score for one in theirs])


@pytest.mark.parametrize("prune", [False, True])
def test_a_resumed_search_has_only_the_time_that_was_left(clock, prune):
    record = stopped(timed(0.5, prune=prune), 500)
    saved = [config.settings for config in record.configs]
    record = resumed(record, jobs=1)
    assert 24 < clock.now <= 30 and record.details.confirmation.run
    assert [config.settings for config in record.configs[: len(saved)]] == saved


def test_too_short_a_time_says_so_and_resume_finishes():
    experiment = timed(0.001, prune=True)
    (running := launch.start(experiment, store.Store(), launch.workers_for(1))).ended.wait(60)
    header = running.record.header
    assert header.status == "stopped" and "one seed takes about 0.017" in header.error
    record = resumed(running.record, jobs=1)
    assert record.header.status == "finished" and record.header.score


def test_it_ends_early_at_its_trials_or_when_nothing_new_is_left(clock):
    assert len(train(timed(100, trials=5)).configs) == 5
    search = Search(minutes=100)
    assert (
        len(train(small("td-lambda", {"alpha": "0.1,0.2,0.3"}, steps=STEPS, search=search)).configs)
        == 3
    )


@pytest.mark.parametrize("options", [{"minutes": 0}, {"minutes": "soon"}, {"prune": "maybe"}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        tui_rl.search("td-lambda", **options)
