"""Short trainings that show each part learning, and runs on pictures from start to end."""

import json
import runpy
import shutil

import numpy as np
import pytest
from support.manual import write_examples
from support.optional import needs_atari
from support.saved import DATA
from support.training import outcome, restarts, resumed, small, stopped, train

import tui_rl
from tui_rl.planning.grid import declarations

FROZEN = DATA / "v1-pictures"
CATCH, SLIDE = (f"{FROZEN / 'catch.py'}:{name}" for name in ("Catch", "Slide"))
REFERENCE_PPO = {"log_std": 0, "orthogonal": True, "normalise_reward": True, "reward_scale": 1}
SMALL_PQN = {"n_envs": 16, "rollout": 8, "batch_size": 32, "hidden": "32", "lr": 0.003}


@pytest.mark.parametrize(
    ("algorithm", "env", "settings", "at_least"),
    [
        ("pqn", "CartPole-v1", {"steps": 150_000}, 400),
        ("td3", "Pendulum-v1", {}, -300),
        ("ppo", "Pendulum-v1", REFERENCE_PPO, -300),
        ("sac", "MountainCarContinuous-v0", {"steps": 15_000, "seeds": 1}, 80),
        ("pqn", CATCH, SMALL_PQN | {"steps": 8000, "seeds": 1}, 0.9),
    ],
    ids=["pqn", "td3", "ppo as its references", "correlated noise", "convolution"],
)
def test_it_learns(algorithm, env, settings, at_least):
    run = tui_rl.run(algorithm, env=env, **{"seeds": 3} | settings)
    assert "python" not in run.configs[0].backend
    assert np.median(run.evaluate(20, trust=True).greedy.mean(axis=1)) >= at_least


def test_defaults_follow_the_kind_of_env():
    def default(env, name):
        return declarations("ppo", env)[name].default

    assert default("Pendulum-v1", "log_std") == "state"  # it has its own
    assert default("MountainCarContinuous-v0", "log_std") == 0
    assert default("Swimmer-v5", "log_std") == default("Hopper-v5", "log_std") != 0
    assert default(CATCH, "backend") == "compiled"


@needs_atari
def test_large_pictures_default_to_torch():
    assert declarations("ppo", "ALE/Pong-v5")["backend"].default == "torch"


@pytest.mark.parametrize(("algorithm", "env"), [("dqn", CATCH), ("td3", SLIDE), ("ppo", SLIDE)])
def test_a_run_on_pictures_resumes_exactly(algorithm, env):
    sizes = (
        {"learning_starts": 20, "buffer_size": 50, "batch_size": 8} if algorithm != "ppo" else {}
    )
    experiment = small(algorithm, sizes | {"hidden": "8"}, env=env, steps=300, seeds=1)
    record = resumed(stopped(experiment, slices=70), trust=True)
    assert (restarts(record), outcome(record)) == ([], outcome(train(experiment)))


@pytest.mark.parametrize(("algorithm", "env"), [("pqn", CATCH), ("ppo", SLIDE), ("td3", SLIDE)])
def test_the_manuals_snippet_plays_a_policy_on_pictures(algorithm, env, tmp_path):
    write_examples(tmp_path)
    sizes = {"pqn": SMALL_PQN, "td3": {"learning_starts": 500}}.get(algorithm, {"rollout": 16})
    run = tui_rl.run(algorithm, env=env, steps=4000 if algorithm == "pqn" else 600, **sizes)
    load_policy = runpy.run_path(str(tmp_path / "play.py"))["load_policy"]
    exported = load_policy(run.export(tmp_path / "policy.pt", trust=True))
    ours, pictures = (
        run.policy(trust=True),
        np.random.default_rng(0).integers(2, size=(30, 5, 5, 2)),
    )
    actions = [ours(picture.astype(np.uint8)) for picture in pictures]
    np.testing.assert_allclose(actions, [exported(p.ravel()) for p in pictures], atol=1e-5)
    assert len(np.unique(actions)) > 1


@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_a_version_1_run_on_pictures_goes_on_as_it_did(algorithm, folder):
    shutil.copytree(FROZEN, folder)
    path = folder / f"{algorithm}.json"
    path.write_text(path.read_text().replace("/lab/", f"{folder}/"))
    record = tui_rl.resume(path, steps=320, trust=True).record
    assert (record.header.status, restarts(record)) == ("finished", [])
    for metric, values in json.loads((FROZEN / "expected.jsonl").read_text())[algorithm].items():
        found = record.configs[0].series(metric)
        np.testing.assert_allclose(found, np.array(values, float), rtol=2e-2, err_msg=metric)
