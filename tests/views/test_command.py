"""The command that a run prints trains that run again."""

import json
import shlex

import pytest

import tui_rl
from tui_rl.cli import execute
from tui_rl.views.command import reproducing


def results(run):
    return [(row["env"], row["settings"], row["score"], row["solved"]) for row in run.summary()]


@pytest.mark.parametrize(
    ("train", "words"),
    [
        (
            lambda: tui_rl.run("td-lambda", alpha=[0.1, 0.2], episodes=5, score="pooled_rms"),
            ["--score=pooled_rms", "lambda=0.8"],
        ),
        (
            lambda: tui_rl.run("q-learning", env="CliffWalking-v1", solved_window=7),
            ["--solved-window=7", "--episodes=500"],
        ),
        (
            lambda: tui_rl.run("td-lambda,n-step-td", episodes=5, seed=3),
            ["td-lambda,n-step-td", "--seed=3"],
        ),
        (
            lambda: tui_rl.run("q-learning", env=["Taxi-v4", "FrozenLake-v1"], steps=900),
            ["--env=Taxi-v4,FrozenLake-v1"],
        ),
        (lambda: tui_rl.search("td-lambda", trials=3, episodes=5), ["search", "--trials=3"]),
        (lambda: tui_rl.study("fig-12-3", seeds=1, episodes=2), ["rerun"]),
    ],
    ids=["score", "window", "algorithms", "envs", "search", "grids"],
)
def test_the_command_repeats_the_run(train, words, capsys):
    run = train()
    command = shlex.split(reproducing(tui_rl.load(run.path).record))
    assert set(words) <= set(command)
    assert execute([*command[1:], "--json"]) == 0
    again = tui_rl.load(json.loads(capsys.readouterr().out)["path"])
    assert again.id != run.id and results(again) == results(run)
