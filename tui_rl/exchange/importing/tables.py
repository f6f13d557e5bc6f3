"""Any table with a reward column: progress.csv, our own export, or one from somebody's script."""

from dataclasses import replace

import numpy as np

from tui_rl import limits
from tui_rl.arrays import Floats, Ints
from tui_rl.errors import InputError, quoted
from tui_rl.exchange.importing import bounds, exported, monitor, names
from tui_rl.exchange.importing.assemble import Origin, Trial
from tui_rl.exchange.importing.curves import at_rewards, lengths_between
from tui_rl.exchange.importing.sheet import Sheet
from tui_rl.exchange.table import from_plain_text


def read(sheet: Sheet) -> list[Trial]:
    if not sheet.lines:
        raise InputError("the table has a header, but no rows.")
    return Table(sheet).trials()


class Table:
    """A sheet whose columns have been given their roles."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.ours = exported.recognises(sheet)
        filled = [column.name for column in sheet.other_columns() if not column.is_blank]
        if not (reward := names.find_reward(filled)):
            raise InputError("the reward column has no values.")
        length, episode, seed = (names.find(r, filled) for r in ("length", "episode", "seed"))
        self.seeds = self._numbering(seed, limits.SEED) if seed else np.zeros(len(sheet.lines), int)
        self.episodes = self._numbering(episode, limits.EPISODES) if episode else None
        self.trial_rows = self._split()

        # In our export these would be settings. A time may also be a date, which says too little.
        foreign = [] if self.ours else filled
        step, steps = names.find("step", foreign), names.find("steps", foreign)
        time = names.find("seconds", (name for name in foreign if sheet.columns[name].is_numeric))
        if steps and not step and self._always_rises(sheet.numbers(steps)):
            step = steps
        length = length or (steps if steps != step else None)

        self.step_name, self.length_name = step, length
        self.steps = sheet.counts(step, limits.STEPS) if step else None
        self.seconds = sheet.numbers(time) if time else None
        self.averaged = names.is_mean(reward) or (not self.ours and self._skips_episodes())
        # Between two means lie many episodes, so their mean length is only one more metric.
        if self.averaged and step:
            self.length_name = length = None
        lengths = sheet.numbers(length) if self.averaged else sheet.counts(length, limits.STEPS)
        self.metrics = {"length": lengths, "reward": sheet.numbers(reward)} | (
            exported.metrics(sheet)
            if self.ours
            else sheet.metrics(reward, length, step, time, episode, seed)
        )
        self.kind = "tui-rl CSV" if self.ours else "CSV"
        if step and names.key(step) == "time_total_timesteps":
            self.kind = "Stable-Baselines3 progress"

    def _numbering(self, name: str, limit: int) -> Ints:
        values = self.sheet.counts(name, limit)
        self.sheet.require(name, values)
        return values.astype(np.int64)

    def _split(self) -> list[Ints]:
        """Each trial's rows, in the order of their episodes."""
        groups = np.asarray(self.sheet.groups)
        numbered = [] if self.episodes is None else [self.episodes]
        order = np.lexsort([*numbered, self.seeds, groups])
        starts = np.flatnonzero(np.diff(groups[order]) | np.diff(self.seeds[order])) + 1
        bounds.check(len(starts) + 1, limits.TRIALS, "trials")
        return np.split(order, starts)

    def _always_rises(self, values: Floats) -> bool:
        gaps = np.concatenate([np.diff(values[rows]) for rows in self.trial_rows])
        return bool(len(gaps)) and not (gaps <= 0).any()

    def _skips_episodes(self) -> bool:
        """Whether a row stands for several episodes, as when a script prints every hundredth."""
        if self.episodes is None:
            return False
        gaps = np.concatenate([np.diff(self.episodes[rows]) for rows in self.trial_rows])
        return bool(len(gaps) and np.median(gaps) > 1)

    def trials(self) -> list[Trial]:
        origins, trials = self._origins(), []
        first_episode = 0 if self.episodes is None else min(int(self.episodes.min()), 1)
        if self.episodes is not None and not self.averaged:
            spans = sum(int(self.episodes[rows[-1]]) for rows in self.trial_rows)
            bounds.check(spans, limits.EPISODES, "episodes")
            bounds.check(spans * len(self.metrics), bounds.VALUES, "values")
        for rows in map(self._without_repeats, self.trial_rows):
            origin, seed = origins[self.sheet.groups[rows[0]]], int(self.seeds[rows[0]])
            trial = self._trial(origin, seed, rows)
            if self.episodes is not None and not self.averaged:
                trial = _with_gaps(trial, self.episodes[rows] - first_episode)
            trials.append(trial)
        return trials

    def _origins(self) -> list[Origin]:
        sheet, origins = self.sheet, []
        for row in sheet.first_rows:
            labels = {role: from_plain_text(row[c.place]) for role, c in sheet.labels.items()}
            env, algorithm = labels.pop("env", monitor.env_of(sheet)), labels.pop("algorithm", "")
            origins.append(Origin(self.kind, env, algorithm, labels, averaged=self.averaged))
        if not self.ours:
            return origins
        return [
            replace(origin, settings=settings, averaged=averaged, exported=True)
            for origin, (settings, averaged) in zip(origins, exported.settings(sheet), strict=True)
        ]

    def _without_repeats(self, rows: Ints) -> Ints:
        """A search can sample a configuration twice, and its rows are then exported twice."""
        if self.episodes is None:
            return rows
        repeats = np.flatnonzero(np.diff(self.episodes[rows]) == 0) + 1
        if not len(repeats):
            return rows
        again, before = rows[repeats], rows[repeats - 1]
        same = np.full(len(repeats), self.ours)
        for values in self.metrics.values():
            same &= np.isclose(values[again], values[before], rtol=0, atol=0, equal_nan=True)
        if same.all():
            return np.delete(rows, repeats)
        row, earlier = again[same.argmin()], before[same.argmin()]
        raise self.sheet.complaint(
            row,
            f"episode {self.episodes[row]} is also on line {self.sheet.lines[earlier]}. Give each "
            "episode one row, and tell trials apart with a column named seed or config.",
        )

    def _trial(self, origin: Origin, seed: int, rows: Ints) -> Trial:
        metrics = {name: values[rows] for name, values in self.metrics.items()}
        if self.averaged or (self.steps is not None and self.episodes is None):
            # Rows without a reward are not episodes: they hold evaluations, or losses.
            kept = np.flatnonzero(np.isfinite(metrics["reward"]))
            metrics = {k: at_rewards(kept, np.arange(len(rows)), v) for k, v in metrics.items()}
            rows = rows[kept]
        if self.steps is not None and not self.length_name:
            metrics["length"] = lengths_between(self.steps[rows])
            if (falls := metrics["length"] < 0).any():
                raise self.sheet.complaint(
                    rows[falls.argmax()],
                    f"{quoted(self.step_name)} goes backwards. Sort the rows by it, or tell "
                    "trials apart with a column named seed or config.",
                )
        return Trial(origin, seed, metrics, None if self.seconds is None else self.seconds[rows])


def _with_gaps(trial: Trial, places: Ints) -> Trial:
    """Episodes keep their numbers where somebody has deleted rows."""

    def spread(values: Floats) -> Floats:
        spaced = np.full(places[-1] + 1, np.nan)
        spaced[places] = values
        return spaced

    if places[-1] + 1 == len(places):
        return trial
    metrics = {name: spread(values) for name, values in trial.metrics.items()}
    seconds = None if trial.seconds is None else spread(trial.seconds)
    return replace(trial, metrics=metrics, seconds=seconds)
