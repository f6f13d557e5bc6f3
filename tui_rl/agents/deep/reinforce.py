import math

from tui_rl.agents import PolicyGradientAgent, Settings, Step, Switch, Task, common
from tui_rl.agents.parts import Actor, Dual, Episode, Returns, Trajectory, encoder_for, standardise


class Reinforce(PolicyGradientAgent):
    """REINFORCE: make each action more likely in proportion to the return that followed it."""

    name = "reinforce"
    settings = (
        common.LR,
        common.GAMMA,
        common.HIDDEN.at("64x32"),
        common.CONV,
        Switch(
            "standardise",
            True,
            "Shift and scale each episode's returns to mean 0, deviation 1.",
            live=True,
        ),
        common.ACTION_HEADS,
        common.ENTROPY,
        common.ACTIVATION,
        *common.BACKEND,
    )
    reports = ("entropy", "policy_loss", "grad_norm")
    needs_episodes = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.encoder = encoder_for(task, task.time_limit)
        self.actor = Actor(settings, task, self.encoder.inputs(), task.time_limit, mean=False)
        self.episode, self.returns = Episode(task), Returns(task)

    def start(self, step: Step) -> None:
        self.actor.network.initialise(self.rng)

    def actor_loss(self, log_prob: Dual, episode: Trajectory, t: int) -> Dual:
        """−log π(A_t|S_t)·G_t (Sutton and Barto, §13.3). With no baseline, G_t is the advantage."""
        return -log_prob * episode.advantages[t]

    def observe(self, step: Step) -> None:
        self.episode.add(step, step.rewards[0])
        if step.ended[0]:
            self.update()
            step.diverged = self.actor.diverged

    def update(self) -> None:
        live, episode, steps = self.live, self.episode, self.episode.length
        returns = self.returns.discounted(episode.rewards[:steps], live.gamma)
        if live.standardise:
            standardise(returns)
        inputs = self.encoder.encode(episode.observations[:steps])
        trajectory = Trajectory(inputs, episode.actions, episode.forbidden, returns)
        self.policy_loss, self.entropy, self.grad_norm = self.actor.minimise(
            self.actor_loss, trajectory, live.entropy, live.lr, math.inf
        )
