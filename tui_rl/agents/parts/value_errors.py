"""How far linear estimates of a policy's values are from the exact ones."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from tui_rl.agents.parts.feature_choice import Request, feature_matrix, request_of
from tui_rl.agents.parts.features import Features
from tui_rl.agents.parts.policy import chances_in, target_values, time_shares
from tui_rl.arrays import Floats, Ints
from tui_rl.envs import Task
from tui_rl.jit import Compiled, vector_kernel
from tui_rl.maths.vectors import require

FEW_FEATURES, MOST_ENTRIES = 400, 4_000_000  # past these, no matrix of every feature is made


class Residual(Compiled):
    """‖b − Aw‖, from the triangle R of [A b] = QR. It costs the same however many rows A had."""

    is_constant = True

    def __init__(self, triangle: Floats | None) -> None:
        self.is_known = triangle is not None
        triangle = np.full((1, 1), np.nan) if triangle is None else triangle
        self.targets, self.matrix = triangle[:, -1].copy(), triangle[:, :-1].copy()

    @vector_kernel
    def at(self, w: Floats) -> float:
        rows, columns = self.matrix.shape
        require(len(w) >= columns and len(self.targets) == rows)
        squares = 0.0
        for i in range(rows):
            estimate = 0.0
            # Row i is 0 before column i. Starting at a multiple of 8 fills whole registers.
            for j in range(np.uint64(i & -8), np.uint64(columns)):
                estimate += self.matrix[i, j] * w[j]
            squares += (self.targets[i] - estimate) ** 2
        return math.sqrt(squares)


class ValueErrors(Compiled):
    """√VE, with states weighted as the setting `error_weights` says. NaN with no exact values."""

    is_constant = True

    def __init__(self, settings: Any, task: Task, features: Features, off_policy: bool) -> None:
        weighting = getattr(settings, "error_weights", "")
        values = target_values(task, settings.gamma)
        self.states: Ints = np.zeros(0, np.int64)
        self.values: Floats = np.zeros(0)
        self.shares: Floats = np.zeros(0)
        triangle, request = None, request_of(vars(settings), task)
        if task.transitions and values is not None:
            self.states, self.values = task.transitions.reachable, values
            self.shares = _shares(task, weighting, off_policy)
            if request.kind != "table" and _is_small(task, features):
                triangle = _value_triangle(task, request, settings.gamma, weighting, off_policy)
        start = task.transitions.start if task.transitions else np.zeros(0)
        self.starts = np.argwhere(start).astype(np.float32, "C")
        self.start_chances = start[start > 0]
        self.true_start_value = math.nan
        if len(self.states):
            self.true_start_value = float(start[self.states] @ self.values)
        self.features, self.shortcut = features, Residual(triangle)
        self.total = float(self.shares.sum())

    def rms(self, w: Floats) -> float:
        if self.shortcut.is_known:
            return self.shortcut.at(w)
        estimates, squares = self.features.tabulate(w), 0.0
        for i in range(len(self.states)):
            squares += self.shares[i] * (estimates[self.states[i]] - self.values[i]) ** 2
        return math.sqrt(squares / self.total) if len(self.states) else math.nan

    def start_value(self, w: Floats) -> float:
        """The mean estimate at the start of an episode."""
        total = 0.0
        for i in range(len(self.starts)):
            total += self.start_chances[i] * self.features.values(w, self.starts[i])[0]
        return total


def projected_bellman_error(settings: Any, task: Task, features: Features) -> Residual:
    """√PBE under the behaviour policy's time shares (§11.4). NaN with no model."""
    if not (task.transitions and _is_small(task, features)):
        return Residual(None)
    return Residual(_bellman_triangle(task, request_of(vars(settings), task), settings.gamma))


def _is_small(task: Task, features: Features) -> bool:
    return features.count <= FEW_FEATURES and features.count * task.states <= MOST_ENTRIES


def _shares(task: Task, weighting: str, off_policy: bool) -> Floats:
    assert task.transitions
    live = task.transitions.reachable
    return time_shares(task, off_policy)[live] if weighting == "time" else np.ones(len(live))


@lru_cache(maxsize=32)
def _value_triangle(
    task: Task, request: Request, gamma: float, weighting: str, off_policy: bool
) -> Floats:
    assert task.transitions
    x = feature_matrix(task, request)[task.transitions.reachable]
    shares = _shares(task, weighting, off_policy)
    rows = np.column_stack([x, target_values(task, gamma)])  # type: ignore[list-item]
    return np.asarray(np.linalg.qr(np.sqrt(shares / shares.sum())[:, None] * rows, "r"))


@lru_cache(maxsize=32)
def _bellman_triangle(task: Task, request: Request, gamma: float) -> Floats:
    """The Bellman errors are r − (X − γPX)w. Their part within the span of X is what counts."""
    from scipy.linalg import orth

    table, x, policy = task.transitions, feature_matrix(task, request), chances_in(task, False)
    assert table
    flow = policy[:, :, None] * table.goes_on
    ahead = np.column_stack([(flow * column[table.next_state]).sum((1, 2)) for column in x.T])
    errors = np.column_stack([x - gamma * ahead, (policy * table.expected_reward).sum(1)])
    roots = np.sqrt(time_shares(task, True))[:, None]
    return np.asarray(np.linalg.qr(orth(roots * x).T @ (roots * errors), "r"))
