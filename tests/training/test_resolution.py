"""Binned rows and tasks without episodes, against plain calculations."""

import numpy as np
import pytest
from support.training import outcome, rerun, restarts, resumed, small, stopped, train

import tui_rl
from tui_rl.cli import execute
from tui_rl.errors import InputError
from tui_rl.experiment import Experiment
from tui_rl.planning.repeats import first_difference
from tui_rl.runs import stats
from tui_rl.runs.notes import notes
from tui_rl.runs.summary import summarise
from tui_rl.studies import files
from tui_rl.views.command import reproducing


class Endless(tui_rl.Environment):
    """Its nth step pays n, and every third one is lucky."""

    observation_space, action_space = tui_rl.Discrete(1), tui_rl.Discrete(2)
    continuing, default_steps = True, 700
    reports, step_reports = ("count",), ("lucky_share",)

    def __init__(self, settings):
        self.count = self.lucky_share = 0.0

    def reset(self):
        self.count = 0.0
        return 0

    def step(self, action):
        self.count += 1
        self.lucky_share = float(self.count % 3 == 0)
        return 0, self.count, False


def scores(record, *names):
    named = (stats.score_named([record], name) for name in names)
    return [summarise(record, record.configs[0], score).seed_scores for score in named]


@pytest.mark.parametrize("resolution", [1, 7, None])
def test_a_continuing_task_has_rows_of_steps_and_exact_scores(resolution):
    total = 250_001  # past the limit that an episodic env is given
    run = tui_rl.run("q-learning", env=Endless, steps=total, resolution=resolution)
    (config,), paid = run.configs, np.arange(1, total + 1)
    assert [*config.tables] == ["steps"] and config.episodes.tolist() == [0]
    ends = config.tables["steps"].positions("step").astype(int)
    exact = resolution or 1000
    assert ends[:exact].tolist() == [*range(1, exact + 1)] and ends[-1] == total
    assert (np.diff(ends) <= 1 + ends[:-1] // exact).all() and len(ends) < 21 * exact
    for name, values in (("reward", paid), ("lucky_share", paid % 3 == 0)):
        means = [part.mean() for part in np.split(values, ends[:-1])]
        np.testing.assert_allclose(config.series(name), means, rtol=1e-5)
    assert config.series("count").tolist() == ends.tolist()
    found = scores(run.record, "mean_reward", "last_half_reward", "final_reward")
    expected = [[paid[-part:].mean()] for part in (total, total // 2, total // 6)]
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    assert not notes(run.record, config) and not run.summary()[0]["stuck"]


def test_a_continuing_task_resumes_repeats_forks_and_is_evaluated():
    experiment = Experiment.of("q-learning", env=Endless, seeds=2, resolution=10)
    whole = train(experiment)
    assert whole.configs[0].steps.tolist() == [700, 700]
    again = resumed(stopped(experiment, 5))
    assert outcome(again) == outcome(whole) and not restarts(again)
    longer = resumed(again, steps=2000)
    assert first_difference(longer, rerun(longer)) is None
    np.testing.assert_allclose(scores(longer, "last_half_reward"), 1500.5, rtol=1e-5)
    fork = tui_rl.Run(whole).fork(at_step=333, epsilon=0.5)
    assert fork.configs[0].series("reward").tolist() == whole.configs[0].series("reward").tolist()
    assert tui_rl.Run(whole).evaluate(2).greedy.tolist() == [[500.5] * 2] * 2
    assert execute(["show", "last"]) == 0


def test_a_continuing_task_has_episodes_only_if_they_are_asked_for():
    with pytest.raises(InputError, match="has no episodes"):
        tui_rl.run("q-learning", env=Endless, episodes=5)
    with pytest.raises(InputError, match="needs episodes"):
        tui_rl.run("reinforce", env=Endless)
    run = tui_rl.run("q-learning", env=Endless, episodes=5, env_args={"max_episode_steps": 3})
    assert run.configs[0].series("reward").tolist() == [6] * 5
    np.testing.assert_allclose(run.configs[0].series("lucky_share"), [1 / 3], rtol=1e-5)


@pytest.mark.parametrize("budget", [{"episodes": 203}, {"steps": 4003}])
def test_scores_of_binned_episodes_are_exact(budget):
    exact, binned = (train(small("q-learning", resolution=n, **budget)) for n in (None, 3))
    assert binned.configs[0].tables["episodes"].rows.max() < 25
    names = ["final_reward", "last_half_reward", *["mean_reward"] * ("episodes" in budget)]
    np.testing.assert_allclose(scores(binned, *names), scores(exact, *names), rtol=1e-8)
    assert outcome(resumed(stopped(binned.experiment, 50))) == outcome(binned)


def test_the_resolution_is_in_the_command_and_the_study(tmp_path):
    assert execute(["run", "q-learning", "--episodes", "9", "--resolution", "2"]) == 0
    record = tui_rl.load("last").record
    assert "--resolution=2" in reproducing(record)
    assert "resolution = 2" in files.dumps(record.experiment, tmp_path)
    with pytest.raises(InputError, match="lower resolution"):
        tui_rl.run("q-learning", steps=10**6, seeds=10**4, resolution=10**4)


@pytest.mark.parametrize("budget", [{"episodes": 54}, {"steps": 1500}])
def test_a_search_prunes_as_it_would_with_every_row(budget):
    options = {"alpha": "0.05..1", "env_args": {"max_episode_steps": 9}, "seeds": 2, "trials": 9}
    exact, binned = (
        tui_rl.search("q-learning", prune=True, resolution=n, jobs=1, **options | budget).configs
        for n in (None, 0)
    )
    assert [c.done.tolist() for c in binned] == [c.done.tolist() for c in exact]
    assert any(config.is_pruned for config in binned)
