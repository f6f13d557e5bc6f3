"""Importing CSV logs. The expected values are typed here, or come from pandas."""

import json
import os
import shutil
import sys

import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.exchange import LOGS, NAN, content, imported, points, read, rewards, write_monitor

from tui_rl import limits
from tui_rl.errors import InputError
from tui_rl.exchange.importing import bounds, sources
from tui_rl.runs.model import FINISHED
from tui_rl.runs.storage import store


def test_monitor():
    (record,) = read(LOGS / "monitor.csv")
    (config,) = record.configs
    expected = pandas.read_csv(LOGS / "monitor.csv", skiprows=1)
    assert rewards(config) == expected.r.tolist()
    assert config.series("length").tolist() == expected.l.tolist()
    assert (config.steps[0], config.statuses[0]) == (expected.l.sum(), FINISHED)
    assert config.clocks[0][0] == (15, 10.718)
    assert config.clocks[0][-1] == (expected.l.sum(), round(expected.t.max(), 4))
    assert len(config.clocks[0]) < len(expected)
    header = record.header
    assert (header.name, header.status, header.pid) == ("logs monitor", "finished", None)
    assert (config.env, config.threshold, config.episodes[0]) == ("CartPole-v1", 475, len(expected))


def test_an_imported_run_can_be_saved(tmp_path):
    saved = store.Store(tmp_path).add(read(LOGS / "progress.csv")[0])
    header = store.load(saved.path).header
    assert (header.env_steps, header.train_seconds) == (4000, 11)
    logged = pandas.read_csv(LOGS / "progress.csv")
    last_sixth = logged[logged["time/total_timesteps"] > 4000 * 5 / 6]
    assert header.score == pytest.approx(last_sixth["rollout/ep_rew_mean"].mean())


def test_zoo_envs_are_merged_by_time(tmp_path):
    folder = shutil.copytree(LOGS / "zoo", tmp_path / "ppo" / "CartPole-v1_1")
    shutil.copy(LOGS / "progress.csv", folder)
    episodes = []
    for path in folder.glob("*.monitor.csv"):
        start = json.loads(path.read_text().splitlines()[0][1:])["t_start"]
        episodes += [
            (start + row.t, row.r) for row in pandas.read_csv(path, skiprows=1).itertuples()
        ]
    (config,) = read(folder)[0].configs
    assert (config.algorithm, config.seeds, config.settings) == ("ppo", [0], {})
    assert rewards(config) == [reward for _, reward in sorted(episodes)]


def test_envs_that_start_late_or_have_no_episode_yet(tmp_path):
    write_monitor(tmp_path / "0.monitor.csv", "1,1,5\n3,1,20\n")
    write_monitor(tmp_path / "1.monitor.csv", "2,1,1\n", start=110)
    write_monitor(tmp_path / "2.monitor.csv", "")
    (config,) = read(tmp_path)[0].configs
    assert rewards(config) == [1, 2, 3]
    assert config.clocks == {0: [(1, 5), (2, 11), (3, 20)]}


def test_monitors_that_cannot_be_merged(tmp_path):
    write_monitor(tmp_path / "0.monitor.csv", "1,1,5\n")
    write_monitor(tmp_path / "1.monitor.csv", "1,1,5\n", env="Other-v0")
    with pytest.raises(InputError, match="different envs: 'Mine-v0' and 'Other-v0'"):
        read(tmp_path)
    (tmp_path / "1.monitor.csv").write_text("r,l,t\n1,1,5\n")
    with pytest.raises(InputError, match=r"1\.monitor\.csv: no t_start"):
        read(tmp_path)


def test_a_folder_of_runs_gives_a_configuration_each(tmp_path):
    write_monitor(tmp_path / "dqn" / "Mine-v0_1" / "0.monitor.csv", "1,1,5\n")
    write_monitor(tmp_path / "dqn" / "Mine-v0_2" / "0.monitor.csv", "2,1,5\n")
    (record,) = read(tmp_path)
    assert [(c.algorithm, c.settings, rewards(c)) for c in record.configs] == [
        ("dqn", {"log": "dqn/Mine-v0_1"}, [1]),
        ("dqn", {"log": "dqn/Mine-v0_2"}, [2]),
    ]


