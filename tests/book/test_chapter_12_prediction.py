import math

from support.sweeps import best_by


def errors(run, algorithm):
    """By λ, or n, and α. One that diverged is infinite."""
    return {
        (given.get("lambda", given.get("n_steps")), given["alpha"]): row["mean_rms"] or math.inf
        for row in run.summary()
        for given in [row["settings"]]
        if row["algorithm"] == algorithm
    }


def test_figure_12_3_both_are_best_in_the_middle(book):
    run = book("fig-12-3", seeds=40)
    offline, n_step = errors(run, "offline-lambda"), errors(run, "n-step-td")
    assert min(offline, key=offline.get)[0] == 0.8 and min(n_step, key=n_step.get)[0] == 4
    assert abs(min(offline.values()) - min(n_step.values())) < 0.02
    assert offline[0.8, 1] < n_step[4, 1]


def test_figure_12_6_td_lambda_follows_the_lambda_return_only_at_small_step_sizes(book):
    run = book("fig-12-6", seeds=20)
    online, offline = errors(run, "td-lambda"), errors(run, "offline-lambda")
    assert all(abs(online[k] - offline[k]) < 0.02 for k in online if k[0] <= 0.8 and k[1] <= 0.15)
    assert all(online[line, 1] > 2 * offline[line, 1] for line in (0.8, 0.9, 1))


def test_figure_12_8_true_online_is_a_little_better_and_never_blows_up(book):
    run = book("fig-12-8", seeds=20)
    online, offline = errors(run, "true-online-td-lambda"), errors(run, "offline-lambda")
    assert 0 < min(offline.values()) - min(online.values()) < 0.03
    assert max(online.values()) < 1.2


def test_figure_12_14_a_lambda_in_between_is_best(book):
    best = best_by(book("fig-12-14", seeds=30), "trace", "lambda")
    for trace in ("accumulating", "replacing"):
        errors = {line: error for (kind, line), (error, _) in best.items() if kind == trace}
        assert min(errors.values()) < min(errors[0], errors[1]) - 0.03
    assert best["replacing", 0] == best["accumulating", 0]
    assert all(best["replacing", line] < best["accumulating", line] for line in (0.9, 0.95, 0.975))
