"""Action distributions, from a network's outputs."""

import math
from itertools import accumulate

import numpy as np

from tui_rl import limits
from tui_rl.arrays import Floats, zeros
from tui_rl.jit import Compiled, kernel, unchecked_kernel
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import argmax, require

LOWEST_LOGIT = np.float32(-40.0)  # relative to the best; keeps gradients clear of denormals
LOWEST_LOG_STD, HIGHEST_LOG_STD = -10.0, 2.0
INDICATOR = np.array([0, 1], np.float32)
LOG_SQRT_2PI = 0.5 * math.log(2.0 * math.pi)


class Distribution(Compiled):
    """Each has `sample`, `log_prob` and `backward`. The last gives the gradient of
    Σ (slope·log π(a|s) − entropy_weight·H) at the outputs that `log_prob` was last given."""

    def __init__(self, outputs: int, rows: int) -> None:
        self._log_probs, self._entropies = zeros(rows), zeros(rows)
        self._gradient = zeros(rows, outputs)

    def output_size(self) -> int:
        return self._gradient.shape[1]

    def learn(self, lr: float) -> None:
        """One step for any parameters of its own, after `backward`."""

    def keep_best(self) -> None:
        """Set those parameters aside as the best so far."""


class Categorical(Distribution):
    """π = softmax(outputs). An action whose output is −∞ is never taken."""

    def __init__(self, actions: int, rows: int) -> None:
        super().__init__(actions, rows)
        self._probs, self._logits = zeros(rows, actions), zeros(rows, actions)

    @unchecked_kernel
    def exponentiate(self, outputs: Floats, row: int) -> np.float32:
        """Fill a row with logits whose largest is 0, and their exponentials. Return their sum."""
        require(0 <= row < min(len(outputs), len(self._probs)) and outputs.shape[1] > 0)
        top, total = outputs[row, 0], np.float32(0.0)
        for a in range(1, outputs.shape[1]):
            top = max(top, outputs[row, a])
        for a in range(min(outputs.shape[1], self._probs.shape[1])):
            self._logits[row, a] = logit = max(outputs[row, a] - top, LOWEST_LOGIT)
            self._probs[row, a] = weight = np.exp(logit)
            total += weight
        return total

    @unchecked_kernel
    def sample(self, outputs: Floats, actions: Floats, rng: Random, greedy: bool) -> None:
        require(len(outputs) <= len(actions) and actions.shape[1] == 1)
        for row in range(len(outputs)):
            if greedy:
                actions[row, 0] = argmax(outputs[row])
                continue
            remaining, action = rng.uniform() * self.exponentiate(outputs, row), 0
            for a in range(self._probs.shape[1] - 1):
                remaining -= self._probs[row, a]
                action += remaining >= 0.0
            is_forbidden = outputs[row, action] == -math.inf  # which only rounding can lead to
            actions[row, 0] = argmax(outputs[row]) if is_forbidden else action

    @unchecked_kernel
    def log_prob(self, outputs: Floats, actions: Floats) -> tuple[Floats, Floats]:
        """log π(a|s), and the entropy H, for each row."""
        require(len(outputs) <= len(actions) and actions.shape[1] == 1)
        probs, logits = self._probs, self._logits
        for row in range(len(outputs)):
            total = self.exponentiate(outputs, row)
            log_total, entropy = np.log(total), np.float32(0.0)
            for a in range(probs.shape[1]):
                probs[row, a] /= total
                logits[row, a] -= log_total
                entropy -= probs[row, a] * logits[row, a]
            require(0 <= actions[row, 0] < probs.shape[1])
            self._log_probs[row] = logits[row, int(actions[row, 0])]
            self._entropies[row] = entropy
        return self._log_probs[: len(outputs)], self._entropies[: len(outputs)]

    @unchecked_kernel
    def backward(self, actions: Floats, slopes: Floats, entropy_weight: float) -> Floats:
        """∂log π(a)/∂z_j = [j = a] − π_j, and ∂H/∂z_j = −π_j·(log π_j + H)."""
        require(len(slopes) <= min(len(actions), len(self._probs)) and actions.shape[1] == 1)
        for row in range(len(slopes)):
            for j in range(self._probs.shape[1]):
                prob = self._probs[row, j]
                entropy_slope = -prob * (self._logits[row, j] + self._entropies[row])
                # A table, since a branch on a random action would often be mispredicted.
                log_slope = INDICATOR[int(j == actions[row, 0])] - prob
                self._gradient[row, j] = slopes[row] * log_slope - entropy_weight * entropy_slope
        return self._gradient[: len(slopes)]


