"""Logs as people's own scripts lay them out. The samples are ours."""

import pytest
from support.exchange import imported, points, read, rewards, write, write_log, write_monitor

from tui_rl.errors import InputError
from tui_rl.exchange.importing import sources
from tui_rl.exchange.importing.choices import Choices
from tui_rl.exchange.importing.updating import Importer
from tui_rl.runs import report, stats
from tui_rl.runs.storage.store import Store


def table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [[header], *rows])


def configs(folder, header, rows, **choices):
    (record,) = imported(folder, table(header, rows), **choices)
    return record.configs


@pytest.mark.parametrize("counter", ["episode", "step", "steps"])
def test_columns_that_tell_a_sweep_apart_are_its_settings(counter, tmp_path):
    grid = [(lr, net) for lr in (0.1, 0.01) for net in ("small", "big")]
    rows = [
        (f"day {k}{seed}", lr, net, 0.99, seed, at, 10 * k + seed)
        for k, (lr, net) in enumerate(grid)
        for seed in (0, 1)
        for at in (1, 2, 3)
    ]
    found = configs(tmp_path, f"began,lr,net,gamma,seed,{counter},reward", rows)
    assert [(c.settings, c.seeds, rewards(c, 1)) for c in found] == [
        ({"lr": lr, "net": net}, [0, 1], [10 * k + 1] * 3) for k, (lr, net) in enumerate(grid)
    ]


@pytest.mark.parametrize("block", [16, 2**19])
def test_methods_and_tasks_that_take_turns(block, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK", block)
    rows = [(m, at, at + k) for at in range(10, 900, 10) for k, m in enumerate(["ours", "base"])]
    found = configs(tmp_path, "method,step,return", rows)
    assert [(c.algorithm, rewards(c)[-1]) for c in found] == [("ours", 890), ("base", 891)]
    assert [c.env for c in configs(tmp_path, "task,step,return", rows)] == ["ours", "base"]


def test_methods_with_different_seeds_are_not_pooled(tmp_path):
    rows = [("ours" if seed < 2 else "base", seed, at, 1) for seed in range(4) for at in (1, 2)]
    found = configs(tmp_path, "method,seed,episode,reward", rows)
    assert [(c.algorithm, c.seeds) for c in found] == [("ours", [0, 1]), ("base", [2, 3])]


def test_workers_with_episodes_of_their_own(tmp_path):
    rows = [(pid, episode, pid + episode) for episode in (1, 2, 3) for pid in (70, 80)]
    (config,) = configs(tmp_path, "PID,Episode,Reward", rows, seed=0)
    assert (rewards(config), rewards(config, 1)) == ([71, 72, 73], [81, 82, 83])


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("task,episode,reward", [("a", 1, 5), ("b", 2, 6), ("a", 3, 7)], [5, 6, 7]),
        ("model,seed,reward", [("a.pt", 0, 5), ("b.pt", 1, 6)], [5]),
        ("end,step,reward", [("won", 5, 1), ("lost", 5, 2), ("won", 9, 3)], [1, 2, 3]),
        ("lr,step,reward", [(9, k, k) for k in range(1, 7)] + [(1, 5, 0)], [1, 2, 3, 4, 0]),
    ],
)
def test_columns_that_only_seem_to_tell_trials_apart(header, rows, expected, tmp_path):
    (config,) = configs(tmp_path, header, rows)
    assert (rewards(config), config.settings) == (expected, {})


def test_rows_of_evaluation_are_no_part_of_the_training_curve(tmp_path):
    rows = [("train", 10, 1), ("Eval", 10, 40), ("Eval", 10, 60), ("train", 20, 2)]
    (config,) = configs(tmp_path, "phase,step,reward", rows)
    assert points(config, "reward") == [(10, 1), (20, 2)]
    assert points(config, "eval_reward") == [(10, 50)]
    trained, tested = imported(tmp_path, "mode,reward\ntrain,1\ntest,50\ntrain,2\n")
    assert (trained.header.name, rewards(trained.configs[0])) == ("log", [1, 2])
    assert tested.header.name == "log evaluations"
    assert tested.configs[0].series("eval_reward").tolist() == [50]


def test_a_file_of_evaluations_belongs_to_the_training_beside_it(tmp_path):
    for run in (1, 2):
        write(tmp_path / f"a/{run}/train.csv", f"episode,step,episode_reward\n1,5,{run}\n2,9,3\n")
        write(tmp_path / f"a/{run}/eval.csv", f"episode,step,episode_reward\n0,0,7\n2,9,{run}0\n")
    ((config,),) = [record.configs for record in read(tmp_path / "a", seed=0)]
    assert (config.seeds, rewards(config, 1)) == ([0, 1], [2, 3])
    assert points(config, "eval_reward", trial=1) == [(0, 7), (9, 20)]
    for phase, value in (("train", 1), ("test", 2)):
        write_log(tmp_path / f"b/reward_{phase}/events.out.tfevents.1", [("reward", 8, value)])
    (config,) = read(tmp_path / "b")[0].configs
    assert (rewards(config), points(config, "eval_reward")) == ([1], [(8, 2)])


