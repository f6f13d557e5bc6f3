"""Planning: the mazes' exact values, and each figure's finding."""

from dataclasses import replace

import numpy as np
import pytest
from support.agents import task_of
from support.planning import by_step, values_at

import tui_rl
from tui_rl.envs.changing_mazes import BlockingMaze, ShortcutMaze
from tui_rl.maths.bellman import exact_values, policy_values


def expected_steps(table, epsilon):
    """From the start, under the best ε-greedy policy."""
    shape = (len(table.start), 4, 4)  # each action may turn out as any of the four
    mixed = replace(
        table,
        chance=np.broadcast_to((1 - epsilon) * np.eye(4) + epsilon / 4, shape),
        next_state=np.broadcast_to(table.next_state.transpose(0, 2, 1), shape),
        terminal=np.broadcast_to(table.terminal.transpose(0, 2, 1), shape),
        reward=np.full(shape, -1.0),
    )
    if epsilon == 1:
        return -policy_values(mixed, np.full(shape[:2], 0.25), 1.0) @ table.start[mixed.reachable]
    return -exact_values(mixed, 1.0) @ table.start[mixed.reachable]


def episodes(config, name):
    return config.tables["episodes"].grid(name)


def total_reward(config, steps):
    table = config.tables["steps"]
    ends = table.column("step", 0)
    totals = np.cumsum(table.grid("reward_per_step").mean(axis=0) * np.diff(ends, prepend=0))
    return np.interp(steps, ends, totals)


def test_the_mazes_have_their_exact_lengths():
    maze = task_of("DynaMaze-v0").transitions
    found = [expected_steps(maze, epsilon) for epsilon in (0, 0.1, 1)]
    assert found == pytest.approx([14, 15.81, 868.73], abs=0.005)
    for kind, lengths in ((BlockingMaze, [10, 16]), (ShortcutMaze, [16, 10])):
        env = kind.made_with({})
        assert [expected_steps(own.transitions, 0) for own in (env.table, env.later)] == lengths


@pytest.mark.parametrize("cells", [47, 94, 188, 752])
def test_a_finer_maze_has_as_many_cells_as_it_says(cells):
    ground = "".join(task_of("DynaMaze-v0", cells=cells).scene["map"])
    assert (len(ground) - ground.count("#"), ground.count("S")) == (cells, 1)


def test_the_wall_moves_at_its_step_and_not_between_episodes():
    env = ShortcutMaze.to_gymnasium(moves_at=7)
    env.reset(seed=0)
    up, right = 0, 1
    cells = [divmod(env.step(action)[0], 9) for action in [right] * 5 + [up] * 3]
    assert cells[-3:] == [(4, 8), (4, 8), (3, 8)]


def test_figure_8_2_planning_saves_episodes(book):
    lengths = [episodes(config, "length").mean(axis=0) for config in book("fig-8-2").configs]
    assert len({own[0] for own in lengths}) == 1  # the same random walks
    needed = [1 + np.argmax(own < 25) for own in lengths]
    assert 18 <= needed[0] <= 32
    assert 4 <= needed[1] <= 7
    assert needed[2] == 3
    assert all(15.5 < own[-10:].mean() < 20 for own in lengths)


def test_figure_8_3_one_success_gives_one_arrow_or_many(book):
    configs = book("fig-8-3").configs
    first, second = episodes(configs[1], "length")[0, :2]
    assert first + second / 2 == pytest.approx(340, abs=1)
    unplanned, planned = (np.count_nonzero(values_at(config, 340) > 0) for config in configs)
    assert unplanned == 1
    assert planned > 20


def test_figure_8_4_the_bonus_finds_the_new_gap_sooner(book):
    run = book("fig-8-4", seeds=20)
    plain, plus = (total_reward(config, [900, 1000, 1100, 3000]) for config in run.configs)
    assert all(own[2] - own[1] < (own[1] - own[0]) / 4 for own in (plain, plus))
    assert plus[1] > plain[1]
    assert plus[3] - plus[1] > 1.5 * (plain[3] - plain[1])


