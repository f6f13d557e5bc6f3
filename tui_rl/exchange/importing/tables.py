"""Any table with a reward column: progress.csv, or one from somebody's script."""

from functools import cached_property

import numpy as np

from tui_rl import limits
from tui_rl.arrays import Flags, Floats, Ints
from tui_rl.errors import InputError, quoted
from tui_rl.exchange.importing import monitor, names
from tui_rl.exchange.importing.assemble import Columns, LoggedTrial, Origin, table_by_step
from tui_rl.exchange.importing.sheet import Sheet
from tui_rl.runs.series import EPISODE_TABLE

TELL_APART = "tell trials apart with a column named seed or config."
CLOCK = " seconds"  # no series has a space in its name


def read(sheet: Sheet) -> list[LoggedTrial]:
    trials = list(sheet.trials())
    episodes = None
    if name := names.find("episode", sheet.filled):
        episodes = episode_numbers(sheet, name)
        trials = [(group, seed, in_order(sheet, episodes, rows)) for group, seed, rows in trials]
    layout = Layout(sheet, episodes, [rows for _, _, rows in trials])
    progress = names.key(layout.step or "") == "time_total_timesteps"
    kind = "Stable-Baselines3 progress" if progress else "CSV"
    origins = [origin_of(sheet, group, kind) for group in range(len(sheet.first_rows))]
    return [layout.trial(origins[group], seed, rows) for group, seed, rows in trials]


def origin_of(sheet: Sheet, group: int, kind: str) -> Origin:
    env = sheet.label("env", group) or monitor.env_of(sheet)
    labels = {role: sheet.label(role, group) for role in sheet.labels if role in ("config", "run")}
    return Origin(kind, env, sheet.label("algorithm", group), labels)


def episode_numbers(sheet: Sheet, name: str) -> Floats:
    """From 1, though the sheet may count from 0."""
    episodes = sheet.complete(name, sheet.counts(name, limits.EPISODES))
    return episodes + (episodes.min() == 0)


def in_order(sheet: Sheet, episodes: Floats, rows: Ints) -> Ints:
    rows = rows[np.argsort(episodes[rows], kind="stable")]
    if (repeats := np.diff(episodes[rows]) == 0).any():
        earlier, row = rows[repeats.argmax() :][:2]
        given = sheet.numbers(str(names.find("episode", sheet.filled)))[row]
        raise sheet.complaint(
            row,
            f"episode {given:.0f} is also on line {sheet.lines[earlier]}. Give each episode one "
            f"row, and {TELL_APART}",
        )
    return rows


def numbered(columns: Columns, episodes: Floats, means: bool) -> Columns:
    """Rows at their episodes. A mean stands for those before it, but a deleted row leaves a gap."""
    if not len(episodes) or episodes[-1] == len(episodes):
        return columns
    if means or "step" in columns or episodes[-1] > 10 * len(episodes):
        return columns | {"episode": episodes}
    spaced = np.full((len(columns), int(episodes[-1])), np.nan)
    spaced[:, episodes.astype(np.int64) - 1] = list(columns.values())
    return dict(zip(columns, spaced, strict=True))


class Layout:
    """What each of a sheet's columns is, and whether its rows are episodes."""

    def __init__(self, sheet: Sheet, episodes: Floats | None, trials: list[Ints]) -> None:
        self.sheet, self.episodes, self.trials = sheet, episodes, trials
        if not (reward := names.find_reward(sheet.filled)):
            raise InputError("the reward column has no values.")
        roles = "length", "step", "steps", "episode", "seed"
        length, step, steps, episode, seed = (names.find(role, sheet.filled) for role in roles)
        numeric = list(filter(sheet.is_numeric, sheet.filled))
        time = names.find("seconds", numeric)  # a date says too little
        if steps and not step and len(rises := self._gaps(sheet.numbers(steps))):
            step = None if (rises <= 0).any() else steps
        length = length or (steps if steps != step else None)

        # A script may print only every hundredth episode.
        skips = episodes is not None and len(gaps := self._gaps(episodes)) and np.median(gaps) > 1
        self.means = names.is_mean(reward) or bool(skips)
        per_episode = not self.means and (length or names.is_episodic(reward))
        self.by_episode = bool(episode or per_episode or not step)
        length = length if self.by_episode else None  # by step, it is only one more series
        if length and not self.means:
            sheet.counts(length, limits.STEPS)
        others = set(numeric) - {reward, length, step, time, episode, seed}
        ours = names.series_names(reward, length, others)
        self.reward, self.series = ours[reward], {ours[name]: sheet.numbers(name) for name in ours}
        self.seconds = sheet.numbers(time) if time else None
        self.step, self.steps = step, sheet.counts(step, limits.STEPS) if step else None
        if self.steps is not None and self.by_episode:
            falls = length and (self._gaps(self.steps) < 0).any()
            if falls or np.isnan(self.steps).any():
                self.steps = None  # episodes can do without

    def _gaps(self, values: Floats) -> Floats:
        return np.concatenate([np.diff(values[rows]) for rows in self.trials])

    @cached_property
    def rewarded(self) -> Flags:
        """Where steps alone place the rows, one with no reward holds an evaluation, or losses."""
        numbered_rows = self.steps is None or self.episodes is not None
        return np.isfinite(self.series[self.reward]) | numbered_rows

    @cached_property
    def apart(self) -> list[str]:
        """The series that are logged at steps of their own."""
        return [
            name
            for name, values in self.series.items()
            if (name != "length" and np.isfinite(values[~self.rewarded]).any())
            or (name == names.EVALUATION != self.reward and self.steps is not None)
        ]

    def trial(self, origin: Origin, seed: int, all_rows: Ints) -> LoggedTrial:
        rows = all_rows[self.rewarded[all_rows]]
        columns = {k: values[rows] for k, values in self.series.items() if k not in self.apart}
        if self.steps is not None:
            columns["step"] = self._steps_at(rows)
        if self.seconds is not None:
            columns[CLOCK] = self.seconds[rows]
        if self.episodes is not None:
            columns = numbered(columns, self.episodes[rows], self.means)
        tables = {EPISODE_TABLE if self.by_episode else table_by_step(self.reward): columns}
        for name in self.apart:
            values = self.series[name]
            rows = all_rows[np.isfinite(values[all_rows])]
            tables[table_by_step(name)] = {name: values[rows], "step": self._steps_at(rows)}
        return LoggedTrial(origin, seed, tables, columns.pop(CLOCK, None))

    def _steps_at(self, rows: Ints) -> Floats:
        steps = np.asarray(self.steps)[rows]
        if np.isnan(steps).any():
            row = rows[np.isnan(steps).argmax()]
            raise self.sheet.complaint(row, f"column {quoted(self.step)} has no value.")
        if (falls := np.diff(steps, prepend=0) < 0).any():
            problem = f"{quoted(self.step)} goes backwards. Sort the rows by it, or {TELL_APART}"
            raise self.sheet.complaint(rows[falls.argmax()], problem)
        return steps
