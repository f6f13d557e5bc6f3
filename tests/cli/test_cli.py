"""The command line's contract: exit statuses, --json, and the ways to name a run."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.saved import FROZEN
from support.terminals import PATIENCE, TUI_RL, Terminal

from tui_rl.cli import execute
from tui_rl.execution.workers import LocalWorker

PROMISED = {"id", "name", "path", "status", "env_steps", "train_seconds"}


@pytest.fixture
def cli(capfd, folder, tmp_path, monkeypatch):
    """Runs a command in this process, among the frozen runs: its status, output and errors."""
    shutil.copytree(FROZEN, folder)
    monkeypatch.chdir(tmp_path)
    handlers = {s: signal.getsignal(s) for s in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)}
    yield lambda line, *more: (execute([*line.split(), *map(str, more)]), *capfd.readouterr())
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def ask(cli):
    def answer(line, *more):
        status, printed, complaints = cli(line, *more, "--json")
        assert status == 0, complaints
        return json.loads(printed)

    return answer


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("run a2c lr=1e-3,1e-2 --episodes 5 --seeds 2 --seed 7 --jobs 2", "finished"),
        ("run td-lambda alpha=1 lambda=1 --episodes 50", "diverged"),
        ("search a2c lr=1e-4..1e-2 --trials 2 --sampler tpe --steps 2e2", "finished"),
        ("study fig-12-6 --seeds 1 --episodes 1", "finished"),
        ("study fig-12-6 lambda=0.5 env.states=5 --seeds 1 --episodes 1", "finished"),
        ("resume interrupted", "finished"),
        ("resume finished --episodes 30", "finished"),
        ("rerun grid", "finished"),
        ("confirm search", "finished"),
        ("show interrupted", "interrupted"),
        ("replay diverged", "diverged"),
        ("attach finished", "finished"),
        ("stop finished", "finished"),
    ],
)
def test_json_is_one_value_with_the_promised_keys(ask, line, status):
    facts = ask(line)
    assert facts.keys() >= PROMISED
    assert facts["status"] == status
    assert Path(facts["path"]).is_file()


def test_the_studies_of_a_chapter_run_in_turn(ask, cli):
    ran = ask("study --all --chapter 12 --find offline --seeds 1 --episodes 1")
    assert [(one["name"], one["status"]) for one in ran] == [
        (f"fig-12-{number}", "finished") for number in (3, 6, 8)
    ]
    status, printed, complaints = cli("study --all --find 12.8 --seeds 1e6")
    assert status == 1 and "fig-12-8: " in complaints and "0 studies" in printed


def test_the_lists_offer_what_suits(cli):
    assert "Prediction" in (listed := cli("algorithms --env RandomWalk-v0")[1])
    assert "td-lambda" in listed and "ppo" not in listed
    assert "Pendulum-v1" in (listed := cli("envs sac")[1]) and "CartPole" not in listed


def test_list_is_an_array_that_includes_damaged_files(ask, cli, folder):
    (folder / "bad.json").write_text("{")
    listed = ask("list")
    assert all(facts.keys() >= PROMISED for facts in listed)
    assert [facts["status"] for facts in listed][::5] == ["interrupted", "damaged"]
    assert "bad.json is damaged: not valid JSON" in cli("list")[1]
    assert ask("list --dir nowhere") == []


def test_export_and_import_answer_in_json(ask):
    assert ask("import", ask("export finished --to out.csv")["path"]).keys() >= PROMISED


def test_rerun_says_whether_it_matched(ask, cli):
    path = Path(ask("run a2c --episodes 5")["path"])
    assert "in every episode" in cli("rerun", path)[1]
    data = json.loads(path.read_text())
    _, rewards, *_ = data["configurations"][0]["tables"][0]["columns"]
    rewards["values"][0][2] = -1
    path.write_text(json.dumps(data))
    facts = ask("rerun", path)
    assert (facts["matched"], "episode 3: reward was -1" in facts["difference"]) == (False, True)


def test_every_way_to_name_a_run(ask, cli):
    facts = ask("run a2c --episodes 2 --name", "my first")
    for name in (facts["id"], facts["id"][:6], "my first", facts["path"], "last"):
        assert ask("show", name)["id"] == facts["id"]
    assert ask("resume last --episodes 3 --name grid")["name"] == "grid"
    assert ask("run a2c --episodes 2 --name twice") != ask("run a2c --episodes 2 --name twice")
    status, _, complaint = cli("show twice")
    assert (status, "matches 2 runs" in complaint) == (2, True)


def test_the_folder_is_dir_else_the_variable_else_saved_runs(ask, folder, tmp_path, monkeypatch):
    def saved_in(options=""):
        return Path(ask(f"run td-lambda {options}")["path"]).parent

    assert (saved_in("--dir here"), saved_in()) == (tmp_path / "here", folder)
    monkeypatch.delenv("TUI_RL_DIR")
    assert saved_in() == tmp_path / "saved_runs"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run a2x", "Did you mean a2c"),
        ("run a2c gama=1", "Did you mean gamma"),
        ("run a2c lr=0,001", "one number?"),
        ("run a2c lr=1e-4..1e-2", "range for a search"),
        ("run a2c lr", "NAME=VALUE"),
        ("run a2c lr=1 lr=2", "twice"),
        ("run a2c seeds=3", "--seeds"),
        ("run a2c --episodes 0", "episodes must be"),
        ("run a2c --episodes 1 --steps 1", "not both"),
        ("run a2c --jobs none", "jobs must be"),
        ("run a2c --env Nowhere-v0", "Nowhere"),
        ("run a2c --dir runs/grid.json/under", "Cannot save runs"),
        ("run a2c --tui", "needs a terminal"),
        ("run a2c --epochs 3", "No such option"),
        ("run sac --env CartPole-v1", "cannot run on"),
        ("search a2c --sampler grid", "random or tpe"),
        ("study missing.toml", "No such file"),
        ("show nothing", "No run 'nothing'"),
        ("show grid --metric joy", "metric must be"),
        ("resume grid", "complete"),
        ("evaluate finished", "no saved weights"),
        ("export grid --to out.xls", "Cannot export"),
        ("import nothing.csv", "nothing.csv"),
    ],
)
def test_bad_input_exits_with_2_and_saves_nothing(cli, folder, line, cause):
    status, printed, complaint = cli(line, "--json")
    assert (status, printed) == (2, "")
    assert cause in complaint
    assert len(complaint) < 500
    assert {path.name for path in folder.iterdir()} == {path.name for path in FROZEN.iterdir()}


def test_a_failed_run_exits_with_1(cli, monkeypatch):
    monkeypatch.setattr(LocalWorker, "begin", lambda *_: 1 / 0)
    status, printed, complaint = cli("run a2c --json")
    assert (status, json.loads(printed)["status"]) == (1, "failed")
    assert "ZeroDivisionError" in complaint


def test_a_colleagues_text_is_only_text(cli, folder, tmp_path):
    text = "[/x][red]$(touch hit)\x1b]0;t\x07\x9b2J\r\u202e../../up"
    data = json.loads((folder / "grid.json").read_text())
    data["header"] |= dict.fromkeys(("id", "name", "notes", "env", "error"), text)
    data["details"]["question"] = text
    for place, config in enumerate(data["configurations"]):
        config |= {"algorithm": text, "settings": {text: text + str(place)}, "errors": {0: text}}
        config["metrics"][text] = config["metrics"]["reward"]
    (folder / "odd.json").write_text(json.dumps(data))
    (folder / f"{text.replace('/', '')}.json").write_text("{")
    before = set(tmp_path.rglob("*"))

    shown = ""
    for line in (
        *("list", "list --json", "show odd", "show odd --json", "show odd grid", "replay odd"),
        *("show odd --chart heat", "show odd --metric joy", "stop odd", "rerun odd"),
        *("resume odd --episodes 9", "evaluate odd"),
    ):
        status, printed, complaint = cli(line)
        assert status in (0, 2)
        shown += printed + complaint
    assert not re.search("[\x1b\x07\x9b\r\u202e]", shown)
    assert "[/x][red]$(touch hit)" in shown
    assert set(tmp_path.rglob("*")) == before


def test_on_a_terminal_outside_code_is_asked_about(cli, folder, tmp_path):
    (tmp_path / "planted.py").write_text("open('ran', 'w').close()")
    path = folder / "interrupted.json"
    path.write_text(path.read_text().replace('"FrozenLake-v1"', '"planted.py:Lake"'))
    with Terminal(*TUI_RL, "resume", "interrupted") as terminal:
        terminal.wait_for("Run it?")
        terminal.type("\n")
        assert terminal.wait() == 2
    assert not (tmp_path / "ran").exists()
    cli("resume interrupted --trust")
    assert (tmp_path / "ran").exists()


def test_the_real_program_prints_a_chart_and_a_table():
    command = [*TUI_RL, "run", "td-lambda", "alpha=0.1,0.2"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(part in done.stdout for part in ("RMS error", "alpha=0.2", "finished"))


def test_a_name_still_finds_its_run_after_a_rerun(ask):
    original = ask("run td-lambda --episodes 2 --name walk")
    again = ask("rerun walk")
    assert ask("show walk")["id"] == original["id"]
    assert ask("show", "rerun of walk")["id"] == again["id"]


def test_help_loads_none_of_the_slow_libraries():
    code = "import sys, tui_rl.cli; tui_rl.cli.execute(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "typer" in loaded
    assert not {"numpy", "numba", "torch", "gymnasium", "textual"} & {*loaded}
