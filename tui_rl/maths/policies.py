"""Turning a network's outputs into actions, and a policy's loss into a gradient at those outputs.

`Categorical` and `Gaussian` have the same three methods. `assess` finds log π(a|s) and the entropy
H for each row. `differentiate` then gives the gradient of −Σ (weight·log π(a|s) + bonus·H).
"""

import math

import numpy as np

from tui_rl.arrays import Floats, zeros
from tui_rl.jit import Compiled, kernel
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import argmax

LOWEST_LOGIT = np.float32(-40.0)  # relative to the best; keeps gradients clear of denormals
LOWEST_LOG_STD, HIGHEST_LOG_STD = -10.0, 2.0
LOG_SQRT_2PI = 0.5 * math.log(2.0 * math.pi)


class Categorical(Compiled):
    """π = softmax(outputs)."""

    def __init__(self, actions: int, rows: int) -> None:
        self.outputs = actions
        self._log_probabilities, self._entropies = zeros(rows), zeros(rows)
        self._chances, self._logs = zeros(rows, actions), zeros(rows, actions)

    @kernel
    def weigh(self, logits: Floats, row: int) -> np.float32:
        """Fill a row with unnormalised chances and their logs. Return the chances' sum."""
        top, total = logits[row, argmax(logits, row)], np.float32(0.0)
        for a in range(self.outputs):
            self._logs[row, a] = shifted = max(logits[row, a] - top, LOWEST_LOGIT)
            self._chances[row, a] = chance = np.exp(shifted)
            total += chance
        return total

    @kernel
    def sample(self, logits: Floats, actions: Floats, rng: Random, greedy: bool) -> None:
        for row in range(len(logits)):
            if greedy:
                actions[row, 0] = argmax(logits, row)
                continue
            remaining, action = rng.uniform() * self.weigh(logits, row), 0
            for a in range(self.outputs - 1):
                remaining -= self._chances[row, a]
                action += remaining >= 0.0
            actions[row, 0] = action

    @kernel
    def assess(self, logits: Floats, actions: Floats) -> tuple[Floats, Floats]:
        for row in range(len(logits)):
            total = self.weigh(logits, row)
            log_total, entropy = np.log(total), np.float32(0.0)
            for a in range(self.outputs):
                self._chances[row, a] /= total
                self._logs[row, a] -= log_total
                entropy -= self._chances[row, a] * self._logs[row, a]
            self._log_probabilities[row] = self._logs[row, int(actions[row, 0])]
            self._entropies[row] = entropy
        return self._log_probabilities[: len(logits)], self._entropies[: len(logits)]

    @kernel
    def differentiate(self, actions: Floats, weights: Floats, bonus: float, out: Floats) -> None:
        """∂log π(a)/∂z_j = [j = a] − π_j, and ∂H/∂z_j = −π_j·(log π_j + H)."""
        for row in range(len(weights)):
            for j in range(self.outputs):
                chance = self._chances[row, j]
                entropy_slope = -chance * (self._logs[row, j] + self._entropies[row])
                log_slope = (j == actions[row, 0]) - chance
                out[row, j] = -(weights[row] * log_slope + bonus * entropy_slope)


