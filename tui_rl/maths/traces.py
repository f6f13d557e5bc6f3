"""Eligibility traces over binary features (chapter 12). A table has one feature a state."""

import numpy as np

from tui_rl.arrays import Ints, zeros
from tui_rl.jit import Compiled, kernel, vector_kernel
from tui_rl.maths.vectors import WEIGHT_LIMIT

FADED = 1e-16  # a trace this small no longer changes a weight of ordinary size
SMALL = 64  # up to this many weights, sweeping all of them is faster than keeping a list


class Traces(Compiled):
    """Weights w with a trace z each. Only the traces that have not faded cost time."""

    def __init__(self, size: int) -> None:
        self.sparse = size > SMALL
        room = size if self.sparse else -(-size // 8) * 8  # whole vector registers
        self.w, self.z = zeros(room, dtype=np.float64), zeros(room, dtype=np.float64)
        self.live = zeros(size, dtype=np.uint32)
        self.count = 0

    @kernel
    def value(self, features: Ints) -> float:
        """wᵀx"""
        total = 0.0
        for feature in features:
            total += self.w[feature]
        return total

    @kernel
    def credit(self, features: Ints) -> float:
        """zᵀx"""
        total = 0.0
        for feature in features:
            total += self.z[feature]
        return total

    @kernel
    def mark(self, feature: int, trace: float) -> None:
        if self.sparse and self.z[feature] == 0.0:
            self.live[self.count] = feature
            self.count += 1
        self.z[feature] = trace if trace != 0.0 else FADED  # 0 means "not in the list"

    @vector_kernel
    def learn_and_fade(self, change: float, decay: float) -> bool:
        """w += change·z, then z ← decay·z. Return whether a weight has run away."""
        w, z, runaway = self.w, self.z, False
        if not self.sparse:
            for i in range(len(w)):
                w[i] += change * z[i]
                z[i] = decay * z[i] if abs(decay * z[i]) >= FADED else 0.0
                runaway |= not abs(w[i]) <= WEIGHT_LIMIT
            return runaway
        live, kept = self.live, 0
        for k in range(self.count):
            live[kept] = i = live[k]
            w[i] += change * z[i]
            z[i] = decay * z[i] if abs(decay * z[i]) >= FADED else 0.0
            runaway |= not abs(w[i]) <= WEIGHT_LIMIT
            kept += z[i] != 0.0
        self.count = kept
        return runaway

    @kernel
    def accumulate(self, features: Ints, alpha: float, error: float, decay: float) -> bool:
        """TD(λ), §12.2: z += x; w += α·δ·z."""
        for feature in features:
            self.mark(feature, self.z[feature] + 1.0)
        return self.learn_and_fade(alpha * error, decay)

    @kernel
    def replace(self, features: Ints, alpha: float, error: float, decay: float) -> bool:
        """Replacing traces, §12.5: z ← 1 where x is 1; w += α·δ·z."""
        for feature in features:
            self.mark(feature, 1.0)
        return self.learn_and_fade(alpha * error, decay)

    @kernel
    def true_online(
        self, features: Ints, alpha: float, error: float, drift: float, decay: float
    ) -> bool:
        """Dutch traces, §12.5: z += (1 − α·zᵀx)·x; w += α·(δ + drift)·z − α·drift·x.

        `drift` is v − v_old: how far this state's value moved during the previous step.
        """
        gain = 1.0 - alpha * self.credit(features)
        for feature in features:
            self.mark(feature, self.z[feature] + gain)
            self.w[feature] -= alpha * drift
        return self.learn_and_fade(alpha * (error + drift), decay)

    @kernel
    def clear(self) -> None:
        """Forget the weights too, for a new trial."""
        for i in range(len(self.w)):
            self.w[i] = self.z[i] = 0.0
        self.count = 0
