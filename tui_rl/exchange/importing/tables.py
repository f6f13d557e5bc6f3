"""Any table with a reward column: progress.csv, or one from somebody's script."""

from functools import cached_property

import numpy as np

from tui_rl import limits
from tui_rl.arrays import Flags, Floats, Ints
from tui_rl.errors import quoted
from tui_rl.exchange.importing import grouping, monitor, names, phases, restarts
from tui_rl.exchange.importing.assemble import Columns, LoggedTrial, Origin, table_by_step
from tui_rl.exchange.importing.choices import Choices, NotYet
from tui_rl.exchange.importing.sheet import Sheet, skipped_note
from tui_rl.runs.series import EPISODE_TABLE

TELL_APART = "tell trials apart with a column named seed or config."
SURELY_RISING = 10  # rises with no fall, which episodes' lengths do not give by chance
CLOCK = " seconds"  # no series has a space in its name


TOOLS = {  # each has its own name for the steps so far
    "time/total_timesteps": "Stable-Baselines3 progress",
    "misc/total_timesteps": "Baselines progress",
    "TotalEnvInteracts": "Spinning Up progress",
    "timesteps_total": "RLlib progress",
    "num_env_steps_sampled_lifetime": "RLlib progress",
}


def read(sheet: Sheet, choices: Choices) -> list[LoggedTrial]:
    sheet.require_rows()
    step = names.chosen([choices.step], sheet.filled) or names.find("step", sheet.filled)
    step = step or _restarted_total(sheet, choices)
    episode = _episode_column(sheet, step)
    episodes = episode_numbers(sheet, episode) if episode else None
    counter = step or names.find("steps", filter(sheet.is_numeric, sheet.filled))
    counts = sheet.numbers(counter) if counter and not episode else episodes
    parts = grouping.parts_of(sheet, counts, are_episodes=bool(episode))
    found = [(part, _trainings(sheet, part.rows, episodes, step)) for part in parts]
    trained = [rows for part, own in found if not part.is_evaluation for rows in own]
    layout = Layout(sheet, episode, episodes, trained, list(parts[0].settings), choices)

    kind = next((tool for step, tool in TOOLS.items() if names.find(step, sheet.columns)), "CSV")
    has_seeds = bool(names.find("seed", sheet.filled))
    trials: list[LoggedTrial] = []
    tests: list[LoggedTrial] = []
    for part, trainings in found:
        for place, rows in enumerate(trainings, 1):
            origin = origin_of(sheet, part.group, kind)
            origin.settings = {names.plain(name): text for name, text in part.settings.items()}
            trial = layout.trial(origin, part.seed if has_seeds else None, rows)
            number = [f"#{place}"] if len(trainings) > 1 else []
            trial.name = " ".join([*part.settings.values(), *number])
            trial.notes = skipped_note(list(sheet.skipped)) if not (trials or tests) else []
            if place > 1:
                trial.notes.append(f"Another training starts on line {sheet.lines[rows[0]]}.")
            if place == len(trainings) and (lost := len(part.rows) - sum(map(len, trainings))):
                trial.notes.append(restarts.note(lost))
            (tests if part.is_evaluation else trials).append(trial)
    if has_seeds and "run" in sheet.labels:
        _drop_names_of_seeds(trials + tests)
    return phases.joined(trials, tests)


def _restarted_total(sheet: Sheet, choices: Choices) -> str | None:
    """Lengths fall about as often as they rise, and a total only where its trainer starts again."""
    name = names.find("steps", filter(sheet.is_numeric, sheet.filled))
    if not name or names.chosen([choices.length], [name]) or sheet.rows <= SURELY_RISING:
        return None
    return name if (np.diff(sheet.numbers(name)) > 0).mean() > 0.9 else None


def _episode_column(sheet: Sheet, step: str | None) -> str | None:
    """Where nothing else places the rows, a rising count of the episodes so far does."""
    columns = [name for name in sheet.filled if name != step]
    if name := names.find("episode", columns):
        return name
    name = names.find("episodes", filter(sheet.is_numeric, columns))
    if name and not (step or names.find("steps", columns)):
        return name if (np.diff(sheet.numbers(name)) > 0).all() and sheet.rows > 1 else None
    return None


def _trainings(sheet: Sheet, rows: Ints, episodes: Floats | None, step: str | None) -> list[Ints]:
    """A trainer that is started again may add to its old log."""
    if episodes is not None:
        own = episodes[rows]
        repeats = (np.diff(own) <= 0).any() and len(np.unique(own)) < len(own)
        found = restarts.trainings(episodes, rows) if repeats else [rows]
        return [in_order(sheet, episodes, part) for part in found]
    return restarts.trainings(sheet.numbers(step), rows) if step else [rows]


def _drop_names_of_seeds(trials: list[LoggedTrial]) -> None:
    """Where each run is one seed, and no other has that seed, its name is no configuration."""
    rest = [(t.origin.env, t.origin.algorithm, t.origin.labels.get("config")) for t in trials]
    found = {(own, t.origin.labels["run"], t.seed) for own, t in zip(rest, trials, strict=True)}
    runs = {(own, run) for own, run, _ in found}
    if len(found) == len(runs) == len({(own, seed) for own, _, seed in found}):
        for trial in trials:
            del trial.origin.labels["run"]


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
            f"row, with the sum of its steps' rewards, and {TELL_APART}",
        )
    return rows


