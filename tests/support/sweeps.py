"""Reading a sweep over step sizes."""


def best_by(run, *names):
    """The least mean RMS error, and its alpha, for each value of these settings."""
    best = {}
    for row in run.summary():
        key = tuple(row["settings"][name] for name in names)
        if row["mean_rms"] is not None:
            found = row["mean_rms"], row["settings"]["alpha"]
            best[key] = min(best.get(key, found), found)
    return {key if len(names) > 1 else key[0]: found for key, found in best.items()}


def assert_minima(run, expected):
    """`expected` has the error and the alpha that were read from the book's figure, by n."""
    best = best_by(run, "n_steps")
    for n, (error, alpha) in expected.items():
        assert abs(best[n][0] - error) < 0.02, (n, best[n])
        assert 1 / 1.7 < best[n][1] / alpha < 1.7, (n, best[n])
    assert min(best, key=best.get) == 4