class Head(Compiled):
    """One entry of an action. Its outputs start at column `first`."""

    def __init__(self, first: int, size: int, rows: int) -> None:
        self.first, self.choice = first, Categorical(size, rows)
        self._outputs, self._actions = zeros(rows, size), zeros(rows, 1)

    @kernel
    def outputs(self, outputs: Floats) -> Floats:
        for row in range(len(outputs)):
            for j in range(self._outputs.shape[1]):
                self._outputs[row, j] = outputs[row, self.first + j]
        return self._outputs[: len(outputs)]

    @kernel
    def actions(self, actions: Floats, column: int, rows: int) -> Floats:
        for row in range(rows):
            self._actions[row, 0] = actions[row, column]
        return self._actions[:rows]


class MultiCategorical(Distribution):
    """Independent choices: their log-probabilities add up, and so do their entropies."""

    def __init__(self, sizes: tuple[int, ...], rows: int) -> None:
        super().__init__(sum(sizes), rows)
        firsts = accumulate(sizes, initial=0)
        self._heads = [Head(first, size, rows) for first, size in zip(firsts, sizes, strict=False)]

    @kernel
    def sample(self, outputs: Floats, actions: Floats, rng: Random, greedy: bool) -> None:
        for k in range(len(self._heads)):
            head = self._heads[k]
            chosen = head.actions(actions, k, len(outputs))
            head.choice.sample(head.outputs(outputs), chosen, rng, greedy)
            for row in range(len(outputs)):
                actions[row, k] = chosen[row, 0]

    @kernel
    def log_prob(self, outputs: Floats, actions: Floats) -> tuple[Floats, Floats]:
        rows = len(outputs)
        for k in range(len(self._heads)):
            head = self._heads[k]
            chosen = head.actions(actions, k, rows)
            own, entropies = head.choice.log_prob(head.outputs(outputs), chosen)
            for row in range(rows):
                self._log_probs[row] = own[row] + (self._log_probs[row] if k else 0.0)
                self._entropies[row] = entropies[row] + (self._entropies[row] if k else 0.0)
        return self._log_probs[:rows], self._entropies[:rows]

    @kernel
    def backward(self, actions: Floats, slopes: Floats, entropy_weight: float) -> Floats:
        for k in range(len(self._heads)):
            head = self._heads[k]
            chosen = head.actions(actions, k, len(slopes))
            own = head.choice.backward(chosen, slopes, entropy_weight)
            for row in range(len(slopes)):
                for j in range(own.shape[1]):
                    self._gradient[row, head.first + j] = own[row, j]
        return self._gradient[: len(slopes)]


