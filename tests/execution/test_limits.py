"""Past a limit, input is refused before anything is built from it."""

import json
import shutil
from pathlib import Path

import pytest

import tui_rl
from tui_rl import limits
from tui_rl.errors import InputError

FROZEN = Path(__file__).parents[1] / "data" / "v1"


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"gamma": "0..1/1e12"}, "20,000 configurations"),
        ({"gamma": range(10**12)}, "20,000 configurations"),
        ({"gamma": "0..1/1000", "tau": "0.1..1/1000"}, "1,000,000 configurations"),
        ({"seeds": 1e9}, "1 to 5,000,000"),
        ({"seeds": 3e6, "gamma": [0, 1]}, "6,000,000 trials"),
        ({"seeds": 1e6, "episodes": 1e12}, "even with episodes binned"),
        ({"steps": 1e13}, "steps must be"),
        ({"seed": 2**32}, "seed must be"),
        ({"jobs": 1e6}, "jobs must be"),
        ({"hidden": "100000"}, "1 to 4096"),
        ({"hidden": "4096x4096x4096"}, "the limit is 20,000,000"),
        ({"name": "n" * 201}, "up to 200 characters"),
        ({"name": 5}, "must be text"),
        ({"env": 5}, "a name or a class"),
        ({"env_args": {"max_episode_steps": 1e12}}, "max_episode_steps must be"),
    ],
)
def test_a_request_is_refused_and_nothing_is_saved(asked, cause, folder):
    with pytest.raises(InputError, match=cause):
        tui_rl.run("a2c", **asked)
    assert not folder.exists()


@pytest.mark.parametrize(
    ("name", "size", "read", "cause"),
    [("a.json", 2**33, tui_rl.load, "zero bytes"), ("a.toml", 2**23, tui_rl.study, "8 MiB")],
)
def test_a_huge_file_is_refused(name, size, read, cause, tmp_path):
    with (tmp_path / name).open("wb") as sparse:
        sparse.truncate(size + 1)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name)


def test_a_huge_study_is_refused_before_its_last_grid(tmp_path):
    grid = '[[grid]]\nalgorithm = "td-lambda"\nalpha = "0..1/15000"\n'
    (tmp_path / "a.toml").write_text(grid * 5000)
    with pytest.raises(InputError, match="30,000 configurations"):
        tui_rl.study(tmp_path / "a.toml")


def test_deep_nesting_in_a_run_is_refused(tmp_path):
    text = (FROZEN / "finished.json").read_text()
    (tmp_path / "a.json").write_text(text.replace('"cartpole"', "[" * 500 + "]" * 500))
    with pytest.raises(InputError, match="nested more than 32 deep"):
        tui_rl.load(tmp_path / "a.json")


@pytest.mark.parametrize("claim", [{"seeds": 2**50}, {"episodes": 2**50}, {"first_seed": 5}])
def test_a_saved_run_meets_the_same_limits_before_it_trains(claim, tmp_path):
    data = json.loads((FROZEN / "search.json").read_text())
    data["header"] |= claim | {"status": "stopped"}
    (tmp_path / "a.json").write_text(json.dumps(data))
    with pytest.raises(InputError, match=r"must be|would have saved"):
        tui_rl.resume(tmp_path / "a.json")


def test_an_extension_meets_the_limits(tmp_path):
    with pytest.raises(InputError, match="episodes must be"):
        tui_rl.resume(shutil.copy(FROZEN / "grid.json", tmp_path), episodes=10**13)


def test_a_budget_of_steps_stops_at_the_limit_of_rows(monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 100)
    with pytest.warns(UserWarning, match="limit of 100 rows"):
        assert tui_rl.run("td-lambda", steps=1e12).status == "stopped"
