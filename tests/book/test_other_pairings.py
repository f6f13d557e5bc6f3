"""The book's algorithms away from the envs and features that its figures use."""

import gymnasium
import numpy as np
import pytest
from rich.console import Console

import tui_rl
from tui_rl.views.tables.evaluation import evaluation_table


@pytest.fixture
def run(tmp_path):
    return lambda *names, **given: tui_rl.run(*names, dir=tmp_path, jobs=1, **given)


def notes(run):
    return " ".join(run.summary()[0]["notes"])


class Ring(tui_rl.TableEnv):
    """Go round until it ends. Some states' features overlap by less than 0."""

    observation_space, action_space = tui_rl.Discrete(3), tui_rl.Discrete(1)
    features = np.array([[1.0, 0.5], [-0.5, 1.0], [-1.0, -0.6]])

    def outcomes(self, state, action):
        return [(0.5, (state + 1) % 3, state, False), (0.5, 0, state, True)]

    def prediction_problem(self):
        return {"state_features": self.features}


def test_monte_carlo_averages_of_signed_features_reach_the_least_squares_fit(run):
    found = run("monte-carlo", env=Ring, visits="every", episodes=100_000).values(at="last")
    x, onward = Ring.features, np.linalg.inv(np.eye(3) - 0.5 * np.roll(np.eye(3), 1, axis=1))
    values, visits = onward @ np.arange(3), onward[0]
    fit = x @ np.linalg.solve(x.T * visits @ x, x.T * visits @ values)
    np.testing.assert_allclose(found.value, fit, atol=0.15)


def test_a_walks_ends_have_no_values(run):
    assert len(run("td-lambda", features="fourier", alpha=0.01).values(at="last")) == 19


def test_dyna_learns_the_slippery_lake_and_says_what_misleads_it(run):
    slippery = run("dyna-q", env="FrozenLake-v1", seeds=5)
    assert slippery.evaluate(200).greedy.mean() > 0.55  # the best policy wins 0.74
    assert "last outcome" in notes(slippery)
    for env in ("DynaMaze-v0", "Taxi-v4", "CliffWalking-v1"):
        assert not notes(run("dyna-q", env=env, episodes=1))


def test_states_with_no_layout_have_values_by_their_numbers(run):
    table = run("value-iteration", env="Taxi-v4", gamma=0.9).values(at="last")
    outcomes, values = gymnasium.make("Taxi-v4").unwrapped.P, np.zeros(500)
    for _ in range(25):
        for state, actions in outcomes.items():
            steps = (only for (only,) in actions.values())
            values[state] = max(r + 0.9 * values[s] * (not ends) for _, s, r, ends in steps)
    assert len(table) >= 300
    np.testing.assert_allclose(table.value, values[table.state], atol=1e-4)
    drawn = run("value-iteration", env="RandomTask-v0", env_args={"states": 7})
    assert drawn.values(at="last").state.tolist() == [*range(7)]


def test_a_chart_that_the_run_lacks_is_not_exported(run, tmp_path):
    with pytest.raises(tui_rl.InputError, match=r"no map chart.*grid or a plane"):
        run("value-iteration", steps=2).export(tmp_path / "map.png", chart="map")
    assert not (tmp_path / "map.png").exists()


def test_a_planner_is_not_credited_with_rewards_in_training(run):
    solved, console = run("value-iteration", env="FrozenLake-v1"), Console()
    with console.capture() as printed:
        console.print(evaluation_table(solved.record, 0, *np.ones((2, 1, 3)), {}, False))
    assert "greedy" in printed.get() and "Training" not in printed.get()


def test_hopeless_settings_are_named(run):
    assert "lower gamma" in notes(run("value-iteration", env="Gridworld5x5-v0", gamma=1))
    assert not notes(run("value-iteration", env="AccessControl-v0"))
    assert "keep alpha below" in notes(run("td-lambda", features="fourier", order=18, alpha=1))
    with pytest.raises(tui_rl.InputError, match="Try the env Blackjack-v0"):
        run("off-policy-monte-carlo", env="Blackjack-v1")


@pytest.mark.parametrize("env", ["Gridworld5x5-v0", "CliffWalking-v1"])
def test_by_default_emphasis_does_not_blow_up_a_table(run, env):
    errors = run("emphatic-td", env=env).configs[0].series("rms_error")
    assert errors[-1] < errors[0]