def numbered(columns: Columns, episodes: Floats, means: bool) -> Columns:
    """Rows at their episodes. A mean stands for those before it, but a deleted row leaves a gap."""
    if not (columns and len(episodes)) or episodes[-1] == len(episodes):
        return columns
    if means or "step" in columns or episodes[-1] > 10 * len(episodes):
        return columns | {"episode": episodes}
    spaced = np.full((len(columns), int(episodes[-1])), np.nan)
    spaced[:, episodes.astype(np.int64) - 1] = list(columns.values())
    return dict(zip(columns, spaced, strict=True))


class Layout:
    """What each of a sheet's columns is, and whether its rows are episodes."""

    def __init__(
        self,
        sheet: Sheet,
        episode: str | None,
        episodes: Floats | None,
        trials: list[Ints],
        settings: list[str],  # the columns that tell the trials apart
        choices: Choices,
    ) -> None:
        self.sheet, self.episodes, self.trials = sheet, episodes, trials
        filled = [name for name in sheet.filled if name not in settings]
        numeric = list(filter(sheet.is_numeric, filled))
        step = names.chosen([choices.step], filled)
        length = names.chosen([choices.length], filled)
        rest = [name for name in filled if name not in (step, length)]
        step, length = step or names.find("step", rest), length or names.find("length", rest)
        steps, seed = names.find("steps", rest), names.find("seed", rest)
        time = names.find("seconds", [name for name in rest if name in numeric])  # not a date
        # A column of lists, as RLlib writes, is no candidate. A known name with text in it is.
        known = [name for name in rest if name in numeric or names.key(name) in names.KNOWN]
        self.logged_reward = names.find_reward(known, choices.reward)
        reward = self.logged_reward or names.find_evaluation(numeric) or ""
        if not reward and (blank := names.find("reward", sheet.columns)) and not step:
            raise NotYet(f"the reward column has no values: {quoted(blank)} is blank.")
        if steps and not step and self._is_running_total(steps, reward):
            step = steps
        length = length or (steps if steps != step else None)

        self.means = names.is_mean(reward) or self._skips_episodes()
        per_episode = not self.means and (length or names.is_episodic(reward))
        self.by_episode = bool(episode or per_episode or not step)
        length = length if self.by_episode else None  # by step, it is only one more series
        if length and not self.means:
            sheet.counts(length, limits.STEPS)
        others = set(numeric) - {self.logged_reward, length, step, time, episode, seed}
        ours = names.series_names(self.logged_reward, length, others)
        self.reward = ours.get(reward, "reward")
        self.series = {ours[name]: sheet.numbers(name) for name in ours}
        self.seconds = sheet.numbers(time) if time else None
        self.step, self.steps = step, sheet.counts(step, limits.STEPS) if step else None
        if self.steps is not None and self.by_episode:
            falls = length and (self._gaps(self.steps) < 0).any()
            if falls or np.isnan(self.steps).any():
                self.steps = None  # episodes can do without

        self.offered = [name for name in numeric if name not in (time, episode, seed)]
        what = "the reward" if self.means or not self.by_episode else "each episode's reward"
        roles = [
            (reward, what if self.logged_reward else "the evaluations"),
            (episode, "the episode"),
            (length, "its length"),
            (step if self.steps is not None else None, "the steps so far"),
            *((name, "a setting") for name in settings),
        ]
        self.reading = ", ".join(f"{quoted(name)} as {role}" for name, role in roles if name)
        if not (episode or step or length):
            self.reading += ", and each row as an episode (or give --step)"

    def _is_running_total(self, column: str, reward: str) -> bool:
        """Whether a column such as `steps` counts all so far, and not each episode's."""
        rises = self._gaps(self.sheet.numbers(column))
        if not len(rises):
            return names.is_mean(reward)
        return not (rises < 0).any() and bool(rises.all() or (rises > 0).sum() >= SURELY_RISING)

    def _skips_episodes(self) -> bool:
        """A script may print only every hundredth episode."""
        if self.episodes is None:
            return False
        gaps = self._gaps(self.episodes)
        return bool(len(gaps) and np.median(gaps) > 1)

    def _gaps(self, values: Floats) -> Floats:
        return np.concatenate([np.diff(values[rows]) for rows in self.trials])

    @cached_property
    def rewarded(self) -> Flags:
        """Where steps alone place the rows, one with no reward holds an evaluation, or losses."""
        numbered_rows = self.steps is None or self.episodes is not None
        rewards = self.series.get(self.reward, np.full(self.sheet.rows, np.nan))
        return np.isfinite(rewards) | numbered_rows

    @cached_property
    def apart(self) -> list[str]:
        """The series that are logged at steps of their own."""
        return [
            name
            for name, values in self.series.items()
            if (name != "length" and np.isfinite(values[~self.rewarded]).any())
            or (name == names.EVALUATION and name != self.reward and self.steps is not None)
        ]

    def trial(self, origin: Origin, seed: int | None, all_rows: Ints) -> LoggedTrial:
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
        trial = LoggedTrial(origin, seed, tables, columns.pop(CLOCK, None))
        trial.reward, trial.offered, trial.reading = self.logged_reward, self.offered, self.reading
        return trial

    def _steps_at(self, rows: Ints) -> Floats:
        steps = np.asarray(self.steps)[rows]
        if np.isnan(steps).any():
            row = rows[np.isnan(steps).argmax()]
            raise self.sheet.complaint(row, f"column {quoted(self.step)} has no value.")
        if (falls := np.diff(steps, prepend=0) < 0).any():
            problem = (
                f"{quoted(self.step)} goes backwards. If it is each episode's length, give it as "
                f"--length. If not, sort the rows by it, or {TELL_APART}"
            )
            raise self.sheet.complaint(rows[falls.argmax()], problem)
        return steps