class Gaussian(Compiled):
    """π = N(μ, σ²), from outputs [μ, log σ]. The range −1 to 1 is stretched over the bounds."""

    def __init__(self, low: Floats, high: Floats, rows: int) -> None:
        # With only one bound, the range starts from it: further off, all would be clipped to it.
        has_low, has_high = np.abs(low) < 1e30, np.abs(high) < 1e30
        low = np.where(has_low, low, np.where(has_high, high - 2.0, -1.0))
        high = np.where(has_high & (low < high), high, low + 2.0)
        self.size = len(low)
        self.outputs = 2 * len(low)
        self.centre, self.reach = (high + low) / 2, (high - low) / 2
        self._log_probabilities, self._entropies = zeros(rows), zeros(rows)
        self._noise, self._std = zeros(rows, len(low)), zeros(rows, len(low))
        self._unclamped = zeros(rows, len(low))  # 1 where log σ still has a gradient

    @kernel
    def log_std(self, outputs: Floats, row: int, j: int) -> float:
        """Read log σ within its bounds, and note σ for the gradient."""
        raw = outputs[row, self.size + j]
        clamped = min(max(raw, LOWEST_LOG_STD), HIGHEST_LOG_STD)
        self._std[row, j], self._unclamped[row, j] = np.exp(np.float32(clamped)), raw == clamped
        return clamped

    @kernel
    def sample(self, outputs: Floats, actions: Floats, rng: Random, greedy: bool) -> None:
        for row in range(len(outputs)):
            for j in range(self.size):
                noise = 0.0 if greedy else math.exp(self.log_std(outputs, row, j)) * rng.normal()
                actions[row, j] = self.centre[j] + self.reach[j] * (outputs[row, j] + noise)

    @kernel
    def assess(self, outputs: Floats, actions: Floats) -> tuple[Floats, Floats]:
        for row in range(len(outputs)):
            log_probability, entropy = 0.0, 0.0
            for j in range(self.size):
                log_scale = self.log_std(outputs, row, j) + LOG_SQRT_2PI
                action = (actions[row, j] - self.centre[j]) / self.reach[j]
                self._noise[row, j] = noise = (action - outputs[row, j]) / self._std[row, j]
                log_probability -= 0.5 * noise * noise + log_scale
                entropy += 0.5 + log_scale
            self._log_probabilities[row], self._entropies[row] = log_probability, entropy
        return self._log_probabilities[: len(outputs)], self._entropies[: len(outputs)]

    @kernel
    def differentiate(self, actions: Floats, weights: Floats, bonus: float, out: Floats) -> None:
        """With ε = (a − μ)/σ: ∂log π/∂μ = ε/σ, ∂log π/∂log σ = ε² − 1, and ∂H/∂log σ = 1."""
        for row in range(len(weights)):
            for j in range(self.size):
                noise = self._noise[row, j]
                out[row, j] = -weights[row] * noise / self._std[row, j]
                spread_slope = weights[row] * (noise * noise - 1.0) + bonus
                out[row, self.size + j] = -spread_slope * self._unclamped[row, j]


class SquashedGaussian(Gaussian):
    """a = tanh(μ + σ·ε), differentiable through the sample (Haarnoja et al., 2018, appendix C)."""

    @kernel
    def draw(self, outputs: Floats, actions: Floats, rng: Random, greedy: bool) -> Floats:
        """Fill `actions` with samples between −1 and 1. Return their log densities."""
        for row in range(len(outputs)):
            log_probability = 0.0
            for j in range(self.size):
                log_scale = self.log_std(outputs, row, j) + LOG_SQRT_2PI
                self._noise[row, j] = noise = 0.0 if greedy else rng.normal()
                u = outputs[row, j] + self._std[row, j] * noise
                # From e = exp(−2|u|), so that log(1 − tanh²u) stays finite where tanh rounds to 1.
                e = math.exp(-2.0 * abs(u))
                actions[row, j] = math.copysign((1.0 - e) / (1.0 + e), u)
                log_squeeze = 2.0 * (math.log(2.0 / (1.0 + e)) - abs(u))
                log_probability -= 0.5 * noise * noise + log_scale + log_squeeze
            self._log_probabilities[row] = log_probability
        return self._log_probabilities[: len(outputs)]

    @kernel
    def differentiate_draw(
        self, actions: Floats, action_gradient: Floats, weight: float, out: Floats
    ) -> None:
        """The gradient of L(a) + weight·Σ log π(a|s) at the latest draw, given ∂L/∂a."""
        for row in range(len(actions)):
            for j in range(self.size):
                a = actions[row, j]
                out[row, j] = at_u = action_gradient[row, j] * (1.0 - a * a) + weight * 2.0 * a
                spread_slope = at_u * self._std[row, j] * self._noise[row, j] - weight
                out[row, self.size + j] = spread_slope * self._unclamped[row, j]

    @kernel
    def shrink(self, actions: Floats) -> None:
        """From the environment's bounds to ±1."""
        for row in range(len(actions)):
            for j in range(self.size):
                actions[row, j] = (actions[row, j] - self.centre[j]) / self.reach[j]

    @kernel
    def stretch(self, actions: Floats) -> None:
        for row in range(len(actions)):
            for j in range(self.size):
                actions[row, j] = self.centre[j] + self.reach[j] * actions[row, j]


@kernel
def clipped_objective(logs: Floats, old_logs: Floats, clip: float, advantages: Floats) -> float:
    """PPO's mean of min(ρ·A, clip(ρ, 1 ± clip)·A), with ρ = π/π_old (Schulman et al., 2017).

    Each advantage is replaced by the objective's slope in that row's log π.
    """
    objective, share = 0.0, 1.0 / len(logs)
    for row in range(len(logs)):
        ratio, advantage = np.exp(np.float32(logs[row] - old_logs[row])), advantages[row] * share
        free, held = ratio * advantage, min(max(ratio, 1.0 - clip), 1.0 + clip) * advantage
        objective += min(free, held)
        advantages[row] = free if free <= held else 0.0
    return objective
