"""The exported file, read by the manual's snippet, acts as `run.policy()` does."""

import runpy

import gymnasium
import numpy as np
import pytest
import torch
from support.manual import write_examples
from support.training import own_env

import tui_rl

QUICK = {"learning_starts": 100, "steps": 400}
BASIS = {"steps": 5000, "order": 1, "alpha": 0.02}


@pytest.fixture
def load_policy(tmp_path, monkeypatch):
    write_examples(tmp_path)
    monkeypatch.chdir(tmp_path)
    return runpy.run_path("play.py")["load_policy"]


def play(run, ours, theirs, env=None):
    """Both policies' actions along a walk in Gymnasium's env, made varied by random moves."""
    env = env or gymnasium.make(run.env)
    env.action_space.seed(0)
    observation, pairs = env.reset(seed=0)[0], []
    for t in range(150):
        action = ours(observation)
        assert env.action_space.contains(action)
        pairs.append((action, theirs(observation)))
        observation, _, terminated, truncated, _ = env.step(
            action if t % 3 else env.action_space.sample()
        )
        if terminated or truncated:
            observation = env.reset()[0]
    return np.array(pairs).swapaxes(0, 1)


@pytest.mark.parametrize(
    ("algorithm", "env", "options", "kind"),
    [
        ("a2c", "CartPole-v1", {"episodes": 200}, "categorical"),
        ("reinforce", "Pendulum-v1", {"episodes": 25}, "gaussian"),
        ("ppo", "CartPole-v1", {"steps": 4000, "normalise": True}, "categorical"),
        ("ppo", "Pendulum-v1", {"steps": 6000, "normalise": True}, "gaussian"),
        ("ppo", "CartPole-v1", {"steps": 1100, "backend": "torch", "epochs": 2}, "categorical"),
        ("dqn", "CartPole-v1", QUICK | {"normalise": True, "steps": 3000}, "action-values"),
        ("sac", "Pendulum-v1", QUICK, "tanh-gaussian"),
        ("q-learning", "CliffWalking-v1", {"episodes": 100}, "table"),
        ("sarsa-lambda", "MountainCar-v0", {"episodes": 60}, "tiles"),
        ("sarsa-lambda", "Acrobot-v1", {"episodes": 5, "tiles": 8, "tilings": 8}, "tiles"),
        ("q-learning", "CartPole-v1", BASIS | {"features": "fourier"}, "fourier"),
        ("q-learning", "CartPole-v1", BASIS | {"features": "polynomial"}, "polynomial"),
    ],
)
def test_the_snippet_acts_as_the_run_does(load_policy, algorithm, env, options, kind):
    run = tui_rl.run(algorithm, env=env, **options)
    for best in (False, True):
        path = run.export("policy.pt", best=best)
        assert torch.load(path, weights_only=True)["kind"] == kind
        ours, theirs = play(run, run.policy(best=best), load_policy(path))
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
        assert best or len(np.unique(ours)) > 1


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa-lambda"])
@pytest.mark.parametrize("states", [2, 5])
def test_a_table_has_a_row_for_each_state_and_a_column_for_each_action(
    load_policy, algorithm, states
):
    run = tui_rl.run(algorithm, env=own_env("Line"), env_args={"n": states}, episodes=100)
    path = run.export("policy.pt", trust=True)
    assert torch.load(path, weights_only=True)["table"].shape == (states, 2)
    ours, theirs = run.policy(trust=True), load_policy(path)
    assert [*map(ours, range(states))] == [*map(theirs, range(states))] == [1] * states


@pytest.mark.parametrize(
    ("algorithm", "env"), [("a2c", "Pixels"), ("dqn", "States"), ("ppo", "ScaledObservation")]
)
def test_other_kinds_of_observation_are_exported(load_policy, algorithm, env):
    run = tui_rl.run(algorithm, env=own_env(env), steps=3000)
    exported, env = load_policy(run.export("policy.pt", trust=True)), run.make_env(trust=True)

    def flat(observation):
        if env.has_wrapper_attr("obs_rms"):  # the snippet takes what the env inside gave
            rms = env.get_wrapper_attr("obs_rms")
            observation = observation * np.sqrt(rms.var + 1e-8) + rms.mean
        return exported(gymnasium.spaces.flatten(env.observation_space, observation))

    ours, theirs = play(run, run.policy(trust=True), flat, env)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert len(np.unique(ours)) > 1


def test_an_own_module_is_exported_and_acts_without_dropout(load_policy):
    run = tui_rl.run("a2c", env="Pendulum-v1", network="my_net.py:Residual", episodes=2)
    module = runpy.run_path("my_net.py")["Residual"](3, 2)
    generator = torch.get_rng_state()
    exported = load_policy(run.export("policy.pt", trust=True), module)
    np.testing.assert_allclose(*play(run, run.policy(trust=True), exported), atol=1e-5)
    assert torch.equal(generator, torch.get_rng_state()), "the caller's generator was moved"


def test_best_is_the_policy_from_the_highest_moving_average(tmp_path):
    run = tui_rl.run("a2c", episodes=150, lr=0.05, seeds=8)
    averages = [np.convolve(row, np.ones(20), "valid") for row in run.configs[0].grid("reward")]
    peaks = [20 + int(np.flatnonzero(row == row.max())[-1]) for row in averages]
    seed = int(np.argmin(peaks))
    assert peaks[seed] < 150
    best = torch.load(run.export(tmp_path / "best.pt", seed=seed, best=True))
    shorter = tui_rl.run("a2c", episodes=peaks[seed], lr=0.05, seed=seed)
    then = torch.load(shorter.export(tmp_path / "then.pt"))
    torch.testing.assert_close(best["state_dict"], then["state_dict"], rtol=0, atol=0)


class Lookup(tui_rl.Agent):
    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.steps = np.zeros(1)

    def observe(self, step):
        self.steps += 1


class Exportable(Lookup):
    def policy_parts(self):
        return {"steps": self.steps}


def test_agents_say_whether_they_have_a_policy_to_export(tmp_path):
    path = tmp_path / "out" / "policy.pt"
    with pytest.raises(tui_rl.InputError, match="only predicts values"):
        tui_rl.run("td-lambda", episodes=1).export(path)
    with pytest.raises(tui_rl.InputError, match="give it a policy_parts method"):
        tui_rl.run(Lookup, steps=7).export(path)
    run = tui_rl.run(Exportable, steps=7)
    with pytest.raises(tui_rl.InputError, match="has no keep_best method"):
        run.export(path, best=True)
    assert not list(path.parent.iterdir())
    assert torch.load(run.export(path), weights_only=True)["steps"].tolist() == [7]


def test_the_snippet_normalises_as_the_envs_wrapper_did(load_policy):
    run = tui_rl.run("ppo", env=own_env("ScaledObservation"), normalise=False, steps=300)
    ours, theirs = run.policy(trust=True), load_policy(run.export("policy.pt", trust=True))
    wrapped, plain = run.make_env(trust=True), gymnasium.make("Pendulum-v1")
    for seed in range(5):
        expected = ours(wrapped.reset(seed=seed)[0])
        np.testing.assert_allclose(theirs(plain.reset(seed=seed)[0]), expected, atol=1e-6)
