"""How far estimates are from the returns that followed, for tasks with no exact values (§11.6)."""

import math

from tui_rl.jit import Compiled


class ReturnErrors(Compiled):
    """√RE over one episode's states: the RMS of e_t = G_t − v̂(S_t), with v̂ as it was at step t.

    A reward R adds d_t·R to each earlier e_t, where d_t is its discount. So three sums are enough.
    """

    def __init__(self, gamma: float) -> None:
        self.gamma = float(gamma)
        self.squares = self.products = self.discounts = 0.0  # Σe², Σed and Σd²

    def visit(self, value: float, steps_before: int, last_reward: float) -> None:
        if steps_before:
            self.squares = self.squares_after(last_reward)
            self.products = self.gamma * (self.products + last_reward * self.discounts)
            self.discounts *= self.gamma * self.gamma
        else:
            self.squares = self.products = self.discounts = 0.0
        self.squares += value * value
        self.products -= value
        self.discounts += 1.0

    def squares_after(self, reward: float) -> float:
        return self.squares + reward * (2.0 * self.products + reward * self.discounts)

    def rms(self, steps: int, last_return: float) -> float:
        return math.sqrt(max(self.squares_after(last_return), 0.0) / max(steps, 1))
