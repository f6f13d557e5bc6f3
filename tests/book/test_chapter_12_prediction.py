from support.sweeps import best_by


def test_figure_12_14_a_lambda_in_between_is_best(book):
    best = best_by(book("fig-12-14", seeds=30), "trace", "lambda")
    for trace in ("accumulating", "replacing"):
        errors = {line: error for (kind, line), (error, _) in best.items() if kind == trace}
        assert min(errors.values()) < min(errors[0], errors[1]) - 0.03
    assert best["replacing", 0] == best["accumulating", 0]
    assert all(best["replacing", line] < best["accumulating", line] for line in (0.9, 0.95, 0.975))
