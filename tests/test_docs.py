"""The manual's examples run as they are written, and its generated pages are current."""

import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest
from support.terminals import TUI_RL

import tui_rl

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/tour.md", "docs/commands.md", "docs/studies.md"]
)
def test_the_commands_run(page, tmp_path):
    for study in blocks(page, "toml"):
        (tmp_path / "mine.toml").write_text(study, "utf-8")
    commands = [
        line
        for block in blocks(page, "sh")
        for line in block.splitlines()
        if line.startswith("tui-rl ")
    ]
    assert commands
    for command in commands:
        words = shlex.split(command, comments=True)[1:]
        result = subprocess.run([*TUI_RL, *words], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0 and result.stdout, result.stderr


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = blocks("docs/commands.md", "python")
    names = {}
    exec(example, names)
    assert len(names["table"]) == 2 * 4 * 500 and names["action"] in (0, 1)
    assert names["longer"].record.longest == 600
    slowed, steady = (
        run.configs[0].series("rms_error") for run in (names["slowed"], tui_rl.run("td-lambda"))
    )
    assert (slowed[:20] == steady[:20]).all() and slowed[20] != steady[20]


def test_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, "run: python docs/generate.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_gymnasium_finds_the_walk_by_its_documented_name():
    code = "import gymnasium; print(gymnasium.make('tui_rl:RandomWalk-v0', states=5).reset()[0])"
    assert subprocess.check_output([TUI_RL[0], "-c", code], text=True) == "3\n"
