import math
from dataclasses import replace

from tui_rl.agents import Floats, LinearController, Number, Settings, Step, Switch, Task, common
from tui_rl.agents.parts import (
    Episode,
    Returns,
    add,
    argmax,
    dot,
    draw_action,
    features_for,
    softmax,
    weight_limit,
    with_action,
    zeros,
)


class LinearReinforce(LinearController):
    """REINFORCE with a softmax of linear preferences, and perhaps a baseline (§13.3, §13.4).

    `w` is the book's θ, so `action_values` are the preferences. The baseline's weights are `v`.
    """

    name = "linear-reinforce"
    settings = (
        common.SMALL_ALPHA.at(2**-9),
        Switch("baseline", True, "Learn the states' values, and subtract them from the returns."),
        replace(
            common.SMALL_ALPHA,
            name="baseline_alpha",
            default=2**-6,
            help="The step size of the baseline.",
            when=("baseline", True),
        ),
        common.UNDISCOUNTED,
        Number(
            "initial_chance",
            "even",
            "The chance of the last action at the start, in every state.",
            low=0.001,
            high=0.999,
            step=0.05,
            words=("even",),
        ),
        *common.FEATURES,
    )
    schedules = reports = ()
    default_env = "ShortCorridor-v0"
    needs_episodes = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.episode, self.returns = Episode(task), Returns(task)
        self.has_baseline, self.state_features = settings.baseline, features_for(settings, task, 1)
        self.v = self.state_features.first_weights(0.0)
        self.chances = zeros(task.actions, dtype=float)
        if (chance := settings.initial_chance) != "even":
            lead = math.log(chance / (1 - chance) * (task.actions - 1))
            self.features.matrix(self.w)[:, -1] = lead * self.features.unit_weights()

    def act(self, step: Step) -> None:
        forbidden = step.forbidden[0]
        chances = softmax(self.action_values(step.observations[0]), forbidden, self.chances)
        action = argmax(chances) if step.greedy else draw_action(chances, forbidden, self.rng)
        step.actions[0, 0] = action

    def observe(self, step: Step) -> None:
        episode = self.episode
        episode.add(step, step.rewards[0])
        if step.ended[0]:
            returns = self.returns.discounted(episode.rewards[: episode.length], self.gamma)
            discount = 1.0  # γᵗ
            for t in range(episode.length):
                self.update(t, returns[t], discount, step)
                discount *= self.gamma

    def update(self, t: int, delta: float, discount: float, step: Step) -> None:
        state, taken = self.episode.observations[t], int(self.episode.actions[t, 0])
        if self.has_baseline:  # δ = G − v̂(S)
            s = self.state_features.of(state, 0)
            delta -= dot(self.v, s)
            alpha = self.live.baseline_alpha / self.features.tilings
            step.diverged |= add(self.v, s, alpha * delta, weight_limit(step))

        # θ ← θ + αγᵗδ·∇ln π(A|S), where ∇ln π(A|S) = x(S, A) − Σ_b π(b|S)·x(S, b)
        x = self.features.of(state, taken)
        chances = softmax(self.action_values(state), self.episode.forbidden[t], self.chances)
        for action in range(len(chances)):
            change = self.step_size() * discount * delta * ((action == taken) - chances[action])
            step.diverged |= add(self.w, with_action(x, action), change, weight_limit(step))

    def state_values(self, observations: Floats) -> Floats | None:
        values = self.state_features.estimates(self.v, observations)[:, 0]
        return values if self.has_baseline else None
