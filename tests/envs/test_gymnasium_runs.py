"""Whole runs on environments that go through the adapter."""

import json
import shutil
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.classic_control import CartPoleEnv
from support.manual import assert_same_episodes
from support.training import (
    OWN_ENVS,
    load_exported,
    own_env,
    rerun,
    restarts,
    rows_after_a_stop,
    rows_of,
)

import tui_rl
from tui_rl.envs import lookup
from tui_rl.envs.task import Step
from tui_rl.errors import TrialError
from tui_rl.experiment import Experiment
from tui_rl.planning.repeats import first_difference


class Curriculum(CartPoleEnv):
    """Pays more with each episode, which playing one episode again cannot know."""

    episodes = 0

    def reset(self, **options):
        self.episodes += 1
        return super().reset(**options)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward * self.episodes, *rest


class Gusty(CartPoleEnv):
    """Ignores its seed, and draws from NumPy's global generator."""

    def step(self, action):
        return super().step(action if np.random.random() < 0.7 else 1 - action)


@pytest.mark.parametrize(
    ("algorithm", "env", "options"),
    [
        ("ppo", "gymnasium:CartPole-v1", {"n_envs": 3, "rollout": 16, "schedule_steps": 500}),
        ("a2c", Curriculum, {}),
        ("a2c", Gusty, {}),
    ],
)
def test_a_resumed_run_equals_a_longer_one(algorithm, env, options):
    resumed = tui_rl.resume(tui_rl.run(algorithm, env=env, steps=201, **options), steps=600)
    assert_same_episodes(resumed, tui_rl.run(algorithm, env=env, steps=600, **options))


@pytest.mark.parametrize(
    "name",
    [
        *("Blackjack-v1", "MountainCarContinuous-v0", "gymnasium:CartPole-v1"),
        *("gymnasium:Pendulum-v1", "gymnasium:Acrobot-v1", "gymnasium:Taxi-v4"),
        "gymnasium:FrozenLake-v1",
    ],
)
def test_gymnasiums_own_envs_are_restored_at_any_step(name):
    recipe = lookup.recipe(name, {"max_episode_steps": 12})
    task = recipe.task
    env, copy = (recipe.make(task, 1) for _ in range(2))
    step, echo = Step(task), Step(task)
    for t in range(40):
        if t % 10 == 0 or step.terminated[0]:
            env.reset(step, 0)
        copy.load_state(env.save_state())
        step.actions[0] = echo.actions[0] = t % 2
        env.step(step)
        copy.step(echo)
        np.testing.assert_array_equal(echo.next_observations, step.next_observations)


def test_arguments_reach_the_env_and_make_a_grid():
    arguments = {"sutton_barto_reward": [False, True]}
    run = tui_rl.run("reinforce", env="CartPole-v1", env_args=arguments, episodes=3, jobs=1)
    usual, sparse = run.configs
    np.testing.assert_array_equal(usual.series("reward"), usual.series("length"))
    assert sparse.series("reward").tolist() == [-1, -1, -1]


def test_a_policy_takes_and_gives_gymnasiums_own_types():
    policy = tui_rl.run("q-learning", env="Blackjack-v1", episodes=3000, alpha=0.1).policy()
    env = gymnasium.make("Blackjack-v1")
    assert env.action_space.contains(policy(env.reset(seed=0)[0]))
    assert [policy((20, dealer, 0)) for dealer in range(2, 11)].count(0) >= 8  # it sticks on 20


@pytest.mark.parametrize(
    ("algorithm", "env", "message"),
    [
        ("ppo", "CartPol-v1", "Did you mean: `CartPole`"),
        ("ppo", "CartPole-v9", "v1"),
        ("ppo", "CartPole", "v1"),
        ("ppo", "LunarLander-v2", "LunarLander-v3"),
        ("ppo", "LunarLander-v3", r"gymnasium\[box2d\]"),
        ("ppo", "no_such_module:Env-v0", "No module named 'no_such_module'"),
        ("dqn", "MountainCarContinuous-v0", "needs a choice of discrete actions"),
    ],
)
def test_what_cannot_run_is_explained_before_launch(folder, monkeypatch, algorithm, env, message):
    monkeypatch.setitem(sys.modules, "Box2D", None)
    with pytest.raises(tui_rl.InputError, match=message):
        tui_rl.run(algorithm, env=env)
    assert not list(folder.glob("*"))


def normalised():
    env = wrappers.RecordEpisodeStatistics(gymnasium.make("CartPole-v1"))
    return wrappers.NormalizeReward(wrappers.NormalizeObservation(env))


def stacked():
    return wrappers.FrameStackObservation(wrappers.NormalizeObservation(CartPoleEnv()), 3)


def stacked_then_normalised():
    return wrappers.NormalizeObservation(wrappers.FrameStackObservation(CartPoleEnv(), 3))


