"""The features x(s) of a linear method (§9.5). Each kind is a class, compiled apart."""

import itertools
from functools import lru_cache
from typing import Any

import numpy as np

from tui_rl.arrays import Floats, Ints, zeros
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.maths.linear import FeatureVector, dot
from tui_rl.maths.tiles import Tiling
from tui_rl.maths.traces import padded
from tui_rl.maths.vectors import copy, require

NOW, NEXT, SPARE = 0, 1, 2  # the buffers that vectors are made in


class Features(Compiled):
    """`count` features, each with a weight for each of `actions` actions. `width` are active."""

    is_constant = True
    tilings = 1  # a step size is shared among them

    def __init__(self, count: int, width: int, actions: int) -> None:
        self.count, self.width, self.actions, self.size = count, width, actions, count * actions
        self._values = np.zeros(actions)

    def active(self, observation: Floats, buffer: int) -> tuple[Any, Any]:
        """The features that may not be 0, and their amounts."""
        raise NotImplementedError

    def of(self, observation: Floats, action: int) -> FeatureVector:
        """x(s, a), valid until the next call."""
        features, amounts = self.active(observation, NOW)
        return FeatureVector(features, amounts, action, self.actions)

    def of_next(self, observation: Floats, action: int) -> FeatureVector:
        """A second vector, to hold beside that of `of`."""
        features, amounts = self.active(observation, NEXT)
        return FeatureVector(features, amounts, action, self.actions)

    @unchecked_kernel
    def values(self, w: Floats, observation: Floats) -> Floats:
        """wᵀx(s, a) for each action, valid until the next call."""
        require(len(w) >= self.size)
        features, amounts = self.active(observation, SPARE)
        for action in range(self.actions):
            self._values[action] = dot(w, FeatureVector(features, amounts, action, self.actions))
        return self._values

    def tabulate(self, w: Floats) -> Floats:
        """The estimates by state and action, laid out flat. Empty if states are not finite."""
        return w[:0]

    # The rest always runs as Python.

    def rows(self, observations: Floats) -> tuple[Ints, Floats]:
        """What `active` gives, with a row for each observation."""
        return _rows(self, observations.tobytes(), observations.dtype, len(observations))

    def unit_weights(self) -> Floats:
        """A weight for each feature, such that every state is worth 1."""
        return np.full(self.count, 1 / self.tilings)

    def first_weights(self, value: float) -> Floats:
        """New weights, with which every estimate is `value`."""
        w = zeros(padded(self.size), dtype=np.float64)
        if value:
            self.matrix(w)[:] = value * self.unit_weights()[:, None]
        return w

    def matrix(self, w: Floats) -> Floats:
        """The weights by feature and action."""
        return w[: self.size].reshape(-1, self.actions)

    def estimates(self, w: Floats, observations: Floats) -> Floats:
        """wᵀx(s, a), with a row for each observation."""
        features, amounts = self.rows(observations)
        return np.einsum("sk,ska->sa", amounts, self.matrix(w)[features])

    def policy_parts(self, w: Floats) -> dict[str, Any]:
        return {"kind": "table", "table": np.array(self.tabulate(w)).reshape(-1, self.actions)}


@lru_cache(maxsize=8)  # every sample of a trial asks about the same observations
def _rows(features: Features, data: bytes, dtype: Any, count: int) -> tuple[Ints, Floats]:
    observations = np.frombuffer(bytearray(data), dtype).reshape(count, -1)
    found = [[np.array(part) for part in features.active(row, SPARE)] for row in observations]
    return np.array([row[0] for row in found]), np.array([row[1] for row in found])


@unchecked_kernel
def has_changed(observation: Floats, latest: Floats) -> bool:
    """And make it the latest. One step's S′ is the next one's S, so its features are found once."""
    require(len(observation) == len(latest))
    changed = False
    for j in range(len(latest)):
        changed |= observation[j] != latest[j]
        latest[j] = observation[j]
    return changed


class Table(Features):
    """A feature for each state."""

    @unchecked_kernel
    def active(self, observation: Floats, buffer: int) -> tuple[Any, Any]:
        require(len(observation) == 1 and 0 <= observation[0] < self.count)
        return (int(observation[0]),), (1.0,)

    def tabulate(self, w: Floats) -> Floats:
        return w[: self.size]

    def rows(self, observations: Floats) -> tuple[Ints, Floats]:
        return observations.astype(int), np.ones(observations.shape)


class FourActions(Table):
    """A gridworld's table. Once the compiler knows the number, it unrolls each loop over them."""

    actions = 4

    def __init__(self, count: int, width: int, actions: int) -> None:
        super().__init__(count, width, actions)
        del self.actions  # the class's is a constant to compiled code

    def values(self, w: Floats, observation: Floats) -> Floats:
        require(len(self._values) == self.actions)
        return super().values(w, observation)


