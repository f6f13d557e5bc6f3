"""What the methods with neural networks share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tui_rl.agents.base import Agent
from tui_rl.agents.common import LOSSES
from tui_rl.agents.parts import Actor, QNetwork
from tui_rl.agents.parts.encoder import Encoder
from tui_rl.arrays import Floats, Ints
from tui_rl.envs import Step, Task
from tui_rl.maths.distributions import MultiCategorical


class DeepAgent(Agent):
    compact = True
    report_digits = {"rms_error": 6} | dict.fromkeys((*LOSSES, "epsilon", "entropy_weight"), 3)
    encoder: Encoder

    @classmethod
    def calls_python(cls, settings: Mapping[str, Any]) -> bool:
        return settings.get("backend") == "torch"


class PolicyGradientAgent(DeepAgent):
    """Its policy is its `actor`."""

    actor: Actor

    def act(self, step: Step) -> None:
        self.actor.act(self.encoder.encode(step.observations), step, self.rng)

    def keep_best(self, step: Step) -> None:
        self.actor.keep_best()
        self.encoder.keep_best()

    def greedy_actions(self, observations: Floats) -> Ints | None:
        if isinstance(self.actor.policy, MultiCategorical):
            return None
        batches = self.encoder.in_batches(observations)
        return np.concatenate([self.actor.network.predict(x).argmax(axis=1) for x in batches])

    def policy_parts(self) -> dict[str, Any]:
        return self.actor.policy_parts() | self.encoder.policy_parts()


class BoundedActionAgent(DeepAgent):
    """Its policy is its `actor`, a `SquashedActor` or a `DeterministicActor`."""

    actor: Any

    def keep_best(self, step: Step) -> None:
        self.actor.network.keep_best()
        self.encoder.keep_best()

    def policy_parts(self) -> dict[str, Any]:
        return self.actor.policy_parts() | self.encoder.policy_parts()

    @classmethod
    def objection(cls, task: Task) -> str | None:
        bounded = len(task.action_low) and np.all(task.action_high - task.action_low < 1e30)
        return None if bounded else "needs continuous, bounded actions"


class ActionValueAgent(DeepAgent):
    """Its policy is to take the best action of its `q`, which learns rewards times `scale`."""

    q: QNetwork
    scale: float

    def keep_best(self, step: Step) -> None:
        self.q.network.keep_best()
        self.encoder.keep_best()

    def action_values(self, observations: Floats) -> Floats:
        batches = self.encoder.in_batches(observations)
        return np.concatenate([self.q.values(inputs) / self.scale for inputs in batches])

    def state_values(self, observations: Floats) -> Floats:
        return self.action_values(observations).max(axis=1)

    def greedy_actions(self, observations: Floats) -> Ints:
        return self.action_values(observations).argmax(axis=1)

    def policy_parts(self) -> dict[str, Any]:
        parts = self.q.network.policy_parts() | self.encoder.policy_parts()
        return {"kind": "action-values"} | parts

    @classmethod
    def objection(cls, task: Task) -> str | None:
        return "needs a choice of discrete actions" if task.actions < 2 else None
