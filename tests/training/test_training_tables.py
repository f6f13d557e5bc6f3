"""The rows that training records, against plain calculations."""

import numpy as np
import pytest
from support.training import outcome, own_env, rerun, restarts, resumed, small, stopped, train

import tui_rl
from tui_rl import limits
from tui_rl.experiment import Budget, Experiment
from tui_rl.planning.repeats import first_difference
from tui_rl.training import layout


@pytest.fixture
def few_rows(monkeypatch):
    def patch():
        monkeypatch.setattr(limits, "ROWS", 250)
        monkeypatch.setattr(layout, "EXACT_ROWS", 20)

    return patch


def assert_bins_of(binned, exact):
    (ours,), (theirs,) = binned.configs, exact.configs
    assert ours.episodes.tolist() == theirs.episodes.tolist() and not restarts(binned)
    for trial in range(len(ours.seeds)):
        table = ours.tables["episodes"]
        ends = table.positions("episode", trial).astype(int)
        assert len(ends) < ends[-1] == theirs.episodes[trial]
        assert ends[: ours.binned_after].tolist() == [*range(1, ours.binned_after + 1)]
        steps = theirs.tables["episodes"].positions("step", trial)
        np.testing.assert_array_equal(table.positions("step", trial), steps[ends - 1])
        for name in table.names:
            means = [part.mean() for part in np.split(theirs.series(name, trial), ends[:-1])]
            close = 1e-7 if name in ("length", "reward") else 1e-2  # reports keep fewer digits
            scale = np.nanmax(np.abs([0, *means]))
            np.testing.assert_allclose(
                ours.series(name, trial), means, 0, close * scale, True, name
            )


@pytest.mark.parametrize("algorithm", ["td-lambda", "a2c", "ppo"])
def test_bins_are_the_means_of_their_episodes(algorithm, few_rows):
    settings = {"schedule_steps": 999} if algorithm == "ppo" else {}
    short, long = (small(algorithm, settings, episodes=size) for size in (150, 400))
    exact, unbinned = train(long), train(small(algorithm, settings, episodes=30))
    few_rows()
    binned = train(long)
    assert_bins_of(binned, exact)
    assert outcome(resumed(stopped(long, 1500))) == outcome(binned)
    assert outcome(resumed(train(short), episodes=400)) == outcome(binned)
    extended = resumed(unbinned, episodes=400)
    assert_bins_of(extended, exact)
    assert first_difference(extended, rerun(extended)) is None


def test_a_last_bin_stands_at_its_own_episodes_step(few_rows, monkeypatch):
    exact = train(small("td-lambda", steps=4003))
    few_rows()
    monkeypatch.setattr(layout, "EXACT_ROWS", 2)
    assert_bins_of(train(small("td-lambda", steps=4003)), exact)
    assert_bins_of(resumed(train(small("td-lambda", steps=1501)), steps=4003), exact)


class Counter(tui_rl.Environment):
    """It never ends, and its nth step pays n."""

    observation_space, action_space = tui_rl.Discrete(1), tui_rl.Discrete(2)

    def __init__(self, settings):
        self.count = 0

    def reset(self):
        self.count = 0
        return 0

    def step(self, action):
        self.count += 1
        return 0, float(self.count), False


@pytest.mark.parametrize(("algorithm", "envs"), [("q-learning", 1), ("ppo", 3)])
def test_the_step_table_has_the_mean_reward_since_the_row_before(algorithm, envs):
    run = tui_rl.run(
        algorithm, env=Counter, steps=1234 * envs, **{"n_envs": envs} if envs > 1 else {}
    )
    for total in (1234 * envs, 30_001 * envs):
        run = run if total == run.env_steps else tui_rl.resume(run, steps=total)
        (config,) = run.configs
        steps = config.tables["steps"].positions("step").astype(int)
        assert (steps[-1], config.episodes.tolist()) == (total, [0])
        assert (np.diff(steps)[:-1] >= 100).all() and len(steps) < 600
        rewards = np.arange(total) // envs + 1
        means = [part.mean() for part in np.split(rewards, steps[:-1])]
        np.testing.assert_allclose(config.series("reward_per_step"), means, rtol=1e-5)


def test_an_episode_stands_at_the_trials_step_count_when_it_ended():
    (config,) = tui_rl.run("ppo", env=own_env("Cue"), n_envs=3, steps=100).configs
    assert config.tables["episodes"].positions("step").tolist() == [30] * 3 + [60] * 3 + [90] * 3


def test_each_env_of_a_run_trains_as_it_would_alone():
    envs = ["CliffWalking-v1", "MountainCar-v0"]
    both = train(small("q-learning", env=envs, episodes=6))
    assert [config.env for config in both.configs] == envs
    assert ["tiles" in config.settings for config in both.configs] == [False, True]
    for env, ours in zip(envs, outcome(both)[1], strict=True):
        assert [ours] == outcome(train(small("q-learning", env=env, episodes=6)))[1]
    assert outcome(resumed(stopped(both.experiment, 250))) == outcome(both) == outcome(rerun(both))
    assert [tui_rl.Run(both).evaluate(1, k).greedy.shape for k in (0, 1)] == [(2, 1)] * 2


def test_each_env_has_its_own_default_budget():
    record = stopped(Experiment.of("ppo", env="CartPole-v1,Acrobot-v1"), 3)
    budgets = [Budget("steps", 100_000), Budget("steps", 500_000)]
    assert [config.budget for config in record.configs] == budgets


@pytest.mark.parametrize("algorithm", ["a2c", "ppo", "dqn", "sac", "q-learning", "td-lambda"])
@pytest.mark.parametrize("unit", ["steps", "episodes"])
def test_the_smallest_and_largest_budgets_train(algorithm, unit):
    record = train(small(algorithm, seeds=1, **{unit: 1}))
    assert record.header.status == "finished" and 1 <= record.configs[0].done[0] <= 3
    assert resumed(record, **{unit: 9}).configs[0].done.tolist() == [9]
    assert stopped(small(algorithm, seeds=1, **{unit: 10**12}), 60).env_steps >= 50


def test_a_checkpoint_takes_disk_in_proportion_to_what_was_learnt():
    run = tui_rl.run("dqn", env="Taxi-v4", steps=20_000, learning_starts=19_900)
    assert run.path.with_suffix(".weights").stat().st_size < 2e6  # one-hot rows would take 80 MB
