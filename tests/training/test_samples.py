"""When a first seed is sampled, and what a sample holds."""

import numpy as np
import pytest
from support.training import outcome, train

import tui_rl
from tui_rl.agents import Agent
from tui_rl.envs import Discrete, Environment
from tui_rl.errors import InputError
from tui_rl.experiment import Chart, Experiment
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record

GRID = {"kind": "grid", "map": ["S.G"], "moves": "<>"}


class Corridor(Environment):
    """It never ends, and its middle cell becomes a wall at step 5."""

    observation_space, action_space, scene = Discrete(3), Discrete(2), GRID

    def __init__(self, settings):
        self.steps = 0

    def reset(self):
        return 0

    def step(self, action):
        self.steps += 1
        return 0, 0.0, False

    def scene_changes(self):
        return {"map": ["S#G"]} if self.steps >= 5 else {}


class Counter(Agent):
    """Its values tell how many steps it has seen, and which observations it was asked about."""

    tabular, step_name = True, "sweep"

    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.seen = 0

    def observe(self, step):
        self.seen += 1

    def state_values(self, observations):
        return self.seen + observations[:, 0].astype(float) / 3000

    def greedy_actions(self, observations):
        return np.array([[True, True], [False, True], [True, False]])

    def weights(self):
        return np.array([self.seen, np.inf])


def test_a_sweeping_agent_is_sampled_from_the_start_at_every_step_and_at_the_chosen_ones():
    record = train(Experiment.of(Counter, env=Corridor, steps=125, chart=Chart(at=[113])))
    samples = tui_rl.load(record.path).record.configs[0].step_samples
    assert [*samples] == [*range(101), 110, 113, 120, 125]
    assert all(sample.weights == [step, None] for step, sample in samples.items())
    assert samples[0].values == [0, 0.000333333, 0.000666667]
    assert (samples[0].actions, samples[0].ties) == ([0, 1, 0], [3, 2, 1])
    assert (samples[4].scene, samples[5].scene) == ({}, {"map": ["S#G"]})


@pytest.mark.parametrize(("unit", "first", "last"), [("steps", 333, 700), ("episodes", 11, 23)])
def test_an_extended_run_has_the_samples_of_a_longer_one(unit, first, last):
    def run(size):
        chart = Chart(at=[7, 17], at_steps=[428])
        return train(
            Experiment.of("q-learning", env="CliffWalking-v1", chart=chart, **{unit: size})
        )

    extended, whole = tui_rl.resume(run(first).path, **{unit: last}).record, run(last)
    assert outcome(extended) == outcome(whole)
    config = whole.configs[0]
    assert {0, 428} <= {*config.step_samples}
    assert 17 in (config.step_samples if unit == "steps" else config.samples)


def test_a_fork_keeps_no_sample_of_its_parents_future():
    parent = tui_rl.run("q-learning", env="CliffWalking-v1", steps=400)
    ours, theirs = (
        run.record.configs[0].step_samples for run in (parent.fork(at_step=100, alpha=0.9), parent)
    )
    assert [*ours] == [*theirs]
    assert all((ours[step] == theirs[step]) == (step <= 100) for step in ours)
    assert 100 in ours and len(ours) > 5


@pytest.mark.parametrize(
    ("scene", "cause"),
    [
        (GRID | {"map": ["S.", "G"]}, "equally long"),
        (GRID | {"moves": "<"}, "all 2 actions"),
        (GRID | {"moves": "LR"}, "moves must be from"),
        ({"kind": "line", "axes": [{"name": "x"}]}, "needs 'count'"),
        ({"kind": "line", "axes": [{"name": "x", "count": 3}], "x": "y"}, "no axis called 'y'"),
    ],
)
def test_a_scene_that_cannot_be_drawn_is_refused_with_its_cause(scene, cause):
    env = type("Drawn", (Corridor,), {"scene": scene})
    with pytest.raises(InputError, match=cause):
        new_record(plan(Experiment.of(Counter, env=env, steps=5)))


class ForGrids(Agent):
    """Its values are meant for one-hot states, and its arrays have the names of two methods."""

    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.weights, self.greedy_actions, self.seen = np.arange(16.0), np.zeros(16), []

    def act(self, step):
        pass

    def observe(self, step):
        pass

    def state_values(self, observations):
        return observations @ self.weights


@pytest.mark.parametrize(("env", "values"), [("FrozenLake-v1", range(16)), ("MountainCar-v0", [])])
def test_an_agent_that_knows_nothing_of_the_charts_still_trains(env, values):
    run = tui_rl.run(ForGrids, env=env, episodes=1, jobs=1)
    assert run.status == "finished"
    assert run.configs[0].samples[1].values == [*values]


def test_gymnasiums_blackjack_is_a_plane_in_the_order_of_its_observations():
    run = tui_rl.run("mc-control", env="Blackjack-v1", episodes=3000, jobs=1)
    values = np.reshape(run.configs[0].samples[3000].values, (22, 11, 2))
    assert values[20, 1:, 0].mean() > 0.3 > 0 > values[15, 1:, 0].mean()
    assert not values[:12, :, 1].any()  # a usable ace makes at least 12
