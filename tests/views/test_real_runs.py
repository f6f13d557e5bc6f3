"""What the command line says of runs whose seeds really do end apart, get stuck or fail."""

import json

import numpy as np
import pytest

import tui_rl
from tui_rl.cli import execute

ENVS = """
import gymnasium


class Bandit(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 1.0 if action else 0.1, self.ends(action), False, {}


class Endless(Bandit):
    def ends(self, action):
        return False


class Flaky(Bandit):
    bad = 0

    def ends(self, action):
        self.bad = 0 if action else self.bad + 1
        if self.bad > 30:
            raise RuntimeError("the simulator blew up")
        return True
"""


@pytest.fixture
def envs(tmp_path):
    (tmp_path / "envs.py").write_text(ENVS)
    return tmp_path / "envs.py"


@pytest.mark.parametrize("settings", [{}, {"n_envs": 128, "rollout": 32}])
def test_a_budget_of_steps_is_charted_and_scored_by_steps_on_every_seed(settings):
    run = tui_rl.run("ppo", steps=30_000, seeds=5, **settings)
    table, finals, averages = run.configs[0].tables["episodes"], [], []
    for trial in range(5):
        ended = table.positions("step", trial)
        rewards = table.column("reward", trial)[ended <= 30_000]
        finals.append(rewards[ended[: len(rewards)] > 25_000].mean())
        averages.append(rewards[-20:].mean())
    assert run.summary()[0]["score"] == pytest.approx(np.mean(finals))
    curve = run.figure().axes[0].lines[0]
    assert (curve.get_xdata()[-1], curve.get_ydata()[-1]) == (
        30_000,
        pytest.approx(np.mean(averages)),
    )


def test_failed_seeds_leave_no_score_in_training_or_evaluation(envs, capsys):
    with pytest.warns(UserWarning, match="blew up"):
        run = tui_rl.run(
            "q-learning",
            env=f"{envs}:Flaky",
            epsilon=[0, 0.2],
            epsilon_end=0,
            episodes=200,
            seeds=10,
        )
    flaky, sound = run.summary()
    assert 0 < flaky["failed"] < 10
    assert (flaky["score"], flaky["rank"], sound["rank"]) == (None, 2, 1)
    assert execute(["evaluate", run.id, "--config", "0", "--trust", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["greedy"] is None and "seeds failed" in printed.err


def test_frozen_lake_is_not_solved_or_collapsed_by_luck():
    (row,) = tui_rl.run("q-learning", env="FrozenLake-v1", seeds=10).summary()
    assert row["score"] < 0.5 and (row["solved"], row["collapsed"]) == (0, 0)


def test_a_run_in_which_no_episode_ends_says_so_and_what_to_do(envs, capsys):
    command = ["run", "q-learning", "--env", f"{envs}:Endless", "--steps", "3000"]
    assert execute(command) == 0
    printed = capsys.readouterr().out
    assert "Reward per step" in printed and "No episode ended in 3,000 steps" in printed

    assert execute(["show", "last", "--score", "final_reward_per_step", "--json"]) == 0
    printed = capsys.readouterr()
    (row,) = json.loads(printed.out)["summary"]
    assert 0.55 < row["score"] <= 1 and row["notes"][-1] in printed.err

    assert "env.max_episode_steps=N" in row["notes"][-1]
    assert execute([*command, "env.max_episode_steps=10", "--json"]) == 0
    assert 5 < json.loads(capsys.readouterr().out)["summary"][0]["score"] <= 10


def test_a_budget_too_short_for_parallel_envs_to_end_an_episode_is_explained():
    (row,) = tui_rl.run("ppo", env="Pendulum-v1", n_envs=8, steps=1500).summary()
    assert "shared among 8 envs" in row["notes"][0]


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("dqn", {"learning_starts": 200}), ("ppo", {"n_envs": 2, "rollout": 101})],
)
def test_a_trial_that_ends_before_its_first_update_says_so(algorithm, settings):
    short = tui_rl.run(algorithm, steps=200, **settings)
    assert "Nothing was learnt: it took 200 steps" in short.summary()[0]["notes"][-1]
    assert tui_rl.resume(short, steps=202).summary()[0]["notes"] == []


def test_planners_are_tabled_by_sweep_and_never_asked_for_more_seeds(capsys):
    assert execute(["run", "value-iteration", "gamma=0.5,0.9", "--env", "Gridworld5x5-v0"]) == 0
    printed = capsys.readouterr()
    heading = next(line for line in printed.out.splitlines() if "final RMS" in line)
    assert "sweep" in heading.split() and "more seeds" not in printed.out + printed.err

    assert execute(["run", "td-lambda", "alpha=0.1,0.2"]) == 0
    assert "more seeds" in "".join(capsys.readouterr())
