"""tui-rl run q-learning --env inventory.py env.capacity=4,10 --seeds 10"""

import tui_rl


class Inventory(tui_rl.Environment):
    """Order stock each morning, and sell what the day's customers ask for."""

    settings = (
        tui_rl.Count("capacity", 10, "Items that the shelf holds.", high=100),
        tui_rl.Number("order_cost", 2.0, "The fixed cost of a delivery.", low=0, step=1),
    )
    reports = ("lost_sales",)
    time_limit = 30

    def __init__(self, settings):
        self.capacity, self.order_cost = settings.capacity, settings.order_cost
        self.observation_space = self.action_space = tui_rl.Discrete(settings.capacity + 1)
        self.stock, self.lost_sales = 0, 0.0

    def reset(self):
        self.stock, self.lost_sales = 0, 0.0
        return self.stock

    def step(self, action):
        ordered, demand = min(action, self.capacity - self.stock), self.rng.below(6)
        sold = min(self.stock + ordered, demand)
        self.stock += ordered - sold
        self.lost_sales += demand - sold
        cost = ordered + self.order_cost * (ordered > 0) + 0.1 * self.stock
        return self.stock, 3.0 * sold - cost, False

    def render(self, observation):
        return f"[{'#' * observation:{self.capacity}}] {observation} in stock"