def test_a_module_that_a_log_names_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "named_in_log.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    write_monitor(tmp_path / "monitor.csv", "1,1,5\n", env="named_in_log:CartPole-v1")
    assert read(tmp_path)[0].configs[0].threshold is None
    assert "named_in_log" not in sys.modules


def test_progress():
    (record,) = read(LOGS / "progress.csv")
    (config,) = record.configs
    assert (config.env, config.episodes[0], config.steps[0]) == ("unknown", 0, 4000)
    assert "episodes" not in config.tables and "length" not in config.metrics
    check_logged_by_step(config, "rollout/ep_rew_mean", "reward")
    check_logged_by_step(config, "train/value_loss", "value_loss")
    check_logged_by_step(config, "eval/mean_reward", "eval_reward")


def check_logged_by_step(config, column, series):
    logged = pandas.read_csv(LOGS / "progress.csv")
    logged = logged[["time/total_timesteps", column]].dropna()
    np.testing.assert_allclose(points(config, series), logged, rtol=1e-12)


@pytest.mark.parametrize("monitors", ["monitor.csv", "zoo/*"])
def test_monitor_and_progress_files_make_one_trial(monitors, tmp_path):
    for path in LOGS.glob(monitors):
        shutil.copy(path, tmp_path)
    (alone,) = read(tmp_path)[0].configs
    (tmp_path / "progress.csv").touch()  # as it is until the first row is logged
    assert content(read(tmp_path)[0].configs[0]) == content(alone)
    shutil.copy(LOGS / "progress.csv", tmp_path)
    ((config,),) = (record.configs for record in read(tmp_path))
    assert points(config, "reward", "episode") == points(alone, "reward", "episode")
    check_logged_by_step(config, "train/value_loss", "value_loss")
    check_logged_by_step(config, "eval/mean_reward", "eval_reward")


@pytest.mark.parametrize(
    ("name", "axis", "expected", "episodes", "steps"),
    [
        ("every_100.csv", "episode", [(100, 5), (200, 20), (300, 80), (400, 150)], 400, 0),
        ("env_step.csv", "step", [(0, -5), (1000, 0), (2000, 5)], 0, 2000),
        ("evaluations_by_step.csv", "step", [(0, 1), (5000, 50), (10000, 90)], 0, 10000),
    ],
)
def test_each_value_is_where_the_file_puts_it(name, axis, expected, episodes, steps):
    (config,) = read(LOGS / name)[0].configs
    assert (config.table_of("reward").axis, points(config, "reward", axis)) == (axis, expected)
    assert (config.metrics, config.episodes[0], config.steps[0]) == (["reward"], episodes, steps)


def test_a_log_of_evaluations_is_scored_on_them(tmp_path):
    (record,) = imported(tmp_path, "timesteps,eval/mean_reward\n600,1\n1200,7\n")
    assert points(record.configs[0], "eval_reward") == [(600, 1), (1200, 7)]
    assert store.Store(tmp_path).add(record).header.score == 7


def test_losses_keep_their_own_steps(tmp_path):
    text = "step,reward,length,loss\n5,,,0.1\n30,1,8,\n50,2,9,\n60,,,0.2\n"
    (config,) = imported(tmp_path, text)[0].configs
    assert points(config, "reward") == [(30, 1), (50, 2)]
    assert points(config, "length", "episode") == [(1, 8), (2, 9)]
    assert (points(config, "loss"), config.steps[0]) == ([(5, 0.1), (60, 0.2)], 60)


def test_each_configuration_has_its_env(tmp_path):
    (record,) = imported(tmp_path, "env,reward\nCartPole-v1,1\nAcrobot-v1,2\n")
    assert [(c.env, c.threshold, c.settings) for c in record.configs] == [
        ("CartPole-v1", 475, {}),
        ("Acrobot-v1", -100, {}),
    ]


def each_line(change):
    return lambda text: "\n".join(map(change, text.splitlines()))


def quote_cells(line):
    return ",".join('"' + cell.replace('"', '""') + '"' for cell in line.split(","))


