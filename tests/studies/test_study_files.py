"""Study files: mistakes are located, and any run can become one."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tui_rl
from tui_rl import studies
from tui_rl.errors import InputError
from tui_rl.experiment import Experiment, Search
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record
from tui_rl.runs.labels import identity
from tui_rl.studies import files

STUDY = """\
question = "Which λ?"
episodes = 5
seeds = 2

[[grid]]
algorithm = "td-lambda"
alpha = "0.1..0.3/3"
env.states = 5

[[grid]]
algorithm = "n-step-td"
alpha = [0.1, 0.2]

[chart]
x = "alpha"
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mine.toml"


def configurations(record):
    return sorted(
        identity(config.algorithm, config.env, config.settings) for config in record.configs
    )


def planned(path):
    return new_record(plan(files.read(path)))


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_study_runs_as_any_editor_saves_it(path, encoding, newline):
    path.write_text(STUDY, encoding, newline=newline)
    run = tui_rl.study(path, seeds=3)
    assert (run.name, run.record.experiment.question, len(run.configs)) == ("mine", "Which λ?", 5)
    assert run.configs[0].episodes.tolist() == [5, 5, 5]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("episodes =", "episode =", "line 2: Unknown key 'episode'. Did you mean episodes"),
        ("seeds = 2", 'seeds = "two"', "line 3: seeds must be a whole number"),
        ("episodes = 5", "episodes = 0.5", "line 2: episodes must be a whole number"),
        ("seeds = 2", "seeds 2", r"not valid TOML: Expected '='.*line 3, column 7"),
        ("alpha = [", "alfa = [", "line 12: Unknown n-step-td setting 'alfa'. Did you mean alpha"),
        ("0.1, 0.2", "0.1, -7", "line 12: alpha must be .* not -7"),
        ('"0.1..0.3/3"', '"0,05"', "line 7: alpha: is '0,05' one number"),
        ('"n-step-td"', '"n-step"', "line 11: Unknown algorithm 'n-step'"),
        ("env.states = 5", "seed = 5", "line 8: seed is for the whole run"),
        ("env.states = 5", 'env = "Taxi-v4"', "line 8: set the env at the top"),
        ("env.states = 5", "env.stats = 5", "line 8: Unknown argument .* 'env.stats'"),
        ("[chart]", "[charts]", "line 14: Unknown key 'charts'"),
        ('x = "alpha"', 'x = "alfa"', "line 15: Unknown setting to chart 'alfa'"),
        ("episodes = 5", f"episodes = {'[' * 5000}", "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_given_its_place_and_cause(path, right, wrong, message):
    path.write_text(STUDY.replace(right, wrong))
    with pytest.raises(InputError, match=rf"mine\.toml.*{message}"):
        tui_rl.study(path)


def test_another_encoding_is_named(path):
    path.write_text(STUDY, "utf-16")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        files.read(path)


@pytest.mark.parametrize(
    "experiment",
    [
        *studies.built_in(),
        Experiment(grids=[{"algorithm": "a2c", "terminal_reward": "none,-1"}], name='"\x1b\\'),
        Experiment(grids=[{"algorithm": "ppo,dqn", "lr": "1e-4..1e-2/3", "clip": 0.1}], seed=9),
        Experiment(grids=[{"algorithm": "a2c", "lr": "1e-3..1,2"}], search=Search(sampler="tpe")),
        Experiment(
            grids=[{"algorithm": "q-learning", "env.desc": '["SF", "FG"]'}], env="FrozenLake-v1"
        ),
        Experiment.of("ppo,dqn", env="CartPole-v1,Acrobot-v1"),
        Experiment.of("ppo", {"lr": "1e-3~0"}, timeline=[{"step": 9, "max_grad_norm": None}]),
    ],
)
def test_any_run_exports_to_a_study_with_the_same_configurations(path, experiment):
    if isinstance(experiment, str):
        experiment = replace(files.read(studies.locate(experiment)), seeds=2)
    record = new_record(plan(experiment))
    path.write_text(files.dumps(record.experiment, path.parent))
    again = planned(path)
    assert configurations(again) == configurations(record)
    assert again.details == record.details
    assert again.experiment == record.experiment
    assert [config.budget for config in again.configs] == [c.budget for c in record.configs]


def test_an_exported_search_draws_the_same_samples(path):
    run = tui_rl.search("td-lambda", alpha="0.01..0.5", trials=10, sampler="tpe", seed=4)
    assert configurations(tui_rl.study(run.export(path)).record) == configurations(run.record)


VALUES = [
    "0",
    "-1",
    "1e400",
    "nan",
    "true",
    '""',
    '"a2c"',
    '"\\u0000"',
    "[]",
    "[[1]]",
    "{}",
    "{a=1}",
]
VALUES += [
    "1979-05-27",
    "[1979-05-27]",
    "9" * 30,
    '"1..2"',
    '["a2c", 1]',
    "[1, 1]",
    '"\\u0000.py:A"',
]
KEYS = ["name", "env", "steps", "seed", "score", "grid", "search", "chart", "algorithm", "network"]
KEYS += ["lambda", "env.states", "env.x", "y_range", "search.trials", "lines", '""']
KEYS += ["timeline", "timeline.step", "defaults", "defaults.a.b", "solved_window", "question"]


def check_spoilt_study(path, pick):
    lines = STUDY.split("\n")
    place = pick(range(len(lines)))
    key = pick([lines[place].partition(" =")[0], pick(KEYS)])
    lines[place] = f"{key} = {pick(VALUES)}"
    path.write_text("\n".join(lines))
    try:
        files.read(path)
    except InputError as error:
        assert path.name in str(error)
    else:
        assert planned(path).header.name


@given(st.randoms(use_true_random=True))
def test_a_spoilt_study_gives_a_result_or_a_clear_error(path, random):
    check_spoilt_study(path, random.choice)