def sticky():
    env = wrappers.StickyAction(gymnasium.make("CartPole-v1"), 0.3, 2)
    return wrappers.TimeAwareObservation(wrappers.DelayObservation(env, 2))


@pytest.mark.parametrize("make", [normalised, stacked, stacked_then_normalised, sticky])
@pytest.mark.parametrize("steps", [1, 37, 64])
def test_wrappers_go_on_from_where_they_were_stopped(make, steps):
    class Wrapped(gymnasium.Wrapper):
        def __init__(self):
            super().__init__(make())

    settings = {"n_envs": 3, "rollout": 16, "batch_size": 16, "normalise": False}
    experiment = Experiment.of("ppo", settings, env=Wrapped, steps=600)
    rows, went_on = rows_after_a_stop(experiment, steps)
    assert went_on
    np.testing.assert_array_equal(rows, rows_of(experiment))


def test_the_score_is_the_return_before_a_wrapper_scaled_it():
    arguments = {"max_episode_steps": 25}
    run = tui_rl.run("ppo", env=own_env("ScaledReward"), env_args=arguments, steps=2000)
    lengths = run.configs[0].series("length")
    assert lengths.min() < lengths.max() == 25
    np.testing.assert_array_equal(run.configs[0].series("reward"), lengths)
    assert not (run.evaluate(2, trust=True).greedy % 1).any()


class Uncounted(gymnasium.Wrapper):
    def __init__(self):
        super().__init__(wrappers.NormalizeReward(gymnasium.make("CartPole-v1")))


def test_a_normalised_return_is_not_the_score_even_if_no_wrapper_counts_the_true_one():
    options = {"env": Uncounted, "env_args": {"max_episode_steps": 25}}
    run = tui_rl.resume(tui_rl.run("ppo", steps=700, **options), steps=2000)
    lengths = run.configs[0].series("length")
    assert lengths.min() < lengths.max() == 25 and not restarts(run.record)
    np.testing.assert_array_equal(run.configs[0].series("reward"), lengths)
    assert not (run.evaluate(2).greedy % 1).any()


def test_a_wrappers_statistics_travel_with_the_checkpoint_and_the_policy(tmp_path):
    options = {"env": own_env("ScaledObservation"), "normalise": False, "n_envs": 2, "rollout": 64}
    run = tui_rl.resume(tui_rl.run("ppo", steps=700, **options), steps=1500, trust=True)
    assert_same_episodes(run, tui_rl.run("ppo", steps=1500, **options))
    assert not restarts(run.record)

    env = run.make_env(trust=True)
    statistics = env.get_wrapper_attr("obs_rms")
    seen = 750 + 4  # by the first env: at each step, and at each reset
    assert statistics.count == pytest.approx(seen, abs=0.01)
    raw = gymnasium.make("Pendulum-v1").reset(seed=5)[0]
    expected = (raw - statistics.mean) / np.sqrt(statistics.var)
    np.testing.assert_allclose(env.reset(seed=5)[0], expected, rtol=1e-4)
    assert statistics.count == pytest.approx(seen, abs=0.01)
    exported = load_exported(run.export(tmp_path / "policy.pt", trust=True))
    np.testing.assert_array_equal(exported["obs_rms"]["mean"], statistics.mean)


class Far(gymnasium.Env):
    """Its bit shows as 1000 or 1001, and stays for the episode, so only old statistics tell."""

    observation_space = gymnasium.spaces.Box(0, 2000, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit = int(self.np_random.integers(2))
        return np.float32([1000 + self.bit]), {}

    def step(self, action):
        return np.float32([1000 + self.bit]), float(action == self.bit), True, False, {}


class Centred(gymnasium.Wrapper):
    def __init__(self):
        super().__init__(wrappers.NormalizeObservation(Far()))


def test_evaluation_uses_the_statistics_that_the_policy_learnt_with():
    run = tui_rl.run("a2c", env=Centred, episodes=1500, seeds=2)
    assert run.evaluate(20).greedy.min() == 1


def test_a_table_that_a_wrapper_has_outdated_gives_no_true_values():
    (config,) = tui_rl.run("q-learning", env=own_env("CheapCliff"), episodes=3).configs
    assert not config.true_values and np.isnan(config.series("rms_error")).all()


def test_an_env_that_samples_its_own_action_space_repeats():
    record = tui_rl.run("a2c", env=own_env("RandomOpponent"), episodes=20).record
    assert first_difference(record, rerun(record)) is None
    assert np.ptp(record.configs[0].series("reward"))


def command(*arguments, cwd=None):
    line = [sys.executable, "-P", "-m", "tui_rl", *map(str, arguments), "--json"]
    done = subprocess.run(line, capture_output=True, text=True, cwd=cwd)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_a_random_map_is_the_same_in_every_process():
    tui_rl.run("q-learning", env="FrozenLake-v1", env_args={"map_name": None}, episodes=20)
    assert command("rerun", "last")["matched"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ResetWithoutInfo", r"reset returned array.*not \(observation, info\)"),
        ("CountsFromOne", r"env returned the observation 2.*Discrete\(2\)"),
        ("ForgotReturn", "env returned None as its reward"),
        ("FourValues", "env's step must return .*expected 5, got 4"),
    ],
)
def test_a_broken_env_fails_its_trial_and_is_blamed(name, message):
    with pytest.warns(UserWarning, match=message):
        assert tui_rl.run("a2c", env=own_env(name), episodes=20).status == "failed"


