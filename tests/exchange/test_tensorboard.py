"""Event files, checked against TensorBoard's own reader and writer."""

import shutil

import numpy as np
import pytest
from support.exchange import (
    LOGS,
    NAN,
    content,
    make_config,
    make_record,
    make_table,
    points,
    read,
    rewards,
    write_log,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tui_rl.errors import InputError
from tui_rl.exchange.tensorboard import write_events
from tui_rl.runs.model import DIVERGED


@pytest.fixture
def record():
    trials = {3: [[10, 0.1, 0.5], [20, -2.5, NAN]], 4: [[30, 30, 0.25]]}
    configs = [
        make_config("a2c", {"lr": lr, "entropy": 0.01, "clip": None}, trials, ["entropy"])
        for lr in (0.001, 0.01)
    ]
    configs[0].seconds[:], configs[0].clocks = [4, 1], {0: [(10, 3.0)]}
    return make_record(*configs, name="my run", id="abc")


def scalars(folder):
    reader = EventAccumulator(str(folder)).Reload()
    return {
        tag: [(point.step, round(point.value, 6)) for point in reader.Scalars(tag)]
        for tag in reader.Tags()["scalars"]
    }


def files_in(folder):
    return sorted(
        str(path.relative_to(folder)) for path in folder.rglob("*") if "tfevents" in path.name
    )


def test_tensorboard_reads_each_trial(record, tmp_path):
    write_events([record], tmp_path)
    assert len(files_in(tmp_path)) == 4
    assert scalars(tmp_path / "my_run_abc" / "1_lr=0.001" / "seed-3") == {
        "length": [(10, 10), (30, 20)],
        "reward": [(10, 0.1), (30, -2.5)],
        "measured_entropy": [(10, 0.5)],
    }


def test_exporting_again_replaces_only_our_files(record, tmp_path):
    write_events([record], tmp_path)
    theirs = "my_run_abc/1_lr=0.001/seed-3/events.out.tfevents.1.theirs"
    (tmp_path / theirs).touch()
    write_events([record], tmp_path)
    assert len(scalars((tmp_path / theirs).parent)["reward"]) == 2
    record.header.name = "renamed"
    write_events([record], tmp_path)
    assert [name for name in files_in(tmp_path) if not name.startswith("renamed_abc")] == [theirs]
    assert len(files_in(tmp_path)) == 5
    assert [path.parent.name for path in tmp_path.rglob("*.json")] == ["renamed_abc"]


@pytest.mark.parametrize("text", ["..", "../../x", "/x", "*", "a\0b", "é" * 200])
def test_names_cannot_lead_out_of_the_folder(text, tmp_path):
    config = make_config(text, {}, {0: [[1, 1]]})
    write_events([make_record(config, name=text, id=text[:64])], tmp_path / "a" / "b")
    (name,) = files_in(tmp_path)
    assert name.startswith("a/b/") and name.count("/") == 5


def test_a_link_in_the_folder_is_not_followed(record, tmp_path):
    write_events([record], tmp_path / "elsewhere")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "my_run_abc").symlink_to(tmp_path / "elsewhere" / "my_run_abc")
    with pytest.raises(InputError, match="symbolic link"):
        write_events([record], tmp_path / "out")
    assert len(files_in(tmp_path / "elsewhere")) == 4


def test_series_are_at_their_own_steps(tmp_path):
    config = make_config("ppo", {}, {0: [[10, 1, 40], [10, 2, 44]]}, ["step"])
    config.tables["steps"] = make_table("step", ["step", "train/loss"], [[[8, 0.5], [64, 0.25]]])
    write_events([make_record(config)], tmp_path)
    assert scalars(next(tmp_path.glob("*/*/*"))) == {
        "length": [(40, 10), (44, 10)],
        "reward": [(40, 1), (44, 2)],
        "train/loss": [(8, 0.5), (64, 0.25)],
    }


def test_an_export_comes_back(record, tmp_path):
    write_events([record], tmp_path)
    (back,) = read(tmp_path)
    expected = [content(config) | {"backend": "imported"} for config in record.configs]
    assert list(map(content, back.configs)) == expected


