from typing import Any

import numpy as np

from tui_rl.envs import Count, Floats, Number, TableEnv, Transitions

RENT = 10.0
REQUESTS, RETURNS = (3, 4), (3, 2)  # the means at each site
ROOMY = 10  # cars that a site can keep overnight without a second car park


class CarRental(TableEnv):
    """Move cars overnight between two rental sites, to have them where they are wanted.

    The book's example 4.2, Jack's car rental, and exercise 4.7. A state is the cars at each site,
    and the actions move from −5 to 5 of them from the first to the second. A day pays the mean of
    the rents that could have led to its next state. It never ends.
    """

    id = "CarRental-v0"
    settings = (
        Number("move_cost", 2.0, "What it costs to move a car.", low=0, step=0.5),
        Count("free_moves", 0, "Cars that go to the second site for nothing.", low=0, high=5),
        Number("parking_cost", 0.0, "What a site pays to keep over 10 cars.", low=0, step=1),
        Count("cars", 20, "The most that a site can hold.", high=25),
    )
    continuing = True

    def __init__(self, settings: Any) -> None:
        self.move_cost, self.free_moves = settings.move_cost, settings.free_moves
        self.parking_cost, self.cars = settings.parking_cost, settings.cars
        self.moves = np.arange(-5, 6)
        sites = ["cars at the first site", "cars at the second site"]
        self.scene = {
            "kind": "plane",
            "axes": [{"name": name, "first": 0, "count": self.cars + 1} for name in sites],
            "actions": self.moves.tolist(),
            "action_name": "cars moved",
        }
        super().__init__(settings)

    def tabulate(self) -> Transitions:
        """Each state is an outcome of every action."""
        states, moves = (self.cars + 1) ** 2, self.moves
        first, second = np.divmod(np.arange(states)[:, None], self.cars + 1)
        possible = np.clip(moves, -second, first)
        first, second = (
            np.minimum(cars, self.cars) for cars in (first - possible, second + possible)
        )
        paid = np.where(possible > 0, np.maximum(possible - self.free_moves, 0), -possible)
        cost = self.move_cost * paid + self.parking_cost * (1 * (first > ROOMY) + (second > ROOMY))
        (chance_1, rent_1), (chance_2, rent_2) = map(day, [self.cars] * 2, REQUESTS, RETURNS)
        chance = chance_1[first][..., None] * chance_2[second][..., None, :]
        reward = (rent_1[first] - cost[..., None])[..., None] + rent_2[second][..., None, :]
        shape = (states, len(moves), states)
        return Transitions(
            chance=chance.reshape(shape),
            next_state=np.tile(np.arange(states), (*shape[:2], 1)),
            reward=reward.reshape(shape),
            terminal=np.zeros(shape, bool),
            start=np.full(states, 1 / states),
            mask=possible == moves,
        )

    def prediction_problem(self) -> dict[str, Any]:
        """The policy to start from moves no cars."""
        return {
            "target_policy": np.tile(1.0 * (self.moves == 0), (self.observation_space.count, 1))
        }


def day(most: int, requests: float, returns: float) -> tuple[Floats, Floats]:
    """By a site's cars in the morning and in the evening: the chance, and the mean rent."""
    chance, rent = np.zeros((2, most + 1, most + 1))
    for cars in range(most + 1):
        for rented, share in enumerate(capped_poisson(requests, cars)):
            left = cars - rented
            chance[cars, left:] += (shares := share * capped_poisson(returns, most - left))
            rent[cars, left:] += shares * RENT * rented
    return chance, rent / chance


def capped_poisson(mean: float, cap: int) -> Floats:
    """The chances of 0 to `cap`, where that stands for all larger counts too."""
    chances = np.exp(-mean) * np.cumprod([1.0, *mean / np.arange(1, cap + 60)])
    return np.append(chances[:cap], chances[cap:].sum())
