"""A comparison over several envs, with seeds on auto, from the form to the paper's table."""

from support.app import opened


async def test_from_the_form_to_the_table(tmp_path):
    async with opened(size=(100, 30)) as user:
        form = user.app.train_screen.form
        form.state.algorithm, form.state.env = "q-learning", "FrozenLake-v1,Taxi-v4"
        form.state.edited.update(steps="2e4", alpha="0,0.5", score_bounds="Taxi-v4=-800..10")
        await form.rebuild()
        await user.fill(seeds="auto", max_seeds="15")
        await user.sees("4 configs × 10 to 15 seeds")
        record = await user.trained("ctrl+r")
        assert record.details.decision.best == "alpha=0.5"
        await user.sees("Decided after 10 seeds: alpha=0.5 is ahead of alpha=0", "IQM over 2 envs")

        await user.press("escape", "v")
        await user.sees("Probability of improvement", "P(> alpha=0)", "-800")
        await user.press("down", "s", "s", "B", *"Taxi-v4=-1234..0", "enter")
        await user.sees("-1234")
        await user.press("v")
        await user.sees("Performance profile")
        await user.press("o")
        await user.type(str(table := tmp_path / "t.md"))
        await user.press("enter")
        await user.until(table.exists)
    assert "Taxi-v4 −1234 to 0" in table.read_text() and "Decided after 10" in table.read_text()
