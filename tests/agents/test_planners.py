"""The methods that plan, on other envs than the book's, and their parts."""

import heapq

import gymnasium
import numpy as np
import pytest
from support.agents import job_for, task_of, train
from support.training import rows_after_a_stop, rows_of, small

import tui_rl
from tui_rl.agents.parts import Model, Predecessors, PriorityQueue, draw_action
from tui_rl.envs import Discrete, Task, lookup
from tui_rl.maths.bellman import exact_values, policy_values
from tui_rl.maths.random import Random
from tui_rl.training.trainer import Trainer


def trained(algorithm, env, **options):
    trainer = Trainer(job_for(algorithm, env, **options))
    assert trainer.advance(1e6).error is None
    return trainer.trial.agent


@pytest.mark.parametrize("algorithm", ["value-iteration", "policy-iteration"])
@pytest.mark.parametrize(
    ("env", "gamma"),
    [("FrozenLake-v1", 0.9), ("CliffWalking-v1", 1), ("gymnasium:Taxi-v4", 0.9), ("Gambler-v0", 1)],
)
def test_dynamic_programming_finds_the_best_policy_of_any_table(algorithm, env, gamma):
    agent, table = trained(algorithm, env, steps=900, gamma=gamma), task_of(env).transitions
    best = exact_values(table, gamma)
    np.testing.assert_allclose(agent.v[table.reachable], best, atol=1e-6)
    greedy = np.eye(agent.model.actions)[agent.policy_parts()["table"].argmax(axis=1)]
    np.testing.assert_allclose(policy_values(table, greedy, gamma), best, atol=1e-6)
    assert agent.changed_states == 0
    assert agent.rms_error < 1e-6


def test_a_sweep_in_place_uses_its_own_new_values():
    two, one = (
        train("policy-evaluation", "Gridworld4x4-v0", steps=1, gamma=1, in_place=flag).agent
        for flag in (False, True)
    )
    assert (two.v[1:4].tolist(), two.largest_change) == ([-1, -1, -1], 1)
    assert one.v[1:4].tolist() == [-1, -1.25, -1.3125]


def test_policy_evaluation_plays_its_policy_or_the_greedy_one():
    run = tui_rl.run("policy-evaluation", jobs=1)
    played = run.evaluate(episodes=2000)
    assert played.sampled.mean() == pytest.approx(-256 / 14, abs=1.5)
    assert played.greedy.mean() == pytest.approx(-2, abs=0.1)
    assert len(run.configs[0].tables["steps"].column("step", 0)) == 200  # a row for each sweep


def test_a_planner_needs_a_model():
    with pytest.raises(tui_rl.InputError, match=r"table of transitions.*dyna-q"):
        tui_rl.run("value-iteration", env="BlockingMaze-v0")


@pytest.mark.parametrize("algorithm", ["dyna-q", "prioritized-sweeping", "rtdp"])
def test_the_cliff_is_solved_in_gymnasium_too(algorithm):
    agent = trained(algorithm, "gymnasium:CliffWalking-v1", episodes=60, gamma=0.95)
    env, table = gymnasium.make("CliffWalking-v1"), agent.policy_parts()["table"]
    state, _ = env.reset(seed=0)
    for _ in range(13):
        state, _, terminated, _, _ = env.step(int(table[state].argmax()))
    assert terminated


@pytest.mark.parametrize("changes", [{}, {"kappa": 0.01}])
def test_dyna_plans_only_with_actions_that_are_allowed(changes):
    agent = train("dyna-q", "Gambler-v0", episodes=200, **changes).agent
    assert agent.q.any()
    assert not agent.q[~task_of("Gambler-v0").transitions.allowed].any()


def test_dyna_without_planning_is_q_learning():
    run = {"episodes": 30, "alpha": 0.5, "gamma": 0.9, "epsilon": 0.1}
    plain = train("q-learning", "CliffWalking-v1", epsilon_end=0.1, **run)
    dyna = train("dyna-q", "CliffWalking-v1", planning_steps=0, **run)
    np.testing.assert_array_equal(dyna.episodes["reward"], plain.episodes["reward"])


@pytest.mark.parametrize("distribution", ["uniform", "on-policy"])
@pytest.mark.parametrize(("update", "error"), [("expected", 1e-9), ("sample", 0.05)])
def test_q_planning_finds_the_starts_best_action_values(distribution, update, error):
    env = lookup.recipe("RandomTask-v0", {"states": 6, "task": 1})
    settings = {"update": update, "distribution": distribution, "epsilon": 0.5, "gamma": 0.5}
    agent, table = trained("q-planning", env, steps=200, **settings), env.task.transitions
    values = np.zeros(6)
    values[table.reachable] = exact_values(table, 0.5)
    np.testing.assert_allclose(agent.q[0], table.action_values(values, 0.5)[0], atol=error)


