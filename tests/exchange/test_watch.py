"""Importing a log again, and following one. The answer is always an import of the whole log."""

import json
import os
import random
import shutil

import pytest
from support.exchange import LOGS, content, read, rewards, write, write_log, write_monitor

import tui_rl
from tui_rl.api import importer_of, watch_of
from tui_rl.cli import execute
from tui_rl.errors import InputError
from tui_rl.exchange.importing import reader, sources, watch
from tui_rl.runs.storage import store


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(reader, "ROWS_A_SECOND", 1e99)
    monkeypatch.setattr(reader, "SETTLING", 0)
    monkeypatch.setattr(reader, "SEARCH_REST", 0)
    monkeypatch.setattr(sources, "RETRY_REST", 0)
    monkeypatch.setattr(watch, "LOOK_EVERY", 0.01)


@pytest.fixture
def follow():
    begun = []

    def begin(path, **choices):
        begun.append(watch_of(importer_of(path, None, None, **choices)))
        begun[-1].begin()
        return begun[-1]

    yield begin
    for following in begun:
        following.close()


def saved():
    return {entry.header.name: store.load(entry.path) for entry in store.Store().entries()}


def shown(following):
    following.look()
    return [rewards(config) for record in following.records for config in record.configs]


def check_equals_import(following, path):
    following.close()
    ended = [store.load(record.path) for record in following.records]
    assert [list(map(content, r.configs)) for r in ended] == [
        list(map(content, r.configs)) for r in read(path)
    ]
    assert {(r.header.status, r.header.error) for r in ended} == {("finished", None)}
    assert not list(store.Store().folder.glob("*.journal"))


def test_importing_again_updates_the_run(tmp_path):
    log = write(tmp_path / "log.csv", "a_return,b_return\n1,2\n")
    (first,) = tui_rl.import_runs(log, reward="b_return", env="CartPole-v1")
    first.edit(name="mine", notes="Good", starred=True)
    write(log, "3,4\n", "a")
    (tmp_path / "link.csv").symlink_to(log)
    (again,) = tui_rl.import_runs(tmp_path / "link.csv")
    assert (again.id, again.name, again.notes, again.starred) == (first.id, "mine", "Good", True)
    assert (rewards(again.configs[0]), again.env) == ([2, 4], "CartPole-v1")
    (other,) = tui_rl.import_runs(log, reward="a_return", name="other")
    assert (other.id, rewards(other.configs[0]), list(saved())) == (first.id, [1, 3], ["other"])


def test_results_that_a_log_has_lost_are_kept(tmp_path):
    log = write(tmp_path / "log.csv", "reward\n1\n2\n3\n")
    tui_rl.import_runs(log)
    (run,) = tui_rl.import_runs(write(log, "reward\n1\n7\n8\n2\n3\n"))
    assert "kept as run" in run.import_summary
    tui_rl.import_runs(write(log, "reward\n9\n"), name="third")
    assert {name: rewards(record.configs[0]) for name, record in saved().items()} == {
        "earlier: log": [1, 2, 3],
        "log": [1, 7, 8, 2, 3],
        "third": [9],
    }


def test_an_export_does_not_say_where_the_log_was(tmp_path):
    (run,) = tui_rl.import_runs(write(tmp_path / "private" / "log.csv", "reward\n1\n"))
    assert "private" not in run.export(tmp_path / "out.csv").read_text()


def event_bytes(tmp_path):
    tags = ("charts/episodic_return", "charts/episodic_length", "losses/value_loss")
    logged = [(tag, 10 * k, k / 10 + len(tag)) for k in range(1, 30) for tag in tags]
    return write_log(tmp_path / "sample" / "events", logged).read_bytes()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ["monitor.csv", "progress.csv", "notes.csv", "x.tfevents.1"])
