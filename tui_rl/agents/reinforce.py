from tui_rl.agents.parts.declarations import ENTROPY, GAMMA, LR
from tui_rl.agents.parts.episodic import EpisodicActor
from tui_rl.envs.task import Step, Task
from tui_rl.jit import kernel
from tui_rl.maths.returns import discounted_returns
from tui_rl.maths.vectors import standardise
from tui_rl.nets.network import ACTIVATION, BACKEND_SETTINGS, HIDDEN
from tui_rl.settings import Settings, Switch


class Reinforce(EpisodicActor):
    """REINFORCE: make each action more likely in proportion to the return that followed it."""

    name = "reinforce"
    settings = (
        LR,
        GAMMA,
        HIDDEN.at("64x32"),
        Switch(
            "standardise", True, "Shift and scale each episode's returns to mean 0, deviation 1."
        ),
        ENTROPY,
        ACTIVATION,
        *BACKEND_SETTINGS,
    )
    reports = ("entropy", "policy_loss", "grad_norm")

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.standardise = settings.standardise

    @kernel
    def start(self, step: Step) -> None:
        self.actor.network.start(self.rng)

    @kernel
    def observe(self, step: Step) -> None:
        self.episode.add(step)
        if step.ended[0]:
            steps = self.episode.length
            returns = self._returns[:steps]
            discounted_returns(self.episode.rewards[:steps], self.gamma, 0.0, returns)
            if self.standardise:
                standardise(returns)
            step.diverged = self.improve_actor(returns)
