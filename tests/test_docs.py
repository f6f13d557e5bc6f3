"""The manual's examples run as they are written, and so do the released manual's."""

import re
import runpy
import shlex
import subprocess
import sys

import numpy as np
import pytest
from support.manual import RELEASED, ROOT, blocks, commands_in, write_examples
from support.terminals import TUI_RL

import tui_rl

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_COMMANDS = ("README.md", "tour.md", "commands.md", "timelines.md", "studies.md", "search.md")


def examples_on(page):
    return {*commands_in(page), *blocks(page, "toml")}


def pages_to_run():
    """Today's, and each released one that has an example which today's has dropped."""
    for page in PAGES:
        if page.name in WITH_COMMANDS:
            yield pytest.param(page, id=page.name)
            released = RELEASED / page.name
            if released.exists() and examples_on(released) - examples_on(page):
                yield pytest.param(released, id=f"released {page.name}")


def run_commands(page, folder):
    for study in blocks(page, "toml"):
        (folder / "mine.toml").write_text(study, "utf-8")
    assert commands_in(page)
    for command in commands_in(page):
        words = shlex.split(command, comments=True)[1:]
        result = subprocess.run([*TUI_RL, *words], cwd=folder, capture_output=True, text=True)
        assert result.returncode == 0 and result.stdout, result.stderr


def run_python_example(page):
    (example,) = blocks(page, "python")
    names = {}
    exec(example, names)
    assert len(names["table"]) == 2 * 4 * 500 and names["action"] in (0, 1)
    assert names["longer"].record.longest == 600
    return names


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", list(pages_to_run()))
def test_the_commands_run(page, tmp_path):
    run_commands(page, tmp_path)


def test_the_python_example_runs():
    runs = run_python_example(ROOT / "docs/commands.md")["slowed"], tui_rl.run("td-lambda")
    slowed, steady = (run.configs[0].series("rms_error") for run in runs)
    assert (slowed[:20] == steady[:20]).all() and slowed[20] != steady[20]


def test_the_released_python_example_runs():
    run_python_example(RELEASED / "commands.md")


def test_the_released_agent_env_network_and_policy_reader_run(tmp_path):
    write_examples(tmp_path, RELEASED / "own-code.md")
    run_commands(RELEASED / "own-code.md", tmp_path)
    runs = [tui_rl.load(path) for path in (tmp_path / "runs").glob("*.json")]
    assert [(run.status, run.record.header.error) for run in runs] == [("finished", None)] * 5

    steps_to_the_exit = -float(subprocess.check_output([sys.executable, "my_script.py"]))
    assert 4 <= steps_to_the_exit < 7

    (ppo,) = (run for run in runs if run.configs[0].algorithm == "ppo")
    ours, exported = ppo.policy(best=True), runpy.run_path("play.py")["load_policy"]("policy.pt")
    observations = np.random.default_rng(0).normal(0, 0.1, (50, 4)).astype(np.float32)
    actions = [*map(ours, observations)]
    assert [*map(exported, observations)] == actions and set(actions) == {0, 1}


def test_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, "run: python docs/generate.py"


def test_the_gallery_is_current():
    page = runpy.run_path(str(ROOT / "docs/gallery.py"))["page"]()
    assert (ROOT / "docs/book.md").read_text("utf-8") == page, "run: python docs/gallery.py --text"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, section in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert section in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], name


def test_gymnasium_finds_the_walk_by_its_documented_name():
    code = "import gymnasium; print(gymnasium.make('tui_rl:RandomWalk-v0', states=5).reset()[0])"
    assert subprocess.check_output([TUI_RL[0], "-c", code], text=True) == "3\n"