def test_part_of_an_export_comes_back(record, tmp_path):
    record.configs[0].statuses[1] = DIVERGED
    write_events([record], tmp_path)
    (config,) = read(tmp_path / "my_run_abc" / "1_lr=0.001")[0].configs
    for name in ("algorithm", "env", "settings", "seeds", "statuses", "steps", "seconds"):
        np.testing.assert_equal(getattr(config, name), getattr(record.configs[0], name))
    assert points(config, "reward", "episode") == [(1, 0.1), (2, -2.5)]
    assert (points(config, "entropy"), points(config, "entropy", trial=1)) == (
        [(10, 0.5)],
        [(30, 0.25)],
    )
    assert config.clocks[0] == [(10, 3), (30, 4)]


def test_unknown_lengths_stay_unknown(tmp_path):
    config = make_config("imported", {}, {0: [[NAN, 5], [NAN, NAN], [NAN, 7]]})
    write_events([make_record(config)], tmp_path)
    assert scalars(next(tmp_path.glob("*/*/*"))) == {"reward": [(1, 5), (3, 7)]}
    assert content(read(tmp_path)[0].configs[0])["tables"] == content(config)["tables"]


@pytest.mark.parametrize("as_tensors", [False, True])
def test_stable_baselines_tags(as_tensors, tmp_path):
    logged = [
        ("rollout/ep_rew_mean", 100, 20.1),
        ("rollout/ep_len_mean", 100, 20.1),
        ("eval/mean_reward", 150, 9.0),
        ("rollout/ep_rew_mean", 300, 40.5),
        ("train/value_loss", 300, 0.5),
    ]
    (record,) = read(write_log(tmp_path / "PPO_1" / "events.out.tfevents.1", logged, as_tensors))
    (config,) = record.configs
    assert (record.header.name, config.algorithm, config.episodes[0]) == ("PPO_1", "ppo", 0)
    assert points(config, "reward") == [(100, 20.1), (300, 40.5)]
    assert points(config, "eval_reward") == [(150, 9)]
    assert points(config, "value_loss") == [(300, 0.5)]
    assert config.clocks == {0: [(100, 10), (300, 30)]}


def test_episodes_that_end_on_the_same_step(tmp_path):
    episodes = [(40, 1, 10), (40, 2, 9), (80, 3, 11)]
    logged = [("charts/episodic_return", step, reward) for step, reward, _ in episodes]
    logged += [("charts/episodic_length", step, length) for step, _, length in episodes]
    (record,) = read(write_log(tmp_path / "events.out.tfevents.1", logged))
    assert points(record.configs[0], "reward") == [(40, 1), (40, 2), (80, 3)]
    assert points(record.configs[0], "length", "episode") == [(1, 10), (2, 9), (3, 11)]


def test_events_beside_a_monitor_file_join_its_trial(tmp_path):
    shutil.copy(LOGS / "monitor.csv", tmp_path)
    write_log(tmp_path / "events.out.tfevents.1", [("train/value_loss", 7, 0.5)])
    (config,) = read(tmp_path)[0].configs
    assert (config.env, points(config, "value_loss")) == ("CartPole-v1", [(7, 0.5)])


def test_a_restart_replaces_the_steps_that_it_repeats(tmp_path):
    write_log(tmp_path / "events.out.tfevents.1", [("reward", step, 1) for step in (10, 20, 30)])
    write_log(tmp_path / "events.out.tfevents.2", [("reward", step, 2) for step in (20, 40)])
    write_log(tmp_path / "losses" / "events.out.tfevents.3", [("loss", 10, 1)])
    (config,) = read(tmp_path)[0].configs
    assert points(config, "reward") == [(10, 1), (20, 2), (40, 2)]


def test_a_file_that_is_still_being_written(tmp_path):
    path = write_log(tmp_path / "events.out.tfevents.1", [("reward", 1, 5), ("reward", 2, 6)])
    path.write_bytes(path.read_bytes()[:-6])
    assert rewards(read(path)[0].configs[0]) == [5]


def test_damage_to_any_byte_is_reported(tmp_path):
    path = write_log(tmp_path / "events.out.tfevents.1", [("reward", 1, 5), ("reward", 2, 6)])
    whole = path.read_bytes()
    for place, byte in enumerate(whole):
        path.write_bytes(whole[:place] + bytes([byte ^ 1]) + whole[place + 1 :])
        with pytest.raises(InputError, match=r"is damaged|not an event file"):
            read(path)


@pytest.mark.parametrize(
    ("logged", "message"),
    [
        ([("loss", 1, 1)], "no reward column or tag among 'loss'"),
        ([("reward", 20, 1), ("reward", 10, 1)], "go backwards, to 10"),
    ],
)
def test_logs_that_cannot_be_a_run(logged, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(write_log(tmp_path / "events.out.tfevents.1", logged))
