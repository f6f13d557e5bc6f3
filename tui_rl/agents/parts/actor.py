"""Stochastic policies, and the gradient step on a loss of theirs."""

import math
from typing import Any, NamedTuple

import numpy as np

from tui_rl.agents.parts.critic import Critic
from tui_rl.arrays import Floats, zeros
from tui_rl.envs import Step, Task
from tui_rl.jit import Compiled, kernel
from tui_rl.jit.dual import Dual, as_loss
from tui_rl.maths.distributions import Categorical, Gaussian, SquashedGaussian
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import copy_row, total
from tui_rl.nets.network import Network


class Trajectory(NamedTuple):
    inputs: Floats
    actions: Floats
    advantages: Floats


class Actor(Compiled):
    """π(a|s), for either kind of action. Its loss is a `mean` over a batch, or else a sum."""

    def __init__(self, settings: Any, task: Task, inputs: int, rows: int, mean: bool) -> None:
        self.policy = (
            Categorical(task.actions, rows)
            if task.actions
            else Gaussian(task.action_low, task.action_high, rows)
        )
        self.network = Network(settings, inputs, self.policy.output_size(), rows)
        self.diverged = False
        self._mean, self._slopes = mean, zeros(rows, dtype=np.float64)

    def act(self, inputs: Floats, step: Step, rng: Random) -> Floats:
        """Fill in the step's actions. Return the network's outputs, for `log_prob`."""
        outputs = self.network.predict(inputs)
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
        log_probs, entropies = self.policy.log_prob(
            self.network.forward(batch.inputs), batch.actions
        )
        for i in range(rows):
            found = as_loss(loss(Dual(log_probs[i], 1.0), batch, i))
            slopes[i] = share * found.slope
            summed += found.value
        gradient = self.policy.backward(batch.actions, slopes, share * entropy_weight)
        norm = self.network.backward(batch.inputs, gradient, lr, max_norm)
        self.diverged |= not math.isfinite(norm)
        entropy = total(entropies)
        return share * (summed - entropy_weight * entropy), entropy / rows, norm

    def policy_parts(self) -> dict[str, Any]:
        policy = self.policy
        if isinstance(policy, Categorical):
            return {"kind": "categorical", **self.network.policy_parts()}
        stretch = {"action_centre": policy.centre, "action_reach": policy.reach}
        return {"kind": "gaussian", **self.network.policy_parts(), **stretch}


class SquashedActor(Compiled):
    """A policy over bounded actions that learns through its samples, from a critic's Q(s, a).

    The critic sees each state beside an action that is scaled to lie between −1 and 1.
    """

    def __init__(self, settings: Any, task: Task, inputs: int, rows: int) -> None:
        self.policy = SquashedGaussian(task.action_low, task.action_high, rows)
        self.network = Network(settings, inputs, self.policy.output_size(), rows)
        self.diverged = False
        self._pairs = zeros(rows, inputs + task.action_size)
        self._scaled = zeros(rows, task.action_size)
        self._log_prob_slopes, self._value_slopes = (zeros(rows, dtype=float) for _ in range(2))

    def act(self, inputs: Floats, step: Step, rng: Random) -> None:
        self.stretch(self.policy.rsample(self.network.predict(inputs), rng, step.greedy)[0], step)

    def act_at_random(self, step: Step, rng: Random) -> None:
        for j in range(step.actions.shape[1]):
            self._scaled[0, j] = rng.between(-1.0, 1.0)
        self.stretch(self._scaled, step)

    def stretch(self, actions: Floats, step: Step) -> None:
        for j in range(step.actions.shape[1]):
            step.actions[0, j] = self.policy.centre[j] + self.policy.reach[j] * actions[0, j]

    @kernel
    def pair(self, inputs: Floats, actions: Floats) -> Floats:
        """(s, a) for a critic, from actions as the env took them."""
        for row in range(len(actions)):
            for j in range(actions.shape[1]):
                self._scaled[row, j] = (
                    actions[row, j] - self.policy.centre[j]
                ) / self.policy.reach[j]
        return self.join(inputs, self._scaled)

    def sample(self, inputs: Floats, rng: Random) -> tuple[Floats, Floats]:
        """(s, a) for a critic, with a drawn from π(·|s); and log π(a|s)."""
        actions, log_probs = self.policy.rsample(self.network.predict(inputs), rng, False)
        return self.join(inputs, actions), log_probs

    @kernel
    def join(self, inputs: Floats, actions: Floats) -> Floats:
        for row in range(len(inputs)):
            copy_row(inputs, row, self._pairs, row)
            for j in range(actions.shape[1]):
                self._pairs[row, inputs.shape[1] + j] = actions[row, j]
        return self._pairs[: len(inputs)]

    def minimise(
        self, loss: Any, inputs: Floats, critic: Critic, rng: Random, lr: float
    ) -> tuple[float, float, float]:
        """One step on the mean of loss(log π(a|s), Q(s, a)), through a sample of a.

        Return that mean, the entropy, and the gradient's norm.
        """
        rows, share, summed = len(inputs), 1.0 / len(inputs), 0.0
        actions, log_probs = self.policy.rsample(self.network.forward(inputs), rng, False)
        q = critic.forward(self.join(inputs, actions))
        for i in range(rows):  # one partial derivative at a time
            by_log_prob = as_loss(loss(Dual(log_probs[i], 1.0), Dual(q.values[i], 0.0)))
            by_value = as_loss(loss(Dual(log_probs[i], 0.0), Dual(q.values[i], 1.0)))
            self._log_prob_slopes[i] = share * by_log_prob.slope
            self._value_slopes[i] = share * by_value.slope
            summed += by_value.value
        at_pairs = critic.input_gradient(q, self._value_slopes[:rows])
        at_actions = at_pairs[:, inputs.shape[1] :]
        gradient = self.policy.rsample_backward(at_actions, self._log_prob_slopes[:rows])
        norm = self.network.backward(inputs, gradient, lr, math.inf)
        self.diverged |= not math.isfinite(norm)
        return share * summed, -share * total(log_probs), norm

    def policy_parts(self) -> dict[str, Any]:
        stretch = {"action_centre": self.policy.centre, "action_reach": self.policy.reach}
        return {"kind": "tanh-gaussian", **self.network.policy_parts(), **stretch}
