"""Evaluations that are logged as training is, and told from it only by a word such as `eval`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tui_rl.errors import quoted
from tui_rl.exchange.importing.assemble import LoggedTrial, table_by_step
from tui_rl.exchange.importing.names import EVALUATION
from tui_rl.runs.series import STEP_TABLE

TRAINING = ("train", "training")
EVALUATING = ("eval", "evaluation", "evaluations")
TESTING = (*EVALUATING, "test", "testing", "val", "valid", "validation")  # only beside TRAINING


def as_evaluations(trial: LoggedTrial) -> LoggedTrial:
    """Its rewards become `eval_reward`, so that they are never ranked against training's."""
    if not trial.has_reward:
        return trial
    tables = {
        table_by_step(EVALUATION) if table == STEP_TABLE else table: {
            EVALUATION if name == "reward" else name: values for name, values in columns.items()
        }
        for table, columns in trial.tables.items()
    }
    return replace(trial, tables=tables, reading=f"{quoted(trial.reward)} as the evaluations")


def joined(trainings: Sequence[LoggedTrial], tests: Sequence[LoggedTrial]) -> list[LoggedTrial]:
    """Evaluations go to their own trial, if they say at which step. The rest stay apart."""
    owners, apart = {_identity(trial): trial for trial in trainings}, []
    for test in map(as_evaluations, reversed(tests)):  # after a restart, the last is the owner's
        owner = owners.pop(_identity(test), None)
        columns = test.tables.get(test.table_with(EVALUATION) or "", {})
        if not owner or "step" not in columns or owner.table_with(EVALUATION):
            apart.append(test)
            continue
        known = np.isfinite(columns[EVALUATION])
        steps, which = np.unique(columns["step"][known], return_inverse=True)
        means = np.bincount(which, columns[EVALUATION][known]) / np.bincount(which)
        owner.tables[table_by_step(EVALUATION)] = {EVALUATION: means, "step": steps}
        owner.notes, owner.reading = owner.notes + test.notes, owner.reading + ", with evaluations"
    return [*reversed(apart), *trainings]


def _identity(trial: LoggedTrial) -> str:
    origin = trial.origin
    return repr((origin.env, origin.algorithm, origin.labels, origin.settings, trial.seed))