def test_a_log_that_is_cut_at_any_byte(name, seed, tmp_path, follow):
    rows = "".join(f'{k},{k / 7},"é, ""{k}""\r\nmore"\r\n' for k in range(1, 40))
    made = {"notes.csv": f"\ufeffMy run\r\n\r\nepisode,reward,note\r\n{rows}40,1,x".encode()}
    made["x.tfevents.1"] = event_bytes(tmp_path)
    whole, chance = made.get(name) or (LOGS / name).read_bytes(), random.Random(seed)
    following, seen = follow(tmp_path / "logs"), []
    cuts = sorted({*chance.sample(range(len(whole)), 40), *range(seed, 30, 3), len(whole)})
    for start, end in zip([0, *cuts], cuts, strict=False):
        write(tmp_path / "logs" / name, whole[start:end], "a")
        seen += shown(following)
    check_equals_import(following, tmp_path / "logs")
    final = rewards(following.records[0].configs[0])
    assert len(set(map(len, seen))) > 5 and all(own == final[: len(own)] for own in seen)
    assert len(saved()) == 1


def test_only_what_is_new_is_read(tmp_path, follow, monkeypatch):
    log = write_monitor(tmp_path / "monitor.csv", "".join(f"1,1,{t}\n" for t in range(20_000)))
    following, sizes, pread = follow(log), [], os.pread
    monkeypatch.setattr(os, "pread", lambda *given: sizes.append(given[1]) or pread(*given))
    assert len(shown(following)[0]) == 20_000 and not sizes
    write(log, "5,1,30000\n", "a")
    assert shown(following)[0][-2:] == [1, 5] and 0 < sum(sizes) < 5000


def test_a_long_log_tells_of_a_row_at_once_and_charts_it_later(tmp_path, follow, monkeypatch):
    monkeypatch.setattr(reader, "ROWS_A_SECOND", 1e-3)
    following = follow(log := write(tmp_path / "log.csv", "reward\n" + "1\n" * 100))
    write(log, "7\n", "a")
    assert len(shown(following)[0]) == 100
    assert following.status == "watching · 101 rows · last reward 7"
    write(log, "7\n" * 10, "a")
    assert len(shown(following)[0]) == 111


def test_a_header_that_is_rewritten_in_place(tmp_path, follow):
    log = write(tmp_path / "progress.csv", "time/total_timesteps,time/fps\n10,5\n")
    following = follow(log)
    assert (shown(following), following.status) == ([], "waiting for a reward in progress.csv")
    write(log, "time/total_timesteps,time/fps,rollout/ep_rew_mean\n10,5,\n20,5,1\n30,5,2\n")
    assert shown(following) == [[1, 2]]
    wider = "time/total_timesteps,time/fps,rollout/ep_rew_mean,x\n10,5,,\n20,5,1,\n30,5,2,\n"
    write(log, wider[:60], "r+")  # the rest is still as it was
    assert shown(following) == [[1, 2]]
    write(log, wider + "40,5,3,9\n", "r+")
    assert shown(following) == [[1, 2, 3]]
    check_equals_import(following, log)
    assert len(saved()) == 1


@pytest.mark.parametrize("removed", [False, True])
def test_a_trainer_that_starts_again(removed, tmp_path, follow):
    log = write_monitor(tmp_path / "logs" / "monitor.csv", "1,1,1\n2,1,2\n")
    progress = write(log.with_name("progress.csv"), "step,rollout/ep_rew_mean\n2,1.5\n")
    following = follow(log.parent)
    shutil.rmtree(log.parent) if removed else write(log, "")
    assert shown(following) == [[1, 2]]
    write(progress, "")
    write_monitor(log, "7,1,1\n8,1,2\n9,1,3\n", start=200)
    assert shown(following) == [[7, 8, 9]]
    check_equals_import(following, log.parent)
    assert rewards(saved()["earlier: logs"].configs[0]) == [1, 2]
    assert len(store.Store().entries()) == 2


