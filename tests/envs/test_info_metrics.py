"""Numbers in `info` at an episode's end are recorded, and can rank a run."""

import re
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from support.training import ended, job_of, outcome, rerun, resumed, stopped, train

import tui_rl
from tui_rl import limits
from tui_rl.cli.output import print_evaluation
from tui_rl.errors import InputError
from tui_rl.execution import launch
from tui_rl.execution.evaluation import evaluate
from tui_rl.experiment import Experiment
from tui_rl.planning.forks import fork_of
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record
from tui_rl.planning.repeats import first_difference
from tui_rl.runs import stats
from tui_rl.runs.lengths import Length
from tui_rl.runs.storage import store
from tui_rl.runs.summary import summarise
from tui_rl.training.layout import TOO_MANY_INFOS
from tui_rl.training.trainer import Trainer

SOURCE = '''
import gymnasium, numpy as np

class Dice(gymnasium.Env):
    """An episode lasts as many steps as its die shows, and pays nothing."""

    observation_space = gymnasium.spaces.Box(0, 6, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, needs=4):
        self.needs = needs

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.die, self.steps = int(self.np_random.integers(1, 7)), 0
        return np.zeros(1, "f"), {}

    def step(self, action):
        self.steps += 1
        info = {"steps": self.steps, "note": "text", "row": np.zeros(3)}
        if over := self.steps == self.die:
            info |= {"is_success": np.bool_(self.die >= self.needs), "reward": 9, "a": {"b": 0.5}}
            info |= {"six": np.array([6])} if self.die == 6 else {}
        return np.zeros(1, "f"), 0.0, over, False, info
'''


@pytest.fixture
def dice(tmp_path):
    (tmp_path / "dice.py").write_text(SOURCE)

    def experiment(settings=(), **options):
        settings = {"n_envs": 3, "rollout": 8, "batch_size": 8} | dict(settings)
        options = {"env": str(tmp_path / "dice.py"), "episodes": 40} | options
        return Experiment.of("ppo", settings, **options)

    return experiment


def columns_of(job):
    update = Trainer(job).advance(1e9)
    return dict(zip(update.columns["episodes"], update.rows["episodes"][:, 2:].T, strict=True))


def test_each_number_is_its_own_episodes(dice):
    found = columns_of(job_of(dice()))
    lengths = found["length"]
    assert not {"note", "row", "a"} & found.keys()
    assert np.array_equal(found["steps"], lengths)
    assert np.array_equal(found["is_success"], lengths >= 4)
    assert np.array_equal(found["six"], np.where(lengths == 6, 6, np.nan), equal_nan=True)
    assert [{*found[name]} for name in ("reward", "info/reward", "a/b")] == [{0}, {9}, {0.5}]


def test_a_time_limit_ends_an_episode_too(dice):
    found = columns_of(job_of(dice({"env.max_episode_steps": 3})))
    assert np.array_equal(found["steps"], found["length"])
    assert 0 < np.isnan(found["is_success"]).sum() < (found["length"] == 3).sum()


def test_a_bin_averages_the_episodes_that_have_the_number(dice):
    found = columns_of(replace(job_of(dice(episodes=300)), binned_after=10))
    assert len(found["six"]) < 100
    assert {*found["six"][-10:]} == {6}
    assert np.allclose(found["steps"], found["length"])


def test_a_success_rate_ranks_and_survives_stopping_rerunning_and_forking(dice):
    experiment = dice({"env.needs": [7, 1]}, score="is_success")
    whole = train(experiment)
    assert [summarise(whole, config).score for config in whole.configs] == [0, 1]
    assert stats.score_named([whole], "lowest_steps").lower_is_better
    part = stopped(experiment, slices=9)
    assert outcome(resumed(part, trust=True, jobs=1)) == outcome(whole)
    assert first_difference(whole, rerun(whole)) is None
    fork = fork_of(whole, Length("episode", 20), {})
    assert len(fork.configs[0].series("six")) > 0
    fork = ended(launch.start(fork, store.Store(), launch.workers_for(1)))
    assert first_difference(whole, fork) is None
    assert not fork.configs[0].notes


def test_a_reader_follows_new_columns_in_the_journal(dice, monkeypatch):
    monkeypatch.setattr("tui_rl.execution.recorder.Recorder.finish", lambda self: self.flush())
    session = launch.start(dice(), store.Store(), launch.workers_for(1))
    assert session.ended.wait(600)
    followed, trained = store.load(session.record.path).configs[0], session.record.configs[0]
    session.recorder.journal.close(remove=True)
    assert np.array_equal(followed.series("six"), trained.series("six"), equal_nan=True)


def test_a_score_that_cannot_be_meant_is_refused(dice):
    for experiment in (dice(score="final_rewrd"), dice(score="is_success", env="CartPole-v1")):
        with pytest.raises(InputError, match="score must be"):
            plan(experiment)


class Talkative(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, True, False, {f"n{k}": k for k in range(300)}


def test_too_many_numbers_are_cut_short_with_a_note():
    job = job_of(Experiment.of("q-learning", env=Talkative, episodes=2))
    update = Trainer(job).advance(1e9)
    assert update.columns["episodes"][-1] == f"n{limits.INFO_METRICS - 1}"
    assert TOO_MANY_INFOS in update.notes


def test_evaluate_gives_the_mean_of_each_metric(tmp_path, capsys):
    (path := tmp_path / "dice.py").write_text(SOURCE.replace("0.0, over", "1.0, over"))
    record = tui_rl.run("a2c", env=str(path), episodes=3, jobs=1).record
    found = evaluate(record, 30, trust=True)
    for mode in ("greedy", "sampled"):
        dice = getattr(found, mode)  # each step pays 1
        means = {name: by_mode[mode] for name, by_mode in found.metrics.items()}
        expected = {"steps": dice.mean(), "is_success": (dice >= 4).mean(), "six": 6}
        assert means == pytest.approx(expected | {"info/reward": 9, "a/b": 0.5})
    print_evaluation(record, found, best=False, as_json=False)
    assert re.search(r"a/b +0.5 +0.5", capsys.readouterr().out)


def test_a_run_whose_score_never_came_still_has_its_length(dice):
    record = new_record(plan(dice(score="sucess")))
    record.configs[0].apply(Trainer(job_of(dice(score="sucess"))).advance(1e9))
    summary = summarise(record, record.configs[0])
    assert (summary.length, summary.lacks) == (Length("episode", 40), "sucess")
