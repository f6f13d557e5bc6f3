"""Gymnasium's toy-text envs, run from the tables of transitions that they publish."""

from typing import Any

from tui_rl.envs import Discrete, Environment, Outcomes, Switch, Transitions

SLIPPERY = Switch("is_slippery", True, "Whether a move can go sideways instead.")


class ToyText(Environment):
    takes_any_argument = True  # of Gymnasium's own class, such as map_name

    def __init__(self, settings: Any) -> None:
        self.outcomes, self.state = Outcomes(self.id, vars(settings)), 0
        task = self.outcomes.task
        self.observation_space, self.action_space = task.observation_space, Discrete(task.actions)
        self.time_limit, self.threshold, self.scene = task.time_limit, task.threshold, task.scene

    def reset(self) -> int:
        draw, choice = self.rng.uniform(), 0
        while draw >= self.outcomes.start_edges[choice]:
            choice += 1
        self.state = self.outcomes.starts[choice]
        return self.state

    def step(self, action: int) -> tuple[int, float, bool]:
        table, state, draw, k = self.outcomes, self.state, self.rng.uniform(), 0
        for edge in range(table.edges.shape[2] - 1):
            k += draw >= table.edges[state, action, edge]  # counting needs no unpredictable branch
        self.state = table.next_state[state, action, k]
        return self.state, table.reward[state, action, k], table.terminal[state, action, k]

    def transitions(self) -> Transitions | None:
        return self.outcomes.task.transitions


class FrozenLake(ToyText):
    """Cross a slippery 4×4 lake without falling in."""

    id, settings = "FrozenLake-v1", (SLIPPERY,)


class FrozenLake8x8(ToyText):
    """Cross a slippery 8×8 lake without falling in."""

    id, settings = "FrozenLake8x8-v1", (SLIPPERY,)


class CliffWalking(ToyText):
    """Walk along a cliff's edge to the goal."""

    id, settings = "CliffWalking-v1", (SLIPPERY.at(False),)


class Taxi(ToyText):
    """Fetch a passenger, and drop them at the right stand."""

    id = "Taxi-v4"
