"""Copies and subclasses of the built-in classes, and the examples in docs/examples."""

import importlib
import re
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support.manual import assert_same_episodes

import tui_rl
from tui_rl import user_code
from tui_rl.agents import catalogue as agents
from tui_rl.envs import catalogue as envs
from tui_rl.planning.grid import suited_to

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def variants(name, original):
    tui_rl.new(name, "copied.py")
    Path("derived.py").write_text(
        f"import tui_rl\n\nclass Empty(tui_rl.{original.__name__}):\n    pass\n"
    )
    return "copied.py", "derived.py"


def assert_compiled(run):
    assert (run.status, run.record.header.error) == ("finished", None)
    assert {(config.backend, *config.notes) for config in run.configs} == {("compiled",)}


@pytest.mark.parametrize("name", agents.built_in())
def test_a_copy_and_an_empty_subclass_of_an_agent_equal_it(name):
    original = tui_rl.run(name, steps=1200, seeds=2)
    for file in variants(name, agents.built_in()[name]):
        run = tui_rl.run(file, steps=1200, seeds=2)
        assert_compiled(run)
        assert run.configs[0].settings == original.configs[0].settings
        assert_same_episodes(run, original)


@pytest.mark.parametrize("name", envs.built_in())
def test_a_copy_and_an_empty_subclass_of_an_env_equal_it(name):
    algorithm = suited_to(name)[0]
    original = tui_rl.run(algorithm, env=name, steps=1200)
    for file in variants(name, envs.built_in()[name]):
        run = tui_rl.run(algorithm, env=file, steps=1200)
        assert_compiled(run)
        assert run.configs[0].settings == original.configs[0].settings
        assert_same_episodes(run, original)


@pytest.mark.parametrize("name", [*agents.built_in(), *envs.built_in()])
def test_a_copy_imports_only_what_the_manual_promises(name):
    tui_rl.new(name, "copied.py")
    modules = set(re.findall(r"from (tui_rl\S*) import", Path("copied.py").read_text("utf-8")))
    assert modules <= {"tui_rl.agents", "tui_rl.agents.parts", "tui_rl.envs"}


@pytest.mark.parametrize("module", ["tui_rl.agents", "tui_rl.agents.parts", "tui_rl.envs"])
def test_every_public_part_is_in_the_manual(module):
    pages = ("parts.md", "own-code.md", "own-envs.md")
    manual = "".join((DOCS / page).read_text("utf-8") for page in pages)
    names = importlib.import_module(module).__all__
    assert [name for name in names if not re.search(rf"`{name}\b", manual)] == []


def test_a_copy_never_replaces_a_file():
    Path("mine.py").write_text("# hours of work")
    with pytest.raises(tui_rl.InputError, match="exists"):
        tui_rl.new("ppo", "mine.py")
    assert Path("mine.py").read_text() == "# hours of work"


def example(name):
    return str(DOCS / "examples" / f"{name}.py")


def test_a_heavier_kl_penalty_keeps_the_policy_closer():
    run = tui_rl.run(example("kl_ppo"), beta=[0.1, 100], steps=20_000)
    assert_compiled(run)
    light, heavy = (np.nanmean(config.series("kl")) for config in run.configs)
    assert light > 10 * heavy > 0
    assert run.configs[0].series("reward")[-10:].mean() > 100


def test_n_step_dqn_is_dqn_at_one_step_and_learns_at_three():
    one_step = tui_rl.run(example("n_step_dqn"), n_steps=1, steps=3000)
    assert_same_episodes(one_step, tui_rl.run("dqn", steps=3000))
    run = tui_rl.run(example("n_step_dqn"), steps=30_000)
    assert_compiled(run)
    assert run.evaluate(best=True, trust=True).greedy.mean() > 150


def test_double_q_learning_finds_a_way_past_the_cliff():
    run = tui_rl.run(example("double_q"), episodes=2000)
    assert_compiled(run)
    assert run.evaluate(1, trust=True).greedy.min() >= -17


def test_the_inventory_is_learnt_nearly_as_well_as_dynamic_programming_does_it():
    capacity, values = 10, np.zeros(11)
    stock, order, demand = np.ogrid[: capacity + 1, : capacity + 1, :6]
    ordered = np.minimum(order, capacity - stock)
    sold = np.minimum(stock + ordered, demand)
    left = stock + ordered - sold
    for _ in range(30):
        profit = 3 * sold - ordered - 2 * (ordered > 0) - 0.1 * left
        values = (profit + values[left]).mean(axis=2).max(axis=1)

    settings = {"alpha": 0.02, "gamma": 0.9, "episodes": 20_000}
    run = tui_rl.run("q-learning", env=example("inventory"), **settings)
    assert_compiled(run)
    assert 0.9 * values[0] < run.evaluate(2000, trust=True).greedy.mean() < 1.02 * values[0]
    assert run.configs[0].series("lost_sales").max() > 0


