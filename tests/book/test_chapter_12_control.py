import numpy as np

import tui_rl


def lines(run, setting, score):
    """The scores of each value of a setting, in the grid's order. Diverged ones are NaN."""
    found = {}
    for row in run.summary():
        found.setdefault(row["settings"][setting], []).append(row[score])
    return {value: np.array(scores, float) for value, scores in found.items()}


def test_figure_12_10_traces_beat_any_n(book):
    run = book("fig-12-10", seeds=4)
    best = {k: line.min() for k, line in lines(run, "lambda", "lowest_mean_length").items()}
    assert abs(best[0] - 230) < 10 and abs(min(best.values()) - 180) < 10
    assert best[0] > best[0.68] > best[0.92] and 0.9 < min(best, key=best.get) < 0.99

    (one_step,) = tui_rl.run("n-step-sarsa", n_steps=1, alpha=0.5, episodes=50, seeds=4).configs
    assert np.array_equal(run.configs[0].grid("length")[:4], one_step.grid("length"))


def test_figure_12_11_true_online_leads_and_clearing_hurts(book):
    rewards = lines(book("fig-12-11", seeds=8), "trace", "mean_reward")
    assert np.all(rewards["true-online"][:3] > rewards["replacing"][:3] + 10)
    assert np.all(rewards["replacing"] > rewards["clearing"])
    assert abs(rewards["replacing"].max() + 270) < 20 and abs(rewards["clearing"].max() + 312) < 20
    assert not rewards["accumulating"][-1] > rewards["accumulating"][1]
    assert np.nanmax(rewards["accumulating"]) < rewards["true-online"].max() - 40


def test_figure_12_14_on_mountain_car_lambda_is_best_short_of_1(book):
    for line in lines(book("fig-12-14-car", seeds=3), "trace", "lowest_mean_length").values():
        assert np.nanmin(line) < line[0] - 50
        assert not line[-1] < 2 * np.nanmin(line)
