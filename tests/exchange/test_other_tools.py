"""Logs as other tools lay them out. The samples are ours, and the expected values typed here."""

import json
import shutil

import numpy as np
import pytest
from support.exchange import LOGS, imported, points, read, rewards, write, write_log, write_monitor
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb

from tui_rl.errors import InputError
from tui_rl.exchange.importing.choices import WhichReward

EVENTS = "events.out.tfevents.1"


def configs(path, **choices):
    (record,) = read(path, **choices)
    return record.configs


def test_a_training_appended_to_a_monitor_file_comes_after_the_first():
    (config,) = configs(LOGS / "appended.monitor.csv")
    assert (rewards(config), config.seconds[0]) == ([10, 20, 30, 100, 200, 300], 8.5)
    assert "2 trainings" in config.notes[0]


def test_appended_trainings_of_several_envs(tmp_path):
    write_monitor(tmp_path / "0.monitor.csv", "1,1,1\n3,1,8\n6,1,2\n")
    write_monitor(
        tmp_path / "1.monitor.csv", '2,1,2\n4,1,9\n#{"t_start": 7, "a": 1}\nr,l,t\n5,1,1\n'
    )
    assert rewards(configs(tmp_path)[0]) == [1, 2, 3, 4, 5, 6]


def test_a_monitor_file_sorted_by_reward_goes_back_into_order(tmp_path):
    logged = [t % 3 for t in range(60)]
    rows = "".join(f"{r},5,{t}\n" for r, t in sorted(zip(logged, range(60), strict=True)))
    assert rewards(configs(write_monitor(tmp_path / "monitor.csv", rows))[0]) == logged


def test_info_columns_do_not_take_the_place_of_a_monitors_own():
    (config,) = configs(LOGS / "extra_columns.monitor.csv")
    assert (rewards(config), config.steps[0]) == ([1, 2, 3], 30)
    assert config.series("logged_reward").tolist() == [-7] * 3
    assert rewards(configs(LOGS / "extra_columns.monitor.csv", reward="reward")[0]) == [-7] * 3


def test_mangled_monitor_rows_are_skipped_and_reported(tmp_path):
    (config,) = configs(LOGS / "mangled.monitor.csv")
    assert (rewards(config), config.notes) == ([10, 20, 30], ["Skipped line 5: not a whole row."])
    rows = "1,1,1\n9,9,1.512.0\n2,1,2\n7\n8,2.5,13\n3,1,3\n4,1,4\n5,1"
    (config,) = configs(write_monitor(tmp_path / "monitor.csv", rows))
    assert rewards(config) == [1, 2, 3, 4] and "lines 4, 6, 7, 10:" in config.notes[0]
    with pytest.raises(InputError, match=r"line 4: '\(2\)' in column 'r' is not a number"):
        read(write_monitor(tmp_path / "monitor.csv", "1,1,1\n(2),1,2\n3,1,3\n"))


@pytest.mark.parametrize("end", ["3", "3,", "3,-"])
def test_a_last_row_that_is_cut_short(end, tmp_path):
    (config,) = imported(tmp_path, f"episode,reward\n1,5\n2,6\n{end}")[0].configs
    assert (rewards(config), config.notes) == ([5, 6], ["Skipped line 4: not a whole row."])


def test_runs_that_are_only_seeds(tmp_path):
    (config,) = configs(LOGS / "run_and_seed.csv")
    assert (config.seeds, config.settings, rewards(config, 2)) == ([1, 2, 3], {}, [3, 14])
    (record,) = imported(tmp_path, "run,seed,reward\na,1,0\na,2,0\nb,3,0\nb,4,0\n")
    assert [(c.settings["run"], c.seeds) for c in record.configs] == [("a", [1, 2]), ("b", [3, 4])]


@pytest.mark.parametrize(
    ("name", "series", "expected"),
    [
        ("run-PPO_1-tag-rollout_ep_rew_mean.csv", "reward", [(2048, 20), (4096, 35), (6144, 60)]),
        ("run-PPO_1-tag-rollout_ep_rew_mean.json", "reward", [(2048, 20), (4096, 35)]),
        ("progress.txt", "reward", [(4000, 20), (8000, 45)]),
        ("baselines_ppo2.csv", "reward", [(2048, 20), (4096, 45)]),
        ("evaluations.npz", "eval_reward", [(1000, 15), (2000, 40)]),
    ],
)
def test_logs_by_step_have_no_episodes(name, series, expected):
    (config,) = configs(LOGS / name)
    assert (points(config, series), config.episodes[0]) == (expected, 0)


def test_wandb_has_a_curve_for_each_run():
    assert [(c.settings, points(c, "reward")) for c in configs(LOGS / "wandb_two_runs.csv")] == [
        ({"log": "calm-sun-1"}, [(10, 5), (30, 9)]),
        ({"log": "red-sea-2"}, [(12, 7), (30, 8)]),
    ]


