from functools import lru_cache
from typing import Any

import numpy as np

from tui_rl.envs import Choice, Ints, Number, Switch, TableEnv, Transitions

# Each row is (rows like it, its first column, its width). The bottom row is the start line, and the
# last column is the finish line.
TRACKS = {
    "narrow": [(1, 4, 14), (2, 2, 16), (1, 1, 17), (2, 0, 18), (1, 0, 11), (8, 0, 9), (7, 1, 8),
               (6, 2, 7), (3, 3, 6)],
    "wide": [(1, 15, 15), (1, 12, 18), (5, 10, 20), (1, 11, 19), (1, 12, 15), (1, 12, 13),
             (4, 12, 10), (2, 11, 11), (2, 9, 13), (2, 7, 15), (2, 5, 17), (2, 3, 19), (3, 2, 20)],
}  # fmt: skip
CHANGES = np.array([(up, right) for up in (-1, 0, 1) for right in (-1, 0, 1)])  # by action
NO_CHANGE, SPEED_LIMIT = 4, 4
TOP_SPEED = 8  # without a limit: no track is long enough to reach this speed and stay on it
CRASH = -1


class Racetrack(TableEnv):
    """Steer a car round a right turn in as few steps as can be.

    The book's exercise 5.12 and example 8.6, on tracks of our own. A state is a cell and a
    velocity. An action changes each part of that by −1, 0 or 1, and costs 1. A car that leaves the
    track starts again, at rest.
    """

    id = "Racetrack-v0"
    settings = (
        Choice("track", "narrow", "Which of the two turns.", options=tuple(TRACKS)),
        Switch("speed_limit", True, "Keep both speeds within 0 to 4, and never both 0."),
        Number(
            "noise", 0.1, "The chance that an action changes nothing.", low=0, high=1, step=0.05
        ),
    )
    time_limit = 10_000

    def __init__(self, settings: Any) -> None:
        self.track, self.is_limited = settings.track, settings.speed_limit
        self.noise = settings.noise
        cells = explore(self.track, self.is_limited)[0]
        rows = ["".join(row) for row in ground_of(self.track)]
        self.scene = {"kind": "grid", "map": rows, "cells": cells.tolist(), "path": True}
        super().__init__(settings)

    def tabulate(self) -> Transitions:
        """The outcomes are the move that was meant, the unchanged one, and each fresh start."""
        cells, following, mask, starts = explore(self.track, self.is_limited)
        moves = np.stack(np.broadcast_arrays(following, following[:, [NO_CHANGE]]), axis=2)
        chances = np.array([1 - self.noise, self.noise])
        crashes = (chances * (moves == CRASH)).sum(axis=2, keepdims=True)
        restarts = np.broadcast_to(starts, (*following.shape, len(starts)))
        chance = np.dstack(
            [chances * (moves != CRASH), np.tile(crashes / len(starts), len(starts))]
        )
        next_state = np.dstack([np.maximum(moves, 0), restarts])
        is_finished = ground_of(self.track).ravel()[cells] == "G"
        return Transitions(
            chance=chance,
            next_state=next_state,
            reward=np.full(chance.shape, -1.0),
            terminal=is_finished[next_state],
            start=np.bincount(starts, minlength=len(cells)) / len(starts),
            mask=mask if self.is_limited else None,
        )


def ground_of(track: str) -> Any:
    """The map, as an array of letters."""
    rows = [(first, width) for count, first, width in TRACKS[track] for _ in range(count)]
    ground = np.full((len(rows), max(map(sum, rows))), "#")
    for row, (first, width) in enumerate(rows):
        ground[row, first : first + width] = "S" if row == len(rows) - 1 else "."
    ground[ground[:, -1] == ".", -1] = "G"
    return ground


def drive(ground: Any, cars: Ints) -> tuple[Ints, Any]:
    """Move each (row, column, up, right) along a straight line. Also say which left the track."""
    fenced, cars = np.pad(ground, TOP_SPEED, constant_values="#"), cars.copy()
    origin, path = cars[:, :2].copy(), cars[:, 2:] * (-1, 1)
    length, under = np.abs(path).max(axis=1, keepdims=True), np.full(len(cars), ".")
    for step in range(1, length.max() + 1):
        moving = (under != "#") & (under != "G") & (step <= length[:, 0])
        cars[moving, :2] = origin[moving] + np.floor(path[moving] * step / length[moving] + 0.5)
        under[moving] = fenced[*(cars[moving, :2] + TOP_SPEED).T]
    cars[under == "G", 2:] = 0
    return cars, under == "#"


@lru_cache(maxsize=4)
def explore(track: str, is_limited: bool) -> tuple[Ints, Ints, Any, Ints]:
    """Number the states that can be reached, from the top left.

    Return each one's cell; where each action leads, or CRASH; the allowed actions; and the starts.
    """
    ground = ground_of(track)
    shape, zero = (*ground.shape, *[2 * TOP_SPEED + 1] * 2), (0, 0, TOP_SPEED, TOP_SPEED)
    starts = np.ravel_multi_index((*np.nonzero(ground == "S"), *zero[2:]), shape)
    seen, frontier, found = np.zeros(np.prod(shape), bool), starts, []
    while frontier.size:
        seen[frontier] = True
        cars = np.repeat(np.transpose(np.unravel_index(frontier, shape)) - zero, len(CHANGES), 0)
        speeds = cars[:, 2:] + np.tile(CHANGES, (len(frontier), 1))
        is_legal = (speeds.min(axis=1) >= 0) & (speeds.max(axis=1) <= SPEED_LIMIT) & speeds.any(1)
        is_racing = ground[cars[:, 0], cars[:, 1]] != "G"
        changes = is_racing & (is_legal | (not is_limited))
        cars[changes, 2:] = speeds[changes]
        cars, crashed = drive(ground, cars)
        reached = np.where(crashed, CRASH, np.ravel_multi_index((cars + zero).T, shape, "clip"))
        found.append((frontier, reached, is_legal))
        frontier = np.unique(reached[~crashed & ~seen[reached]])

    keys, reached, mask = (np.concatenate(column) for column in zip(*found, strict=True))
    order, number = np.argsort(keys), np.cumsum(seen) - 1
    following = np.where(reached == CRASH, CRASH, number[reached]).reshape(len(keys), -1)
    cells = keys[order] // (shape[2] * shape[3])
    return cells, following[order], mask.reshape(len(keys), -1)[order], number[starts]
