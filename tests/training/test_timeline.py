"""Live settings follow the timeline and their schedules, however a run is cut up."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.forgery import values_in
from support.training import checkpoint_of, outcome, rerun, restarts, resumed, small, stopped, train

import tui_rl
from tui_rl.agents.base import Schedule
from tui_rl.experiment import Budget, Change, Experiment, in_order
from tui_rl.planning.repeats import first_difference
from tui_rl.settings import Duration
from tui_rl.training.timeline import NEVER, Course


class Witness(tui_rl.Agent):
    """Each episode is one step, and reports the values that its `observe` saw."""

    settings = (
        tui_rl.Number("level", 1.0, "Live.", live=True),
        tui_rl.Count("size", 3, "Live.", live=True),
        tui_rl.Switch("flag", False, "Live.", live=True),
    )
    reports = ("seen_level", "seen_size", "seen_flag")

    def observe(self, step):
        self.seen_level, self.seen_size = self.live.level, float(self.live.size)
        self.seen_flag = float(self.live.flag)


def witnessed(**options):
    return tui_rl.run(Witness, env_args={"max_episode_steps": 1}, seeds=3, **options)


def seen(run, name="level"):
    first, *others = run.configs[0].grid(f"seen_{name}").tolist()
    assert others == [first, first]
    return first


@pytest.mark.parametrize("position", ["step", "episode"])
def test_a_change_takes_effect_exactly_where_it_is_put(position):
    timeline = [
        {position: 77, "level": -2, "flag": "on"},
        {position: 0, "level": 5},
        {position: 33, "size": 9},
        {position: 1000, "size": 1},
    ]
    run = witnessed(steps=100, timeline=timeline)
    assert seen(run) == [5] * 77 + [-2] * 23
    assert seen(run, "size") == [3] * 33 + [9] * 67
    assert seen(run, "flag") == [0] * 77 + [1] * 23


def test_a_schedule_spans_the_budget_and_then_the_extended_budget():
    run = witnessed(steps=50, level="10~0", size="1~11")
    first = 10 - 10 * np.arange(1, 51) / 50
    assert seen(run) == pytest.approx(first)
    assert seen(run, "size") == [round(1 + step / 5) for step in range(1, 51)]
    longer = tui_rl.resume(run, steps=200)
    assert seen(longer) == pytest.approx([*first, *(10 - 10 * np.arange(51, 201) / 200)])


def network_of(record):
    found = values_in(checkpoint_of(record).content)
    return np.concatenate([v.ravel() for k, v in found.items() if k.endswith("model.weights")])


def test_no_weight_moves_once_the_learning_rate_is_zero():
    settings = {
        "train_every": 1,
        "target_every": 10_000,
        "exploration_steps": 100,
        "schedule": "constant",
    }
    frozen = train(small("dqn", settings, steps=900, timeline=[{"step": 500, "lr": 0}]))
    before, at = (train(small("dqn", settings, steps=steps)) for steps in (499, 500))
    np.testing.assert_array_equal(network_of(frozen), network_of(at))
    assert (network_of(frozen) != network_of(before)).any()


def test_dqn_goes_on_learning_past_its_default_budget_and_when_extended():
    experiment = Experiment.of("dqn", {"hidden": "8", "gradient_steps": 1}, steps=100_000)
    record = train(experiment)
    first = network_of(record)
    record = resumed(record, steps=120_000)
    assert (network_of(record) != first).mean() > 0.3
    assert first_difference(record, rerun(record)) is None
    held = train(Experiment(**vars(experiment) | {"timeline": [{"step": 90_000, "lr": 0}]}))
    assert (network_of(held) != first).mean() > 0.3


@pytest.mark.parametrize("algorithm", ["a2c", "ppo", "dqn"])
@pytest.mark.parametrize("slices", [20, 100, 150])
def test_a_timeline_survives_a_stop_a_rerun_and_an_export(algorithm, slices, tmp_path):
    timeline = [{"step": 100, "lr": 0.05}, {"step": 400, "lr": "1e-2~0", "gamma": 0.5}]
    experiment = small(algorithm, {"lr": "1e-3~1e-4"}, steps=700, timeline=timeline)
    twin, record = train(experiment), resumed(stopped(experiment, slices))
    study = tui_rl.study(tui_rl.Run(record).export(tmp_path / "study.toml"))
    assert not restarts(record)
    assert outcome(twin) == outcome(record) == outcome(rerun(record)) == outcome(study.record)
    assert first_difference(twin, train(small(algorithm, {"lr": "1e-3~1e-4"}, steps=700)))


def test_a_study_has_a_timeline(tmp_path):
    lines = ["episodes = 6", "[[grid]]", 'algorithm = "td-lambda"', "alpha = 0.2"]
    (tmp_path / "s.toml").write_text(
        "\n".join([*lines, "[[timeline]]", "episode = 3", "alpha = 0"])
    )
    errors = tui_rl.study(tmp_path / "s.toml").configs[0].series("rms_error").tolist()
    assert errors[0] > errors[1] > errors[2] and errors[2:] == [errors[2]] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timeline": [{"step": 5, "hidden": "8"}]}, "hidden is structural"),
        ({"timeline": [{"step": 5, "env.max_episode_steps": 3}]}, "max_episode_steps"),
        ({"timeline": [{"step": 5, "lrr": 0}]}, "Did you mean lr"),
        ({"timeline": [{"step": 5, "lr": -1}]}, "lr must be"),
        ({"timeline": [{"step": -5, "lr": 0}]}, "step must be"),
        ({"timeline": [{"lr": 0}]}, "needs a step or an episode"),
        ({"timeline": 5}, "needs a step or an episode"),
        ({"batch_size": "8~64"}, "batch_size is structural"),
    ],
)
def test_a_bad_timeline_is_refused(options, message, folder):
    with pytest.raises(tui_rl.InputError, match=message):
        tui_rl.run("dqn", **options)
    assert not list(folder.glob("*"))


class Decaying(Witness):
    settings = (*Witness.settings, Duration("length", 10, "Live.", live=True))
    schedules = (lambda values: Schedule("level", values["level"], 0.0, values["length"]),)


@pytest.mark.parametrize("budget", ["steps", "episodes"])
@pytest.mark.parametrize("position", ["step", "episode"])
@pytest.mark.parametrize(("length", "lasts"), [(10, 10), ("20%", 20), ("100%", 40)])
def test_a_change_starts_the_agents_own_schedule_again(budget, position, length, lasts):
    options = {budget: 100, "length": length, "timeline": [{position: 60, "level": 8}]}
    run = tui_rl.run(Decaying, env_args={"max_episode_steps": 1}, seeds=3, **options)
    # An episode is counted only after its last `observe`.
    done = np.arange(40) + (budget == "steps" or length == 10)
    assert seen(run)[60:] == pytest.approx(8 * (1 - np.minimum(done / lasts, 1)))


@pytest.mark.parametrize("budget", [{"steps": 200}, {"episodes": 100}])
@pytest.mark.parametrize("point", [{"step": 120}, {"episode": 60}])
def test_a_schedule_runs_from_a_point_in_either_unit_to_the_end(budget, point):
    options = {"seeds": 3, "timeline": [point | {"level": "8~0"}], **budget}
    run = tui_rl.run(Witness, env_args={"max_episode_steps": 2}, **options)
    done = (np.arange(40) + ("steps" in budget)) / 40
    assert seen(run)[60:] == pytest.approx(8 * (1 - done))


def test_a_schedule_that_started_again_survives_a_checkpoint(tmp_path):
    options = {"env": "FrozenLake-v1", "exploration_steps": 400, "seeds": 2, "dir": tmp_path}
    timeline = [{"episode": 100, "epsilon": 0.9}]
    whole = tui_rl.run("q-learning", episodes=200, timeline=timeline, **options)
    forked = tui_rl.run("q-learning", episodes=110, **options).fork(100, epsilon=0.9)
    expected = whole.configs[0].grid("epsilon")
    assert expected[:, 99].max() == 0.1 and expected[:, 100].min() > 0.8
    longer = tui_rl.resume(forked, episodes=200)
    np.testing.assert_array_equal(longer.configs[0].grid("epsilon"), expected)


CHANGES = st.builds(
    Change,
    at=st.integers(0, 5),
    unit=st.sampled_from(["steps", "episodes"]),
    settings=st.dictionaries(st.sampled_from("ab"), st.integers(), min_size=1),
    budget=st.none() | st.integers(1, 99),
)


@given(st.lists(CHANGES, max_size=8), st.integers(0, 5), st.integers(0, 5))
def test_a_course_gives_what_taking_every_change_in_turn_does(changes, steps, episodes):
    reached, values, size, since = {"steps": steps, "episodes": episodes}, {}, 100, {}
    for change in (c for c in in_order(changes) if c.at <= reached[c.unit]):
        values, size = values | change.settings, change.budget or size
        since |= {name: change for name in change.settings if change.at}
    course = Course({}, Budget("steps", 100), changes)
    assert course.at(reached) == (values, ("steps", size), since)
    later = [c.at for c in changes if c.unit == "steps" and c.at > steps]
    assert course.next_point("steps", steps) == min(later, default=NEVER)
