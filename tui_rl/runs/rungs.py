"""The points at which successive halving compares configurations, and what a round of it costs."""

from tui_rl.experiment import Budget

REDUCTION = 3  # one in this many goes on from each rung
RUNGS = (1 / 9, 1 / 3)  # as shares of the budget
LARGEST = 243  # configurations that compete in one round


def rung_at(budget: Budget, share: float) -> int:
    return max(round(budget.size * share), 1)


def round_cost(size: int) -> float:
    """In whole budgets, if no scores tie."""
    cost = reached = 0.0
    for share in (*RUNGS, 1.0):
        cost += size * (share - reached)
        size, reached = max((size + 1) // REDUCTION, 1), share
    return cost
