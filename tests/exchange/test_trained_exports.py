"""Runs that are really trained come back from their exports with the same results table."""

import pytest

import tui_rl
from tui_rl.runs import report, stats

RUNS = {
    "diverged": ("td-lambda", {"alpha": [0.1, 1.9], "lambda": 1, "seeds": 5}),
    "many envs": ("ppo", {"n_envs": 8, "lr": [1e-4, 1e-3], "steps": 6000, "seeds": 2}),
    "stuck": (
        "q-learning",
        {"env": "CliffWalking-v1", "alpha": [0, 0.5], "steps": 3000, "seeds": 3},
    ),
}


@pytest.mark.parametrize("case", RUNS)
def test_a_round_trip_changes_no_row_of_the_table(case, tmp_path):
    algorithm, options = RUNS[case]
    run = tui_rl.run(algorithm, **options)
    troubles = {row.summary.trouble for row in stats.standings_of(run.record)}
    assert troubles == ({""} if case == "many envs" else {"", case})
    for target in ("out.csv", "out.tensorboard"):
        (back,) = tui_rl.import_runs(run.export(tmp_path / target))
        assert back.record.header.status == run.record.header.status
        assert report.summary_rows(back.record) == report.summary_rows(run.record)
