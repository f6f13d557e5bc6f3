"""Watching what an env draws of itself."""

from support.app import opened
from support.training import OWN_ENVS

import tui_rl


async def test_a_users_env_draws_only_once_it_is_trusted(tmp_path, monkeypatch):
    run = tui_rl.run("a2c", env=f"{OWN_ENVS / 'drawn.py'}:Printed", episodes=3, jobs=1)
    monkeypatch.setenv("DRAWN_MARKER", str(marker := tmp_path / "was imported"))
    async with opened(replay=run.path) as user:
        await user.sees("g Let the env draw it")
        await user.press("g")
        await user.sees("outside code")
        await user.press("n", "g")
        assert not marker.exists() and user.dashboard.agent._films.wanted is None
        await user.press("g")
        await user.sees("outside code")
        await user.press("y")
        await user.until(lambda: "@_" in user.screen or "_@" in user.screen)
        assert marker.exists() and "title" not in user.screen
