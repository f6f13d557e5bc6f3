"""No sequence of keys crashes the app. To try more: RANDOM_KEY_SEEDS=100 pytest THIS_FILE"""

import os
import random
import time

import pytest
from support.app import opened
from support.terminals import TUI_RL, Terminal

import tui_rl
from tui_rl.app import keys, tasks
from tui_rl.app.runs.screen import RunsScreen
from tui_rl.errors import InputError
from tui_rl.runs.storage.store import Store

FIRST = int(os.environ.get("RANDOM_KEY_FIRST_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("RANDOM_KEY_SEEDS", 1)))
SIZES = [(80, 24), (140, 40), (100, 30), (200, 60), (40, 12), (12, 5)]
NEVER = {"ctrl+c", "slash"}  # one ends the test, and the other could name a path outside its folder


def keys_of(*bindings):
    return sorted({key for binding in bindings for key in binding.key.split(",")} - NEVER)


ANYWHERE = [*keys_of(*keys.GLOBAL_KEYS, *keys.CHANGE_KEYS), "escape", "enter", "tab", "shift+tab"]
BY_FOCUS = {
    "Dashboard": keys_of(*keys.CHART_KEYS, *keys.REPLAY_KEYS, *keys.RUN_KEYS) + [*"[]"] * 4,
    "ChangeForm": [
        *keys_of(*keys.FIELD_KEYS, *keys.POKE_KEYS),
        *"01,.~",
        "backspace",
        "enter",
        "escape",
    ],
    "RunTable": keys_of(*keys.RUN_LIST_KEYS),
    "StudyTable": ["up", "down", "left", "right", "end", "slash", "ctrl+l", "s", "o"],
    "Chooser": ["up", "down", "down", "enter", "escape"],
    "Value": [
        *keys_of(*keys.FIELD_KEYS, *keys.POKE_KEYS, *keys.TRAIN_KEYS) * 2,
        *"012,.-e",
        "backspace",
    ],
}
FIRST_KEYS = {
    "training": ["escape"],
    "queued": ["f4", "enter"],
    "runs": ["f3"],
    "fork": ["5", "ctrl+f"],
    "steer": ["ctrl+s"],
}
IN_A_DIALOG = ["escape", "escape", "enter", "enter", "up", "down", *"yn2aé[", "backspace"]


@pytest.fixture
def bugs(monkeypatch, tmp_path):
    """The errors that the app caught and showed, but that are not the user's doing."""
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path / "home")
    monkeypatch.delenv("TMUX", raising=False)
    found, show_error = [], tasks.show_error

    def note(node, error):
        if not isinstance(error, InputError | OSError):
            found.append(error)
        show_error(node, error)

    monkeypatch.setattr(tasks, "show_error", note)
    return found


async def press_at_random(user, rng, bursts):
    for _ in range(bursts):
        if user.has_quit:
            return
        here = BY_FOCUS.get(type(user.app.focused).__name__, IN_A_DIALOG)
        count = rng.choice([1, 1, 2, 5])
        user.send(*(rng.choice(ANYWHERE if rng.random() < 0.1 else here) for _ in range(count)))
        await user.until(lambda: user.has_quit or not user.app.key_queue.keys)
        if user.has_quit:
            return
        if rng.random() < 0.03:
            await user.pilot.resize_terminal(*rng.choice(SIZES))
        elif rng.random() < 0.1 and isinstance(user.app.screen, RunsScreen):
            await user.press("slash")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("start", ["form", "training", "queued", "replay", "runs", "fork", "steer"])
async def test_random_keys(start, seed, bugs):
    rng = random.Random(f"{start} {seed}")
    paths = [
        tui_rl.run("td-lambda", alpha="0.1,0.4,1.9", seeds=3, **{"lambda": "0,1"}).path,
        tui_rl.run("td-lambda", episodes=1).path,
        tui_rl.run("a2c", steps=rng.choice([3, 2000]), seeds=2).path,
        tui_rl.run("q-learning", env="FrozenLake-v1,CliffWalking-v1", steps=300).path,
    ]
    opening = {"replay": rng.choice(paths)} if start in ("replay", "fork") else {}
    async with opened(rng.choice(SIZES[:3]), **opening) as user:
        if start in ("training", "queued", "steer"):
            await user.fill(episodes="1e6")
            await user.press("ctrl+r")
            await user.until(lambda: user.dashboard.is_live)
        if start == "fork":
            await user.until(lambda: user.dashboard.shown)
        await user.press(*FIRST_KEYS.get(start, []))
        await press_at_random(user, rng, bursts=50)
    for error in bugs:
        raise error
    assert not user.app.return_code
    assert all(entry.header for entry in Store().entries())


@pytest.mark.parametrize("seed", SEEDS)
def test_random_keys_in_a_terminal_while_kernels_compile(seed, tmp_path):
    rng = random.Random(seed)
    on_the_charts = [*" ,.jkpn<>05g+-HLzfvxwWlbaAcsStd", "\x1b[A", "\x1b[C", "\x1b[D", "??", "m\r"]
    with Terminal(*TUI_RL, "run", "td-lambda", "--tui", env={"TUI_RL_CACHE": str(tmp_path)}) as app:
        app.wait_for("compiling kernels")
        for _ in range(30):
            app.type("".join(rng.choices(on_the_charts, k=4)))
            app.read()
            time.sleep(0.05)
        app.type("\x1bOR")  # F3
        app.wait_for("1 run in")
        app.type("\x03")
        assert app.wait() == 0 and "Traceback" not in app.text
