"""Stochastic policies, and the gradient step on a loss of theirs."""

import math
from typing import Any, NamedTuple

import numpy as np

from tui_rl.arrays import Flags, Floats, zeros
from tui_rl.envs import Step, Task
from tui_rl.jit import Compiled, kernel
from tui_rl.jit.dual import Dual, as_loss
from tui_rl.maths.distributions import Categorical, Gaussian, MultiCategorical
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import copy, total
from tui_rl.nets.adam import Adam
from tui_rl.nets.architecture import Inputs
from tui_rl.nets.network import Network

POLICY_GAIN = 0.01  # of an orthogonal last layer, so that no action is favoured at first


class Trajectory(NamedTuple):
    inputs: Floats
    actions: Floats
    forbidden: Flags
    advantages: Floats


class StateIndependentGaussian(Gaussian):
    """The outputs are μ alone. log σ is a parameter of its own, the same in every state."""

    def __init__(
        self, low: Floats, high: Floats, rows: int, correlation: float, log_std: float
    ) -> None:
        super().__init__(low, high, rows, correlation)
        self.log_stds = np.full(len(low), log_std, np.float32)
        self.best_log_stds = self.log_stds.copy()
        self.optimiser = Adam(len(low))
        self._at_means, self._at_log_stds = zeros(rows, len(low)), zeros(len(low))

    def output_size(self) -> int:
        return len(self.log_stds)

    def raw_log_std(self, outputs: Floats, row: int, j: int) -> float:
        return self.log_stds[j]

    @kernel
    def backward(self, actions: Floats, slopes: Floats, entropy_weight: float) -> Floats:
        at_both, size = Gaussian.backward(self, actions, slopes, entropy_weight), len(self.log_stds)
        for j in range(size):
            summed = 0.0
            for row in range(len(slopes)):
                self._at_means[row, j] = at_both[row, j]
                summed += at_both[row, size + j]
            self._at_log_stds[j] = summed
        return self._at_means[: len(slopes)]

    def learn(self, lr: float) -> None:
        self.optimiser.step(self.log_stds, self._at_log_stds, lr, math.inf)

    def keep_best(self) -> None:
        copy(self.log_stds, self.best_log_stds)


def _policy(settings: Any, task: Task, rows: int) -> Categorical | MultiCategorical | Gaussian:
    if task.actions:
        return Categorical(task.actions, rows)
    if task.heads:
        return MultiCategorical(task.heads, rows)
    shared = task.action_low, task.action_high, rows, getattr(settings, "noise_correlation", 0.0)
    log_std: Any = getattr(settings, "log_std", "state")
    return Gaussian(*shared) if log_std == "state" else StateIndependentGaussian(*shared, log_std)


class Actor(Compiled):
    """π(a|s), for any kind of action. Its loss is a `mean` over a batch, or else a sum."""

    def __init__(self, settings: Any, task: Task, inputs: Inputs, rows: int, mean: bool) -> None:
        self.policy = _policy(settings, task, rows)
        outputs = self.policy.output_size()
        self.network = Network(settings, inputs, outputs, rows, head_gain=POLICY_GAIN)
        self.diverged = False
        self._mean, self._slopes = mean, zeros(rows, dtype=np.float64)
        self._masked, self._heads = zeros(rows, task.mask_size), task.heads

    @kernel
    def masked(self, outputs: Floats, forbidden: Flags) -> Floats:
        """With −∞ for what is forbidden, which then has no chance and no gradient."""
        for row in range(len(outputs)):
            for j in range(forbidden.shape[1]):
                self._masked[row, j] = -math.inf if forbidden[row, j] else outputs[row, j]
        return self._masked[: len(outputs)]

    def act(self, inputs: Floats, step: Step, rng: Random) -> Floats:
        """Fill in the step's actions. Return the network's outputs, for `log_prob`."""
        outputs = self.network.predict(inputs)
        if step.forbidden.shape[1]:
            outputs = self.masked(outputs, step.forbidden)
        self.policy.sample(outputs, step.actions, rng, step.greedy)
        return outputs

    def log_prob(self, outputs: Floats, actions: Floats) -> Floats:
        return self.policy.log_prob(outputs, actions)[0]

    def minimise(
        self, loss: Any, batch: Any, entropy_weight: float, lr: float, max_norm: float
    ) -> tuple[float, float, float]:
        """One step on loss(log π(a_i|s_i), batch, i) − entropy_weight·H, over the batch's rows.

        Return that loss, the mean entropy H, and the gradient's norm.
        """
        rows, summed = len(batch.inputs), 0.0
        share, slopes = 1.0 / rows if self._mean else 1.0, self._slopes[:rows]
        outputs = self.network.forward(batch.inputs)
        if batch.forbidden.shape[1]:
            outputs = self.masked(outputs, batch.forbidden)
        log_probs, entropies = self.policy.log_prob(outputs, batch.actions)
        for i in range(rows):
            found = as_loss(loss(Dual(log_probs[i], 1.0), batch, i))
            slopes[i] = share * found.slope
            summed += found.value
        gradient = self.policy.backward(batch.actions, slopes, share * entropy_weight)
        norm = self.network.backward(batch.inputs, gradient, lr, max_norm)
        self.policy.learn(lr)
        self.diverged |= not math.isfinite(norm)
        entropy = total(entropies)
        return share * (summed - entropy_weight * entropy), entropy / rows, norm

    def keep_best(self) -> None:
        self.network.keep_best()
        self.policy.keep_best()

    def policy_parts(self) -> dict[str, Any]:
        policy, parts = self.policy, self.network.policy_parts()
        if isinstance(policy, Categorical):
            return {"kind": "categorical", **parts}
        if isinstance(policy, MultiCategorical):
            return {"kind": "multi-categorical", "heads": [*self._heads], **parts}
        stretch = {"action_centre": policy.centre, "action_reach": policy.reach}
        if isinstance(policy, StateIndependentGaussian):
            parts = _with_log_std(parts, policy.log_stds)
        return {"kind": "gaussian", **parts, **stretch}


def _with_log_std(parts: dict[str, Any], log_std: Floats) -> dict[str, Any]:
    """log σ as further outputs, with only a bias, so that all Gaussian policies are read alike."""
    if "layers" not in parts:  # the user's own module
        return parts | {"log_std": log_std}
    state, (*layers, (kind, fan_in, outputs)) = parts["state_dict"], parts["layers"]
    weight, bias = f"{len(layers)}.weight", f"{len(layers)}.bias"
    state[weight] = np.pad(state[weight], ((0, outputs), (0, 0)))
    state[bias] = np.append(state[bias], log_std)
    sizes = {"sizes": [*parts["sizes"][:-1], 2 * outputs]} if "sizes" in parts else {}
    return parts | sizes | {"layers": [*layers, (kind, fan_in, 2 * outputs)]}
