"""Periodic greedy evaluation: what it measures, and that it changes nothing else."""

import math
import random
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from support.forgery import values_in
from support.training import is_continuing, job_of, outcome, rerun, resumed, small, stopped, train

import tui_rl
from tui_rl.agents import Predictor
from tui_rl.agents.catalogue import built_in
from tui_rl.app.train.form_state import FormState
from tui_rl.errors import InputError
from tui_rl.experiment import Experiment
from tui_rl.planning.plan import plan
from tui_rl.training.evaluator import ENDLESS
from tui_rl.training.trainer import Trainer
from tui_rl.views.command import reproducing

EVALUATED = {"evaluate_every": 50, "evaluate_episodes": 3}
SHARED_GENERATOR = np.random.default_rng(0)


class Clock(tui_rl.Environment):
    """An episode is two steps, and each pays its action. It counts all that it has ever had."""

    observation_space, action_space = tui_rl.Discrete(1), tui_rl.Discrete(100)
    time_limit, reports = 2, ("resets",)

    def __init__(self, settings):
        self.resets = 0.0

    def reset(self):
        self.resets += 1
        return 0

    def step(self, action):
        return 0, float(action), False


class Peaking(tui_rl.Agent):
    """Its greedy action rises to 40 at step 40, and then falls. It has no `keep_best`."""

    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.best_action = 0

    def act(self, step):
        step.actions[0, 0] = self.best_action if step.greedy else 0

    def observe(self, step):
        self.best_action = abs(40 - abs(step.count - 40))


class Untidy(tui_rl.Agent):
    """It runs as Python, draws from every generator, and changes itself as it acts."""

    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.history, self.own, self.bias = [], np.random.default_rng(seed), np.random.random()

    def act(self, step):
        self.history.append(float(step.observations[0, 0]))
        noise = np.random.random() + random.random() + self.own.random()
        step.actions[0, 0] = int(noise + self.bias + sum(self.history)) % 2


class Unsaveable(Untidy):
    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.numbers = iter(range(3))

    def start(self, step):
        self.made_late = lambda: SHARED_GENERATOR.integers(2)

    def act(self, step):
        super().act(step)
        step.actions[0, 0] = (step.actions[0, 0] + self.made_late()) % 2


