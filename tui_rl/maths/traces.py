"""Eligibility traces (chapter 12)."""

import numpy as np

from tui_rl.arrays import Floats, zeros
from tui_rl.jit import Compiled, unchecked_kernel, vector_kernel
from tui_rl.maths.linear import FeatureVector, dot, place
from tui_rl.maths.vectors import require

FADED = 1e-16  # a trace this small no longer changes a weight of ordinary size
TINY = 1e-6  # a weight below this is not of ordinary size
VANISHED = 1e-300  # any smaller trace would soon be a denormal number, and slow
DENSE = 64  # up to this many traces, sweeping all of them is faster than keeping a list


def padded(size: int) -> int:
    """Small arrays are swept whole, which is quickest if they fill whole vector registers."""
    return size if size > DENSE else -(-size // 8) * 8


@vector_kernel
def multiply_add(a: float, b: float, c: float) -> float:
    """In one instruction, where the processor has it."""
    return a * b + c


class Traces(Compiled):
    """A trace z for each weight. Only those that have not faded cost time.

    With `breaks_ties`, a tiny weight keeps its trace until that vanishes. Where all the other
    actions are still worth 0, a value of 1e-50 decides the greedy one.
    """

    def __init__(self, size: int, breaks_ties: bool = False) -> None:
        self.tiny = TINY if breaks_ties else 0.0
        self.z = zeros(size, dtype=np.float64)
        self.active = zeros(size if size > DENSE else 0, dtype=np.uint32)  # where z is not 0
        self.count = 0

    def dot(self, x: FeatureVector) -> float:
        """zᵀx"""
        return dot(self.z, x)

    def add(self, x: FeatureVector, amount: float) -> None:
        """z ← z + amount·x"""
        for k in range(len(x.features)):
            self._set(place(x, k), self.z[place(x, k)] + amount * x.amounts[k])

    def replace(self, x: FeatureVector) -> None:
        """z ← x, where x is active."""
        for k in range(len(x.features)):
            self._set(place(x, k), x.amounts[k])

    def clear(self, x: FeatureVector) -> None:
        """z ← 0, where x is active."""
        for k in range(len(x.features)):
            if self.z[place(x, k)] != 0.0:
                self._set(place(x, k), 0.0)

    def _set(self, feature: np.uint64, trace: float) -> None:
        if len(self.active) and self.z[feature] == 0.0:
            self.active[self.count] = feature
            self.count += 1
        self.z[feature] = trace if trace != 0.0 else VANISHED  # 0 means "not active"

    def update(self, w: Floats, change: float, decay: float, limit: float) -> bool:
        """w ← w + change·z, then z ← decay·z. Return whether a weight has passed ±`limit`."""
        if len(self.active):
            return self._update_active(w, change, decay, limit)
        return self._update_all(w, change, decay, limit)

    @unchecked_kernel  # a vector kernel would take 32 at a time, which is slower for so few
    def _update_all(self, w: Floats, change: float, decay: float, limit: float) -> bool:
        z, tiny, diverged = self.z, self.tiny, False
        require(len(w) == len(z))
        for i in range(len(z)):
            least = VANISHED if abs(w[i]) < tiny else FADED
            w[i] = multiply_add(change, z[i], w[i])
            z[i] = decay * z[i] if abs(decay * z[i]) >= least else 0.0
            diverged |= not abs(w[i]) <= limit
        return diverged

    @vector_kernel
    def _update_active(self, w: Floats, change: float, decay: float, limit: float) -> bool:
        z, active, count, tiny, largest = self.z, self.active, self.count, self.tiny, 0.0
        require(len(w) == len(z))
        for k in range(count - 1, -1, -1):
            i = active[np.uint64(k)]
            weight, trace = w[i] + change * z[i], decay * z[i]
            w[i], z[i] = weight, trace
            largest = largest if largest > abs(weight) else abs(weight)
            if not abs(trace) >= FADED and not (abs(weight) < tiny and abs(trace) >= VANISHED):
                count -= 1  # the last in the list takes its place
                z[i], active[k] = 0.0, active[count]
        self.count = count
        return not largest <= limit

    def is_valid(self) -> bool:
        """Asked of a restored checkpoint, as `update` does not check these positions."""
        return 0 <= self.count <= len(self.active) and bool(np.all(self.active < len(self.z)))