SPREADSHEET_CHANGES = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: each_line(quote_cells)(text).replace(".", ","),
    "byte-order mark": lambda text: "\ufeff" + text,
    "capitals": lambda text: text.upper().replace("CARTPOLE-V1", "CartPole-v1"),
    "empty rows": lambda text: text.replace("\n", "\n,,\n \n"),
    "title": lambda text: "Reward, by episode\n\n" + text,
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "empty last column": each_line(lambda line: line + ","),
    "reversed columns": each_line(lambda line: ",".join(line.split(",")[::-1])),
}


@pytest.mark.parametrize("name", ["monitor.csv", "progress.csv"])
@pytest.mark.parametrize("change", SPREADSHEET_CHANGES)
def test_a_spreadsheet_changes_nothing(name, change, tmp_path, monkeypatch):
    (clean,) = read(LOGS / name)
    monkeypatch.setattr(sources, "BLOCK", 301)
    (record,) = imported(tmp_path, SPREADSHEET_CHANGES[change]((LOGS / name).read_text()))
    assert content(record.configs[0]) == content(clean.configs[0])
    assert record.details.imported_from == clean.details.imported_from


@pytest.mark.parametrize(
    ("text", "axis", "expected"),
    [
        ("reward\n1\n2,5\n", "episode", {"reward": [1, 2.5]}),
        (",Episode Return,note\n0,1,good\n1,−2,\n", "episode", {"reward": [1, -2]}),
        ("my_reward,steps\n1,30\n2,20\n", "episode", {"reward": [1, 2], "length": [30, 20]}),
        ("reward,steps\n1,30\n2,50\n", "step", {"reward": [1, 2], "step": [30, 50]}),
        ("episodic_return,step\n1,30\n2,30\n", "episode", {"reward": [1, 2], "step": [30, 30]}),
        ("step,reward,loss\n5,,0.1\n30,1,\n50,2,\n", "step", {"reward": [1, 2], "step": [30, 50]}),
        (
            "step,avg_reward,length\n100,1,9.5\n300,2,9.5\n",
            "step",
            {"reward": [1, 2], "step": [100, 300], "logged_length": [9.5, 9.5]},
        ),
        ("episode,reward\n2,20\n0,0\n1,10\n", "episode", {"reward": [0, 10, 20]}),
        (
            "episode,reward,length\n1,1,5\n2,2,5\n3,3,5\n5,5,5\n",
            "episode",
            {"reward": [1, 2, 3, NAN, 5], "length": [5, 5, 5, NAN, 5]},
        ),
        ("reward_std,reward_mean\n9,1\n", "episode", {"reward": [1], "reward_std": [9]}),
        (
            "episode,step,reward\n100,900,1\n200,2500,2\n",
            "episode",
            {"reward": [1, 2], "episode": [100, 200], "step": [900, 2500]},
        ),
        ("r,l,t\ninf,1,10\n2,1,9\n1,1,3\n", "episode", {"reward": [1, 2, NAN], "length": [1] * 3}),
        ("reward,length\n1.500,2\n", "episode", {"reward": [1.5], "length": [2]}),
        ("reward;length\n1,500;2\n0,5;2\n", "episode", {"reward": [1.5, 0.5], "length": [2, 2]}),
    ],
)
def test_any_table_with_a_reward(text, axis, expected, tmp_path):
    table = imported(tmp_path, text)[0].configs[0].table_of("reward")
    np.testing.assert_equal({name: table.column(name) for name in table.columns}, expected)
    assert table.axis == axis


def test_seeds_and_labels_split_a_table(tmp_path):
    text = "config,seed,reward,won\nA,7,1,False\nA,2,2,True\nB,2,3,False\nA,7,4,True\n"
    first, second = imported(tmp_path, text)[0].configs
    assert (first.settings, first.seeds, rewards(first, 1)) == ({"config": "A"}, [2, 7], [1, 4])
    assert first.series("won", 1).tolist() == [0, 1]
    assert (second.settings, rewards(second)) == ({"config": "B"}, [3])