def test_new_runs_in_the_folder_and_a_broken_one(tmp_path, follow):
    first = write_monitor(tmp_path / "logs" / "seed_1" / "monitor.csv", "1,1,1\n")
    following = follow(tmp_path / "logs")
    write_monitor(tmp_path / "logs" / "seed_2" / "monitor.csv", "2,1,1\n")
    broken = write(tmp_path / "logs" / "other" / "progress.csv", "step,reward\n1,1\n2,oops\n")
    write(first, "3,1,2\n", "a")
    assert shown(following) == [[1, 3]] and following.records[0].configs[0].seeds == [1, 2]
    assert "line 3: 'oops'" in following.records[0].header.error
    write(broken, "step,reward\n1,1\n2,5\n")
    assert shown(following) == [[1, 5], [1, 3]]
    check_equals_import(following, tmp_path / "logs")


def test_a_run_that_joins_another_leaves_no_copy(tmp_path, follow):
    write_monitor(tmp_path / "logs" / "a" / "monitor.csv", "1,1,1\n")
    following = follow(tmp_path / "logs")
    write(tmp_path / "logs" / "b" / "progress.csv", "step,rollout/ep_rew_mean\n5,2\n")
    assert shown(following) == [[1], [2]] and len(following.records) == 2
    write_monitor(tmp_path / "logs" / "b" / "monitor.csv", "3,1,1\n")
    assert shown(following) == [[1], [3]]
    assert len(store.Store().entries()) == 1


def test_a_question_that_comes_up_later(tmp_path, follow):
    following = follow(log := tmp_path / "log.csv")
    write(log, "a_return,b_return\n1,2\n")
    assert shown(following) == [] and following.problem.candidates == ["a_return", "b_return"]
    following.answer("b_return")
    assert (shown(following), following.problem) == ([[2]], None)


def test_others_see_it_running_and_can_stop_it(tmp_path, follow):
    following = follow(log := write(tmp_path / "log.csv", "reward\n1\n"))
    run = tui_rl.load("last").edit(name="mine")
    assert run.status == "running"
    with pytest.raises(InputError, match=f"being watched, as run {run.id}"):
        tui_rl.import_runs(log)
    with pytest.raises(InputError, match="Another tool trains"):
        run.set(lr=1)
    assert store.request_stop(run.path)
    assert not list(following.looks()) and saved()["mine"].header.status == "finished"


def test_a_watch_that_was_killed_goes_on_in_the_same_run(tmp_path, follow):
    killed = follow(log := write(tmp_path / "log.csv", "reward\n1\n"))
    killed.runs[0].journal.close(remove=False)
    killed.close = lambda: None
    assert tui_rl.load("last").status == "interrupted"
    following = follow(write(log, "2\n", "a"))
    check_equals_import(following, log)
    assert [record.header.id for record in saved().values()] == [killed.records[0].header.id]


def test_from_python(tmp_path):
    log = write(tmp_path / "log.csv", "reward\n1\n")
    for (run,) in tui_rl.watch(log, env="CartPole-v1"):
        if len(rewards(run.configs[0])) == 3:
            break
        write(log, "2\n", "a")
    assert (tui_rl.load(run.id).status, run.env) == ("finished", "CartPole-v1")
    *_, (run,) = tui_rl.watch(log, until_idle=0.1)
    assert (run.status, rewards(run.configs[0])) == ("finished", [1, 2, 2])


def test_commands_with_no_terminal(capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    log = str(LOGS / "two_returns.csv")
    for command in ("import", "watch"):
        assert execute([command, log]) == 2 and "--reward COLUMN" in capsys.readouterr().err
    assert execute(["import", log, "--reward", "test_return"]) == 0
    assert "took 'test_return' as each episode's reward" in capsys.readouterr().out
    assert execute(["watch", log, "--until-idle", "0.1", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["score"] == 4 and "watching · 2 rows" in printed.err


def test_a_terminal_is_asked(capsys, monkeypatch):
    answers = iter(["7", "2"])
    monkeypatch.setattr("tui_rl.cli.screen.has_terminal", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda *_, **__: next(answers))
    assert execute(["import", str(LOGS / "two_returns.csv")]) == 0
    assert "2  test_return" in capsys.readouterr().err
    assert rewards(saved()["two_returns"].configs[0]) == [2, 4]