@pytest.mark.parametrize(
    "files",
    [
        ("train.monitor.csv", "eval.monitor.csv"),
        ("monitor.csv", "eval/monitor.csv"),
        ("0.monitor.csv", "eval.monitor.csv"),
    ],
)
def test_an_evaluation_envs_monitor_is_not_ranked_against_training(files, tmp_path):
    for run in "ab":
        write_monitor(tmp_path / run / files[0], "1,1,1\n")
        write_monitor(tmp_path / run / files[1], "500,500,1\n")
    trained, tested = read(tmp_path, seed=0)
    assert [(c.seeds, rewards(c)) for c in trained.configs] == [([0, 1], [1])]
    assert tested.configs[0].series("eval_reward").tolist() == [500]
    found = report.aggregate_rows([tested, trained], stats.scores_of([tested])[0])
    assert "without eval_reward on Mine-v0" in [row["reason"] for row in found]


def test_a_logs_name_and_last_mean_its_training(tmp_path):
    path = write(tmp_path / "log.csv", "mode,reward\ntrain,1\ntest,50\n")
    for name in ("base", "other"):
        runs = Importer(path, Store(tmp_path / "runs"), Choices(), name).import_once()
        assert [run.header.name for run in runs] == [name, f"{name} evaluations"]
        assert runs[0].header.created > runs[1].header.created


def test_a_folder_that_is_only_named_test_is_a_training(tmp_path):
    write_monitor(tmp_path / "test" / "monitor.csv", "1,1,1\n")
    write_monitor(tmp_path / "eval" / "monitor.csv", "2,1,1\n")
    assert [rewards(config) for config in read(tmp_path)[0].configs] == [[2], [1]]


def test_monitor_files_that_an_earlier_training_left_are_not_merged_in(tmp_path):
    write_monitor(tmp_path / "0.monitor.csv", "1,1,1\n3,1,3\n", start=900)
    write_monitor(tmp_path / "1.monitor.csv", "2,1,2\n", start=900.5)
    write_monitor(tmp_path / "2.monitor.csv", "70,1,5\n80,1,9\n", start=100)
    assert [rewards(config) for config in read(tmp_path)[0].configs] == [[70, 80], [1, 2, 3]]


def test_counts_under_other_names(tmp_path):
    (config,) = configs(tmp_path, "num episodes,mean reward", [(5, 1), (361, 2)])
    assert points(config, "reward", "episode") == [(5, 1), (361, 2)]
    (config,) = configs(tmp_path, "episode,reward,steps_done,total_time", [(0, 1, 389, 2.5)])
    assert (config.steps[0], config.seconds[0]) == (389, 2.5)


def test_a_total_that_stalls_or_starts_again_is_not_taken_for_lengths(tmp_path):
    totals = [*range(100, 2100, 100)]
    (config,) = configs(tmp_path, "steps,reward", [(n, 1) for n in sorted(totals * 2)])
    assert config.steps[0] == 2000
    found = configs(tmp_path, "steps,reward", [(n, 1) for n in totals * 2])
    assert [config.steps[0] for config in found] == [2000, 2000]


def test_numbers_with_no_header(tmp_path):
    (record,) = imported(tmp_path, "-2.0e+01\n3\n", name="rewards.csv")
    assert rewards(record.configs[0]) == [-20, 3]
    for name, text in (("losses.csv", "1\n2\n"), ("rewards.csv", "1,49.6\n2,57.04\n")):
        with pytest.raises(InputError, match="Name one 'reward' in a header"):
            imported(tmp_path, text, name=name)


def test_csvs_that_are_passed_over_are_named(tmp_path):
    write(tmp_path / "log.csv", "episode,reward\n1,7\n2,8\n")
    write(tmp_path / "summary.csv", "algo,mean_reward\nppo,7\ndqn,8\n")
    (record,) = read(tmp_path)
    assert list(map(rewards, record.configs)) == [[7, 8]]
    assert "passed over 'summary.csv' (" in record.details.import_summary
    write_monitor(tmp_path / "monitor.csv", "1,1,1\n")
    assert "'log.csv' and 1 other CSV" in read(tmp_path)[0].details.import_summary


def test_a_wandb_groups_means_are_not_episodes(tmp_path):
    name = "Group: a - charts/episodic_return"
    (config,) = configs(tmp_path, f"global_step,{name},{name}__MIN", [(10, 5, 1), (20, 7, 2)])
    assert (points(config, "reward"), config.episodes[0]) == ([(10, 5), (20, 7)], 0)


def test_notes_name_what_cuts_a_score_short(tmp_path):
    rows = [(1, 100, 1), (1, 900, "nan"), (4, 30, 1)]
    (config,) = configs(tmp_path, "seed,step,episodic_return", rows)
    assert "Seed 4 ends at step 30," in config.notes[0]
    (config,) = configs(tmp_path, "episode,reward", [(1, 1), (2, "nan"), (3, "nan")])
    assert config.notes == ["The last 2 rewards are empty or not a number."]


def test_one_column_cannot_be_both_steps_and_reward(tmp_path):
    with pytest.raises(InputError, match="both name 'x'"):
        configs(tmp_path, "x,reward", [(1, 1)], step="x", reward="x")


@pytest.mark.parametrize("episodes", [(1, 2, 3), (2, 3, 4)])
def test_a_table_of_only_episode_numbers_is_refused_and_spoils_no_folder(episodes, tmp_path):
    logs = tmp_path / "logs"
    logs.mkdir()
    (logs / "index.csv").write_text(table("episode", [[number] for number in episodes]))
    (logs / "log.csv").write_text(table("episode,reward", [(1, 5), (2, 7)]))
    with pytest.raises(InputError, match="found no reward column"):
        read(logs / "index.csv")
    (record,) = read(logs)
    assert [rewards(config) for config in record.configs] == [[5, 7]]