@pytest.mark.parametrize(
    ("times", "seconds"), [((2, 5), 5), ((5, 2), 0), ((1.8e9, 1.8e9 + 3), 3), (("May", "June"), 0)]
)
def test_only_a_running_clock_gives_the_time(times, seconds, tmp_path):
    (record,) = imported(tmp_path, "reward,length,time\n1,1,{}\n1,1,{}\n".format(*times))
    assert record.header.train_seconds == seconds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("a,b\n1,2\n", "no reward column"),
        ("reward,length\n", "no rows"),
        ("reward,length\n,2\n", "the reward column has no values"),
        ("reward,Reward\n1,2\n", "line 1: 2 columns are named 'reward'"),
        ("left_reward,right_reward\n1,2\n", "of 'left_reward', 'right_reward'. .* --reward"),
        ("title\nr,l,x\n1,1,1\n\n1,1\n", "line 5: the header has 3 columns, but this row has 2"),
        ("r,l,t\n1,5,1,1\n", "line 2: the header has 3 columns, but this row has 4"),
        ('reward,note\n1,"two\nlines"\n#REF!,\n', "line 4: '#REF!' in column 'reward' is not a"),
        ("reward,loss\n1,1\n1,2\n1,oops\n", "line 4: 'oops' in column 'loss' is not a number"),
        ('reward,note\n1,a\n2,"b\n3,c\n', "line 3: a quotation mark is out of place"),
        ("r;l;t\n1;1;10.718.016\n", "line 2: .* Remove the thousands separators"),
        ("reward;length\n1;5\n1,500;5\n", "line 3: '1,500' .* decimal mark or a thousands"),
        ("reward;length\n0,5;1.000\n", "line 2: '1.000' .* decimal mark or a thousands"),
        ("reward;length\n5;1.000\n", "line 2: '1.000' .* decimal mark or a thousands"),
        ('reward,length\n0.5,"1,000"\n', "line 2: '1,000' .* decimal mark or a thousands"),
        ("reward\tstep\n5\t4.000\n", "line 2: '4.000' .* decimal mark or a thousands"),
        ("run,reward\na,1\nb,2\nTotal,3\n", "line 4: 'Total' .* sums up the rest"),
        ("r,l,t\n", "no rows"),
        ("reward,length\n1,-2\n", "line 2: 'length' must be a whole number"),
        ("reward,seed\n1,0\n1,\n", "line 3: column 'seed' has no value"),
        ("episode,reward\n1,1\n1,1\n", "line 3: episode 1 is also on line 2"),
        ("step,reward\n10,1\n5,1\n", "line 3: 'step' goes backwards"),
        ("step,reward\n10,1\n,2\n", "line 3: column 'step' has no value"),
        ("reward\n1\n".encode("utf-16"), "not UTF-8"),
        pytest.param("reward\n" + "1" * 200_000, "line 2 has 100,000 characters", id="long line"),
        pytest.param("reward" + ",x" * 1000, "1,001 columns, and the limit is 1,000", id="wide"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(text, message, tmp_path):
    with pytest.raises(InputError, match=rf"log\.csv: .*{message}"):
        imported(tmp_path, text)


@pytest.mark.parametrize(
    ("module", "limit", "unit"),
    [
        (bounds, "BYTES", "bytes"),
        (bounds, "FILES", "files"),
        (bounds, "VALUES", "cells"),
        (limits, "ROWS", "lines"),
    ],
)
def test_limits(module, limit, unit, monkeypatch):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(InputError, match=f"too large: at least .* {unit}.* the limit is 5"):
        read(LOGS / "zoo")


def test_paths_that_hold_no_log(tmp_path):
    with pytest.raises(InputError, match=r"found no monitor\.csv"):
        read(tmp_path)
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "missing.csv")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        read(tmp_path / "pipe")


HEADINGS = ["r", "l", "t", "reward", "mean_reward", "seed", "episode", "step", "steps", "env", "x"]
CELLS = ["", "0", "1", "2", "3", "-1", "0.5", "1e308", "-1e308", "nan", "inf", "a", '"', "\0"]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(HEADINGS), min_size=1, max_size=5, unique=True), st.data())
def test_any_table_gives_a_run_or_a_message(tmp_path_factory, heading, data):
    row = st.lists(st.sampled_from(CELLS), min_size=len(heading), max_size=len(heading))
    text = "\n".join(map(",".join, [heading, *data.draw(st.lists(row, max_size=4))]))
    try:
        records = imported(tmp_path_factory.getbasetemp(), text)
    except InputError as error:
        assert "log.csv: " in str(error)
    else:
        assert all(config.metrics for record in records for config in record.configs)