def test_wandb_runs_that_cleanrl_named_are_seeds(tmp_path):
    runs = [f"Hopper-v4__sac__{seed}__170000000{seed}" for seed in (1, 2)]
    header = ",".join(
        f"{run} - {tag}" for run in runs for tag in ("_step", "charts/episodic_return")
    )
    (config,) = imported(tmp_path, f"global_step,{header}\n90,1,5,,\n99,,,1,7\n")[0].configs
    assert (config.env, config.algorithm, config.seeds) == ("Hopper-v4", "sac", [1, 2])
    assert (points(config, "reward", trial=1), config.metrics) == ([(99, 7)], ["reward"])


def test_a_folder_of_downloads(tmp_path):
    for name, value in [
        ("A-tag-reward", 1),
        ("A-tag-train_value_loss (1)", 2),
        ("B-tag-reward", 3),
    ]:
        write(tmp_path / f"run-{name}.csv", f"Wall time,Step,Value\n17e8,50,{value}\n")
    first, second = configs(tmp_path)
    assert (rewards(first), points(first, "value_loss"), rewards(second)) == ([1], [(50, 2)], [3])
    unnamed = write(tmp_path / "PPO_1.csv", "Wall time,Step,Value\n17e8,50,4\n")
    with pytest.raises(WhichReward, match="'Value'"):
        read(unnamed)
    assert points(configs(unnamed, reward="Value")[0], "reward") == [(50, 4)]


