"""Policies over bounded actions that learn through those actions, from a critic's Q(s, a)."""

import math
from typing import Any

from tui_rl.agents.parts.actor import POLICY_GAIN
from tui_rl.agents.parts.critic import Critic
from tui_rl.arrays import Floats, zeros
from tui_rl.envs import Step, Task
from tui_rl.jit import Compiled, kernel
from tui_rl.jit.dual import Dual, as_loss
from tui_rl.maths.distributions import Noise, SquashedGaussian, centre_and_reach
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import copy_row, total, within
from tui_rl.nets.architecture import Inputs
from tui_rl.nets.network import Network


class BoundedActor(Compiled):
    """The critic sees each state beside an action that is scaled to lie between −1 and 1."""

    kind = ""  # of an exported policy

    def __init__(self, settings: Any, task: Task, inputs: Inputs, outputs: int, rows: int) -> None:
        self.network = Network(settings, inputs, outputs, rows, head_gain=POLICY_GAIN)
        self.diverged = False
        self.random_action = zeros(1, task.action_size)
        self._centre, self._reach = centre_and_reach(task.action_low, task.action_high)
        self._correlation = getattr(settings, "noise_correlation", 0.0)
        self._pairs = zeros(rows, Inputs.of(inputs).size + task.action_size)
        self._scaled = zeros(rows, task.action_size)

    def act_at_random(self, step: Step, rng: Random) -> None:
        """With `noise_correlation` ρ, the last random action is repeated with chance ρ."""
        if self._correlation == 0.0 or rng.uniform() >= self._correlation:
            for j in range(step.actions.shape[1]):
                self.random_action[0, j] = rng.between(-1.0, 1.0)
        self.stretch(self.random_action, step)

    def stretch(self, actions: Floats, step: Step) -> None:
        for j in range(step.actions.shape[1]):
            step.actions[0, j] = self._centre[j] + self._reach[j] * actions[0, j]

    @kernel
    def pair(self, inputs: Floats, actions: Floats) -> Floats:
        """(s, a) for a critic, from actions as the env took them."""
        for row in range(len(actions)):
            for j in range(actions.shape[1]):
                self._scaled[row, j] = (actions[row, j] - self._centre[j]) / self._reach[j]
        return self.join(inputs, self._scaled)

    @kernel
    def join(self, inputs: Floats, actions: Floats) -> Floats:
        for row in range(len(inputs)):
            copy_row(inputs, row, self._pairs, row)
            for j in range(actions.shape[1]):
                self._pairs[row, inputs.shape[1] + j] = actions[row, j]
        return self._pairs[: len(inputs)]

    def policy_parts(self) -> dict[str, Any]:
        stretch = {"action_centre": self._centre, "action_reach": self._reach}
        return {"kind": self.kind, **self.network.policy_parts(), **stretch}


class SquashedActor(BoundedActor):
    """a = tanh(μ(s) + σ(s)·ε)"""

    kind = "tanh-gaussian"

    def __init__(self, settings: Any, task: Task, inputs: Inputs, rows: int) -> None:
        super().__init__(settings, task, inputs, 2 * task.action_size, rows)
        self.policy = SquashedGaussian(task.action_low, task.action_high, rows, self._correlation)
        self._log_prob_slopes, self._value_slopes = (zeros(rows, dtype=float) for _ in range(2))

    def act(self, inputs: Floats, step: Step, rng: Random) -> None:
        actions, _ = self.policy.rsample(self.network.predict(inputs), rng, step.greedy, True)
        self.stretch(actions, step)

    def sample(self, inputs: Floats, rng: Random) -> tuple[Floats, Floats]:
        """(s, a) for a critic, with a drawn from π(·|s); and log π(a|s)."""
        actions, log_probs = self.policy.rsample(self.network.predict(inputs), rng, False, False)
        return self.join(inputs, actions), log_probs

    def minimise(
        self, loss: Any, inputs: Floats, critic: Critic, rng: Random, lr: float
    ) -> tuple[float, float, float]:
        """One step on the mean of loss(log π(a|s), Q(s, a)), through a sample of a.

        Return that mean, the entropy, and the gradient's norm.
        """
        rows, share, summed = len(inputs), 1.0 / len(inputs), 0.0
        actions, log_probs = self.policy.rsample(self.network.forward(inputs), rng, False, False)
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


class DeterministicActor(BoundedActor):
    """a = tanh(μ(s)), with a target network. Noise is in units of half the action's range."""

    kind = "tanh"

    def __init__(self, settings: Any, task: Task, inputs: Inputs, rows: int) -> None:
        from tui_rl.nets.tanh import Tanh  # it loads numba, which a list of the agents must not

        super().__init__(settings, task, inputs, task.action_size, rows)
        self.target_network = Network(settings, inputs, task.action_size, rows, self.network)
        self.exploration = Noise(self._correlation, 1, task.action_size)
        self._gradient, self._slopes = zeros(rows, task.action_size), zeros(rows, dtype=float)
        self._tanh = Tanh(self._scaled)

    def initialise(self, rng: Random) -> None:
        self.network.initialise(rng)
        self.soft_update(1.0)

    def squash(self, outputs: Floats) -> Floats:
        for row in range(len(outputs)):
            copy_row(outputs, row, self._scaled, row)
        self._tanh.forward(len(outputs))
        return self._scaled[: len(outputs)]

    def act(self, inputs: Floats, step: Step, rng: Random, noise: float) -> None:
        actions = self.squash(self.network.predict(inputs))
        if not step.greedy:
            for j in range(actions.shape[1]):
                noisy = actions[0, j] + noise * self.exploration.draw(rng, 0, j)
                actions[0, j] = within(noisy, 1.0)
        self.stretch(actions, step)

    def target_pair(self, inputs: Floats, rng: Random, noise: float, noise_clip: float) -> Floats:
        """(s, a) for a critic, where a is the target network's action with some noise."""
        actions = self.squash(self.target_network.predict(inputs))
        for row in range(len(actions)):
            for j in range(actions.shape[1]):
                actions[row, j] = within(
                    actions[row, j] + within(noise * rng.normal(), noise_clip), 1.0
                )
        return self.join(inputs, actions)

    def minimise(self, loss: Any, inputs: Floats, critic: Critic, lr: float) -> tuple[float, float]:
        """One step on the mean of loss(Q₁(s, a)). Return that mean, and the gradient's norm."""
        rows, share, summed = len(inputs), 1.0 / len(inputs), 0.0
        actions = self.squash(self.network.forward(inputs))
        q = critic.forward_first(self.join(inputs, actions))
        for i in range(rows):
            found = as_loss(loss(Dual(q.values[i], 1.0)))
            self._slopes[i] = share * found.slope
            summed += found.value
        at_pairs, gradient = critic.input_gradient(q, self._slopes[:rows]), self._gradient[:rows]
        for i in range(rows):
            for j in range(actions.shape[1]):
                tanh_slope = 1.0 - actions[i, j] * actions[i, j]
                gradient[i, j] = at_pairs[i, inputs.shape[1] + j] * tanh_slope
        norm = self.network.backward(inputs, gradient, lr, math.inf)
        self.diverged |= not math.isfinite(norm)
        return share * summed, norm

    def soft_update(self, tau: float) -> None:
        self.target_network.soft_update(tau)
