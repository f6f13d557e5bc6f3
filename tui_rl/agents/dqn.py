import math
from typing import Any

import numpy as np

from tui_rl.agents.base import Agent
from tui_rl.agents.parts.declarations import (
    BATCH_SIZE,
    EXPLORATION,
    GAMMA,
    LR,
    MAX_GRAD_NORM,
    NORMALISE,
    REPLAY,
    SCHEDULE,
    TAU,
)
from tui_rl.agents.parts.experience import Experience, Replay
from tui_rl.agents.parts.exploration import EpsilonGreedy
from tui_rl.arrays import Floats, zeros
from tui_rl.envs.task import Step, Task
from tui_rl.jit import kernel
from tui_rl.maths.scaling import Normaliser
from tui_rl.maths.schedules import Schedule
from tui_rl.maths.vectors import argmax
from tui_rl.nets.network import ACTIVATION, BACKEND_SETTINGS, HIDDEN, Network
from tui_rl.settings import Count, Settings, Switch


class DQN(Agent):
    """Deep Q-network: Q-learning on replayed experience, with targets from an older copy."""

    name = "dqn"
    settings = (
        LR.at(0.001),
        GAMMA,
        HIDDEN,
        Switch(
            "double",
            True,
            "Pick the next action with the trained network, and value it with the copy.",
        ),
        BATCH_SIZE,
        *REPLAY,
        Count(
            "target_every",
            250,
            "Steps between moves of the target network.",
            high=1e9,
            search=(10, 2000),
        ),
        TAU,
        *EXPLORATION,
        ACTIVATION,
        MAX_GRAD_NORM.at(10.0),
        NORMALISE,
        *SCHEDULE,
        *BACKEND_SETTINGS,
    )
    reports = ("value_loss", "grad_norm", "epsilon")

    @classmethod
    def objection(cls, task: Task) -> str | None:
        return "needs a choice of discrete actions" if task.actions < 2 else None

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        rows = settings.batch_size
        self.gamma, self.double = settings.gamma, settings.double
        self.tau, self.target_every = settings.tau, settings.target_every
        self.max_norm = settings.max_grad_norm or math.inf
        last_lr = settings.lr * settings.schedule_end
        self.lr = Schedule(settings.schedule, settings.lr, last_lr, settings.schedule_steps)
        self.network = Network(settings, task.observation_size, task.actions, rows)
        self.copy = Network(settings, task.observation_size, task.actions, rows, self.network)
        self.normaliser = Normaliser(settings.normalise, task.observation_size, rows)
        self.exploration = EpsilonGreedy(settings)
        self.replay = Replay(settings, task)
        self._batch = Experience(task, rows)
        self._targets = zeros(rows, dtype=np.float64)
        self._gradient = zeros(rows, task.actions)

    @kernel
    def start(self, step: Step) -> None:
        self.network.start(self.rng)
        self.copy.follow(1.0)

    @kernel
    def act(self, step: Step) -> None:
        if self.replay.is_filling(step):
            step.actions[0, 0] = self.rng.below(self._gradient.shape[1])
        else:
            action_values = self.network.forward(self.normaliser.apply(step.observations))
            step.actions[0, 0] = self.exploration.choose(action_values, step, self.rng)

    @kernel
    def observe(self, step: Step) -> None:
        self.epsilon = self.exploration.epsilon
        self.normaliser.include(step.observations)
        for _ in range(self.replay.remember(step)):
            self.replay.draw(self.rng, self._batch)
            step.diverged |= self.learn(self._batch, self.lr.at(step.count))
        if step.count % self.target_every == 0:
            self.copy.follow(self.tau)

    @kernel
    def learn(self, batch: Experience, lr: float) -> bool:
        reached, targets = self.normaliser.apply(batch.next_observations), self._targets
        judged = self.copy.forward(reached)
        # Choosing and valuing with the same noisy estimates overrates (van Hasselt et al., 2016).
        chooser = self.network.forward(reached) if self.double else judged
        value_choices(chooser, judged, targets)
        batch.td_targets(self.gamma, targets, targets)

        observations = self.normaliser.apply(batch.observations)
        estimates = self.network.forward(observations)
        self.value_loss = huber_loss(estimates, batch.actions, targets, self._gradient)
        self.grad_norm = self.network.descend(observations, self._gradient, lr, self.max_norm)
        return not math.isfinite(self.grad_norm)

    @kernel
    def keep_best(self, step: Step) -> None:
        self.network.keep_best()
        self.normaliser.keep_best()

    def state_values(self, observations: Floats) -> Floats:
        return self.network.forward(self.normaliser.apply(observations)).max(axis=1)

    def policy_parts(self) -> dict[str, Any]:
        return {"kind": "action-values", "network": self.network, "normaliser": self.normaliser}


@kernel
def value_choices(chooser: Floats, judge: Floats, values: Floats) -> None:
    """The judge's value of the chooser's best action, in each row."""
    for row in range(len(values)):
        values[row] = judge[row, argmax(chooser, row)]


@kernel
def huber_loss(estimates: Floats, actions: Floats, targets: Floats, gradient: Floats) -> float:
    """The mean of ½e² where the taken action's error e is within ±1, and |e| − ½ beyond."""
    loss, share = 0.0, 1.0 / len(targets)
    for row in range(len(targets)):
        error = estimates[row, int(actions[row, 0])] - targets[row]
        slope = min(max(error, -1.0), 1.0)
        loss += share * slope * (error - 0.5 * slope)
        for action in range(gradient.shape[1]):
            gradient[row, action] = share * slope if action == actions[row, 0] else 0.0
    return loss