GOOD = np.zeros(4, np.float32)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ((GOOD[:3], 1.0, False, False, {}), r"of shape \(3,\), but its observation_space is Box"),
        ((GOOD[None], 1.0, False, False, {}), r"of shape \(1, 4\)"),
        ((None, 1.0, True, False, {}), "the observation None"),
        (({"x": GOOD}, 1.0, False, False, {}), "the observation {'x'"),
        ((GOOD * np.nan, 1.0, False, False, {}), "an observation that is NaN"),
        ((GOOD + np.inf, 1.0, False, False, {}), "an observation that is NaN or infinite"),
        ((GOOD, np.nan, False, False, {}), "a reward that is NaN"),
        ((GOOD, "1", False, False, {}), "'1' as its reward"),
        ((GOOD, GOOD, False, False, {}), "as its reward"),
        ((GOOD, 1.0, None, False, {}), "None as terminated, which must be True or False"),
        ((GOOD, False, 2.5, False, {}), "2.5 as terminated"),
        ((GOOD, 1.0, False, {}, False), "{} as truncated"),
        ((GOOD, False, 1.0, False, {}), "1.0 as terminated"),
        ((GOOD + 500, 1.0, False, False, {}), "but its observation_space is Box"),
        ((GOOD, 1.0, False, False, {}, {}), "step must return"),
        (None, "step must return"),
    ],
)
@pytest.mark.parametrize("arguments", [{}, {"env.max_episode_steps": 9}])
def test_whatever_else_a_step_wrongly_returns_is_named(result, message, arguments):
    class Broken(CartPoleEnv):
        def step(self, action):
            return result

    with pytest.raises(TrialError, match=f"The env.*{message}"):
        rows_of(Experiment.of("a2c", arguments, env=Broken, steps=20))


@pytest.mark.parametrize("value", [0.5, 300])
def test_an_observation_that_is_no_byte_does_not_fit_a_space_of_bytes(value):
    class Broken(CartPoleEnv):
        def __init__(self):
            super().__init__()
            self.observation_space = gymnasium.spaces.Box(0, 255, (4,), np.uint8)

        def reset(self, *, seed=None, options=None):
            return np.full(4, value), {}

    with pytest.raises(TrialError, match=r"observation_space is Box\(0, 255"):
        rows_of(Experiment.of("a2c", {}, env=Broken, steps=20))


def test_a_first_observation_that_is_nan_is_blamed_on_the_env():
    class Broken(CartPoleEnv):
        def reset(self, **options):
            return super().reset(**options)[0] * np.nan, {}

    with pytest.raises(TrialError, match=r"The env.*NaN"):
        rows_of(Experiment.of("a2c", env=Broken, steps=200))


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize("env", ["maze/envs/walk.py:Walk", "maze:maze/Walk-v0"])
def test_an_env_in_a_package_trains_and_plays_from_another_folder(env, tmp_path, monkeypatch):
    project = shutil.copytree(OWN_ENVS, tmp_path / "project")
    monkeypatch.chdir(project)
    run = tui_rl.run("q-learning", env=env, episodes=50)
    study = run.export(project / "study.toml")
    assert str(tmp_path) not in study.read_text()
    assert "-3" in json.dumps(command("evaluate", "last", "--trust", cwd=tmp_path))
    monkeypatch.chdir(project.rename(tmp_path / "moved"))
    assert_same_episodes(tui_rl.study("study.toml"), run)


@pytest.mark.parametrize("imports", ["tui_rl, gymnasium", "gymnasium, tui_rl", "gymnasium"])
def test_gymnasium_makes_our_envs(imports):
    script = f"import {imports}; print(gymnasium.make('tui_rl:RandomWalk-v0').reset(seed=0)[0])"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stderr, done.stdout.strip().isdigit()) == ("", True)


def test_gymnasiums_cartpole_can_be_tile_coded():
    run = tui_rl.run("q-learning", env="gymnasium:CartPole-v1", episodes=300)
    assert run.configs[0].series("reward")[-50:].mean() > 50  # chance is 22
