"""Which series training records, and in which tables."""

import math
from collections.abc import Collection, Iterable

from tui_rl import limits
from tui_rl.agents import catalogue
from tui_rl.agents.base import Agent
from tui_rl.envs import Task
from tui_rl.errors import InputError
from tui_rl.experiment import EVALUATE_EVERY, Budget
from tui_rl.runs.model import Configuration
from tui_rl.runs.rungs import rung_at
from tui_rl.runs.scores import TAILS, tail
from tui_rl.runs.series import AXES, EPISODE_TABLE, EVALUATION_TABLE, STEP_TABLE, Table
from tui_rl.training.tracker import ALL_DIGITS

EXACT_ROWS = 1_000_000  # over all of a run's trials, once it has too many episodes to keep them all
EXACT_STEPS, FINEST = 500_000, 1000  # on a continuing task: over all trials, and in one
COARSEST = 10  # of the resolutions that a run is given unasked
REWARD_DIGITS = 6  # of a mean over steps
TOO_MANY_INFOS = f"Only the first {limits.INFO_METRICS} numbers in the env's info are recorded."


def recorded_columns(agent: type[Agent], task: Task) -> dict[str, list[str]]:
    """As the loop writes them. A continuing task records by step what others do by episode."""
    reports = [*agent.reports, *task.reports]
    by_step = ["reward" if task.continuing else "reward_per_step", *task.step_reports]
    by_step += reports if task.continuing else []
    by_step += [f"train/{name}" for name in agent.step_reports]
    evaluated = [f"eval_{name}" for name in ("reward", "length", *task.reports)]
    return {
        EPISODE_TABLE: ["episode", "step", "length", "reward", *reports],
        STEP_TABLE: ["episode", "step", *by_step],
        EVALUATION_TABLE: ["episode", "step", *evaluated],
    }


def recorded_digits(agent: type[Agent], task: Task) -> dict[str, list[int]]:
    """The significant digits that each series of the loop's two tables keeps."""
    columns, fewer = recorded_columns(agent, task), agent.report_digits
    episodes, steps = (
        [fewer.get(name.removeprefix("train/"), ALL_DIGITS) for name in columns[table][2:]]
        for table in (EPISODE_TABLE, STEP_TABLE)
    )
    means = 1 + len(task.step_reports)
    return {EPISODE_TABLE: episodes, STEP_TABLE: [REWARD_DIGITS] * means + steps[means:]}


def info_columns(agent: type[Agent], task: Task, keys: Iterable[str]) -> list[str]:
    """A key of the env's `info` keeps its name, unless that is one of ours for any algorithm."""
    taken = {*AXES, *(name for names in recorded_columns(agent, task).values() for name in names)}
    taken |= {name for kind in catalogue.built_in().values() for name in kind.reports}
    prefixes = ("info/", "train/", "eval_")
    return [f"info/{key}" if key in taken or key.startswith(prefixes) else key for key in keys]


def resolution_for(agent: type[Agent], task: Task, asked: int | None, trials: int) -> int | None:
    """Single steps matter on a continuing task, and where each is a whole sweep."""
    if asked is not None or not (task.continuing or agent.step_name != Agent.step_name):
        return asked
    return min(max(EXACT_STEPS // trials, COARSEST), FINEST)


def binned_after(budget: Budget, trials: int, resolution: int | None = None) -> int | None:
    """How many episodes of each trial keep a row of their own, if not all."""
    if resolution is not None:
        return resolution if resolution < budget.size else None
    if budget.size * trials <= limits.ROWS:
        return None
    # With a budget of steps, nobody knows how many episodes there will be. Most such runs have few.
    return max((EXACT_ROWS if budget.unit == "episodes" else 10 * EXACT_ROWS) // trials, COARSEST)


def cuts_for(
    config: Configuration, budget: Budget, beyond: int = 0, shares: Iterable[float] = ()
) -> list[int]:
    """With those that scores need, at this budget and at these shares of it, past the rows that
    are written already."""
    rungs = [rung_at(budget, share) for share in shares]
    starts = [size - tail(size, part) for size in (*rungs, budget.size) for part in TAILS] + rungs
    exact = math.inf if config.resolution is None else config.resolution
    new = {int(start) for start in starts if start > exact and start >= beyond}
    return sorted({*config.cuts, *new})[-limits.CUTS :]


def refuse_if_redrawn(task: Task) -> None:
    if task.drawn_at_reset:
        raise InputError(
            "This env draws a new task at each reset, so an evaluation would play one that the "
            "policy never met. Go by the training curves.",
            EVALUATE_EVERY.name,
        )


def new_tables(
    agent: type[Agent],
    task: Task,
    config: Configuration,
    evaluated: bool,
    only: Collection[str] | None = None,
) -> dict[str, Table]:
    """With `only` these series, if any are named. A position is left out where it follows from
    the rest."""
    episodes, steps, evaluations = recorded_columns(agent, task).values()
    if only:
        kept = {*only, *AXES, steps[2]}
        episodes, steps = ([name for name in names if name in kept] for names in (episodes, steps))
    trials, binned = len(config.seeds), config.binned_after is not None
    needs_steps = binned or agent.env_count(config.settings) > 1 or "length" not in episodes
    positions = (["step"] if needs_steps else []) + (["episode"] if binned else [])
    tables = {EPISODE_TABLE: Table("episode", episodes[2:] + positions, trials)}
    if task.continuing:
        twice = [f"train/{name}" for name in agent.reports]
        tables, steps = {}, [name for name in steps if name not in twice]
    assert config.budget
    if config.budget.unit == "steps" or agent.step_reports or task.step_reports:
        tables[STEP_TABLE] = Table("step", steps[1:], trials)
    if evaluated:
        refuse_if_redrawn(task)
        if task.actions == 1:
            raise InputError(
                "A task with no choice of actions has no policy to evaluate.", EVALUATE_EVERY.name
            )
        if taken := {*evaluations[2:]} & {*episodes}:
            raise InputError(
                f"Evaluations are recorded as {min(taken)}: rename that report.",
                EVALUATE_EVERY.name,
            )
        tables[EVALUATION_TABLE] = Table("step", evaluations, trials)
    return tables