@pytest.mark.parametrize("name", ["evaluations.npz", "run-a-tag-reward.json"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04", b"{}", b"[[1, 2]]", b"[1, 2, 3, 4, 5, 6]"])
def test_other_files_are_refused(name, content, tmp_path):
    with pytest.raises(InputError, match=f"{name}: not "):
        read(write(tmp_path / name, content))


def test_nothing_is_unpickled(tmp_path):
    np.savez(tmp_path / "evaluations.npz", timesteps=[1], results=np.array([{}], object))
    with pytest.raises(InputError, match="not EvalCallback's"):
        read(tmp_path)


def test_rllib(tmp_path):
    header = "episode_reward_max,episode_reward_mean,timesteps_total,done,hist_stats/episode_reward"
    for seed, lr in [(0, 0.1), (1, 0.1), (0, 0.2)]:
        folder = tmp_path / f"PPO_CartPole-v1_9f_lr={lr},seed={seed}_2024-05-0{seed + 1}"
        rows = f'nan,nan,100,False,[]\n9,{lr},200,False,"[9, 1]"\n9,5,300,True,"[9, 1, 5]"\n'
        write(folder / "progress.csv", f"{header}\n{rows}")
        params = {"env": "CartPole-v1", "seed": seed, "lr": lr, "model": {"layers": [8, 8]}}
        write(folder / "params.json", json.dumps(params | {"api_key": "secret"}))
    first, second = configs(tmp_path)
    assert (first.algorithm, first.env, first.seeds) == ("ppo", "CartPole-v1", [0, 1])
    assert second.settings == {"lr": 0.2, "model.layers": [8, 8]}
    assert points(second, "reward") == [(200, 0.2), (300, 5)]


def test_spinning_up(tmp_path):
    for seed in (0, 10):
        folder = tmp_path / "mine" / f"mine_s{seed}"
        header = "Epoch\tAverageEpRet\tMaxEpRet\tAverageTestEpRet\tTotalEnvInteracts"
        write(folder / "progress.txt", f"{header}\n1\t2\t9\t3\t4000\n")
        settings = {"exp_name": "mine", "seed": seed, "env_fn": f"<function f at 0x7f{seed}>"}
        write(folder / "config.json", json.dumps(settings))
    (config,) = configs(tmp_path, env="Hopper-v4")
    assert (config.algorithm, config.env, config.seeds) == ("mine", "Hopper-v4", [0, 10])
    assert (points(config, "reward"), points(config, "eval_reward")) == ([(4000, 2)], [(4000, 3)])


def test_rl_zoo(tmp_path):
    def pairs(**settings):
        rows = "".join(f"  - - {name}\n    - {value}\n" for name, value in settings.items())
        return "!!python/object/apply:collections.OrderedDict\n-" + rows[1:]

    for number, (seed, lr) in enumerate([(7, 0.001), (5, 0.001), (7, 0.01)], 1):
        folder = tmp_path / "tqc" / f"Mine-v0_{number}"
        write_monitor(folder / "0.monitor.csv", f"{number},1,1\n")
        shutil.copy(LOGS / "evaluations.npz", folder)
        write(folder / "Mine-v0" / "args.yml", pairs(algo="tqc", env="Mine-v0", seed=seed, uuid=1))
        write(folder / "Mine-v0" / "config.yml", pairs(learning_rate=lr))
    first, second = configs(tmp_path)
    assert (first.seeds, first.settings, rewards(first)) == ([5, 7], {"learning_rate": 0.001}, [2])
    assert (second.seeds, points(second, "eval_reward")) == ([7], [(1000, 15), (2000, 40)])


def test_tianshou(tmp_path):
    for seed in (0, 1):
        logged = [("test/reward", 0, 1), ("test/reward_std", 0, 0), ("train/reward", 500, seed)]
        write_log(tmp_path / "Ant-v4" / "sac" / str(seed) / f"231101-12000{seed}" / EVENTS, logged)
    (config,) = configs(tmp_path)
    assert (config.env, config.algorithm, config.seeds) == ("Ant-v4", "sac", [0, 1])
    assert (points(config, "reward", trial=1), points(config, "eval_reward")) == (
        [(500, 1)],
        [(0, 1)],
    )
    seeds = ",".join(f"rew:seed_{seed}_0226-20541{seed}/test_rew.csv" for seed in (3, 4))
    (config,) = imported(tmp_path, f"env_step,rew,rew:shaded,{seeds}\n50,2,1,1,3\n")[0].configs
    assert (config.seeds, points(config, "reward", trial=1)) == ([3, 4], [(50, 3)])


def write_cleanrl(folder, env, seed, lr=0.1, started=1700000000):
    settings = {"exp_name": "ppo_atari", "seed": seed, "track": False, "env_id": env, "lr": lr}
    text = "|param|value|\n|-|-|\n" + "\n".join(f"|{k}|{v}|" for k, v in settings.items())
    logged = [Event(wall_time=1000, summary=text_pb("hyperparameters/text_summary", text))]
    for step in (100, 250):
        logged += [("charts/episodic_return", step, seed), ("charts/episodic_length", step, 600)]
    write_log(folder / f"{env}__ppo_atari__{seed}__{started}" / EVENTS, logged)


def test_cleanrl_runs_are_grouped_by_their_hyperparameters(tmp_path):
    for env in ("Pong-v5", "Qbert-v5"):
        for seed in (1, 2):
            write_cleanrl(tmp_path, env, seed)
    write_cleanrl(tmp_path, "Qbert-v5", 1, lr=0.5, started=1700000009)
    found = configs(tmp_path)
    assert [(c.algorithm, c.env, c.settings, c.seeds) for c in found] == [
        ("ppo_atari", "Pong-v5", {"lr": 0.1}, [1, 2]),
        ("ppo_atari", "Qbert-v5", {"lr": 0.1}, [1, 2]),
        ("ppo_atari", "Qbert-v5", {"lr": 0.5}, [1]),
    ]
    assert points(found[0], "reward", trial=1) == [(100, 2), (250, 2)]  # not at 600 frames each


def test_a_seed_that_was_run_twice_counts_once(tmp_path):
    for seed, started in [(1, 1700000000), (1, 1700000005), (2, 1700000000)]:
        write_cleanrl(tmp_path, "Pong-v5", seed, started=started)
    apart, together = configs(tmp_path)
    assert (apart.seeds, together.seeds) == ([1], [1, 2])
    assert apart.settings["log"].endswith("1700000000") and "later log" in apart.notes[0]


def test_two_runs_in_one_folder_of_events(tmp_path):
    assert list(map(rewards, configs(LOGS / "two_runs_tb"))) == [[10, 20, 30, 40], [1, 2]]
    write_log(tmp_path / EVENTS, [("episode_reward", step, 1) for step in (12, 900, 5000)])
    again = [("episode_reward", step, 2) for step in (40, 70)]  # its first episode was longer
    write_log(tmp_path / f"{EVENTS}0", again)
    assert list(map(rewards, configs(tmp_path))) == [[1, 1, 1], [2, 2]]
    purge = Event(step=30, session_log=SessionLog(status=SessionLog.START))
    write_log(tmp_path / f"{EVENTS}0", [purge, *again])
    assert list(map(rewards, configs(tmp_path))) == [[1, 2, 2]]


@pytest.mark.parametrize("place", [f"1700000000.5/{EVENTS}", f"{EVENTS}0"])
def test_hparams_are_settings_and_no_run(place, tmp_path):
    write_log(tmp_path / "a" / EVENTS, [("reward", 10, 1), ("reward", 20, 2)])
    hparams = Event(summary=hparams_pb({"lr": 0.5, "layers": 2, "seed": 3, "env": "Mine-v0"}))
    write_log(tmp_path / "a" / place, [hparams, ("reward", 0, 99)])
    for path in (tmp_path, tmp_path / "a"):
        (config,) = configs(path)
        assert (config.settings, config.seeds) == ({"lr": 0.5, "layers": 2}, [3])
        assert (config.env, rewards(config)) == ("Mine-v0", [1, 2])


def test_episode_numbers_given_as_steps(tmp_path):
    logged = [(tag, k, 7) for k in range(3) for tag in ("episode_reward", "episode_length")]
    assert points(configs(write_log(tmp_path / EVENTS, logged))[0], "reward")[-1] == (21, 7)


def test_events_and_evaluations_below_a_monitor_file_are_its_own(tmp_path):
    write_monitor(tmp_path / "monitor.csv", "1,1,1\n")
    logged = [("train/value_loss", 7, 0.5), ("a/reward", 7, 2), ("b/reward", 7, 3)]
    write_log(tmp_path / "tb" / "PPO_1" / EVENTS, logged)
    write(tmp_path / "eval" / "evaluations.npz", (LOGS / "evaluations.npz").read_bytes())
    (config,) = configs(tmp_path)
    assert {"value_loss", "eval_reward", "a/reward", "b/reward"} < set(config.metrics)
    assert rewards(config) == [1]
    (config,) = configs(tmp_path, reward="b/reward")
    assert (points(config, "reward"), points(config, "r")) == ([(7, 3)], [(1, 1)])


@pytest.mark.parametrize(
    "header", ["train_return,test_return", "episode_reward,return", "score,my_reward"]
)
def test_the_user_picks_among_rewards(header, tmp_path):
    first, second = header.split(",")
    table = write(tmp_path / "log.csv", f"{header}\n1,2\n")
    events = write_log(tmp_path / EVENTS, [(first, 5, 1), (second, 5, 2)])
    for path in (table, events):
        with pytest.raises(WhichReward, match="--reward COLUMN") as raised:
            read(path)
        assert raised.value.candidates == [first, second]
        (config,) = configs(path, reward=second.upper())
        assert (rewards(config), config.series(first).tolist()) == ([2], [1])
        with pytest.raises(WhichReward, match=r"found no 'other'|cannot tell"):
            read(path, reward="other")


def test_evaluations_do_not_pass_for_the_reward(tmp_path):
    (config,) = imported(tmp_path, "step,eval/mean_reward,train_return\n5,9,1\n")[0].configs
    assert (rewards(config), points(config, "eval_reward")) == ([1], [(5, 9)])


def test_columns_with_any_names(tmp_path):
    (record,) = imported(tmp_path, "tick,profit\n10,1\n30,2\n", reward="profit", step="tick")
    assert points(record.configs[0], "reward") == [(10, 1), (30, 2)]
    assert "'profit' as the reward, 'tick' as the steps so far" in record.details.import_summary
    (record,) = imported(tmp_path, "steps,reward\n10,1\n30,2\n", length="steps")
    assert points(record.configs[0], "reward") == [(10, 1), (40, 2)]
    with pytest.raises(InputError, match="found no column 'tock' for --step"):
        read(tmp_path / "log.csv", step="tock")


@pytest.mark.parametrize("counter", ["step", "episode"])
def test_a_trainer_that_adds_to_its_old_table(counter, tmp_path):
    def run(*counts):
        text = "".join(f"{count},{row}\n" for row, count in enumerate(counts))
        return imported(tmp_path, f"{counter},reward\n{text}")[0].configs

    assert list(map(rewards, run(1, 2, 3, 1, 2))) == [[0, 1, 2], [3, 4]]
    (resumed,) = run(1, 2, 3, 4, 3, 4, 5)
    assert rewards(resumed) == [0, 1, 4, 5, 6] and "replaces 2 of its rows" in resumed.notes[0]


def test_seeds_from_names_or_from_the_user(tmp_path):
    for name in ("ppo_seed1", "ppo_seed2", "dqn_seed1", "notes"):
        write(tmp_path / "named" / f"{name}.csv", "a,b\n1\n" if name == "notes" else "reward\n1\n")
    (record,) = read(tmp_path / "named")
    assert [(c.algorithm, c.seeds) for c in record.configs] == [("dqn", [1]), ("ppo", [1, 2])]
    assert "passed over 1 log" in record.details.import_summary
    for name in ("slow/a", "slow/b", "fast/a", "fast/b"):
        write_monitor(tmp_path / "plain" / name / "monitor.csv", "1,1,1\n", env="None")
    assert len(configs(tmp_path / "plain")) == 4
    found = configs(tmp_path / "plain", seed="5", env="CartPole-v1", algorithm="mine")
    assert [(c.algorithm, c.settings["log"], c.seeds, c.threshold) for c in found] == [
        ("mine", "fast", [5, 6], 475),
        ("mine", "slow", [5, 6], 475),
    ]