def test_figure_8_5_only_the_bonus_finds_the_shortcut(book):
    run = book("fig-8-5", seeds=10)
    plain, plus = (np.diff(total_reward(c, [2000, 3000, 5000, 6000]))[::2] for c in run.configs)
    assert plain[1] == pytest.approx(plain[0], rel=0.1)
    assert plus[1] > 1000 / 16 > max(plus[0], plain[1])


def test_example_8_4_prioritized_sweeping_needs_fewer_updates(book):
    run = book("example-8-4", seeds=3, env_args={"cells": [47, 188, 752]})
    needed, made, length = (
        np.array([episodes(config, name)[:, -1] for config in run.configs])
        for name in ("updates_to_solve", "updates", "length")
    )
    # Every trial solved its maze. In the smallest, of 14 steps, that may leave nothing to update.
    assert ((needed < made) | (length <= 1.5 * 14)).all()
    dyna, prioritized = needed.mean(axis=1).reshape(2, -1)
    assert (dyna > 5 * prioritized).all()
    assert (np.diff([dyna, prioritized]) > 0).all()


def test_figure_8_7_sample_updates_follow_the_formula(book):
    *sampled, expected = book("fig-8-7", seeds=1).configs
    for config in sampled:
        b, errors = config.settings["env.branching"], by_step(config, "bellman_error")
        for batch in (50, 100, 200):
            samples = batch * b / 100
            found = np.sqrt(np.mean(errors[:, batch - 1] ** 2))
            assert found == pytest.approx(np.sqrt((b - 1) / (b * samples)), rel=0.25)
    errors = by_step(expected, "bellman_error")
    assert errors[:, 98].min() > errors[:, 99].max() == 0


def test_figure_8_8_on_policy_updates_lead_and_then_fall_behind(book):
    configs = book("fig-8-8-small", seeds=20).configs
    means = [by_step(config, "estimated_value").mean(axis=0) for config in configs]
    uniform, on_policy = np.reshape(means, (2, 3, 20))
    assert (on_policy[:, :2] > uniform[:, :2]).all()
    assert (uniform[:, -1] > on_policy[:, -1]).all()
    crossings = 1 + np.argmax(uniform > on_policy, axis=1)
    assert crossings[0] > crossings[1] >= crossings[2]
    np.testing.assert_allclose(uniform[:, -1], [3.45, 1.75, 0.87], rtol=0.15)


def test_figure_8_8_the_lead_is_longer_on_a_large_task(book):
    configs = book("fig-8-8-large", seeds=10).configs
    uniform, on_policy = (by_step(config, "estimated_value").mean(axis=0) for config in configs)
    assert (on_policy[:10] > uniform[:10]).all()
    assert on_policy[0] > 0.9 * on_policy[-1]
    assert [uniform[-1], on_policy[-1]] == pytest.approx([3.7, 3.7], rel=0.15)


def test_example_8_6_rtdp_drives_as_well_on_half_the_updates(book):
    (sweeps,), (rtdp,) = (
        book("example-8-6-sweeps").configs,
        book("example-8-6-rtdp", seeds=2).configs,
    )
    table = task_of("Racetrack-v0", speed_limit=False).transitions
    needed = 1 + np.count_nonzero(by_step(sweeps, "largest_change") >= 1e-4)
    assert (needed, len(table.reachable)) == (21, 12_795)
    assert episodes(rtdp, "updates")[:, -1].mean() < 0.5 * needed * len(table.reachable)
    best = -exact_values(table, 1.0) @ table.start[table.reachable]
    assert episodes(rtdp, "length")[:, -20:].mean() == pytest.approx(best, abs=0.5)
    names = ("never_share", "at_most_10_share", "at_most_100_share")
    shares = [episodes(rtdp, name)[:, -1].mean() for name in names]
    assert shares == pytest.approx([0.13, 0.9, 0.99], abs=0.03)


def test_a_trained_policy_is_played_in_the_maze_as_it_had_become():
    run = tui_rl.run("dyna-q", env="ShortcutMaze-v0", kappa=1e-3, jobs=1)
    with run.make_env() as env:
        env.reset(seed=0)
        assert [env.step(action)[0] for action in [1] * 5 + [0] * 2][-1] == 3 * 9 + 8
