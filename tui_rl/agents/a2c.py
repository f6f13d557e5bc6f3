import math

from tui_rl.agents.parts.critic import Critic
from tui_rl.agents.parts.declarations import ENTROPY, GAMMA, LR, N_STEPS, TAU, length
from tui_rl.agents.parts.episodic import EpisodicActor
from tui_rl.arrays import Floats
from tui_rl.envs.task import Step, Task
from tui_rl.jit import kernel
from tui_rl.maths.returns import n_step_returns
from tui_rl.maths.vectors import rms_difference, subtract
from tui_rl.nets.network import ACTIVATION, BACKEND_SETTINGS, HIDDEN
from tui_rl.settings import Number, Settings, Switch

MONTE_CARLO = length("mc")


class A2C(EpisodicActor):
    """Advantage actor-critic: favour the actions that did better than a critic expected."""

    name = "a2c"
    settings = (
        LR,
        GAMMA,
        N_STEPS,
        HIDDEN.at("32x16"),
        Switch("twin", False, "Train two critics, and trust the lower of their values."),
        TAU,
        Switch(
            "bootstrap", True, "At the time limit, add the value of the state that was reached."
        ),
        Number(
            "terminal_reward",
            None,
            "The reward that the learner sees at a real ending. Charts show the true one.",
            step=1,
            words=(None,),
        ),
        ENTROPY,
        ACTIVATION,
        *BACKEND_SETTINGS,
    )
    reports = ("rms_error", "entropy", "policy_loss", "value_loss", "grad_norm")

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.n_steps, self.bootstrap = length(settings.n_steps), settings.bootstrap
        self.replaces_reward = settings.terminal_reward is not None
        self.terminal_reward = settings.terminal_reward or 0.0
        self.critic = Critic(
            settings, task.observation_size, task.time_limit + 1, settings.twin, settings.tau
        )

    @kernel
    def start(self, step: Step) -> None:
        self.actor.network.start(self.rng)
        self.critic.start(self.rng)

    @kernel
    def observe(self, step: Step) -> None:
        self.episode.add(step)
        if step.ended[0]:
            step.diverged = self.learn(step.terminated[0])

    @kernel
    def learn(self, terminated: bool) -> bool:
        steps = self.episode.length
        observations = self.episode.observations[: steps + 1]
        if terminated and self.replaces_reward:
            self.episode.rewards[steps - 1] = self.terminal_reward
        goes_on = self.bootstrap and not terminated  # a time limit is not the end of the task

        values = self.critic.value(observations)
        self.rms_error = rms_difference(values, self.targets(values, MONTE_CARLO, goes_on))
        if self.critic.tau < 1:
            values = self.critic.copy_value(observations)
        targets = self.targets(values, self.n_steps, goes_on)
        diverged = self.critic.fit(observations, targets, self.lr, math.inf)
        self.value_loss = self.critic.loss

        values = self.critic.value(observations)  # the critic as it is after that step
        advantages = self.targets(values, self.n_steps, goes_on)
        subtract(advantages, values)
        return self.improve_actor(advantages) or diverged

    @kernel
    def targets(self, values: Floats, n: int, goes_on: bool) -> Floats:
        steps = self.episode.length
        returns = self._returns[:steps]
        last_value = values[steps] if goes_on else 0.0
        n_step_returns(self.episode.rewards[:steps], values, self.gamma, n, last_value, returns)
        return returns

    def state_values(self, observations: Floats) -> Floats:
        return self.critic.value(observations)