@pytest.mark.parametrize(
    ("env", "arguments", "gamma"),
    [
        ("RandomTask-v0", {"states": 300, "branching": 1}, 1.0),
        ("RandomTask-v0", {"states": 300, "branching": 10}, 1.0),
        ("Gridworld5x5-v0", {}, 0.9),
        ("Taxi-v4", {}, 0.9),
    ],
)
def test_a_greedy_policys_start_value_is_that_of_the_linear_system(env, arguments, gamma):
    table = task_of(env, **arguments).transitions
    model, rng = Model(table, gamma), np.random.default_rng(0)
    for q in rng.random((3, *table.allowed.shape)):
        values = policy_values(table, np.eye(q.shape[1])[q.argmax(axis=1)], gamma)
        expected = values @ table.start[table.reachable]
        assert model.start_value(q) == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_each_seed_has_its_own_random_task_and_is_evaluated_on_it():
    run = tui_rl.run("q-planning", env_args={"states": 20, "branching": 2}, seeds=3, jobs=1)
    found = run.configs[0].tables["steps"].grid("train/start_value")[:, -1]
    tables = [
        task_of("RandomTask-v0", states=20, branching=2, task=k).transitions for k in range(3)
    ]
    best = [exact_values(table, 1.0)[0] for table in tables]
    np.testing.assert_allclose(found, best, atol=0.01)
    np.testing.assert_allclose(run.evaluate(episodes=4000).greedy.mean(axis=1), best, atol=0.4)


def test_a_wrapped_random_task_is_each_seeds_own_too():
    recipe = lookup.recipe("RandomTask-v0", {"states": 20, "obey_mask": True})
    expected = task_of("RandomTask-v0", states=20, task=7).transitions
    assert recipe.uses_gymnasium
    assert recipe.for_trial(7).arguments["task"] == 7
    np.testing.assert_array_equal(recipe.for_trial(7).task.transitions.reward, expected.reward)


def test_a_wrapped_maze_resumes_with_its_wall_as_it_was():
    settings = {"env.moves_at": 1000, "env.obey_mask": True, "env.max_episode_steps": 1000}
    experiment = small("dyna-q", settings, env="BlockingMaze-v0", steps=2000, seeds=1)
    rows, was_restored = rows_after_a_stop(experiment, 900)
    assert was_restored
    assert rows[:, 2].max(where=rows[:, 2].cumsum() > 1000, initial=0) > 100  # it did move
    np.testing.assert_array_equal(rows, rows_of(experiment))


def test_many_outcomes_are_drawn_as_often_as_listed():
    table = task_of("CarRental-v0", cars=5).transitions
    model, draws = Model(table, 0.9), (np.arange(2000) + 0.5) / 2000
    counts = np.bincount([model.outcome(14, 6, draw)[0] for draw in draws], minlength=36)
    np.testing.assert_allclose(counts / 2000, table.chance[14, 6], atol=1 / 2000)


def test_the_queue_gives_each_item_once_at_its_highest_priority():
    rng, queue, held = np.random.default_rng(0), PriorityQueue(30), {}
    for _ in range(2000):
        if held and rng.random() < 0.35:
            (top,) = heapq.nlargest(1, held, held.get)
            assert queue.pop() == top
            del held[top]
        else:
            item, priority = int(rng.integers(30)), rng.random()
            queue.push(item, priority)
            held[item] = max(priority, held.get(item, 0))
        assert queue.length == len(held)


def test_predecessors_follow_an_outcome_that_changes():
    rng, lists, leads = (
        np.random.default_rng(0),
        Predecessors(Task(Discrete(5), Discrete(3), 9)),
        {},
    )
    for pair, state in rng.integers([15, 5], size=(300, 2)).tolist():
        lists.connect(pair, state)
        leads[pair] = state
        found, own = [], lists.first[(other := int(rng.integers(5)))]
        while own >= 0:
            found.append(own)
            own = lists.following[own]
        assert sorted(found) == sorted(pair for pair in leads if leads[pair] == other)


def test_actions_are_drawn_by_their_chances_among_those_allowed():
    rng, chances, forbidden = Random(), np.array([0.1, 0.6, 0, 0.3]), np.arange(4) == 1
    counts = np.bincount([draw_action(chances, forbidden, rng) for _ in range(2000)])
    np.testing.assert_allclose(counts / 2000, [0.25, 0, 0, 0.75], atol=0.03)