def test_the_inventory_has_a_picture_and_a_gymnasium_version():
    reference = f"{example('inventory')}:Inventory"
    run = tui_rl.run("q-learning", env=reference, env_args={"capacity": 4}, episodes=3)
    samples = run.configs[0].samples
    assert samples[max(samples)].pictures[0] == "[    ] 0 in stock"
    check_env(user_code.resolve(reference).to_gymnasium(capacity=4), skip_render_check=True)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_run_notes_the_commit_of_its_code():
    tui_rl.new("td-lambda", "copied.py")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "copied.py"], ["commit", "-m", "Copy"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert tui_rl.run("copied.py", episodes=1).record.details.commit == commit


def test_a_nan_from_reset_is_blamed_on_the_env():
    Path("broken.py").write_text(
        "import math, tui_rl\n\nclass Broken(tui_rl.CartPole):\n"
        "    def reset(self):\n        return 0.0, math.nan, 0.0, 0.0\n"
    )
    with pytest.warns(UserWarning, match="reset returned an observation that is NaN"):
        assert tui_rl.run("a2c", env="broken.py", episodes=1).status == "failed"


def subclass(base, body):
    header = f"import numpy as np, tui_rl\n\nclass Mine(tui_rl.{base}):\n    "
    Path("mine.py").write_text(header + body.replace("\n", "\n        "))
    return "mine.py"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def step(self, action):\nreturn 0, False, -1.0", "then True or False"),
        ("def step(self, action):\nreturn 0.5, 0.0, False", "one whole number"),
        ("def reset(self):\nreturn 0, {}", "no info beside it"),
        ("def reset(self):\nreturn self.rng.below(0)", r"1 or more \(mine.py, line 5"),
    ],
)
def test_a_broken_env_is_named_with_no_advice_on_its_speed(body, message):
    with pytest.warns(UserWarning, match=message):
        run = tui_rl.run("q-learning", env=subclass("FrozenLake", body), episodes=1)
    assert (run.status, run.configs[0].notes) == ("failed", [])


def test_a_loss_with_no_gradient_fails():
    file = subclass("Reinforce", "def actor_loss(self, log_prob, e, t):\nreturn -log_prob.value")
    with pytest.warns(UserWarning, match="plain number"):
        assert tui_rl.run(file, episodes=1).status == "failed"


def test_numpys_exp_and_log_keep_the_gradient():
    body = "def actor_loss(self, x, e, t):\nreturn e.advantages[t] * -np.log(np.exp(x))"
    run = tui_rl.run(subclass("Reinforce", body), episodes=3)
    assert_compiled(run)
    expected = tui_rl.run("reinforce", episodes=3).configs[0].series("grad_norm")
    np.testing.assert_allclose(run.configs[0].series("grad_norm"), expected, rtol=0.02)


def test_a_misspelt_override_is_pointed_out():
    run = tui_rl.run(subclass("QLearning", "def targt(self, step):\nreturn 0.0"), episodes=1)
    assert run.configs[0].notes == ["Mine.targt is never called. Did you mean target?"]


def test_a_run_gives_its_code_back():
    run = tui_rl.run(subclass("QLearning", "pass"), episodes=1)
    source = Path("mine.py").read_bytes()
    Path("mine.py").unlink()
    assert ZipFile(run.export("code.zip")).read("mine.py") == source


@pytest.mark.parametrize(
    ("base", "body", "message"),
    [
        ("QLearning", "def act(self, step):\nreturn 2", "act must set step.actions"),
        ("Reinforce", "def start(self, step):\npass", "call initialise"),
        ("QLearning", "def target(self, step):\nreturn self.live.gamma", "live=True"),
    ],
)
def test_an_agent_that_could_never_learn_fails(base, body, message):
    with pytest.warns(UserWarning, match=message):
        assert tui_rl.run(subclass(base, body), episodes=1).status == "failed"


@pytest.mark.parametrize(("limit", "episodes"), [("None", 0), ("1e2", 3)])
def test_an_env_may_have_no_time_limit(limit, episodes):
    run = tui_rl.run("q-learning", env=subclass("MountainCar", f"time_limit = {limit}"), steps=300)
    assert (run.status, run.configs[0].episodes.tolist()) == ("finished", [episodes])


def test_an_endless_loop_fails_its_trial():
    file = subclass(
        "QLearning", "def act(self, step):\nwhile step.count >= 0:\n    self.rng.bits()"
    )
    with pytest.warns(UserWarning, match="while loop in `act`, near line [56], never ends"):
        assert tui_rl.run(file, episodes=1).status == "failed"


def test_a_tabular_agent_is_refused_continuous_states():
    with pytest.raises(tui_rl.InputError, match="finite number of states"):
        tui_rl.run(subclass("Agent", "tabular = True"), env="CartPole-v1")
