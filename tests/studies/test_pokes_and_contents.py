"""Listing the studies, changing their settings, and running them at either scale."""

import json

import pytest

import tui_rl
from tui_rl import studies
from tui_rl.api import read_study
from tui_rl.cli import execute
from tui_rl.errors import InputError
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record
from tui_rl.studies import contents

STUDY = """\
title = "Mine"
question = "Which?"
look_for = "The [b]lower[/b] one."
episodes = 3
seeds = 2

[[grid]]
algorithm = "td-lambda"
alpha = 0.1

[[grid]]
algorithm = "td-lambda"
alpha = 0.2
lambda = 0.5

[[grid]]
algorithm = "n-step-td"

[full]
seeds = 3
episodes = 4
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "mine.toml").write_text(STUDY)
    return tmp_path / "mine.toml"


def taken(path, name, **settings):
    configs = new_record(plan(read_study(path, settings=settings))).configs
    return [config.settings.get(name) for config in configs]


def test_a_poke_goes_to_the_grids_that_name_it_or_else_to_those_that_have_it(path):
    usual = {name: taken(path, name) for name in ("alpha", "lambda")}
    assert taken(path, "alpha", alpha=0.7) == [0.7, 0.7, usual["alpha"][2]]
    assert taken(path, "alpha", alpha="0.7 | 0.8,0.9") == [0.7, 0.8, 0.9, usual["alpha"][2]]
    assert taken(path, "lambda", lambda_=1) == [usual["lambda"][0], 1, None]
    assert taken(path, "n_steps", n_steps=7) == [None, None, 7]
    assert taken(path, "env.states", **{"env.states": 5}) == [5, 5, 5]


def test_a_poke_drops_the_settings_that_it_leaves_unused(path):
    path.write_text('[[grid]]\nalgorithm = "q-learning"\nfeatures = "aggregation"\ngroups = 3')
    assert taken(path, "groups") == [3]
    assert taken(path, "groups", features="table") == [None]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alfa": 1}, "Did you mean alpha"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": "0.1|0.2|0.3"}, "in 2 of the study's grids"),
        ({"algorithm": "a2c"}, "keeps its algorithms"),
    ],
)
def test_a_wrong_poke_names_its_cause(path, settings, message):
    with pytest.raises(InputError, match=message):
        tui_rl.study(path, seeds=1, **settings)


def test_a_smaller_scale_is_declared_and_the_full_one_is_on_request(path, capsys):
    with pytest.warns(UserWarning, match="2 seeds × 3 episodes; full=True runs 3 seeds × 4 ep"):
        small = tui_rl.study(path, alpha=0.3, env_args={"states": 5})
    assert small.name == "mine alpha=0.3 env.states=5"
    assert execute(["show", small.id]) == 0
    said = capsys.readouterr().out
    assert "Scaled down to 2 seeds × 3 episodes" in said and "[b]lower[/b]" in said

    full = tui_rl.study(small.export(path.with_name("again.toml")), full=True)
    assert full.configs[0].episodes.tolist() == [4, 4, 4]
    assert full.record.experiment.guide == small.record.experiment.guide
    assert execute(["show", full.id]) == 0 and "Scaled down" not in capsys.readouterr().out


def test_seeds_on_auto_do_not_cap_the_full_scale(path):
    assert read_study(path, seeds="auto").at_full_scale().scale == "3 seeds × 4 episodes"


def test_the_contents_agree_with_the_files():
    rows = {row["name"]: row for row in tui_rl.contents()}
    assert rows == {name: contents.as_row(read_study(name)) for name in studies.built_in()}
    chapters = [row["chapter"] for row in rows.values() if row["chapter"]]
    assert chapters == sorted(chapters) and set(chapters) <= set(contents.CHAPTERS)


def test_searching_the_contents():
    def found(*query):
        return [row["name"] for row in tui_rl.contents(*query)]

    assert found("12.3") == ["fig-12-3"] and "fig-12-3" not in found("2.3")
    assert found("12") == found("", 12) and "mountain-car-sarsa" in found("12")
    assert found("DUTCH offline-lambda") == ["fig-12-8"] and not found("dutch", 2)
    with pytest.raises(InputError, match="Unknown chapter '1'"):
        found("", 1)


def test_the_command_lists_and_explains(capsys):
    assert execute(["study", "--chapter", "12", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == tui_rl.contents(chapter=12)
    assert execute(["study", "fig-12-6", "--about"]) == 0
    assert "100 seeds × 10 episodes" in capsys.readouterr().out
    assert execute(["study", "--find", "zebra"]) == 2 and "zebra" in capsys.readouterr().err