class Restless(gymnasium.Env):
    """It draws from the global generators, and pays more with every episode that it has had."""

    observation_space = gymnasium.spaces.Box(-9, 9, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.episodes, self.offset = 0, np.random.random()

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        return np.float32([random.random()]), {}

    def step(self, action):
        reward = self.episodes + self.offset + action * np.random.random()
        info = {"is_success": self.episodes == 2}
        return np.float32([random.random()]), reward, random.random() < 0.2, False, info


def normalised():
    wrappers = gymnasium.wrappers
    return wrappers.NormalizeReward(wrappers.NormalizeObservation(gymnasium.make("CartPole-v1")))


gymnasium.register("NormalisedForEvaluation-v0", normalised)


def trained(job, seconds=1e9, restart_every=None):
    """Each table's rows, and the last checkpoint. It trains in this process."""
    SHARED_GENERATOR.bit_generator.state = np.random.PCG64(0).state
    compiled = job.agent.name in built_in() and not job.env.uses_gymnasium
    compiled &= not job.agent.calls_python(job.settings)
    trainer, rows, slices = Trainer(job, compiled), {name: {} for name in job.columns}, 0
    while not trainer.done:
        update = trainer.advance(seconds)
        assert not update.error
        for name, found in update.rows.items():
            rows[name] |= {row[1]: row[2:] for row in found}
        slices += 1
        if restart_every and slices % restart_every == 0:
            trainer = Trainer(replace(job, checkpoint=trainer.checkpoint().content), compiled)
            assert trainer.restored
    return {k: np.array([*v.values()]) for k, v in rows.items()}, trainer.checkpoint()


POLICIES = [
    name
    for name, agent in built_in().items()
    if not (issubclass(agent, Predictor) or is_continuing(name))
]
QUICK = {"pqn": {"n_envs": 3, "rollout": 8}, "td3": {"learning_starts": 20, "hidden": "16"}}
CASES = {name: (name, QUICK.get(name, {}), None) for name in POLICIES} | {
    "torch": ("dqn", {"backend": "torch"}, None),
    "schedule": ("q-learning", {"alpha": "0.5~0.1"}, "FrozenLake-v1"),
    "wrappers": ("ppo", {}, "NormalisedForEvaluation-v0"),
    "python": (Untidy, {}, Restless),
}


@pytest.mark.parametrize("case", CASES)
def test_training_is_the_same_and_the_series_is_however_it_is_cut(case):
    algorithm, settings, env = CASES[case]
    plain, evaluated = (
        job_of(small(algorithm, settings, env=env, steps=220, seeds=1, **options))
        for options in ({}, EVALUATED)
    )
    (before, saved_before), (after, saved_after) = trained(plain), trained(evaluated)
    np.testing.assert_equal(before, {name: after[name] for name in before})
    np.testing.assert_equal(values_in(saved_before.content), values_in(saved_after.content))
    assert after["evaluations"][:, 1].tolist() == [50, 100, 150, 200, 220]
    assert np.isfinite(after["evaluations"][:, :4]).all()
    np.testing.assert_equal(trained(evaluated, 0.0, restart_every=131)[0], after)


def test_an_agent_that_cannot_be_saved_is_evaluated_all_the_same():
    jobs = (job_of(small(Unsaveable, steps=220, seeds=1, **given)) for given in ({}, EVALUATED))
    (before, _), (after, _) = map(trained, jobs)
    np.testing.assert_equal(before["episodes"], after["episodes"])
    assert len(after["evaluations"]) == 5


@pytest.mark.parametrize("algorithm", POLICIES)
def test_copying_memory_gives_the_policy_that_a_snapshot_does(algorithm):
    job = job_of(small(*CASES[algorithm][:2], steps=220, seeds=1, **EVALUATED))
    by_snapshot = Trainer(job).advance(1e9).rows["evaluations"][:, 2:]
    np.testing.assert_equal(trained(job)[0]["evaluations"], by_snapshot)


def test_it_plays_the_greedy_policy_in_a_new_env_and_keeps_the_best():
    run = tui_rl.run(Peaking, env=Clock, steps=70, evaluate_every=20, evaluate_episodes=3, jobs=1)
    config = run.configs[0]
    assert config.tables["evaluations"].column("step").tolist() == [20, 40, 60, 70]
    assert config.series("eval_reward").tolist() == [40, 80, 40, 20]
    assert config.series("eval_length").tolist() == [2] * 4
    assert config.series("eval_resets").tolist() == [2] * 4  # the mean of 1, 2 and 3
    assert (run.policy()(0), run.policy(best=True)(0)) == (10, 40)
    assert run.summary()[0]["mean_eval_reward"] == pytest.approx((160 * 20 + 20 * 10) / 70)

    # The last evaluation can be the best, and leaves no trace once the run goes on.
    short = tui_rl.run(Peaking, env=Clock, steps=38, evaluate_every=30, jobs=1)
    assert short.policy(best=True)(0) == 38
    longer = tui_rl.resume(short, steps=70, jobs=1)
    assert longer.configs[0].series("eval_reward").tolist() == [60, 40, 20]
    assert longer.policy(best=True)(0) == 30


def test_it_plays_with_the_wrappers_statistics_and_reports_the_true_return():
    job = job_of(small("ppo", env="NormalisedForEvaluation-v0", steps=220, seeds=1, **EVALUATED))
    trainer = Trainer(job)
    rows = trainer.advance(1e9).rows["evaluations"]
    np.testing.assert_equal(rows[:, 4], rows[:, 5])  # CartPole pays 1 a step
    learnt, played = (
        trial.env.envs[0].get_wrapper_attr("obs_rms")
        for trial in (trainer.trial, trainer._evaluator._twin)
    )
    assert played is not learnt and (played.mean == learnt.mean).all()


@pytest.mark.parametrize("budget", [{"steps": 400}, {"episodes": 24}])
def test_a_stop_a_rerun_a_fork_and_an_extension_keep_the_series(budget):
    steady = {"schedule_steps": 1000}  # one that followed the budget would change with it
    experiment = small("ppo", steady, **budget, **EVALUATED)
    whole = train(experiment)
    assert outcome(resumed(stopped(experiment, 45))) == outcome(whole) == outcome(rerun(whole))
    assert outcome(tui_rl.load(whole.path).fork(at_step=120, jobs=1).record) == outcome(whole)
    ((unit, size),) = budget.items()
    half = train(small("ppo", steady, **{unit: size // 2 + 1}, **EVALUATED))
    assert outcome(resumed(half, **budget)) == outcome(whole)


def test_it_ranks_a_search_and_is_exported(tmp_path):
    options = {"steps": 3000, "evaluate_every": 500, "score": "eval_reward", "jobs": 1}
    options["env_args"] = {"max_episode_steps": 100}
    run = tui_rl.search("q-learning", alpha="0.01..1", trials=3, **options)
    for row, config in zip(run.summary(), run.configs, strict=True):
        assert row["score"] == row["final_eval_reward"] == config.series("eval_reward")[-1]
    tidy = run.to_pandas(tidy=True)
    assert len(tidy[tidy.series == "eval_reward"]) == 3 * 6
    again = tui_rl.study(run.export(tmp_path / "study.toml"), jobs=1)
    assert outcome(again.record) == outcome(run.record)
    assert "--evaluate-every=500" in reproducing(run.record)
    assert run.figure(metric="eval_reward").axes[0].get_ylabel() == "Evaluation reward"


def test_a_pruning_search_judges_by_the_evaluations_that_were_due():
    options = {"steps": 9000, "evaluate_every": 500, "score": "eval_reward", "prune": True}
    options["env"] = "FrozenLake-v1"
    runs = [
        tui_rl.search("q-learning", alpha="0.01..1", trials=9, jobs=jobs, **options)
        for jobs in (1, 2)
    ]
    assert outcome(runs[0].record) == outcome(runs[1].record)
    assert {config.steps[0] for config in runs[0].configs} > {9000}
    for config in runs[0].configs:
        assert len(config.series("eval_reward")) == config.steps[0] // 500


def test_a_policy_that_goes_in_circles_is_pointed_out():
    job = job_of(Experiment.of("q-learning", steps=3, evaluate_every=2, evaluate_episodes=1))
    assert Trainer(job).advance(1e9).notes == [ENDLESS]


def test_what_the_env_reports_in_info_is_evaluated_and_can_rank():
    options = {"evaluate_every": 50, "evaluate_episodes": 4, "score": "eval_is_success", "jobs": 1}
    run = tui_rl.run("a2c", env=Restless, steps=100, **options)
    longer = tui_rl.resume(run, steps=150, jobs=1)
    assert longer.configs[0].series("eval_is_success").tolist() == [0.25] * 3
    assert longer.summary()[0]["score"] == 0.25


def test_with_a_budget_of_episodes_every_seed_is_scored_to_its_end():
    run = tui_rl.run("a2c", lr=[1e-9, 0.01], episodes=150, evaluate_every=200, jobs=1)
    assert run.configs[1].steps[0] > 2 * run.configs[0].steps[0]
    rows = run.summary("final_eval_reward")
    assert [(row["length"], row["length_unit"]) for row in rows] == [(150, "episodes")] * 2
    assert all(math.isfinite(row["score"]) for row in rows)


def test_the_form_offers_its_score_and_episodes_once_it_is_on():
    form = FormState()
    assert "evaluate_episodes" not in form.applicable()
    form.edit("evaluate_every", "5e3")
    form.edit("evaluate_episodes", "4")
    form.edit("score", "mean_eval_reward")
    checked = plan(form.experiment())
    assert (checked.experiment.evaluate_every, checked.scores[0].series) == (5000, "eval_reward")
    assert FormState.of(checked.experiment).edited.keys() == form.edited.keys()


@pytest.mark.parametrize(
    ("algorithm", "options", "message"),
    [
        ("a2c", {"score": "eval_reward"}, "needs evaluations"),
        ("a2c", {"evaluate_episodes": 5}, "how often"),
        ("a2c", {"evaluate_every": 0}, "whole number"),
        ("a2c", {"evaluate_every": 1, "steps": 1e9}, "at most"),
        ("td-lambda", {"evaluate_every": 10}, "no policy"),
    ],
)
def test_what_makes_no_sense_is_refused(algorithm, options, message):
    with pytest.raises(InputError, match=message):
        tui_rl.run(algorithm, **options)
