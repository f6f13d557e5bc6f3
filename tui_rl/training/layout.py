"""Which series training records, and in which tables."""

from collections.abc import Iterable, Mapping
from typing import Any

from tui_rl import limits
from tui_rl.agents import catalogue
from tui_rl.agents.base import Agent
from tui_rl.envs import Task
from tui_rl.errors import InputError
from tui_rl.experiment import EVALUATE_EVERY, Budget
from tui_rl.runs.series import AXES, EPISODE_TABLE, EVALUATION_TABLE, STEP_TABLE, Table

EXACT_ROWS = 1_000_000  # over all of a run's trials, once it has too many episodes to keep them all
TOO_MANY_INFOS = f"Only the first {limits.INFO_METRICS} numbers in the env's info are recorded."


def recorded_columns(agent: type[Agent], task: Task) -> dict[str, list[str]]:
    """As the loop writes them."""
    by_step = [f"train/{name}" for name in agent.step_reports]
    evaluated = [f"eval_{name}" for name in ("reward", "length", *task.reports)]
    return {
        EPISODE_TABLE: ["episode", "step", "length", "reward", *agent.reports, *task.reports],
        STEP_TABLE: ["episode", "step", "reward_per_step", *by_step],
        EVALUATION_TABLE: ["episode", "step", *evaluated],
    }


def info_columns(agent: type[Agent], task: Task, keys: Iterable[str]) -> list[str]:
    """A key of the env's `info` keeps its name, unless that is one of ours for any algorithm."""
    taken = {*AXES, *(name for names in recorded_columns(agent, task).values() for name in names)}
    taken |= {name for kind in catalogue.built_in().values() for name in kind.reports}
    prefixes = ("info/", "train/", "eval_")
    return [f"info/{key}" if key in taken or key.startswith(prefixes) else key for key in keys]


def binned_after(budget: Budget, trials: int) -> int | None:
    """How many episodes of each trial keep a row of their own, if not all."""
    if budget.size * trials <= limits.ROWS:
        return None
    # With a budget of steps, nobody knows how many episodes there will be. Most such runs have few.
    return max((EXACT_ROWS if budget.unit == "episodes" else 10 * EXACT_ROWS) // trials, 10)


def new_tables(
    agent: type[Agent],
    task: Task,
    settings: Mapping[str, Any],
    budget: Budget,
    trials: int,
    binned: bool,
    evaluated: bool,
) -> dict[str, Table]:
    """A position is left out where it follows from the rest."""
    episodes, steps, evaluations = recorded_columns(agent, task).values()
    positions = ["step"] * (binned or agent.env_count(settings) > 1) + ["episode"] * binned
    tables = {EPISODE_TABLE: Table("episode", episodes[2:] + positions, trials)}
    if budget.unit == "steps" or agent.step_reports:
        tables[STEP_TABLE] = Table("step", steps[1:], trials)
    if evaluated:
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
