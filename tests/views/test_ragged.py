"""Every curve and table cell of ragged runs, against a plain calculation from their episodes."""

import math
import random
from statistics import fmean, median, median_low, stdev
from typing import NamedTuple

import numpy as np
import pytest
import scipy.stats
from support.records import fill, record

import tui_rl
from tui_rl.experiment import Budget
from tui_rl.runs.lengths import Length
from tui_rl.runs.model import DIVERGED, FAILED, FINISHED, STARTED, WAITING, Configuration
from tui_rl.runs.reductions import smoothed
from tui_rl.runs.scores import FINAL_REWARD, MEAN_REWARD
from tui_rl.runs.series import Table
from tui_rl.views.charts import charts
from tui_rl.views.shown import shown_of, standings
from tui_rl.views.tables import ranking
from tui_rl.views.terminal.picture import Look
from tui_rl.views.text import number
from tui_rl.views.view import View

THRESHOLD, SOLVED_WINDOW = 20, 10


class Row(NamedTuple):
    """An episode, or a bin of `count` of them."""

    episode: int
    step: int
    length: float
    reward: float
    count: int


class Trial(NamedTuple):
    rows: list[Row]
    status: int
    episode: int
    step: int


def make_trial(rng, budget, envs, binned, rough):
    fates = ["finished"] * 3 + ["stopped", "stopped", "stuck", "failed", "diverged", "waiting"]
    fate = rng.choice(fates) if rng.random() < rough else "finished"
    if fate == "waiting":
        return Trial([], WAITING, 0, 0)
    share = 1 if fate == "finished" else rng.choice([0.001, 0.3, 0.5, 0.7]) * rng.uniform(0.9, 1.1)
    episodes, step, stop = [], 0, max(int(share * budget.size), 1)
    while True:
        length = rng.randint(envs, 12)
        after = step + (length if envs == 1 else rng.randint(0, 4) * envs + envs * (not step))
        if (after if budget.unit == "steps" else len(episodes) + 1) > stop:
            break
        step = after
        episodes.append((step, length, rng.gauss(len(episodes) / 3, 5)))
    rows, done = [], 0
    while done < len(episodes):
        held = episodes[done : done + (1 + done // 15 if binned else 1)]
        done += len(held)
        means = (fmean(episode[k] for episode in held) for k in (1, 2))
        rows.append(Row(done, held[-1][0], *means, len(held)))
    status = {"stopped": STARTED, "failed": FAILED, "diverged": DIVERGED}.get(fate, FINISHED)
    if budget.unit == "steps":
        step = budget.size if fate == "stuck" else stop
    elif fate == "stuck":
        status, step = STARTED, step + 5000
    return Trial(rows, status, done, step)


def make_run(rng):
    """A run, and the trials that each of its configurations was made from."""
    budget = rng.choice([Budget("steps", 900), Budget("episodes", 120)])
    seeds, rough, made = rng.randint(1, 5), rng.choice([0, 0.2, 0.6]), {}
    for lr in range(rng.randint(1, 4)):
        envs, binned = rng.choice([1, 4]), rng.random() < 0.3
        columns = ["length", "reward"] + ["episode"] * binned + ["step"] * (binned or envs > 1)
        config = Configuration(
            algorithm="a2c",
            env="CartPole-v1",
            settings={"lr": lr, "n_envs": envs},
            seeds=list(range(seeds)),
            budget=budget,
            tables={"episodes": Table("episode", columns, seeds)},
            threshold=THRESHOLD,
        )
        made[config] = [make_trial(rng, budget, envs, binned, rough) for _ in range(seeds)]
        for place, trial in enumerate(made[config]):
            rows = [[getattr(row, name) for name in columns] for row in trial.rows]
            fill(config, place, {"episodes": rows}, trial.status, trial.episode, trial.step)
    return record(*made, status="stopped", solved_window=SOLVED_WINDOW), made, budget.unit[:-1]


def begun(trials):
    return [trial for trial in trials if trial.status != WAITING]


def within(trial, axis, size):
    return [row for row in trial.rows if getattr(row, axis) <= size]


def average(rows, window):
    return fmean([row.reward for row in rows for _ in range(row.count)][-window:])


def last_sixth(trial, axis, size):
    rows, sixth = within(trial, axis, size), max(size // 6, 1)
    for end in (size, *(getattr(row, axis) for row in rows[-1:])):
        if found := [row for row in rows if getattr(row, axis) > end - sixth]:
            return found
    return []


def is_stuck(trial, axis, size, envs):
    if trial.status in (DIVERGED, FAILED):
        return False
    if axis == "episode":
        return not trial.rows
    if not (rows := last_sixth(trial, axis, size)):
        return True
    starts = dict(zip(trial.rows, [0] + [row.step for row in trial.rows], strict=False))
    longest = max(max(row.step - starts[row], envs * row.length) for row in rows)
    return size - rows[-1].step > max(size / 12, 3 * longest)


def seed_score(trial, axis, size, score):
    rows = last_sixth(trial, axis, size) if score is FINAL_REWARD else within(trial, axis, size)
    by_steps = score is MEAN_REWARD and axis == "step"
    weights = [row.count * (row.length if by_steps else 1) for row in rows]
    return fmean([row.reward for row in rows], weights) if rows else math.nan


def solved_at(trial, axis, size):
    rows = within(trial, axis, size)
    for place, row in enumerate(rows, 1):
        if row.episode >= SOLVED_WINDOW and average(rows[:place], SOLVED_WINDOW) >= THRESHOLD:
            return row.episode
    return math.inf


def own_length(trials, axis, upto):
    sound = [getattr(t, axis) for t in begun(trials) if t.status not in (DIVERGED, FAILED)]
    return min(upto, min(sound) if sound else max(getattr(t, axis) for t in trials))


def expected_cells(trials, envs, axis, size, score, upto):
    counted, count = begun(trials), len(begun(trials))
    trouble = {
        "diverged": sum(t.status == DIVERGED and getattr(t, axis) <= upto for t in trials),
        "failed": sum(t.status == FAILED and getattr(t, axis) <= upto for t in trials),
        "stuck": sum(is_stuck(t, axis, size, envs) for t in counted),
    }
    cells = {name: f"{found}/{count}" for name, found in trouble.items()}
    cells |= {axis: number(size), "seeds": f"{count}/{len(trials)}"}
    reason = next((name for name, found in trouble.items() if found), "")
    scores = [seed_score(t, axis, size, score) for t in counted]
    value = math.nan if reason or not scores else fmean(scores)
    title, cells["IQM"] = score.name.replace("_", " "), "–"
    cells[title] = reason or number(value)
    if not math.isnan(value):
        cells["IQM"] = number(scipy.stats.trim_mean(scores, 0.25))
        if count > 1:
            margin = scipy.stats.t.ppf(0.975, count - 1) * stdev(scores) / math.sqrt(count)
            cells[title] += f" ±{number(margin, 2)}"
    seen = [within(t, axis, size) for t in counted]
    whole = count and all(seen) and not trouble["stuck"] and not (reason and count > 1)
    for name, window in (("reward", 1), ("avg 20", 20)):
        cells[name] = number(fmean(average(rows, window) for rows in seen) if whole else None)
    episodes = [solved_at(t, axis, size) for t in counted]
    cells["solved"] = f"{sum(map(math.isfinite, episodes))}/{count}"
    cells["solved at"] = number(median(episodes) if count else None).replace("inf", "never")
    cells["collapsed"] = f"0/{count}"  # the rewards only rise
    return cells, value


@pytest.mark.parametrize("seed", range(120))
def test_every_cell(seed):
    rng = random.Random(seed)
    run, made, axis = make_run(rng)
    upto = rng.choice([math.inf, math.inf, 400 if axis == "step" else 50])
    score = rng.choice([FINAL_REWARD, MEAN_REWARD])
    view = View(score=score, upto=None if upto == math.inf else Length(axis, upto))
    own = {config: own_length(trials, axis, upto) for config, trials in made.items()}
    sound = [
        own[config]
        for config, trials in made.items()
        if own[config]
        and not any(t.status in (DIVERGED, FAILED) and getattr(t, axis) <= upto for t in trials)
    ]
    common = median_low(sound) if sound else math.inf

    rows, values = standings(shown_of([run]), view), {}
    for row in rows:
        size, envs = min(own[row.config], common), row.config.settings["n_envs"]
        cells, values[row] = expected_cells(made[row.config], envs, axis, size, score, upto)
        for column in ranking.columns(rows, view, Look(), {}):
            if column.title not in ("#", "config"):
                assert str(column.cell(row)).removeprefix("≈ ") == cells[column.title], column.title
        assert not row.compared or (size == common and math.isfinite(values[row]))
        if size == common and math.isfinite(values[row]) and not row.provisional:
            assert row.compared
    ranked = [values[row] for row in rows if row.compared]
    assert ranked == sorted(ranked, reverse=True) == [values[row] for row in rows[: len(ranked)]]

    if len(made) > 1:
        (sweep,) = charts(shown_of([run]), View(**vars(view) | {"chart": "sweep", "against": "lr"}))
        drawn = [y for trace in sweep.traces if trace.kind != "band" for y in trace.y]
        assert sorted(filter(math.isfinite, drawn), reverse=True) == pytest.approx(ranked)


@pytest.mark.parametrize("seed", range(80))
def test_every_curve(seed):
    rng = random.Random(seed)
    run, made, _ = make_run(rng)
    axis, window = rng.choice(["episode", "step"]), rng.choice([1, 5, 20])
    upto = rng.choice([math.inf, math.inf, 400 if axis == "step" else 50])
    view = View(x=f"{axis}s", window=window, upto=None if upto == math.inf else Length(axis, upto))
    (plot,) = charts(shown_of([run]), view)

    for colour, (config, trials) in enumerate(made.items()):
        traces = [trace.whole for trace in plot.traces if trace.colour == colour]
        counted, mean = begun(trials), traces[-1]
        averages = [
            [average(t.rows[:place], window) for place in range(1, len(t.rows) + 1)]
            for t in counted
        ]
        places = [[getattr(row, axis) for row in t.rows] for t in counted]
        for single in (trace for trace in traces[:-1] if trace.kind == "line"):
            points = np.column_stack([single.x, single.y])
            assert not len(points) or any(
                len(own) >= len(points) and np.allclose(own[start : start + len(points)], points)
                for own in (np.column_stack(pair) for pair in zip(places, averages, strict=True))
                for start in range(len(own) - len(points) + 1)
            )

        size = min((getattr(t, axis) for t in counted), default=0)
        stuck = [
            t for t in counted if t.rows and is_stuck(t, axis, size, config.settings["n_envs"])
        ]
        end = min([size, upto, *(getattr(t.rows[-1], axis) for t in stuck)])
        if not counted or not all(within(t, axis, end) for t in counted):
            assert not len(mean.x)
            continue
        assert mean.x[0] == max(own[0] for own in places)
        assert max(x for own in places for x in own if x <= end) - 1 <= mean.x[-1] <= end
        band = next((trace for trace in traces if trace.kind == "band"), None)
        assert (band is not None) == (len(counted) > 2)
        for point in {*range(0, len(mean.x), 37), len(mean.x) - 1}:
            latest = [sum(x <= mean.x[point] for x in own) - 1 for own in places]
            if (mean.x == mean.x[point]).sum() > 1:  # several episodes ended at one step
                latest = [point] * len(counted)
            values = [own[row] for own, row in zip(averages, latest, strict=True)]
            assert mean.y[point] == pytest.approx(fmean(values))
            if band:
                margin = scipy.stats.t.ppf(0.975, len(values) - 1) * scipy.stats.sem(values)
                low, high = fmean(values) - margin, fmean(values) + margin
                assert (
                    band.y[point] == pytest.approx(low) or low < band.y[point] <= min(values) + 1e-9
                )
                assert (
                    band.high[point] == pytest.approx(high)
                    or high > band.high[point] >= max(values) - 1e-9
                )


def test_many_seeds_of_which_some_have_not_begun_are_smoothed_as_each_is_alone():
    (config,) = tui_rl.run("td-lambda", episodes=500, seeds=100).record.configs
    table = config.tables["episodes"]
    table.rows[[3, 70]], table.rows[80:] = 200, 0
    config.revision += 1
    averages = smoothed(config, table, "rms_error", 20)
    for trial, count in enumerate(table.rows):
        own = table.column("rms_error", trial)
        expected = [own[max(end - 20, 0) : end].mean() for end in range(1, count + 1)]
        assert np.allclose(averages[trial, :count], expected)
        assert np.isnan(averages[trial, count:]).all()
