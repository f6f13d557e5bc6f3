"""The table of episodes: as a DataFrame, as CSV, and imported again."""

import csv
import io
import math
import re

import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_import import NAN, imported, make_config, make_record, rewards

from tui_rl.errors import InputError
from tui_rl.exchange import table


def exported(*records):
    file = io.BytesIO()
    table.write_csv(records, file)
    return file.getvalue().decode()


def cells(text, separator=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))


@pytest.fixture
def record():
    a2c = make_config(
        "a2c",
        {"lr": 0.001, "entropy": 0.01, "n_steps": "mc", "twin": True, "clip": None},
        {3: [[10, 10, 0.69], [20, -2.5, NAN]], 4: [[30, 30, 0.5]], 5: []},
        ["entropy"],
    )
    dqn = make_config("dqn", {"lr": 1.0, "hidden": "32x16"}, {3: [[7, -0.0, 4]]}, ["value_loss"])
    return make_record(a2c, dqn, id="abc")


def test_csv_has_a_row_for_each_episode(record):
    assert exported(record).splitlines() == [
        "run,algorithm,env,config,seed,episode,length,reward,rms_error,measured_entropy,value_loss,"
        "lr,entropy,n_steps,twin,clip,hidden",
        "abc,a2c,CartPole-v1,a2c,3,1,10,10,,0.69,,0.001,0.01,mc,true,none,",
        "abc,a2c,CartPole-v1,a2c,3,2,20,-2.5,,,,0.001,0.01,mc,true,none,",
        "abc,a2c,CartPole-v1,a2c,4,1,30,30,,0.5,,0.001,0.01,mc,true,none,",
        "abc,dqn,CartPole-v1,dqn,3,1,7,0,,,4,1,,,,,32x16",
    ]


def test_frame_is_what_pandas_reads_from_the_csv(record):
    expected = pandas.read_csv(io.StringIO(exported(record)))
    pandas.testing.assert_frame_equal(table.frame([record]), expected, check_dtype=False)
    assert table.frame([record]).lr.dtype == float


def test_a_run_with_no_episodes_gives_only_the_header():
    for empty in (make_record(), make_record(make_config("a2c", {}, {0: []}))):
        columns = ["run", "algorithm", "env", "config", "seed", "episode", "length", "reward"]
        assert cells(exported(empty)) == [[*columns, "rms_error"]]
        assert table.frame([empty]).shape == (0, 9)


def test_rows_stay_in_order_across_batches(monkeypatch):
    monkeypatch.setattr(table, "ROWS_AT_ONCE", 4)
    counts = {0: 0, 1: 5, 2: 0, 3: 3, 4: 6}
    trials = {seed: [[1, 100 * seed + k] for k in range(n)] for seed, n in counts.items()}
    rows = cells(exported(make_record(make_config("a2c", {}, trials))))[1:]
    assert [[int(row[k]) for k in (4, 5, 7)] for row in rows] == [
        [seed, k + 1, 100 * seed + k] for seed, n in counts.items() for k in range(n)
    ]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", "a;=1", "a\n=1"])
@pytest.mark.parametrize("separator", ",;")
def test_no_text_acts_as_a_formula(text, separator):
    config = make_config(text, {text: text, "shift": -1.5}, {0: [[1, -3, 2]]}, [text + "m"])
    content = exported(make_record(config, env=text, id=text))
    starts = {c for row in cells(content, separator) for c in row if re.match(r"\s*[=+@-]", c)}
    assert starts == ({"-3", "-1.5"} if separator == "," else set())


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("='+-@;\t\r\n \"a", max_size=8))
def test_guarding_text_can_be_undone(text):
    assert table.from_plain_text(table.as_plain_text(text)) == text


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20))
def test_numbers_are_written_exactly(values):
    record = make_record(make_config("a2c", {}, {0: [[1, value] for value in values]}))
    assert [float(row[7]) for row in cells(exported(record))[1:]] == values


