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
from support.exchange import (
    LOGS,
    NAN,
    exported,
    imported,
    make_config,
    make_record,
    make_table,
    points,
    read,
    rewards,
)

from tui_rl.errors import InputError
from tui_rl.exchange import table
from tui_rl.exchange.export import export
from tui_rl.runs.model import DIVERGED
from tui_rl.runs.scores import ERROR_SCORES


def cells(text, separator=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))


def as_text(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def without_about(*records):
    return as_text(row[:-1] for row in cells(exported(*records)))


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
    assert without_about(record).splitlines() == [
        "run,algorithm,env,config,seed,episode,length,reward,rms_error,measured_entropy,value_loss,"
        "lr,entropy,n_steps,twin,clip,hidden,status",
        "abc,a2c,CartPole-v1,a2c,3,1,10,10,,0.69,,0.001,0.01,mc,true,none,,finished",
        "abc,a2c,CartPole-v1,a2c,3,2,20,-2.5,,,,0.001,0.01,mc,true,none,,finished",
        "abc,a2c,CartPole-v1,a2c,4,1,30,30,,0.5,,0.001,0.01,mc,true,none,,finished",
        "abc,dqn,CartPole-v1,dqn,3,1,7,0,,,4,1,,,,,32x16,finished",
    ]


def test_frame_is_what_pandas_reads_from_the_csv(record):
    expected = pandas.read_csv(io.StringIO(exported(record)))
    assert expected.pop("about").notna().all()  # or dropna would leave one row
    pandas.testing.assert_frame_equal(table.frame([record]), expected, check_dtype=False)
    assert table.frame([record]).lr.dtype == float


def test_a_run_with_no_episodes_gives_only_the_header(tmp_path):
    for empty in (make_record(), make_record(make_config("a2c", {}, {0: []}))):
        columns = ["run", "algorithm", "env", "config", "seed", "episode", "length", "reward"]
        assert cells(exported(empty)) == [[*columns, "rms_error", "status", "about"]]
        assert table.frame([empty]).shape == (0, 10)
        with pytest.raises(InputError, match="the run ended no episode"):
            imported(tmp_path, exported(empty))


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
    config = make_config(
        text, {text: text, "shift": -1.5}, {0: [[1, -3, 2]]}, [text + "m"], env=text
    )
    content = exported(make_record(config, id=text, name=text))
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


@pytest.mark.parametrize(("write", "seeds"), [(exported, [3, 4, 5]), (without_about, [3, 4])])
def test_an_export_comes_back(record, write, seeds, tmp_path):
    (back,) = imported(tmp_path, write(record))
    a2c, dqn = back.configs
    assert (a2c.env, back.experiment.seed, back.experiment.seeds) == ("CartPole-v1", 3, len(seeds))
    assert (a2c.algorithm, a2c.seeds, dqn.algorithm, dqn.seeds) == ("a2c", seeds, "dqn", [3])
    assert [c.settings for c in back.configs] == [c.settings for c in record.configs]
    assert a2c.metrics == ["length", "reward", "entropy"]
    assert dqn.metrics == ["length", "reward", "value_loss"]
    np.testing.assert_equal(a2c.grid("entropy")[:2], [[0.69, NAN], [0.5, NAN]])
    assert rewards(a2c) == [10, -2.5]
    assert a2c.steps.tolist()[:2] == [30, 30]


@pytest.mark.parametrize("write", [exported, without_about])
def test_an_export_comes_back_from_a_german_spreadsheet(record, write, tmp_path):
    header, *rows = cells(write(record))
    rows = [
        [
            re.sub(r"^(-?\d+)\.", r"\1,", c).replace("true", "TRUE") if len(c) < 20 else c
            for c in row
        ]
        for row in rows
    ]
    header = [cell.title().replace("_", " ") for cell in header]
    (back,) = imported(tmp_path, "\ufeff" + as_text([header, *reversed(rows)], ";"))
    back.configs.sort(key=lambda config: config.algorithm)
    assert [c.settings for c in back.configs] == [c.settings for c in record.configs]
    assert rewards(back.configs[0]) == [10, -2.5]


def test_stray_spaces_and_headings_as_words_change_nothing(record, tmp_path):
    text = exported(record).replace("value_loss,", "Value Loss,", 1).replace("abc,", "abc ,", 1)
    a2c, dqn = imported(tmp_path, text)[0].configs
    assert (rewards(a2c), dqn.series("value_loss").tolist()) == ([10, -2.5], [4])


def test_a_long_trial_comes_back(tmp_path):
    trials = {seed: [[1, seed + k] for k in range(1500)] for seed in (0, 1)}
    (back,) = imported(tmp_path, exported(make_record(make_config("a2c", {}, trials))))[0].configs
    assert back.grid("reward").tolist() == [list(range(1500)), list(range(1, 1501))]


def test_a_row_of_totals_is_not_a_trial(record, tmp_path):
    with pytest.raises(InputError, match="line 6: 'Total' in column 'run' sums up"):
        imported(tmp_path, exported(record) + "Total,,,,13,5,67,37.5,,,,,,,,,,,\n")


@pytest.mark.parametrize("write", [exported, without_about])
def test_names_that_clash_come_back(write, tmp_path):
    chosen = {"length": 3, "steps": 5, "measured_x": "=A1", "gain": 2, "env.desc": ["SF", "FG"]}
    chosen |= {"status": "x", "about": 1, "step": 2}
    metrics = ["gain", "seed", "setting_y"]
    config = make_config("mine", chosen, {0: [[1, 2, 3, 4, 5], [6, 7, 8, 9, 10]]}, metrics)
    text = write(make_record(config))
    assert len(set(cells(text)[0])) == len(cells(text)[0])
    (back,) = imported(tmp_path, text)[0].configs
    assert (back.settings, back.metrics) == (chosen, config.metrics)
    np.testing.assert_equal(back.tables["episodes"].values, config.tables["episodes"].values)


def test_runs_on_one_env_join_and_other_envs_part(tmp_path):
    def run(name, env, reward):
        return make_record(make_config("ppo", {"lr": 0.1}, {0: [[1, reward]]}, env=env), id=name)

    text = exported(
        run("a", "CartPole-v1", 1), run("b", "Acrobot-v1", 2), run("c", "CartPole-v1", 3)
    )
    cartpole, acrobot = imported(tmp_path, text)
    assert [(c.settings["run"], rewards(c)) for c in cartpole.configs] == [("a", [1]), ("c", [3])]
    assert acrobot.experiment.env == ["Acrobot-v1"]
    assert acrobot.configs[0].settings == {"lr": 0.1}


def test_a_configuration_that_was_drawn_twice(tmp_path):
    twins = [make_config("a2c", {"lr": 0.1}, {0: [[1, 5], [1, 6]]}) for _ in range(2)]
    (back,) = imported(tmp_path, exported(make_record(*twins)))
    assert list(map(rewards, back.configs)) == [[5, 6], [5, 6]]
    (back,) = imported(tmp_path, without_about(make_record(*twins)))
    assert list(map(rewards, back.configs)) == [[5, 6]]
    twins[1].tables["episodes"].values[1, 0, 1] = math.pi
    with pytest.raises(InputError, match="line 5: episode 2 is also on line 3"):
        imported(tmp_path, exported(make_record(*twins)))


@pytest.mark.parametrize("write", [exported, without_about])
def test_means_and_prediction_runs_keep_their_meaning(write, tmp_path):
    walk = make_record(make_config("td", {}, {0: [[9, 1, 0.4], [5, -1, 0.3]]}, ["rms_error"]))
    walk.details.scores = [*ERROR_SCORES]
    (means,) = imported(tmp_path, "step,mean_reward\n500,20.5\n1200,30.5\n")
    rows = table.frame([means])[["episode", "length", "reward", "averaged", "step"]]
    assert rows.to_numpy().tolist() == [[1, 500, 20.5, True, 500], [2, 700, 30.5, True, 1200]]
    first, second = imported(tmp_path, write(walk, means))
    assert [run.details.scores[0].name for run in (first, second)] == ["mean_rms", "final_reward"]
    assert points(second.configs[0], "reward") == [(500, 20.5), (1200, 30.5)]
    assert (second.configs[0].settings, second.configs[0].episodes[0]) == ({}, 0)


def test_a_metric_that_never_changes_stays_a_metric(tmp_path):
    config = make_config("mine", {"gain": 2}, {0: [[1, 2, 0], [3, 4, 0]]}, ["crashes"])
    (back,) = imported(tmp_path, exported(make_record(config)))[0].configs
    assert (back.settings, back.series("crashes").tolist()) == ({"gain": 2}, [0, 0])


def test_exports_with_neither_status_nor_about():
    expected = pandas.read_csv(LOGS / "plain_export.csv")
    (record,) = read(LOGS / "plain_export.csv")
    assert [(c.settings["alpha"], c.seeds) for c in record.configs] == [
        (0.1, [0, 1]),
        (0.5, [0, 1]),
    ]
    assert np.ravel([c.grid("reward") for c in record.configs]).tolist() == expected.reward.tolist()
    (means,) = read(LOGS / "plain_export_means.csv")[0].configs
    assert points(means, "reward") == points(read(LOGS / "progress.csv")[0].configs[0], "reward")


@pytest.mark.parametrize("deleted", [1, 2])
def test_an_edited_export_is_read_as_it_stands(record, deleted, tmp_path):
    record.configs[0].statuses[1] = DIVERGED
    rows = cells(exported(record))
    del rows[deleted]
    a2c, _ = imported(tmp_path, as_text(rows))[0].configs
    np.testing.assert_equal(rewards(a2c), [NAN, -2.5] if deleted == 1 else [10])
    assert a2c.statuses[1] == DIVERGED


def test_a_long_description_is_cut_into_cells(record, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "CELL_LENGTH", 10)
    header, *rows = cells(exported(record))
    assert [row[-1][:4] for row in rows] == ["1/4 ", "2/4 ", "3/4 ", "4/4 "]
    assert imported(tmp_path, as_text([header, *rows[::-1]]))[0].configs[0].seeds == [3, 4, 5]
    rows[2][-1] = "3/4 }{"
    with pytest.raises(InputError, match="column 'about' is damaged"):
        imported(tmp_path, as_text([header, *rows]))


def test_the_tidy_table_has_every_series_on_its_own_axis(tmp_path):
    config = make_config("=a", {"value": True, "clip": None}, {3: [[10, 1], [20, NAN]], 4: []})
    config.tables["steps"] = make_table("step", ["step", "train/loss"], [[[8, 0.5]], [[8, 0.25]]])
    record = make_record(config, id="abc")
    assert export([record], tmp_path / "a.series.csv").read_text().splitlines() == [
        "run,algorithm,env,config,seed,series,axis,x,step,value,setting_value,clip",
        "abc,'=a,CartPole-v1,'=a,3,length,episode,1,10,10,true,none",
        "abc,'=a,CartPole-v1,'=a,3,length,episode,2,30,20,true,none",
        "abc,'=a,CartPole-v1,'=a,3,reward,episode,1,10,1,true,none",
        "abc,'=a,CartPole-v1,'=a,3,train/loss,step,8,8,0.5,true,none",
        "abc,'=a,CartPole-v1,'=a,4,train/loss,step,8,8,0.25,true,none",
    ]
    assert table.frame([record], tidy=True).value.tolist() == [10, 20, 1, 0.5, 0.25]
    assert table.frame([make_record()], tidy=True).shape == (0, 10)
    assert "train/loss" not in table.frame([record])
    with pytest.raises(InputError, match="this is a tidy export"):
        read(tmp_path / "a.series.csv")