def centre_and_reach(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """centre + reach·x maps x from −1 to 1 onto the bounds."""
    # With only one bound, the range starts from it, or every action might be clipped to it.
    has_low, has_high = np.abs(low) < 1e30, np.abs(high) < 1e30
    low = np.where(has_low, low, np.where(has_high, high - 2.0, -1.0))
    high = np.where(has_high & (low < high), high, low + 2.0)
    return (high + low) / 2, (high - low) / 2


class Noise(Compiled):
    """Standard normal numbers, each like the last for that env: ε ← ρ·ε + √(1 − ρ²)·N(0, 1).

    Independent noise averages out, so it never finds a goal that takes a sustained push.
    """

    def __init__(self, correlation: float, envs: int, size: int) -> None:
        self._correlation = correlation
        self.latest = zeros(envs if correlation else 0, size, dtype=float)

    def draw(self, rng: Random, env: int, j: int) -> float:
        rho = self._correlation
        if rho == 0.0:
            return rng.normal()
        self.latest[env, j] = rho * self.latest[env, j] + math.sqrt(1.0 - rho * rho) * rng.normal()
        return self.latest[env, j]


class Gaussian(Distribution):
    """π = N(μ, σ²), from outputs [μ, log σ]."""

    def __init__(self, low: Floats, high: Floats, rows: int, correlation: float = 0.0) -> None:
        super().__init__(2 * len(low), rows)
        self.exploration = Noise(correlation, min(rows, limits.ENVS), len(low))
        self.centre, self.reach = centre_and_reach(low, high)
        self._noise, self._std = zeros(rows, len(low)), zeros(rows, len(low))
        self._unclamped = zeros(rows, len(low))  # 1 where log σ still has a gradient

    def raw_log_std(self, outputs: Floats, row: int, j: int) -> float:
        return outputs[row, len(self.centre) + j]

    @kernel
    def log_std(self, outputs: Floats, row: int, j: int) -> float:
        """Read log σ within its bounds, and note σ for the gradient."""
        raw = self.raw_log_std(outputs, row, j)
        clamped = min(max(raw, LOWEST_LOG_STD), HIGHEST_LOG_STD)
        self._std[row, j], self._unclamped[row, j] = np.exp(np.float32(clamped)), raw == clamped
        return clamped

    @kernel
    def sample(self, outputs: Floats, actions: Floats, rng: Random, greedy: bool) -> None:
        for row in range(len(outputs)):
            for j in range(len(self.centre)):
                noise = 0.0 if greedy else self.exploration.draw(rng, row, j)
                action = outputs[row, j] + math.exp(self.log_std(outputs, row, j)) * noise
                actions[row, j] = self.centre[j] + self.reach[j] * action

    @kernel
    def log_prob(self, outputs: Floats, actions: Floats) -> tuple[Floats, Floats]:
        for row in range(len(outputs)):
            log_prob, entropy = 0.0, 0.0
            for j in range(len(self.centre)):
                log_scale = self.log_std(outputs, row, j) + LOG_SQRT_2PI
                action = (actions[row, j] - self.centre[j]) / self.reach[j]
                self._noise[row, j] = noise = (action - outputs[row, j]) / self._std[row, j]
                log_prob -= 0.5 * noise * noise + log_scale
                entropy += 0.5 + log_scale
            self._log_probs[row], self._entropies[row] = log_prob, entropy
        return self._log_probs[: len(outputs)], self._entropies[: len(outputs)]

    @kernel
    def backward(self, actions: Floats, slopes: Floats, entropy_weight: float) -> Floats:
        """With ε = (a − μ)/σ: ∂log π/∂μ = ε/σ, ∂log π/∂log σ = ε² − 1, and ∂H/∂log σ = 1."""
        size = len(self.centre)
        for row in range(len(slopes)):
            for j in range(size):
                noise = self._noise[row, j]
                self._gradient[row, j] = slopes[row] * noise / self._std[row, j]
                at_log_std = slopes[row] * (noise * noise - 1.0) - entropy_weight
                self._gradient[row, size + j] = at_log_std * self._unclamped[row, j]
        return self._gradient[: len(slopes)]


class SquashedGaussian(Gaussian):
    """a = tanh(μ + σ·ε), differentiable through the sample (Haarnoja et al., 2018, appendix C)."""

    def __init__(self, low: Floats, high: Floats, rows: int, correlation: float = 0.0) -> None:
        super().__init__(low, high, rows, correlation)
        self._actions = zeros(rows, len(low))

    @kernel
    def rsample(
        self, outputs: Floats, rng: Random, greedy: bool, acting: bool
    ) -> tuple[Floats, Floats]:
        """Actions between −1 and 1, and their log densities."""
        for row in range(len(outputs)):
            log_prob = 0.0
            for j in range(len(self.centre)):
                log_scale = self.log_std(outputs, row, j) + LOG_SQRT_2PI
                noise = 0.0
                if not greedy:
                    noise = self.exploration.draw(rng, row, j) if acting else rng.normal()
                self._noise[row, j] = noise
                u = outputs[row, j] + self._std[row, j] * noise
                # From e = exp(−2|u|), so that log(1 − tanh²u) stays finite where tanh rounds to 1.
                e = math.exp(-2.0 * abs(u))
                self._actions[row, j] = math.copysign((1.0 - e) / (1.0 + e), u)
                log_tanh_slope = 2.0 * (math.log(2.0 / (1.0 + e)) - abs(u))
                log_prob -= 0.5 * noise * noise + log_scale + log_tanh_slope
            self._log_probs[row] = log_prob
        return self._actions[: len(outputs)], self._log_probs[: len(outputs)]

    @kernel
    def rsample_backward(self, action_gradient: Floats, slopes: Floats) -> Floats:
        """The gradient of L(a) + Σ slope·log π(a|s) at the latest `rsample`, given ∂L/∂a."""
        size = len(self.centre)
        for row in range(len(slopes)):
            for j in range(size):
                a, slope = self._actions[row, j], slopes[row]
                at_u = action_gradient[row, j] * (1.0 - a * a) + slope * 2.0 * a
                at_log_std = at_u * self._std[row, j] * self._noise[row, j] - slope
                self._gradient[row, j] = at_u
                self._gradient[row, size + j] = at_log_std * self._unclamped[row, j]
        return self._gradient[: len(slopes)]
