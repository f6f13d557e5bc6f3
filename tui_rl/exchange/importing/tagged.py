"""Logs in which each tag has steps of its own: TensorBoard's, and what dashboards download."""

from typing import NamedTuple

import numpy as np

from tui_rl.arrays import Flags, Floats, Ints
from tui_rl.errors import InputError, quoted
from tui_rl.exchange.importing import names
from tui_rl.exchange.importing.assemble import LoggedTrial, Origin, table_by_step
from tui_rl.exchange.importing.choices import Choices
from tui_rl.exchange.table import METRIC_PREFIX
from tui_rl.runs.series import EPISODE_TABLE

JITTER = 0.02  # of all the steps: workers that share a writer are this far out of order at most


class Points(NamedTuple):
    steps: Floats
    seconds: Floats
    values: Floats

    def at(self, rows: Flags | Ints) -> "Points":
        return Points(*(column[rows] for column in self))

    def in_order(self) -> "Points":
        falls = (np.diff(self.steps) < 0).any()
        return self.at(np.argsort(self.steps, kind="stable")) if falls else self


def trial_of(
    origin: Origin, logged: dict[str, Points], choices: Choices, means: bool = False
) -> LoggedTrial:
    """A trial from each tag's points. It may have no reward, as losses are often logged apart."""
    tags = [tag for tag, points in logged.items() if len(points.steps)]
    reward = names.find_reward(tags, choices.reward)
    length = names.chosen([choices.length], tags) or names.find("length", tags)
    length = length if reward and not (means or names.is_mean(reward)) else None
    ours = names.series_names(reward, length, set(tags) - {reward, length})
    if origin.exported:
        ours = {tag: tag.removeprefix(METRIC_PREFIX) for tag in ours}
    trial = LoggedTrial(origin, None, {}, reward=reward, offered=tags)

    main: dict[str, Floats] = {}
    episodic = bool(reward and not means and (length or names.is_episodic(reward)))
    if leading := reward or names.find_evaluation(tags):
        main["step"], trial.seconds, _ = _checked(leading, logged[leading]).in_order()
        trial.tables[EPISODE_TABLE if episodic else table_by_step(ours[leading])] = main
        what = "the reward" if reward else "the evaluations"
        if episodic:
            what = "each episode's reward"
        trial.reading = f"{quoted(leading)} as {what}, at its steps"
    for tag, name in ours.items():
        steps, _, values = logged[tag].in_order()
        if tag == length and len(steps) == len(main["step"]) - 1:  # it is about to be written
            steps, values = np.append(steps, main["step"][-1]), np.append(values, np.nan)
        beside = reward and name != names.EVALUATION and np.array_equal(steps, main["step"])
        if beside or tag == leading:
            main[name] = values
        else:
            trial.tables[table_by_step(name)] = {name: values, "step": steps}
    if episodic and not origin.exported and _counts_episodes(main["step"]):
        del main["step"]
        trial.reading = f"{quoted(reward)} as each episode's reward, and its steps as the episode"
    return trial


def _checked(tag: str, points: Points) -> Points:
    steps = points.steps
    behind = np.maximum.accumulate(np.maximum(steps, 0)) - steps
    if (wrong := (behind > JITTER * steps.max()) | (steps < 0)).any():
        raise InputError(
            f"the steps of {quoted(tag)} go backwards, to {steps[wrong.argmax()]:,.0f}. "
            "Log each run to a file of its own."
        )
    return points


def _counts_episodes(steps: Floats) -> bool:
    """As after `add_scalar("episode_reward", total, episode)`."""
    return len(steps) > 2 and steps[0] <= 1 and bool((np.diff(steps) == 1).all())