class Tiles(Features):
    """Tile coding (§9.5.4). With a single tiling, it is state aggregation (§9.3)."""

    def __init__(self, low: Floats, high: Floats, tilings: int, tiles: int, actions: int) -> None:
        self.tiling, self.tilings = Tiling(low, high, tilings, tiles), tilings
        super().__init__(self.tiling.size, tilings, actions)
        self._tiles, self._ones = zeros(3, tilings, dtype=np.int64), np.ones(tilings)
        self._latest = np.full(len(low), np.nan)  # the observation whose tiles are in SPARE

    def active(self, observation: Floats, buffer: int) -> tuple[Any, Any]:
        if has_changed(observation, self._latest):
            self.tiling.locate(observation, self._tiles[SPARE])
        if buffer != SPARE:
            copy(self._tiles[SPARE], self._tiles[buffer])
        return self._tiles[buffer], self._ones

    def policy_parts(self, w: Floats) -> dict[str, Any]:
        return {
            "kind": "tiles",
            "table": self.matrix(w),
            "tile_low": self.tiling.low,
            "tile_scale": self.tiling.scale,
            "tile_offsets": self.tiling.offsets,
            "tile_side": self.tiling.side,
        }


class EightTilings(Tiles):
    """The usual number. Once the compiler knows it, it unrolls every loop over the tiles."""

    def active(self, observation: Floats, buffer: int) -> tuple[Any, Any]:
        require(len(self._ones) == self._tiles.shape[1] == 8)
        return super().active(observation, buffer)


class Basis(Features):
    """Π s_j^c_j (§9.5.1) or cos(π·sᵀc) (§9.5.2), for s in [0, 1] and c_j from 0 to `order`."""

    def __init__(self, low: Floats, high: Floats, order: int, fourier: bool, actions: int) -> None:
        self.low, self.scale = low.copy(), 1 / np.where(high > low, high - low, 1.0)
        self.orders = np.array([*itertools.product(range(order + 1), repeat=len(low))])
        self.fourier = fourier
        super().__init__(len(self.orders), len(self.orders), actions)
        self._every, self._amounts = np.arange(self.count), np.zeros((3, self.count))
        self._latest = np.full(len(low), np.nan)  # the observation whose amounts are in SPARE

    def active(self, observation: Floats, buffer: int) -> tuple[Any, Any]:
        if has_changed(observation, self._latest):
            self.evaluate(observation, self._amounts[SPARE])
        if buffer != SPARE:
            copy(self._amounts[SPARE], self._amounts[buffer])
        return self._every, self._amounts[buffer]

    @unchecked_kernel
    def evaluate(self, observation: Floats, x: Floats) -> None:
        require(len(observation) == len(self.low) and len(x) == self.count)
        for i in range(len(x)):
            x[i] = 0.0 if self.fourier else 1.0
        for j in range(len(observation)):
            s = min(max((observation[j] - self.low[j]) * self.scale[j], 0.0), 1.0)
            for i in range(len(x)):
                c = self.orders[i, j]
                x[i] = x[i] + s * c if self.fourier else x[i] * s**c
        if self.fourier:
            for i in range(len(x)):
                x[i] = np.cos(np.pi * x[i])

    def unit_weights(self) -> Floats:
        return (self._every == 0) * 1.0  # the first feature is the constant 1

    def policy_parts(self, w: Floats) -> dict[str, Any]:
        kind = "fourier" if self.fourier else "polynomial"
        basis = {"basis_low": self.low, "basis_scale": self.scale, "basis_orders": self.orders}
        return {"kind": kind, "table": self.matrix(w), **basis}


class Listed(Features):
    """Any other features of finite states, worked out once: a row for each state."""

    def __init__(
        self, features: Ints, amounts: Floats, unit: Floats, tilings: int, actions: int
    ) -> None:
        super().__init__(len(unit), features.shape[1], actions)
        self.features, self.amounts, self.unit, self.tilings = features, amounts, unit, tilings
        self._table = zeros(len(features) * actions, dtype=np.float64)

    @unchecked_kernel
    def active(self, observation: Floats, buffer: int) -> tuple[Any, Any]:
        require(len(observation) == 1 and 0 <= observation[0] < len(self.features))
        state = np.uint64(observation[0])
        return self.features[state], self.amounts[state]

    @unchecked_kernel
    def tabulate(self, w: Floats) -> Floats:
        require(len(w) >= self.size)
        for state in range(len(self.features)):
            for action in range(self.actions):
                x = FeatureVector(self.features[state], self.amounts[state], action, self.actions)
                self._table[state * self.actions + action] = dot(w, x)
        return self._table

    def rows(self, observations: Floats) -> tuple[Ints, Floats]:
        states = observations[:, 0].astype(int)
        return self.features[states], self.amounts[states]

    def unit_weights(self) -> Floats:
        return self.unit