def test_an_export_comes_back(record, tmp_path):
    (back,) = imported(tmp_path, exported(record))
    a2c, dqn = back.configs
    assert (back.header.env, back.header.first_seed, back.header.seeds) == ("CartPole-v1", 3, 2)
    assert (a2c.algorithm, a2c.seeds, dqn.algorithm, dqn.seeds) == ("a2c", [3, 4], "dqn", [3])
    assert [c.settings for c in back.configs] == [c.settings for c in record.configs]
    assert a2c.metrics == ["length", "reward", "entropy"]
    assert dqn.metrics == ["length", "reward", "value_loss"]
    np.testing.assert_equal(a2c.grid("entropy"), [[0.69, NAN], [0.5, NAN]])
    assert rewards(a2c) == [10, -2.5]
    assert a2c.steps.tolist() == [30, 30]


def test_an_export_comes_back_from_a_german_spreadsheet(record, tmp_path):
    header, *rows = exported(record).replace(",", ";").replace(".", ",").splitlines()
    saved = "\r\n".join(["\ufeff" + header.title().replace("_", " "), *rows]).replace(
        "true", "TRUE"
    )
    (back,) = imported(tmp_path, saved)
    assert [c.settings for c in back.configs] == [c.settings for c in record.configs]
    assert rewards(back.configs[0]) == [10, -2.5]


def test_a_row_of_totals_is_not_a_trial(record, tmp_path):
    with pytest.raises(InputError, match="line 6: column 'algorithm' has no value"):
        imported(tmp_path, exported(record) + "Total,,,,13,5,67,37.5,,,,,,,,,\n")


def test_names_that_clash_come_back(tmp_path):
    chosen = {"length": 3, "steps": 5, "measured_x": "=A1", "gain": 2, "env.desc": ["SF", "FG"]}
    metrics = ["gain", "seed", "setting_y"]
    config = make_config("mine", chosen, {0: [[1, 2, 3, 4, 5], [6, 7, 8, 9, 10]]}, metrics)
    text = exported(make_record(config))
    assert len(set(cells(text)[0])) == len(cells(text)[0])
    (back,) = imported(tmp_path, text)[0].configs
    assert (back.settings, back.metrics) == (chosen, config.metrics)
    np.testing.assert_equal(back.table, config.table)


def test_runs_on_one_env_join_and_other_envs_part(tmp_path):
    def run(name, env, reward):
        return make_record(make_config("ppo", {"lr": 0.1}, {0: [[1, reward]]}), id=name, env=env)

    text = exported(
        run("a", "CartPole-v1", 1), run("b", "Acrobot-v1", 2), run("c", "CartPole-v1", 3)
    )
    cartpole, acrobot = imported(tmp_path, text)
    assert [(c.settings["run"], rewards(c)) for c in cartpole.configs] == [("a", [1]), ("c", [3])]
    assert (acrobot.header.env, acrobot.details.threshold) == ("Acrobot-v1", -100)
    assert acrobot.configs[0].settings == {"lr": 0.1}


def test_a_configuration_sampled_twice_counts_once(tmp_path):
    twins = [make_config("a2c", {"lr": 0.1}, {0: [[1, 5], [1, 6]]}) for _ in range(2)]
    (back,) = imported(tmp_path, exported(make_record(*twins)))
    assert list(map(rewards, back.configs)) == [[5, 6]]
    twins[1].table[1, 0, 1] = math.pi
    with pytest.raises(InputError, match="line 5: episode 2 is also on line 3"):
        imported(tmp_path, exported(make_record(*twins)))


def test_means_and_prediction_runs_keep_their_meaning(tmp_path):
    walk = make_record(make_config("td", {}, {0: [[9, 1, 0.4], [5, -1, 0.3]]}, ["rms_error"]))
    means = make_record(make_config("ppo", {}, {0: [[500, 20.5], [500, 30.5]]}))
    means.details.averaged = True
    first, second = imported(tmp_path, exported(walk, means))
    assert (first.details.averaged, first.header.score_name) == (False, "mean_rms")
    assert (second.details.averaged, second.header.score_name) == (True, "final_reward")
    assert second.configs[0].settings == {}
